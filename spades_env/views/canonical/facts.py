"""What follows from a seat's knowledge, as whole numbers. `features` turns these facts into a network's inputs.

Seats and teams count from the observer's. A suit's *slot* is its position once the suits are sorted. Its *ranked cards*
are its unplayed cards with the one that is winning the trick. A card's *depth* is the number of ranked cards above it.

| fact | for each | what it counts |
|---|---|---|
| marks | slot, mark | 1 + the depth of the lowest and highest choice, the cheapest winner and the highest loser, or 0 |
| held | slot, depth | the copies in the hand |
| held_low | slot, height | the same, counted from the lowest ranked card |
| length, unseen | slot | the cards in the hand, and in other hands |
| partner_holds | slot | the passed cards that the partner still has |
| partner_best | slot | MAX_SPADES less the depth of the best of those, or 0 |
| void, shown, led | other seat, slot | whether it has shown that it has none; its cards played; its leads |
| over_highest | other seat, slot | 1 + the unseen cards above the highest that it played, or 0 |
| under_lowest | other seat, slot | the unseen cards below the lowest that it played |
| has_bid, nil_alive, nil_failed, blind, dealer | seat | 1 if so |
| bid, tricks, winning | seat | its bid; its tricks; 1 if its card is winning the trick |
| spades_owed | seat | in Whiz and Mirror, 1 + the spades that it bid and has not played |
| need, spare | team | the tricks that it lacks, and how many more than that are left |
| bag_room | team | its bags short of the penalty, counting this hand's so far |
| to_target, to_floor, lead | team | its points from the two ends, and the observer's lead over it |
| next_to_target, next_lead | team | the same by `_expected_score` |
| blind_choice, bidding, broken, tiebreak, waiting | | 1 in that state; `waiting` if another seat is to act |
| tricks_left, free_tricks | | all that are left, and those that no contract needs |
| trick_size, best_depth | | the cards in the trick, and 1 + the depth of the best |
| spades_led, trumped, can_win, can_duck | | 1 if so, of this trick |
| to_pass, hands_left | | the cards that the observer has yet to pass; the hands before a `hand_limit` |
| rule_* | | the rules, as `rule_facts` lists them |

`view_graph` derives the same from the raw observation as an ONNX graph, and a test checks that the two agree.
"""

import numpy as np

from spades_env.core.bidding import partner_of, pass_size, seat_after
from spades_env.core.card_sets import below, length, suit_of, whole_suit
from spades_env.core.cards import MAX_SPADES, SPADES, SUIT_COUNT
from spades_env.core.engine import winners
from spades_env.core.hidden import bid_shows_spades, known_with_partner, played_by, unseen_cards
from spades_env.core.points import contract_points
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import bid_nil, contract, nil_stake, on_nil, team_of, tricks_needed
from spades_env.core.state import BIDDING, BLIND_CHOICE, FREE, NO_BID, PASSING, PLAYING, SCORED, Hand
from spades_env.jit.bits import count, has, highest, lowest
from spades_env.jit.compiler import Record, helper
from spades_env.jit.fields import field_copier
from spades_env.views.canonical.choices import depth, ranked_cards
from spades_env.views.canonical.rule_facts import FIELD_COPIES, RULE_FACTS

LOW_CARDS = 6
"""How many of the lowest ranked cards `held_low` describes."""
FAR = 1 << 14
"""Past the end of every ramp, and small enough for a fact."""
MARKS = range(4)
LOWEST_CHOICE, HIGHEST_CHOICE, CHEAPEST_WINNER, HIGHEST_LOSER = MARKS

BY_SLOT = ("length", "unseen", "partner_holds", "partner_best")
BY_OTHER_SEAT_AND_SLOT = ("void", "shown", "led", "over_highest", "under_lowest")
BY_SEAT = ("has_bid", "nil_alive", "nil_failed", "blind", "bid", "tricks", "dealer", "winning", "spades_owed")
BY_TEAM = ("need", "spare", "bag_room", "to_target", "to_floor", "lead", "next_to_target", "next_lead")
SINGLE = (
    *("blind_choice", "bidding", "tricks_left", "free_tricks", "broken", "tiebreak", "trick_size", "spades_led"),
    *("trumped", "best_depth", "can_win", "can_duck", "waiting", "to_pass", "hands_left"),
)
FACTS = np.dtype(
    [
        ("marks", "i2", (SUIT_COUNT, len(MARKS))),
        ("held", "i2", (SUIT_COUNT, MAX_SPADES)),
        ("held_low", "i2", (SUIT_COUNT, LOW_CARDS)),
        *((name, "i2", (SUIT_COUNT,)) for name in BY_SLOT),
        *((name, "i2", (MAX_PLAYERS - 1, SUIT_COUNT)) for name in BY_OTHER_SEAT_AND_SLOT),
        *((name, "i2", (MAX_PLAYERS,)) for name in BY_SEAT + BY_TEAM),
        *((name, "i2") for name in SINGLE),
        *((name, "i2") for name in RULE_FACTS),
    ]
)

