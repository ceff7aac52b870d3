"""The canonical view again, as arithmetic on the raw observation, so that it can go inside an ONNX file.

A set of cards is a (suits, strengths) grid of counts. A test holds this to `choices` and `facts`, number for number.
"""

import math

import numpy as np

from spades_agents.formats.graph import Value, joined
from spades_env import Game
from spades_env.core.cards import FACE_NAMES, MAX_SPADES, SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.rules import MAX_PASS
from spades_env.core.scoring import BIG_CONTRACT, BIG_CONTRACT_BONUS, TRICK_POINTS
from spades_env.core.state import engine_cards
from spades_env.views import raw
from spades_env.views.canonical.choices import LOWEST
from spades_env.views.canonical.facts import FAR, LOW_RUNGS
from spades_env.views.canonical.features import STEPS
from spades_env.views.canonical.history import MOVE_FIELDS, RANK_SCALE, SMALL
from spades_env.views.view import CanonicalView

_SUITS = np.arange(SUIT_COUNT)
_IS_SPADE = _SUITS == SPADES
_NO_SCORE = -1e30


def _none(counts: Value) -> Value:
    return counts.equals(0)


def _columns(values: list[Value]) -> Value:
    """Each one's numbers as a column."""
    whole = joined(values)
    return whole[np.arange(whole.shape[0]).reshape(len(values), -1).T]


