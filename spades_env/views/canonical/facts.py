"""What follows from a seat's knowledge, as whole numbers. Seats and teams count from the observer's.

`view_graph` derives the same from the raw observation as an ONNX graph, and a test holds the two together.
"""

import numpy as np

from spades_env.core.bidding import partner_of, pass_size, seat_after
from spades_env.core.card_sets import below, length, suit_of, whole_suit
from spades_env.core.cards import MAX_SPADES, SPADES, SUIT_COUNT
from spades_env.core.engine import winners
from spades_env.core.hidden import bid_shows_spades, known_with_partner, played_by, unseen_cards
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import bid_nil, contract, contract_points, nil_stake, on_nil, team_of, tricks_needed
from spades_env.core.state import (
    ALWAYS,
    BIDDING,
    BLIND_CHOICE,
    FREE,
    MIRROR,
    NEVER,
    NO_BID,
    PASSING,
    PLAYING,
    SCORED,
    SUICIDE,
    WHIZ,
    Hand,
)
from spades_env.jit.bits import count, has, highest, lowest
from spades_env.jit.compiler import Record, helper
from spades_env.views.canonical.choices import depth, ladder

LOW_RUNGS = 6
FAR = 1 << 14
"""Past the end of every ramp, and small enough for a fact."""
LOWEST_CHOICE, HIGHEST_CHOICE, CHEAPEST_WINNER, HIGHEST_LOSER = MARKS = range(4)

BY_SLOT = ("length", "unseen", "partner_holds", "partner_best")
BY_OTHER_SEAT_AND_SLOT = ("void", "shown", "led", "over_highest", "under_lowest")
BY_SEAT = ("has_bid", "nil_alive", "nil_failed", "blind", "bid", "tricks", "dealer", "winning", "spades_owed")
BY_TEAM = ("need", "spare", "bag_room", "to_target", "to_floor", "lead", "next_to_target", "next_lead")
SINGLE = (
    *("blind_choice", "bidding", "tricks_left", "free_tricks", "broken", "tiebreak", "trick_size", "spades_led"),
    *("trumped", "best_depth", "can_win", "can_duck", "waiting", "to_pass", "hands_left"),
)
OF_RULES = (
    *("break_spades", "nil", "nil_tricks_count", "last_twin_wins", "tricks", "blind_deficit", "nil_bonus"),
    *("blind_nil_bonus", "blind_bonus", "bag_limit", "bag_penalty", "bag_cost", "set_points", "overtrick_points"),
    *("opener_right", "blind_never", "blind_always", "blind_first", "blind_numbers", "cap_contract", "zero_bid"),
    *("whiz", "mirror", "suicide", "ten_for_200", "promoted", "boston_bonus", "blind_nil_pass", "nil_trick_points"),
    *("double_nil", "minimum_contract", "nil_pass"),
)
FACTS = np.dtype(
    [
        ("marks", "i2", (SUIT_COUNT, len(MARKS))),  # 1 + the depth of some choices, or 0 for none
        ("held", "i2", (SUIT_COUNT, MAX_SPADES)),  # copies, by depth
        ("held_low", "i2", (SUIT_COUNT, LOW_RUNGS)),  # the same from the foot of the ladder
        *((name, "i2", (SUIT_COUNT,)) for name in BY_SLOT),
        *((name, "i2", (MAX_PLAYERS - 1, SUIT_COUNT)) for name in BY_OTHER_SEAT_AND_SLOT),
        *((name, "i2", (MAX_PLAYERS,)) for name in BY_SEAT + BY_TEAM),
        *((name, "i2") for name in SINGLE),
        *((f"rule_{name}", "i2") for name in OF_RULES),
    ]
)


@helper
def _note_hand(table: Record, hand: Hand, slots: np.ndarray, facts: Record) -> None:
    rungs, out = ladder(table), unseen_cards(table, hand)
    cards = hand[0]
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        slot, copies, height = slots[suit_of(card)], 1 + has(hand[1], card), count(rungs & below(card))
        facts.held[slot, np.uint64(depth(rungs, card))] = copies
        facts.held_low[slot, np.uint64(min(height, LOW_RUNGS - 1))] += copies * (height < LOW_RUNGS)
    for suit in range(SUIT_COUNT):
        facts.length[slots[suit]] = length(hand, suit)
        facts.unseen[slots[suit]] = length(out, suit)


@helper
def _mark(rungs: int, cards: int, top: bool) -> int:
    """1 + the depth of the highest or the lowest of some cards of a suit, whose `rungs` are given; 0 for none."""
    return count(rungs >> (highest(cards | 1) if top else lowest(cards | 1 << 63)) & (-1 if cards else 0))


@helper
def _note_choices(table: Record, choices: int, slots: np.ndarray, facts: Record) -> None:
    taking = winners(table, choices)
    for suit in range(SUIT_COUNT):
        cards, rungs, slot = choices & whole_suit(suit), ladder(table) & whole_suit(suit), slots[suit]
        facts.marks[slot, LOWEST_CHOICE] = _mark(rungs, cards, False)
        facts.marks[slot, HIGHEST_CHOICE] = _mark(rungs, cards, True)
        facts.marks[slot, CHEAPEST_WINNER] = _mark(rungs, cards & taking, False)
        facts.marks[slot, HIGHEST_LOSER] = _mark(rungs, cards & ~taking, True)
    facts.can_win = (table.trick_size > 0) & (taking != 0)
    facts.can_duck = taking != choices