_copy_rule_facts = field_copier(FIELD_COPIES, limit=FAR)


# The next three take sets of cards, which are bits. They do not branch on whether a set is empty, for speed.
@helper
def _unless_empty(cards: int) -> int:
    """A mask that keeps all of a number, or none of it if there are no cards."""
    return -1 if cards else 0


@helper
def _above_all(cards: int) -> int:
    """Every card above the highest of these."""
    return -2 << highest(cards | 1)


@helper
def _below_all(cards: int) -> int:
    """Every card below the lowest of these."""
    return (cards & -cards) - 1


@helper
def _note_hand(table: Record, hand: Hand, slots: np.ndarray, facts: Record) -> None:
    ranked = ranked_cards(table)
    unseen = unseen_cards(table, hand)
    cards, held_twice = hand
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        slot = slots[suit_of(card)]
        copies = 1 + has(held_twice, card)
        height = count(ranked & below(card))
        facts.held[slot, np.uint64(depth(ranked, card))] = copies
        # A card that is not low adds 0 to the last entry, which is quicker than a branch.
        facts.held_low[slot, np.uint64(min(height, LOW_CARDS - 1))] += copies * (height < LOW_CARDS)
    for suit in range(SUIT_COUNT):
        facts.length[slots[suit]] = length(hand, suit)
        facts.unseen[slots[suit]] = length(unseen, suit)


@helper
def _mark_highest(ranked: int, cards: int) -> int:
    """1 + the depth of the highest of some cards among their suit's ranked cards, or 0 if there are none."""
    return count((ranked >> highest(cards | 1)) & _unless_empty(cards))


@helper
def _mark_lowest(ranked: int, cards: int) -> int:
    """1 + the depth of the lowest of some cards among their suit's ranked cards, or 0 if there are none."""
    return count((ranked >> lowest(cards | 1 << 63)) & _unless_empty(cards))


@helper
def _note_choices(table: Record, choices: int, slots: np.ndarray, facts: Record) -> None:
    winning = winners(table, choices)
    for suit in range(SUIT_COUNT):
        cards = choices & whole_suit(suit)
        ranked = ranked_cards(table) & whole_suit(suit)
        slot = slots[suit]
        facts.marks[slot, LOWEST_CHOICE] = _mark_lowest(ranked, cards)
        facts.marks[slot, HIGHEST_CHOICE] = _mark_highest(ranked, cards)
        facts.marks[slot, CHEAPEST_WINNER] = _mark_lowest(ranked, cards & winning)
        facts.marks[slot, HIGHEST_LOSER] = _mark_highest(ranked, cards & ~winning)
    facts.can_win = (table.trick_size > 0) & (winning != 0)
    facts.can_duck = winning != choices


@helper
def _note_history(table: Record, observer: int, unseen: int, slots: np.ndarray, facts: Record) -> None:
    """What each other seat has shown in each suit."""
    players = table.rules.players
    for other in range(players - 1):
        seat = seat_after(table, observer, other + 1)
        row = np.uint64(other)
        played = played_by(table, seat)
        voids = table.voids[np.uint64(seat)]
        for suit in range(SUIT_COUNT):
            shown = played[0] & whole_suit(suit)
            unseen_in_suit = unseen & whole_suit(suit)
            slot = slots[suit]
            facts.void[row, slot] = (voids >> suit) & 1
            facts.shown[row, slot] = length(played, suit)
            facts.over_highest[row, slot] = (1 + count(unseen_in_suit & _above_all(shown))) & _unless_empty(shown)
            facts.under_lowest[row, slot] = count(unseen_in_suit & _below_all(shown) & _unless_empty(shown))
    lead = np.uint64(0)
    while lead < table.plays:
        other = seat_after(table, table.play_seat[lead], players - 1 - observer)
        slot = slots[suit_of(table.play_card[lead])]
        # The observer's own lead adds 0 to the last row, which is quicker than a branch.
        facts.led[np.uint64(min(other, players - 2)), slot] += other < players - 1
        lead += np.uint64(players)


@helper
def _note_seats(table: Record, observer: int, facts: Record) -> None:
    for steps in range(table.rules.players):
        seat = np.uint64(seat_after(table, observer, steps))
        place = np.uint64(steps)
        facts.has_bid[place] = table.bid[seat] != NO_BID
        facts.nil_alive[place] = on_nil(table, int(seat))
        facts.nil_failed[place] = bid_nil(table, int(seat)) and table.tricks[seat] > 0
        facts.blind[place] = table.blind[seat]
        facts.bid[place] = max(table.bid[seat], 0)
        facts.tricks[place] = table.tricks[seat]
        facts.dealer[place] = seat == np.uint64(table.dealer)
        facts.winning[place] = (table.trick_size > 0) & (seat == np.uint64(table.best_seat))