class ViewGraph:
    """One position. `features` is what a network reads, and `raw_scores` is the way back."""

    def __init__(self, view: CanonicalView, observation: Value, mask: Value) -> None:
        self._view, self._rules, self._observation, self._mask = view, view.rules, observation, mask
        self._at, self._depths = raw.offsets(view.rules), view.cards - SIDE_CARDS
        self._rank = np.arange(SUIT_SIZE + len(view.rules.promoted))
        self._higher = self._rank[:, None] > self._rank  # `cards @ higher` counts the cards above each
        self._lower = self._higher.T
        self._faces, self._actions, self._deck = np.zeros((3, SUIT_COUNT, len(self._rank)), int)
        for name, card in engine_cards(view.rules).items():
            cell = (suit := min(card // SUIT_SIZE, SPADES)), card - SUIT_SIZE * suit
            self._faces[cell], self._deck[cell] = FACE_NAMES.index(name), 1
            self._actions[cell] = view.rules.action_names.index(name)
        seats = observation[self._at.seats : self._at.scores].reshape(-1, raw.SEAT_SIZE)
        self._seats = {name: seats[:, index] for index, name in enumerate(raw.SEAT_FIELDS[: raw.VOIDS])}
        self._seats |= {name: (self._seats[name] * view.rules.tricks).round() for name in ("bid", "tricks")}
        self._voids = seats[1:, raw.VOIDS :]
        self._read_cards()
        self._find_choices()

    def _rows(self, first: int, *shape: int) -> Value:
        """Some of the observation's rows of cards."""
        rows = first + np.arange(math.prod(shape)).reshape(*shape, 1, 1)
        return (
            self._observation[np.vectorize(lambda *key: raw.place_of(self._at, *key))(rows, self._faces)] * self._deck
        )

    def _read_cards(self) -> None:
        rules = self._rules
        played = self._rows(raw.PLAYED_ROWS, rules.decks, rules.players)
        order = (self._rows(raw.order_row(rules), rules.decks) * (rules.players * rules.tricks)).round()
        self._played, self._order = played, order
        self._hand, self._shown = self._rows(raw.HAND_ROW), played.sum(0)
        live = rules.decks * self._deck - self._shown.sum(0)
        self._unseen, self._trick_size = live - self._hand, self._rows(raw.TRICK_ROW).sum()
        in_trick = order > self._shown.sum() - self._trick_size
        leads = (order - ((order + 0.5) / rules.players).floor() * rules.players).equals(1)
        self._leads = leads
        self._led, self._led_suit = (played * leads[:, None]).sum(0, 3), (in_trick * leads).sum(0, 2)
        may_win = in_trick * (self._led_suit + _IS_SPADE > 0)[:, None]
        tie_break = order if rules.twin_winner == "last" else 127 - order
        power = may_win * ((SUIT_SIZE * _IS_SPADE[:, None] + self._rank) * 128 + tie_break)
        best_copy = may_win * power.equals(power.max())
        self._best, self._best_seat = best_copy.sum(0), (played * best_copy[:, None]).sum(0, 2, 3)
        trumps = _IS_SPADE[:, None] * _none(self._best[SPADES].sum())
        over = self._best @ (self._lower + np.eye(len(self._rank)) * (rules.twin_winner == "last"))
        self._beating = over + trumps + _none(self._trick_size) > 0
        self._ladder = live + self._best > 0
        self._depth = self._ladder @ self._higher
        self._at_depth = self._depth[..., None].equals(np.arange(self._depths))

    def _find_choices(self) -> None:
        self._legal = self._mask[self._actions] * self._deck
        breaks = self._unseen + self._best > 0
        playing = self._observation[self._at.status + raw.STATUS_FIELDS.index("playing")]
        may_touch, run = self._legal * (1 - breaks) * playing, breaks @ self._lower
        # (suits, strengths, strengths): whether two legal cards are in one run.
        self._touching = may_touch[..., None] * may_touch[:, None] * run[..., None].equals(run[:, None])
        self._offered = self._ends_of_runs(self._lower if self._view.runs == LOWEST else self._higher)

        holding = (self._by_depth(self._hand > 0)[:, :SUIT_SIZE] * 2.0 ** np.arange(SUIT_SIZE)[::-1]).sum(1)
        major = ((self._led_suit * 32 + self._hand.sum(1)) * 2**SUIT_SIZE + holding) * ~_IS_SPADE - _IS_SPADE
        minor = self._ladder.sum(1) * SUIT_COUNT - _SUITS
        ahead = (major > major[:, None]) + major.equals(major[:, None]) * (minor > minor[:, None])
        slots = ahead.sum(1)
        self._to_slots, self._from_slots = slots.equals(_SUITS[:, None]), slots[:, None].equals(_SUITS)

    def _ends_of_runs(self, beyond: Value | np.ndarray) -> Value:
        """The legal cards that touch none `beyond` them, which is `higher` or `lower`."""
        return self._legal * _none((self._touching * beyond).sum(1))

    def _by_depth(self, cards: Value) -> Value:
        return (cards[..., None] * self._at_depth).sum(1)

    def _mark(self, cards: Value, top: bool) -> Value:
        ends = cards * _none(cards @ (self._higher if top else self._lower))
        return (ends * (1 + self._depth)).sum(1)

    def _in_slots(self, by_suit: Value) -> Value:
        return by_suit @ self._from_slots if len(by_suit.shape) == 2 else (by_suit[None] @ self._from_slots)[0]

    def _suit_facts(self) -> dict[str, Value]:
        shown, out, offered = self._shown[1:] > 0, self._unseen > 0, self._offered
        taking, losing, any_shown = offered * self._beating, offered * (1 - self._beating), shown.max(2)
        marks = [self._mark(*kind) for kind in ((offered, False), (offered, True), (taking, False), (losing, True))]
        heights = (self._ladder @ self._lower)[..., None].equals(np.arange(LOW_RUNGS))
        by_suit = {
            "void": self._voids,
            "shown": self._shown[1:].sum(2),
            "led": self._led[1:],
            "over_highest": any_shown * (1 + (out * _none(shown @ self._higher + shown)).sum(2)),
            "under_lowest": any_shown * (out * _none(shown @ self._lower + shown)).sum(2),
            "length": self._hand.sum(1),
            "unseen": self._unseen.sum(1),
        }
        return {name: self._in_slots(values) for name, values in by_suit.items()} | {
            "marks": self._to_slots @ _columns(marks),
            "held": self._to_slots @ self._by_depth(self._hand),
            "held_low": self._to_slots @ (self._hand[..., None] * heights).sum(1),
            "can_win": (self._trick_size > 0) * taking.max(),
            "can_duck": losing.max(),
        }

    def _table_facts(self) -> dict[str, Value]:
        rules, seats, at, observation = self._rules, self._seats, self._at, self._observation

        def by_team(values: Value) -> Value:
            return values.reshape(-1, rules.teams).sum(0)

        scores = (observation[at.scores : at.bags] * raw.SCORE_SCALE).round()
        bags = (observation[at.bags : at.status] * rules.bag_limit).round()
        alive, failed = seats["nil"] * _none(seats["tricks"]), seats["nil"] * (seats["tricks"] > 0)
        left, contract = rules.tricks - seats["tricks"].sum(), by_team(seats["bid"])
        need = contract - by_team(seats["tricks"] * (1 - seats["nil"] * (not rules.nil_tricks_count)))
        big = (contract > BIG_CONTRACT - 1) * (BIG_CONTRACT_BONUS * rules.ten_for_200)
        gain = (need > left).choose(
            rules.set_points * contract - big * bool(rules.set_points), TRICK_POINTS * contract + big
        )
        expected = (
            scores + gain + by_team(seats["blind"].choose(rules.blind_nil_bonus, rules.nil_bonus) * (alive - failed))
        )
        status = {name: observation[at.status + index] for index, name in enumerate(raw.STATUS_FIELDS)}
        return {
            **seats,
            **status,
            "to_target": rules.target - scores,
            "to_floor": scores - rules.floor,
            "lead": scores[0] - scores,
            "next_to_target": rules.target - expected,
            "next_lead": expected[0] - expected,
            "nil_alive": alive,
            "nil_failed": failed,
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
        """Any that is left out is 0."""
        rules, seats, at, observation = self._rules, self._seats, self._at, self._observation
        limited = (observation[at.hands_left] * rules.hand_limit).round() if rules.hand_limit else None
        facts = {"hands_left": limited or self._trick_size * 0 + FAR}
        if rules.bidding in ("whiz", "mirror"):
            told = seats["has_bid"] if rules.bidding == "mirror" else seats["bid"] > 0
            facts["spades_owed"] = told * (1 + (seats["bid"] - self._shown[:, SPADES].sum(1)).at_least(0))
        if at.passing < at.gave:
            gave, received = (observation[start + self._faces] * self._deck for start in (at.gave, at.received))
            known = (gave - received * seats["nil"][0] - self._shown[rules.teams]).at_least(0)
            best, pair = self._mark(known > 0, True), [0, rules.teams]
            lone_nil = seats["nil"][pair] * (1 - seats["nil"][pair[::-1]])
            size = (lone_nil * seats["blind"][pair].choose(rules.blind_nil_pass, rules.nil_pass)).sum()
            facts["partner_holds"] = self._in_slots(known.sum(1))
            facts["partner_best"] = self._in_slots((best > 0) * (MAX_SPADES + 1 - best))
            facts["to_pass"] = observation[at.passing] * (size - observation[at.passing + 1] * MAX_PASS)
        return facts

    def features(self) -> Value:
        facts = self._suit_facts() | self._table_facts() | self._house_facts()
        places, size = {}, 1
        for name, values in facts.items():
            places[name] = size + np.arange(math.prod(values.shape)).reshape(values.shape)
            size += places[name].size
        source = [places[fact][entry] if fact in facts else 0 for fact, entry, _, _ in self._view.features]
        low, gain = np.array([(feature.low, feature.gain) for feature in self._view.features], np.float32).T
        numbers = joined([self._trick_size * 0, *facts.values()])[source]
        found = ((numbers - low) * gain).at_least(0).at_most(STEPS).floor() / STEPS
        # The features of the rules are the same in every position.
        fixed = np.array([feature.fact.startswith("rule_") for feature in self._view.features])
        found = found * ~fixed + self._view.slotted.observe(Game(self._rules, seed=0).packed).observation[0] * fixed
        return joined([found, self._bid_rows(), self._card_rows()]) if "moves" in self._view.parts else found

    def _bid_rows(self) -> Value:
        rules, seats, everyone = self._rules, self._seats, np.arange(self._rules.players)
        after_opener = (everyone - everyone[:, None] - (1 if rules.opener == "left" else -1)) % rules.players
        turn = (seats["dealer"][None] @ after_opener)[0] - seats["blind"] * (
            rules.players * (rules.blind_timing == "first")
        )
        place = ((turn < turn[:, None]) * seats["has_bid"]).sum(1)
        fields = [seats["has_bid"], seats["nil"], seats["blind"], seats["bid"].at_most(SMALL) / SMALL]
        blank = [place * 0] * (len(MOVE_FIELDS) - len(fields))
        who = [place * 0 + (everyone == seat) for seat in everyone]
        return (place.equals(everyone[:, None]) * seats["has_bid"]) @ _columns([*who, *fields, *blank])

    def _card_rows(self) -> Value:
        players, order = self._rules.players, self._order
        blank, plays = order * 0, np.arange(self._view.parts["moves"].shape[0] - players)
        fields = [
            *(self._played[:, seat] for seat in range(players)),
            *[blank] * MOVE_FIELDS.index("side0"),
            *(blank + self._from_slots[:, slot, None] for slot in _SUITS),
            blank + (self._rank + 1) / RANK_SCALE,
            blank + self._depth.at_most(SMALL) / SMALL,
            self._leads,
        ]
        return order.reshape(-1).equals(plays[:, None] + 1) @ _columns(fields)

    def raw_scores(self, scores: Value) -> tuple[Value, Value]:
        """For each raw action: its score if it is offered, and whether it is."""
        names, bids = self._rules.action_names, self._view.action_names[self._view.cards :]
        # Looked up and not multiplied out, so that an infinite score for one action leaves the others alone.
        action = (
            (self._from_slots @ (SUIT_SIZE * _SUITS[:, None]) + self._depth).at_most(self._view.cards - 1).reshape(-1)
        )
        cells = {names[self._actions.flat[cell]]: cell for cell in np.flatnonzero(self._deck)}
        places = [cells.get(name, self._deck.size + (bids.index(name) if name in bids else 0)) for name in names]
        offered = joined([self._offered, self._trick_size * 0 + np.ones(len(bids))])[places] * self._mask
        return joined([scores.look_up(action), scores[self._view.cards :]])[places], offered

    def by_convention(self, scores: Value, offered: Value) -> tuple[Value, Value]:
        """Scores and offers by raw action, as from `raw_scores`, with each run's best on its conventional card."""
        card_scores = offered.choose(scores, _NO_SCORE)[self._actions]
        in_run = self._touching + np.eye(len(self._rank)) > 0
        run_scores = in_run.choose(card_scores[..., None], _NO_SCORE).max(1)
        conventional = self._ends_of_runs(_none(self._trick_size).choose(self._higher, self._lower))

        # Cards are read from the grid, and other actions from what follows it.
        places = self._deck.size + np.arange(len(self._rules.action_names))
        cells = np.flatnonzero(self._deck)
        places[self._actions.flat[cells]] = cells
        return joined([run_scores, scores])[places], joined([conventional, offered])[places]
