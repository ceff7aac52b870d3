"""What a policy is told about a position: whole numbers, derived from the seat's own view.

Suits are in slots: the side suits sorted with the led suit first and then by holding, and spades last. A card
is known by its depth on the ladder, the cards that still matter, so the master card is always at depth 0.
Seats and teams count from the one to act. `spades_train.export.tensor_features` is the twin that ONNX runs.
"""

import numpy as np

from spades_agents.scripted.evaluation import length
from spades_agents.scripted.tactics import on_nil, own_team, winners
from spades_env.compiled.bits import above, below, count, has, highest, lowest, ranks_in, scratch, whole_suit
from spades_env.compiled.jit import helper
from spades_env.core.cards import SPADES
from spades_env.core.engine import playable, seat_after
from spades_env.core.hidden import unseen_cards
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import contract, tricks_needed
from spades_env.core.state import BIDDING, BLIND_CHOICE, NO_BID, PLAYING, Hand, Record

LOW_RUNGS = 6
FAR = 1 << 20

BY_SUIT = ("length", "unseen")
BY_OTHER_SEAT_AND_SUIT = ("void", "shown", "led", "over_highest", "under_lowest")
BY_SEAT = ("has_bid", "nil_alive", "nil_failed", "blind", "bid", "tricks", "dealer", "winning")
BY_TEAM = ("need", "spare", "bag_room", "to_target", "to_floor", "lead", "next_to_target", "next_lead")
SINGLE = (
    *("blind_choice", "bidding", "tricks_left", "free_tricks", "broken", "tiebreak"),
    *("trick_size", "spades_led", "trumped", "best_depth", "can_win", "can_duck"),
)
FACTS = np.dtype(
    [
        ("held", "i4", (4, 13)),  # copies, by depth
        ("held_low", "i4", (4, LOW_RUNGS)),  # the same from the foot of the ladder
        *((name, "i4", (4,)) for name in BY_SUIT),
        *((name, "i4", (MAX_PLAYERS - 1, 4)) for name in BY_OTHER_SEAT_AND_SUIT),
        *((name, "i4", (MAX_PLAYERS,)) for name in BY_SEAT + BY_TEAM),
        *((name, "i4") for name in SINGLE),
    ]
)


@helper
def ladder(table: Record) -> int:
    """The unplayed cards, and the one that is winning the trick."""
    return int(table.live | (1 << table.best_card if table.trick_size else 0))


@helper
def depth(rungs: int, card: int) -> int:
    return count(rungs & above(card))


@helper
def sort_suits(table: Record, hand: Hand, slots: np.ndarray) -> None:
    """Writes each suit's slot."""
    keys = scratch(SPADES)
    rungs = ladder(table)
    for suit in range(SPADES):
        holding = 0
        cards = hand[0] & whole_suit(suit)
        while cards:
            holding |= 1 << (12 - depth(rungs, lowest(cards)))
            cards &= cards - 1
        led = table.trick_size > 0 and suit == table.led_suit
        keys[suit] = led << 24 | length(hand, suit) << 19 | holding << 6 | count(ranks_in(rungs, suit)) << 2 | 2 - suit
    for suit in range(SPADES):
        slots[suit] = int(keys[0] > keys[suit]) + int(keys[1] > keys[suit]) + int(keys[2] > keys[suit])
    slots[SPADES] = SPADES