@helper
def _expected_score(table: Record, team: int, need: int) -> int:
    """A rough score after this hand, if the contract is made while it can be and the nils stay as they are."""
    gain = contract_points(table.rules, contract(table, team), need <= table.tricks_left)
    for seat in range(team, table.rules.players, table.rules.teams):
        gain += nil_stake(table, seat)
    return int(table.scores[team] + (0 if table.phase == SCORED else gain))


@helper
def _clipped(points: int) -> int:
    """Points, cut down to fit in a fact."""
    return min(max(points, -FAR), FAR)


@helper
def _note_teams(table: Record, observer: int, facts: Record) -> None:
    rules = table.rules
    team = team_of(rules, observer)
    our_score = table.scores[team]
    our_expected_score = 0
    free_tricks = table.tricks_left
    for place in range(rules.teams):
        need = tricks_needed(table, team)
        expected_score = _expected_score(table, team, need)
        if place == 0:
            our_expected_score = expected_score
        free_tricks -= max(need, 0)
        bags_to_come = 0 if table.phase == SCORED else max(-need, 0)
        facts.need[place] = need
        facts.spare[place] = table.tricks_left - need
        facts.bag_room[place] = _clipped(rules.bag_limit - table.bags[team] - bags_to_come)
        facts.to_target[place] = _clipped(rules.target - table.scores[team])
        facts.to_floor[place] = _clipped(table.scores[team] - rules.floor)
        facts.lead[place] = _clipped(our_score - table.scores[team])
        facts.next_to_target[place] = _clipped(rules.target - expected_score)
        facts.next_lead[place] = _clipped(our_expected_score - expected_score)
        team = 0 if team + 1 == rules.teams else team + 1
    facts.free_tricks = free_tricks


@helper
def _note_passing(game: Record, observer: int, slots: np.ndarray, facts: Record) -> None:
    table = game.table
    with_partner = known_with_partner(game, observer)
    for suit in range(SUIT_COUNT):
        best = _mark_highest(ranked_cards(table) & whole_suit(suit), with_partner[0] & whole_suit(suit))
        facts.partner_holds[slots[suit]] = length(with_partner, suit)
        facts.partner_best[slots[suit]] = MAX_SPADES + 1 - best if best else 0
    if table.phase == PASSING:
        exchanged = pass_size(table, observer) + pass_size(table, partner_of(table, observer))
        facts.to_pass = exchanged - table.passed[observer]


@helper
def _note_house_rules(game: Record, observer: int, slots: np.ndarray, facts: Record) -> None:
    table = game.table
    rules = table.rules
    facts.hands_left = min(max(rules.hand_limit - table.hands_played, 0), FAR) if rules.hand_limit else FAR
    if rules.nil_pass or rules.blind_nil_pass:
        _note_passing(game, observer, slots, facts)
    if rules.bidding != FREE:
        for place in range(1, rules.players):
            seat = seat_after(table, observer, place)
            if bid_shows_spades(table, seat):
                facts.spades_owed[place] = 1 + max(table.bid[seat] - length(played_by(table, seat), SPADES), 0)


@helper
def _note_rules(rules: Record, facts: Record) -> None:
    """Notes the facts about the game's own rules, and not the view's, so that one batch may mix rules."""
    _copy_rule_facts(rules, facts)
    facts.rule_tricks = rules.tricks
    facts.rule_promoted = rules.promoted
    facts.rule_bag_cost = _clipped(int(np.uint32(rules.bag_penalty) // np.uint32(rules.bag_limit)))


@helper
def note_facts(game: Record, observer: int, hand: Hand, cards: int, slots: np.ndarray, facts: Record) -> None:
    """Fills a record that is all zeros. `cards` are those that the observer is offered now."""
    table = game.table
    _note_hand(table, hand, slots, facts)
    _note_choices(table, cards, slots, facts)
    _note_history(table, observer, unseen_cards(table, hand)[0], slots, facts)
    _note_seats(table, observer, facts)
    _note_teams(table, observer, facts)
    _note_house_rules(game, observer, slots, facts)
    _note_rules(table.rules, facts)
    facts.waiting = observer != table.turn or table.phase == SCORED
    facts.blind_choice = table.phase == BLIND_CHOICE
    facts.bidding = table.phase == BIDDING
    facts.tricks_left = table.tricks_left
    facts.broken = table.broken
    facts.tiebreak = table.tiebreak
    facts.trick_size = table.trick_size
    if table.phase == PLAYING and table.trick_size:
        facts.spades_led = table.led_suit == SPADES
        facts.trumped = suit_of(table.best_card) != table.led_suit
        facts.best_depth = 1 + depth(ranked_cards(table), table.best_card)
