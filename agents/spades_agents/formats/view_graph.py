"""The canonical view again, as arithmetic on the raw observation, so that it can go inside an ONNX file.

A set of cards is a (suits, strengths) grid of counts. A graph cannot loop, branch or sort, so matrix products do that
work: `cards @ higher` counts the cards above each, and a matrix of ones and zeros moves suits into their slots. The
facts have the names and meanings that `facts` gives them. A test checks that this agrees exactly with `choices` and
`facts`. Slots and depths are explained in `spades_env.views.canonical`.

The rules are values of the graph too, deck and all, so the code branches only on the layout that `rule_row` explains.
"""

import math
from types import SimpleNamespace

import numpy as np

from spades_agents.formats.graph import Value, joined
from spades_env import Rules
from spades_env.core.cards import CARDS, FACE_NAMES, MAX_SPADES, SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.points import contract_points, nil_points
from spades_env.core.rules import CHOICES, MAX_PASS
from spades_env.views import raw
from spades_env.views.canonical.choices import LOWEST
from spades_env.views.canonical.facts import FAR, LOW_CARDS
from spades_env.views.canonical.features import STEPS
from spades_env.views.canonical.history import COUNT_SCALE, MOVE_FIELDS, RANK_SCALE
from spades_env.views.canonical.rule_facts import FIELD_COPIES
from spades_env.views.view import CanonicalView

_SUITS = np.arange(SUIT_COUNT)
_IS_SPADE = _SUITS == SPADES
_NO_SCORE = -1e30
_ORDER_ROOM = 128
"""More than the cards that are played in a hand."""
_LENGTH_ROOM = 32
"""More than the cards that a hand can hold of one side suit."""


def _none(counts: Value) -> Value:
    return counts.equals(0)


def _columns(values: list[Value]) -> Value:
    """Each one's numbers as a column."""
    whole = joined(values)
    return whole[np.arange(whole.shape[0]).reshape(len(values), -1).T]