@helper
def _note_hand(table: Record, hand: Hand, slots: np.ndarray, facts: Record) -> None:
    rungs, out = ladder(table), unseen_cards(table, hand)
    cards = hand[0]
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        slot, copies, height = slots[card // 13], 1 + has(hand[1], card), count(rungs & below(card))
        facts.held[slot, depth(rungs, card)] = copies
        if height < LOW_RUNGS:
            facts.held_low[slot, height] = copies
    for suit in range(4):
        facts.length[slots[suit]] = length(hand, suit)
        facts.unseen[slots[suit]] = length(out, suit)


@helper
def _note_history(table: Record, out: int, slots: np.ndarray, facts: Record) -> None:
    """What each other seat has shown in each suit."""
    players = table.rules.players
    for other in range(players - 1):
        seat = seat_after(table, table.turn, other + 1)
        played = 0
        for start in range(0, table.plays, players):
            index = start + seat_after(table, seat, players - table.play_seat[start])
            if index < table.plays:
                card = table.play_card[index]
                played |= 1 << card
                facts.shown[other, slots[card // 13]] += 1
                facts.led[other, slots[card // 13]] += index == start
        for suit in range(4):
            facts.void[other, slots[suit]] = has(table.voids[seat], suit)
            cards = played & whole_suit(suit)
            if cards:
                facts.over_highest[other, slots[suit]] = 1 + count(out & above(highest(cards)))
                facts.under_lowest[other, slots[suit]] = count(out & below(lowest(cards)))


@helper
def _note_seats(table: Record, facts: Record) -> None:
    for place in range(table.rules.players):
        seat = seat_after(table, table.turn, place)
        facts.has_bid[place] = table.bid[seat] != NO_BID
        facts.nil_alive[place] = on_nil(table, seat)
        facts.nil_failed[place] = table.bid[seat] == 0 and table.tricks[seat] > 0
        facts.blind[place] = table.blind[seat]
        facts.bid[place] = max(table.bid[seat], 0)
        facts.tricks[place] = table.tricks[seat]
        facts.dealer[place] = seat == table.dealer
        facts.winning[place] = table.trick_size > 0 and seat == table.best_seat


@helper
def _expected_score(table: Record, team: int) -> int:
    """A rough score after this hand, if the contract is made while it can be and the nils stay as they are."""
    rules = table.rules
    score = table.scores[team] + contract(table, team) * (
        10 if tricks_needed(table, team) <= table.tricks_left else -10
    )
    for seat in range(team, rules.players, rules.teams):
        if table.bid[seat] == 0:
            bonus = rules.blind_nil_bonus if table.blind[seat] else rules.nil_bonus
            score += bonus if table.tricks[seat] == 0 else -bonus
    return int(score)


@helper
def _near(points: int) -> int:
    return min(max(points, -FAR), FAR)


@helper
def _note_teams(table: Record, facts: Record) -> None:
    rules = table.rules
    own_score, own_next = table.scores[own_team(table)], _expected_score(table, own_team(table))
    facts.free_tricks = table.tricks_left
    for place in range(rules.teams):
        team = (table.turn + place) % rules.teams
        need, expected = tricks_needed(table, team), _expected_score(table, team)
        facts.need[place] = need
        facts.spare[place] = table.tricks_left - need
        facts.free_tricks -= max(need, 0)
        facts.bag_room[place] = rules.bag_limit - table.bags[team] + min(need, 0)
        facts.to_target[place] = _near(rules.target - table.scores[team])
        facts.to_floor[place] = _near(table.scores[team] - rules.floor)
        facts.lead[place] = _near(own_score - table.scores[team])
        facts.next_to_target[place] = _near(rules.target - expected)
        facts.next_lead[place] = _near(own_next - expected)


@helper
def note_facts(table: Record, hand: Hand, slots: np.ndarray, facts: Record) -> None:
    """Fills a record that is all zeros."""
    _note_hand(table, hand, slots, facts)
    _note_history(table, unseen_cards(table, hand)[0], slots, facts)
    _note_seats(table, facts)
    _note_teams(table, facts)
    facts.blind_choice = table.phase == BLIND_CHOICE
    facts.bidding = table.phase == BIDDING
    facts.tricks_left = table.tricks_left
    facts.broken = table.broken
    facts.tiebreak = table.tiebreak
    facts.trick_size = table.trick_size
    if table.phase == PLAYING and table.trick_size:
        legal = playable(table, hand[0])
        facts.spades_led = table.led_suit == SPADES
        facts.trumped = table.best_card // 13 != table.led_suit
        facts.best_depth = 1 + depth(ladder(table), table.best_card)
        facts.can_win = winners(table, legal) != 0
        facts.can_duck = winners(table, legal) != legal