@helper
def _note_history(table: Record, observer: int, out: int, slots: np.ndarray, facts: Record) -> None:
    """What each other seat has shown in each suit."""
    players = table.rules.players
    for other in range(players - 1):
        seat, row = seat_after(table, observer, other + 1), np.uint64(other)
        played, voids = played_by(table, seat), table.voids[np.uint64(seat)]
        for suit in range(SUIT_COUNT):
            cards, rest, slot = played[0] & whole_suit(suit), out & whole_suit(suit), slots[suit]
            shown = -1 if cards else 0
            facts.void[row, slot] = voids >> suit & 1
            facts.shown[row, slot] = length(played, suit)
            facts.over_highest[row, slot] = 1 + count(rest & -2 << highest(cards | 1)) & shown
            facts.under_lowest[row, slot] = count(rest & (cards & -cards) - 1 & shown)
    start = np.uint64(0)
    while start < table.plays:
        other = seat_after(table, table.play_seat[start], players - 1 - observer)
        facts.led[np.uint64(min(other, players - 2)), slots[suit_of(table.play_card[start])]] += other < players - 1
        start += np.uint64(players)


@helper
def _note_seats(table: Record, observer: int, facts: Record) -> None:
    for steps in range(table.rules.players):
        seat, place = np.uint64(seat_after(table, observer, steps)), np.uint64(steps)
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
def _near(points: int) -> int:
    return min(max(points, -FAR), FAR)


@helper
def _note_teams(table: Record, observer: int, facts: Record) -> None:
    rules = table.rules
    team, free = team_of(rules, observer), table.tricks_left
    own_score, own_next = table.scores[team], 0
    for place in range(rules.teams):
        need = tricks_needed(table, team)
        expected = _expected_score(table, team, need)
        own_next = expected if place == 0 else own_next
        free -= max(need, 0)
        facts.need[place] = need
        facts.spare[place] = table.tricks_left - need
        facts.bag_room[place] = _near(
            rules.bag_limit - table.bags[team] + (0 if table.phase == SCORED else min(need, 0))
        )
        facts.to_target[place] = _near(rules.target - table.scores[team])
        facts.to_floor[place] = _near(table.scores[team] - rules.floor)
        facts.lead[place] = _near(own_score - table.scores[team])
        facts.next_to_target[place] = _near(rules.target - expected)
        facts.next_lead[place] = _near(own_next - expected)
        team = 0 if team + 1 == rules.teams else team + 1
    facts.free_tricks = free


@helper
def _note_house_rules(game: Record, observer: int, slots: np.ndarray, facts: Record) -> None:
    table, rules = game.table, game.table.rules
    facts.hands_left = min(max(rules.hand_limit - table.hands_played, 0), FAR) if rules.hand_limit else FAR
    if rules.nil_pass or rules.blind_nil_pass:
        known = known_with_partner(game, observer)
        for suit in range(SUIT_COUNT):
            best = _mark(ladder(table) & whole_suit(suit), known[0] & whole_suit(suit), True)
            facts.partner_holds[slots[suit]] = length(known, suit)
            facts.partner_best[slots[suit]] = MAX_SPADES + 1 - best if best else 0
        if table.phase == PASSING:
            size = pass_size(table, observer) + pass_size(table, partner_of(table, observer))
            facts.to_pass = size - table.passed[observer]
    for place in range(1, rules.players if rules.bidding != FREE else 0):
        seat = seat_after(table, observer, place)
        if bid_shows_spades(table, seat):
            facts.spades_owed[place] = 1 + max(table.bid[seat] - length(played_by(table, seat), SPADES), 0)


@helper
def _note_rules(rules: Record, facts: Record) -> None:
    """From the game's own rules, so that one batch may mix them."""
    facts.rule_break_spades, facts.rule_nil = rules.break_spades, rules.nil
    facts.rule_nil_tricks_count, facts.rule_last_twin_wins = rules.nil_tricks_count, rules.last_twin_wins
    facts.rule_tricks, facts.rule_promoted = rules.tricks, rules.promoted
    facts.rule_opener_right = rules.opener_step != 1
    facts.rule_blind_never, facts.rule_blind_always = rules.blind == NEVER, rules.blind == ALWAYS
    facts.rule_blind_first, facts.rule_blind_numbers = rules.blind_first, rules.blind_numbers
    facts.rule_blind_deficit, facts.rule_blind_bonus = _near(rules.blind_deficit), _near(rules.blind_bonus)
    facts.rule_nil_bonus, facts.rule_blind_nil_bonus = _near(rules.nil_bonus), _near(rules.blind_nil_bonus)
    facts.rule_double_nil, facts.rule_nil_trick_points = rules.double_nil, rules.nil_trick_points
    facts.rule_nil_pass, facts.rule_blind_nil_pass = rules.nil_pass, rules.blind_nil_pass
    facts.rule_bag_limit, facts.rule_bag_penalty = _near(rules.bag_limit), _near(rules.bag_penalty)
    facts.rule_bag_cost = _near(int(np.uint32(rules.bag_penalty) // np.uint32(rules.bag_limit)))
    facts.rule_set_points, facts.rule_overtrick_points = rules.set_points, rules.overtrick_points
    facts.rule_ten_for_200, facts.rule_boston_bonus = rules.ten_for_200, _near(rules.boston_bonus)
    facts.rule_cap_contract, facts.rule_zero_bid = rules.cap_contract, rules.zero_bid
    facts.rule_minimum_contract, facts.rule_suicide = rules.minimum_contract, rules.bidding == SUICIDE
    facts.rule_whiz, facts.rule_mirror = rules.bidding == WHIZ, rules.bidding == MIRROR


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
        facts.best_depth = 1 + depth(ladder(table), table.best_card)