class ViewGraph:
    """One position. `features` is what a network reads, and `raw_scores` is the way back.

    Args:
        view: The view that the network reads. It must have a place for every card and bid of the rules.
        layout: The rules that the observation and the mask are laid out for.
        rules: The `named_numbers` of the rules that are being played.
        observation: The raw observation.
        mask: Its action mask.
    """

    def __init__(
        self, view: CanonicalView, layout: Rules, rules: SimpleNamespace, observation: Value, mask: Value
    ) -> None:
        self._view = view
        self._layout = layout
        self._rules = rules
        self._observation = observation
        self._mask = mask
        self._at = raw.offsets(layout)
        self._zero = observation[0] * 0
        """A 0 for each position. Adding it spreads a constant, or a value of the rules alone, over the batch."""
        self._lay_out_deck()
        self._read_seats()
        self._read_cards()
        self._read_trick()
        self._find_choices()
        self._sort_suits()

    def _rule_is(self, option: str, word: str) -> Value:
        """Whether an option that is a choice has this word."""
        index: Value = getattr(self._rules, option)
        return index.equals(CHOICES[option].index(word))

    def _lay_out_deck(self) -> None:
        """Finds the cell of the grid in which each face lies. A face that is not in the deck lies in none."""
        self._rank = np.arange(SUIT_SIZE + len(self._layout.promoted))
        self._higher = self._rank[:, None] > self._rank
        self._lower = self._higher.T
        self._faces = np.arange(raw.face_count(self._layout))
        self._card_actions = [self._layout.action_names.index(FACE_NAMES[face]) for face in self._faces]

        card_of_cell = SUIT_SIZE * _SUITS[:, None] + self._rank
        is_a_card = _IS_SPADE[:, None] | (self._rank < SUIT_SIZE)  # Only spades go on above the ace.
        card_of_face = self._rules.cards[self._faces]
        self._to_cells = card_of_face[:, None].equals(card_of_cell.ravel()) * is_a_card.ravel()  # (faces, cells)
        self._cell_of_face = self._zero + (self._to_cells * np.arange(card_of_cell.size)).sum(1)
        self._deck = self._to_cells.sum(0).reshape(SUIT_COUNT, -1)

    def _on_grids(self, by_face: Value) -> Value:
        """Numbers whose last axis is the faces, with a grid in place of that axis."""
        cells = by_face.reshape(-1, len(self._faces)) @ self._to_cells
        return cells.reshape(*by_face.shape[:-1], *self._deck.shape)

    def _by_action(self, grid: Value, others: Value, other_names: tuple[str, ...]) -> Value:
        """A number for each raw action: a card's from the grid, and any other's from `others`, which have these names.

        The numbers are looked up and not multiplied out, so that an infinite score leaves the rest alone. An action
        that neither has is never legal, so it gets any number.
        """
        cards_then_others = joined([grid.reshape(-1).look_up(self._cell_of_face), others])
        place_of = {name: place for place, name in enumerate(other_names, len(self._faces))}
        place_of |= {FACE_NAMES[face]: int(face) for face in self._faces}
        return cards_then_others[[place_of.get(name, 0) for name in self._layout.action_names]]

    def _read_seats(self) -> None:
        seats = self._observation[self._at.seats : self._at.scores].reshape(-1, raw.SEAT_SIZE)
        self._seats = {name: seats[:, index] for index, name in enumerate(raw.SEAT_FIELDS[: raw.VOIDS])}
        for name in ("bid", "tricks"):
            self._seats[name] = (self._seats[name] * self._rules.tricks).round()
        self._voids = seats[1:, raw.VOIDS :]

    def _rows(self, first: int, *shape: int) -> Value:
        """Some of the observation's rows of cards from the `first` on, as an array of grids with this shape."""
        rows = first + np.arange(math.prod(shape)).reshape(*shape, 1)
        places = np.vectorize(lambda row, face: raw.column_of(self._at, row, face))(rows, self._faces)
        return self._on_grids(self._observation[places])

    def _read_cards(self) -> None:
        layout = self._layout
        self._hand = self._rows(raw.HAND_ROW)
        self._played = self._rows(raw.PLAYED_ROWS, layout.decks, layout.players)  # by copy and seat
        self._shown = self._played.sum(0)  # by seat
        self._unplayed = layout.decks * self._deck - self._shown.sum(0)
        self._unseen = self._unplayed - self._hand
        # By copy: when each card was played, counting from 1, and whether it led its trick.
        cards_dealt = layout.players * self._rules.tricks
        self._order = (self._rows(raw.order_row(layout), layout.decks) * cards_dealt).round()
        whole_tricks = ((self._order + 0.5) / layout.players).floor()
        self._leads = (self._order - whole_tricks * layout.players).equals(1)
        self._led = (self._played * self._leads[:, None]).sum(0, 3)  # by seat and suit

    def _read_trick(self) -> None:
        """Finds the card that is winning the trick, the cards that would beat it, and each card's depth."""
        last_twin_wins = self._rule_is("twin_winner", "last")
        self._trick_size = self._rows(raw.TRICK_ROW).sum()
        in_trick = self._order > self._shown.sum() - self._trick_size
        self._led_suit = (in_trick * self._leads).sum(0, 2)

        may_win = in_trick * (self._led_suit + _IS_SPADE > 0)[:, None]
        strength = SUIT_SIZE * _IS_SPADE[:, None] + self._rank
        tie_break = last_twin_wins.choose(self._order, _ORDER_ROOM - 1 - self._order)
        power = may_win * (strength * _ORDER_ROOM + tie_break)
        best_copy = may_win * power.equals(power.max())
        self._best = best_copy.sum(0)
        self._best_seat = (self._played * best_copy[:, None]).sum(0, 2, 3)

        trumps_it = _IS_SPADE[:, None] * _none(self._best[SPADES].sum())
        outranks_it = self._best @ self._lower + self._best * last_twin_wins
        self._beating = outranks_it + trumps_it + _none(self._trick_size) > 0

        self._ranked_cards = self._unplayed + self._best > 0
        self._depth = self._ranked_cards @ self._higher
        self._at_depth = self._depth[..., None].equals(np.arange(self._view.cards - SIDE_CARDS))

    def _find_choices(self) -> None:
        """Two legal cards touch if no unseen card, and not the winning one, lies at either or between them."""
        self._legal = self._on_grids(self._mask[self._card_actions])
        breaks = self._unseen + self._best > 0
        playing = self._observation[self._at.status + raw.STATUS_FIELDS.index("playing")]
        may_touch = self._legal * (1 - breaks) * playing
        breaks_below = breaks @ self._lower
        no_break_between = breaks_below[..., None].equals(breaks_below[:, None])
        self._touching = may_touch[..., None] * may_touch[:, None] * no_break_between  # (suits, strengths, strengths)
        self._offered = self._ends_of_sequences(self._lower if self._view.touching_cards == LOWEST else self._higher)

    def _sort_suits(self) -> None:
        """A suit's slot is the number of suits that sort ahead of it. The key is split in two, to fit in float32."""
        holding = (self._by_depth(self._hand > 0)[:, :SUIT_SIZE] * 2.0 ** np.arange(SUIT_SIZE)[::-1]).sum(1)
        side_key = (self._led_suit * _LENGTH_ROOM + self._hand.sum(1)) * 2**SUIT_SIZE + holding
        major = side_key * ~_IS_SPADE - _IS_SPADE
        minor = self._ranked_cards.sum(1) * SUIT_COUNT - _SUITS
        ahead = (major > major[:, None]) + major.equals(major[:, None]) * (minor > minor[:, None])
        slots = ahead.sum(1)
        self._to_slots = slots.equals(_SUITS[:, None])
        self._from_slots = slots[:, None].equals(_SUITS)

    def _ends_of_sequences(self, beyond: Value | np.ndarray) -> Value:
        """The legal cards that touch none `beyond` them, which is `higher` or `lower`."""
        return self._legal * _none((self._touching * beyond).sum(1))

    def _by_depth(self, cards: Value) -> Value:
        return (cards[..., None] * self._at_depth).sum(1)

    def _mark(self, cards: Value, top: bool) -> Value:
        """For each suit, 1 + the depth of the highest or else the lowest of some cards, or 0 if there are none."""
        ends = cards * _none(cards @ (self._higher if top else self._lower))
        return (ends * (1 + self._depth)).sum(1)

    def _in_slots(self, by_suit: Value) -> Value:
        return by_suit @ self._from_slots if len(by_suit.shape) == 2 else (by_suit[None] @ self._from_slots)[0]

    def _suit_facts(self) -> dict[str, Value]:
        shown = self._shown[1:] > 0
        any_shown = shown.max(2)
        unseen = self._unseen > 0
        winning = self._offered * self._beating
        losing = self._offered * (1 - self._beating)
        marks = [
            self._mark(self._offered, top=False),
            self._mark(self._offered, top=True),
            self._mark(winning, top=False),
            self._mark(losing, top=True),
        ]
        heights = (self._ranked_cards @ self._lower)[..., None].equals(np.arange(LOW_CARDS))
        by_suit = {
            "void": self._voids,
            "shown": self._shown[1:].sum(2),
            "led": self._led[1:],
            "over_highest": any_shown * (1 + (unseen * _none(shown @ self._higher + shown)).sum(2)),
            "under_lowest": any_shown * (unseen * _none(shown @ self._lower + shown)).sum(2),
            "length": self._hand.sum(1),
            "unseen": self._unseen.sum(1),
        }
        return {name: self._in_slots(values) for name, values in by_suit.items()} | {
            "marks": self._to_slots @ _columns(marks),
            "held": self._to_slots @ self._by_depth(self._hand),
            "held_low": self._to_slots @ (self._hand[..., None] * heights).sum(1),
            "can_win": (self._trick_size > 0) * winning.max(),
            "can_duck": losing.max(),
        }

    def _by_team(self, by_seat: Value) -> Value:
        return by_seat.reshape(-1, self._layout.teams).sum(0)

    def _table_facts(self) -> dict[str, Value]:
        rules = self._rules
        seats = self._seats
        at = self._at
        observation = self._observation
        scores = (observation[at.scores : at.bags] * raw.SCORE_SCALE).round()
        bags = (observation[at.bags : at.status] * rules.bag_limit).round()
        took_a_trick = seats["tricks"] > 0
        left = rules.tricks - seats["tricks"].sum()
        contract = self._by_team(seats["bid"])
        counted_tricks = rules.nil_tricks_count.choose(seats["tricks"], seats["tricks"] * (1 - seats["nil"]))
        need = contract - self._by_team(counted_tricks)

        for_contract = contract_points(rules, contract, made=need <= left)
        for_nils = seats["nil"] * nil_points(rules, seats["blind"], failed=took_a_trick)
        expected = scores + for_contract + self._by_team(for_nils)
        status = {name: observation[at.status + index] for index, name in enumerate(raw.STATUS_FIELDS)}
        return {
            **seats,
            **status,
            "to_target": rules.target - scores,
            "to_floor": scores - rules.floor,
            "lead": scores[0] - scores,
            "next_to_target": rules.target - expected,
            "next_lead": expected[0] - expected,
            "nil_alive": seats["nil"] * (1 - took_a_trick),
            "nil_failed": seats["nil"] * took_a_trick,
            "winning": self._best_seat,
            "need": need,
            "spare": left - need,
            "bag_room": rules.bag_limit - bags + need.at_most(0),
            "tricks_left": left,
            "free_tricks": left - need.at_least(0).sum(),
            "broken": status["spades_broken"],
            "trick_size": self._trick_size,
            "spades_led": self._led_suit[SPADES],
            "trumped": self._best[SPADES].sum() * (1 - self._led_suit[SPADES]),
            "best_depth": (self._best * (1 + self._depth)).sum(),
            "waiting": 1 - seats["to_act"][0],
        }

    def _house_facts(self) -> dict[str, Value]:
        """The facts of `house_table`. Any that is left out is 0."""
        seats = self._seats
        shown_by_mirror = self._rule_is("bidding", "mirror") * seats["has_bid"]
        shown_by_whiz = self._rule_is("bidding", "whiz") * (seats["bid"] > 0)
        unplayed_spades = (seats["bid"] - self._shown[:, SPADES].sum(1)).at_least(0)
        facts = {
            "spades_owed": (shown_by_mirror + shown_by_whiz) * (1 + unplayed_spades),
            "hands_left": self._hands_left(),
        }
        has_passing = self._at.passing < self._at.gave
        if has_passing:
            facts |= self._passing_facts()
        return facts

    def _hands_left(self) -> Value:
        if not self._layout.hand_limit:
            return self._zero + FAR
        limit: Value = self._rules.hand_limit
        return limit.choose((self._observation[self._at.hands_left] * limit).round(), FAR)

    def _passing_facts(self) -> dict[str, Value]:
        rules = self._rules
        nils = self._seats["nil"]
        observer = 0
        partner = self._layout.teams
        gave = self._on_grids(self._observation[self._at.gave + self._faces])
        received = self._on_grids(self._observation[self._at.received + self._faces])
        # A nil bidder gives first, and may get the same cards back.
        with_partner = (gave - received * nils[observer] - self._shown[partner]).at_least(0)
        best = self._mark(with_partner > 0, top=True)

        lone_nils = nils[[observer, partner]] * (1 - nils[[partner, observer]])
        pass_sizes = self._seats["blind"][[observer, partner]].choose(rules.blind_nil_pass, rules.nil_pass)
        is_passing = self._observation[self._at.passing]
        passed = self._observation[self._at.passing + 1] * MAX_PASS
        return {
            "partner_holds": self._in_slots(with_partner.sum(1)),
            "partner_best": self._in_slots((best > 0) * (MAX_SPADES + 1 - best)),
            "to_pass": is_passing * ((lone_nils * pass_sizes).sum() - passed),
        }

    def _rule_facts(self) -> dict[str, Value]:
        """The facts that `rule_facts` lists."""
        rules = self._rules
        facts = {
            "rule_tricks": rules.tricks,
            "rule_promoted": (rules.cards >= CARDS).sum(),
            "rule_bag_cost": ((rules.bag_penalty + 0.5) / rules.bag_limit).floor(),
        }
        for copy in FIELD_COPIES:
            number = getattr(rules, copy.source)
            if copy.minus is not None:
                number = number - getattr(rules, copy.minus)
            if copy.equals is not None:
                number = number.equals(copy.equals)
            facts[copy.target] = number
        return facts

    def _fact_of_each_feature(self) -> Value:
        """The number that each feature is a ramp over, or 0 where the graph has no such fact."""
        of_position = self._suit_facts() | self._table_facts() | self._house_facts()
        of_rules = self._rule_facts()
        numbers = joined([self._zero, *of_position.values(), self._zero + joined(list(of_rules.values()))])
        facts = of_position | of_rules
        places = {}
        start = 1
        for name, values in facts.items():
            places[name] = start + np.arange(math.prod(values.shape)).reshape(values.shape)
            start += places[name].size
        return numbers[[places[fact][entry] if fact in facts else 0 for fact, entry, _, _ in self._view.features]]

    def features(self) -> Value:
        """The observation in the view."""
        ramps = self._view.features
        low, gain = np.array([(ramp.low, ramp.gain) for ramp in ramps], np.float32).T
        features = ((self._fact_of_each_feature() - low) * gain).at_least(0).at_most(STEPS).floor() / STEPS
        if "moves" in self._view.parts:
            return joined([features, self._bid_rows(), self._card_rows()])
        return features

    def _bid_rows(self) -> Value:
        """The history view's row for each bid, in the order in which they were made."""
        players = self._layout.players
        seats = self._seats
        everyone = np.arange(players)
        steps_from_dealer = everyone - everyone[:, None]
        opens_on_the_left = self._rule_is("opener", "left")
        turn_by_dealer = opens_on_the_left.choose((steps_from_dealer - 1) % players, (steps_from_dealer + 1) % players)
        turn = (seats["dealer"][None] @ turn_by_dealer)[0]
        turn = turn - self._rule_is("blind_timing", "first") * seats["blind"] * players
        earlier_bids = ((turn < turn[:, None]) * seats["has_bid"]).sum(1)

        zeros = earlier_bids * 0
        who = [zeros + (everyone == seat) for seat in everyone]
        bid_fields = [seats["has_bid"], seats["nil"], seats["blind"], seats["bid"].at_most(COUNT_SCALE) / COUNT_SCALE]
        card_fields = [zeros] * (len(MOVE_FIELDS) - len(bid_fields))
        seat_of_each_row = earlier_bids.equals(everyone[:, None]) * seats["has_bid"]
        return seat_of_each_row @ _columns([*who, *bid_fields, *card_fields])

    def _card_rows(self) -> Value:
        """The history view's row for each card, in the order in which they were played."""
        players = self._layout.players
        order = self._order
        blank = order * 0
        plays = np.arange(self._view.parts["moves"].shape[0] - players)
        fields = [
            *(self._played[:, seat] for seat in range(players)),
            *[blank] * MOVE_FIELDS.index("side0"),
            *(blank + self._from_slots[:, slot, None] for slot in _SUITS),
            blank + (self._rank + 1) / RANK_SCALE,
            blank + self._depth.at_most(COUNT_SCALE) / COUNT_SCALE,
            self._leads,
        ]
        return order.reshape(-1).equals(plays[:, None] + 1) @ _columns(fields)

    def raw_scores(self, scores: Value) -> tuple[Value, Value]:
        """For each raw action: its score if it is offered, and whether it is."""
        cards = self._view.cards
        bids = self._view.action_names[cards:]
        first_action_of_suit = self._from_slots @ (SUIT_SIZE * _SUITS[:, None])
        card_actions = (first_action_of_suit + self._depth).at_most(cards - 1).reshape(-1)
        raw_scores = self._by_action(scores.look_up(card_actions), scores[cards:], bids)
        offers = self._by_action(self._offered, self._zero + np.ones(len(bids)), bids)
        return raw_scores, offers * self._mask

    def by_convention(self, scores: Value, offered: Value) -> tuple[Value, Value]:
        """Scores and offers by raw action, as from `raw_scores`, with each sequence's best on its conventional card."""
        face_of_cell = self._zero + (self._to_cells * self._faces[:, None]).sum(0)
        face_scores = offered.choose(scores, _NO_SCORE)[self._card_actions]
        card_scores = face_scores.look_up(face_of_cell).reshape(*self._deck.shape)
        in_sequence = self._touching + np.eye(len(self._rank)) > 0
        sequence_scores = in_sequence.choose(card_scores[..., None], _NO_SCORE).max(1)
        conventional = self._ends_of_sequences(_none(self._trick_size).choose(self._higher, self._lower))

        names = self._layout.action_names
        offers = self._by_action(conventional, offered, names)
        return self._by_action(sequence_scores, scores, names), offers * self._mask
