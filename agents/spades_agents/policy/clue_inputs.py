"""The inputs from which a network reads one clue (see `clues.py`).

A *clue* is evidence about another seat's hidden cards: one card that it played, or one suit of the hand that it bid on.
Its *sets* are groups of cards that it bears on, such as the lower cards that would also have won. The network is the
belief, which says how much likelier the clue makes it that the seat holds those cards.

Every input is 0 or 1. A row has four blocks, and the tables below list the columns of each in order. In the code,
`table` is the public part of a game (`TABLE` in `core/state.py`), and `table.live` is the bit set of unplayed cards.

| columns | block | what it describes |
|---|---|---|
| 0-55 | `CARD` | the card, and the table just before it was played; all 0 in a clue from a bid |
| 56-87 | `BID` | the bid, and one suit of the hand that it was made on; all 0 in a clue from a card |
| 88-107 | `SHARED` | the seat, the rules and the game as they stand now |
| 108-135 | `PLAYED_FROM_SET` | for each of the clue's sets, the last first: how many of its cards the seat has played |

A field with several thresholds has a column for each, which is 1 if the field's number is at least that much (a
thermometer code). `INPUT_NAMES` names every column. A block is gathered in one integer, whose bit `n` is its column
`n`, and is then written as floats all at once.

Trained networks depend on this layout, so a changed one gets a new name.
"""

from collections import namedtuple
from typing import Any

import numpy as np

from spades_agents.scripted.evaluation import evaluate
from spades_agents.scripted.tactics import is_partner, nil_bidder, own_need, own_team, seats_behind, yet_to_play
from spades_env.core.bidding import bids_count_spades, partner_of, seat_after
from spades_env.core.card_sets import ALL_SPADES, above, below, suit_of, whole_suit
from spades_env.core.cards import SPADES
from spades_env.core.engine import winners
from spades_env.core.scoring import best_other_score, bid_nil, contract, on_nil, team_of, tricks_needed
from spades_env.core.state import NO_BID, NOBODY, SUICIDE
from spades_env.jit.bits import count, has
from spades_env.jit.compiler import Record, helper
from spades_env.jit.vectors import bit_writer

SETS = 14
"""How many sets of cards a clue has."""

Thresholds = tuple[int, ...]
Field = tuple[int, Thresholds]
"""The field's first column within its block, and the threshold of each of its columns."""
YES_OR_NO = (1,)


def _block(**fields: Thresholds) -> Any:
    """Gives each field the next free columns. Returns a named tuple of Fields, a constant to compiled code."""
    placed: list[Field] = []
    column = 0
    for thresholds in fields.values():
        placed.append((column, thresholds))
        column += len(thresholds)
    return namedtuple("Block", list(fields))(*placed)


# Partners, opponents, left and right are those of the seat that played the card.
CARD = _block(
    unplayed_in_suit=(10, 7, 4, 0),  # The card counts, so the last column marks every clue from a card.
    tricks_left=(12, 10, 8, 6, 4),
    spare_tricks=(5, 3, 2, 1, 0),  # The tricks left, less those that the two contracts still need.
    opponents_need=(5, 3, 2, 1),  # The tricks that the team on the left lacks of its contract.
    team_needs=(5, 3, 2, 1, 0),  # Overtricks make it negative.
    unplayed_below=(7, 4, 2, 1),
    unplayed_above=(8, 5, 3, 2, 1),
    bags_are_free=YES_OR_NO,
    near_bag_penalty=YES_OR_NO,
    right_is_void=YES_OR_NO,  # These three are known voids in the suit that was led.
    partner_is_void=YES_OR_NO,
    left_is_void=YES_OR_NO,
    opposing_nil_yet_to_play=YES_OR_NO,  # A nil counts until it has taken a trick.
    opposing_nil_is_winning=YES_OR_NO,
    opposing_nil=YES_OR_NO,
    partner_nil_yet_to_play=YES_OR_NO,
    partner_nil_is_winning=YES_OR_NO,
    partner_nil=YES_OR_NO,
    took_own_bid=YES_OR_NO,
    on_nil=YES_OR_NO,
    best_card_is_master=YES_OR_NO,  # No unplayed card of its suit is above the card that was winning.
    trick_was_trumped=YES_OR_NO,
    partner_is_winning=YES_OR_NO,
    spades_broken=YES_OR_NO,
    takes_the_lead=YES_OR_NO,  # The card beats all that were played to the trick before it.
    is_spade=YES_OR_NO,
    is_off_suit=YES_OR_NO,
    plays_last=YES_OR_NO,
    plays_last_but_one=YES_OR_NO,
    plays_second=YES_OR_NO,
    leads=YES_OR_NO,
)
BID = _block(
    unplayed_in_suit=(6, 3, 0),  # The last column marks every clue from a bid.
    score_lead=(100, -50, -150),  # The points by which the seat's team leads the best other.
    both_contracts=(13, 12, 11, 9),  # The sum of its team's contract and that of the team on its left.
    unexplained_half_tricks=(6, 4, 2, 1, 0, -1, -2),  # The bid, less the worth of the cards that it has played.
    spades_played=(4, 3, 2, 1),
    played_in_suit=(5, 4, 3, 2, 1),
    earlier_bidders=(3, 2, 1),
    partner_bid_nil=YES_OR_NO,
    has_bid=YES_OR_NO,
    suit_is_spades=YES_OR_NO,
)
SHARED = _block(
    tricks_left=(11, 9, 7, 5, 3),
    bid=(6, 5, 4, 3, 2, 1),
    game_may_end=YES_OR_NO,  # A team is near the target, or no more hands are allowed.
    nil_allowed=YES_OR_NO,
    suicide_bidding=YES_OR_NO,
    cards_above_ace=YES_OR_NO,  # The deck has jokers or high twos.
    bids_count_spades=YES_OR_NO,
    passed_cards=YES_OR_NO,
    bid_blind=YES_OR_NO,
    bid_nil=YES_OR_NO,
    is_partner=YES_OR_NO,  # The seat is a partner of the one that reads the clue.
)
PLAYED_FROM_SET = (2, 1)

NEAR_BAG_LIMIT = 2
"""A team is near the penalty when this many more bags would bring it."""
NEAR_TARGET = 100
_HALF_TRICKS_OFFSET = 20
"""An offset that is added before `int` truncates and taken off afterwards, so that negative numbers round down too."""


def _column_names(prefix: str, block: Any) -> list[str]:
    names = []
    for field, (_, thresholds) in block._asdict().items():
        if thresholds == YES_OR_NO:
            names.append(f"{prefix}.{field}")
        else:
            names += [f"{prefix}.{field}>={threshold}" for threshold in thresholds]
    return names


_CARD_NAMES = _column_names("card", CARD)
_BID_NAMES = _column_names("bid", BID)
_SHARED_NAMES = _column_names("shared", SHARED)
_SET_NAMES = [f"played_from_set[{index}]>={least}" for index in reversed(range(SETS)) for least in PLAYED_FROM_SET]
INPUT_NAMES = (*_CARD_NAMES, *_BID_NAMES, *_SHARED_NAMES, *_SET_NAMES)

_BID_START = len(_CARD_NAMES)
_SHARED_START = _BID_START + len(_BID_NAMES)
_SHARED_WIDTH = len(_SHARED_NAMES)
_write_card_block = bit_writer(len(_CARD_NAMES))
_write_bid_block = bit_writer(len(_BID_NAMES))
_write_shared_and_set_blocks = bit_writer(len(_SHARED_NAMES) + len(_SET_NAMES))


@helper
def _encode(field: Field, number: int) -> int:
    """The field's bits, in their place within its block."""
    column, thresholds = field
    bits = 0
    for threshold in thresholds:
        bits |= int(number >= threshold) << column
        column += 1
    return bits


@helper
def _card_bits(table: Record, card: int) -> int:
    """The block `CARD`. The table is as it stood before the card."""
    seat = table.turn
    suit = suit_of(card)
    follows = table.trick_size > 0
    led_suit = table.led_suit if follows else suit
    winning_seat = table.best_seat if follows else seat
    left = seat_after(table, seat, 1)
    right = seat_after(table, seat, table.rules.players - 1)
    team_needs = own_need(table)
    opponents_need = tricks_needed(table, team_of(table.rules, left))
    overtricks = max(-team_needs, 0)
    bags_to_penalty = table.rules.bag_limit - table.bags[own_team(table)] - overtricks
    partner_nil = nil_bidder(table, True)
    opposing_nil = nil_bidder(table, False)

    bits = _encode(CARD.unplayed_in_suit, count(table.live & whole_suit(suit)))
    bits |= _encode(CARD.tricks_left, table.tricks_left)
    bits |= _encode(CARD.spare_tricks, table.tricks_left - max(team_needs, 0) - max(opponents_need, 0))
    bits |= _encode(CARD.opponents_need, opponents_need)
    bits |= _encode(CARD.team_needs, team_needs)
    bits |= _encode(CARD.unplayed_below, count(table.live & below(card)))
    bits |= _encode(CARD.unplayed_above, count(table.live & above(card)))
    bits |= _encode(CARD.bags_are_free, table.rules.bag_penalty == 0)
    bits |= _encode(CARD.near_bag_penalty, bags_to_penalty <= NEAR_BAG_LIMIT)

    bits |= _encode(CARD.right_is_void, has(table.voids[right], led_suit))
    bits |= _encode(CARD.partner_is_void, has(table.voids[partner_of(table, seat)], led_suit))
    bits |= _encode(CARD.left_is_void, has(table.voids[left], led_suit))

    bits |= _encode(CARD.opposing_nil_yet_to_play, opposing_nil != NOBODY and yet_to_play(table, opposing_nil))
    bits |= _encode(CARD.opposing_nil_is_winning, opposing_nil == winning_seat)
    bits |= _encode(CARD.opposing_nil, opposing_nil != NOBODY)
    bits |= _encode(CARD.partner_nil_yet_to_play, partner_nil != NOBODY and yet_to_play(table, partner_nil))
    bits |= _encode(CARD.partner_nil_is_winning, partner_nil == winning_seat)
    bits |= _encode(CARD.partner_nil, partner_nil != NOBODY)
    bits |= _encode(CARD.took_own_bid, table.tricks[seat] >= table.bid[seat])
    bits |= _encode(CARD.on_nil, on_nil(table, seat))

    bits |= _encode(CARD.best_card_is_master, follows and table.live & above(table.best_card) == 0)
    bits |= _encode(CARD.trick_was_trumped, follows and suit_of(table.best_card) != led_suit)
    bits |= _encode(CARD.partner_is_winning, is_partner(table, winning_seat))
    bits |= _encode(CARD.spades_broken, table.broken)
    bits |= _encode(CARD.takes_the_lead, winners(table, 1 << card) != 0)
    bits |= _encode(CARD.is_spade, suit == SPADES)
    bits |= _encode(CARD.is_off_suit, suit != led_suit)

    bits |= _encode(CARD.plays_last, seats_behind(table) == 0)
    bits |= _encode(CARD.plays_last_but_one, seats_behind(table) == 1)
    bits |= _encode(CARD.plays_second, table.trick_size == 1)
    bits |= _encode(CARD.leads, not follows)
    return bits


@helper
def _bid_bits(table: Record, seat: int, suit: int, played: int) -> int:
    """The block `BID`. `played` holds the cards that the seat has played so far."""
    rules = table.rules
    team = team_of(rules, seat)
    team_on_left = team_of(rules, seat + 1)
    first_bidder = seat_after(table, table.dealer, rules.opener_step)
    unexplained_tricks = table.bid[seat] - evaluate(rules, (played, 0))
    unexplained_half_tricks = int(2 * unexplained_tricks + _HALF_TRICKS_OFFSET) - _HALF_TRICKS_OFFSET

    bits = _encode(BID.unplayed_in_suit, count(table.live & whole_suit(suit)))
    bits |= _encode(BID.score_lead, table.scores[team] - best_other_score(table, team))
    bits |= _encode(BID.both_contracts, contract(table, team) + contract(table, team_on_left))
    bits |= _encode(BID.unexplained_half_tricks, unexplained_half_tricks)
    bits |= _encode(BID.spades_played, count(played & ALL_SPADES))
    bits |= _encode(BID.played_in_suit, count(played & whole_suit(suit)))
    bits |= _encode(BID.earlier_bidders, seat_after(table, seat, rules.players - first_bidder))
    bits |= _encode(BID.partner_bid_nil, bid_nil(table, partner_of(table, seat)))
    bits |= _encode(BID.has_bid, table.bid[seat] != NO_BID)
    bits |= _encode(BID.suit_is_spades, suit == SPADES)
    return bits


@helper
def _shared_bits(table: Record, seat: int) -> int:
    """The block `SHARED`."""
    rules = table.rules
    team = team_of(rules, seat)
    best_score = max(table.scores[team], best_other_score(table, team))
    is_last_hand = 0 < rules.hand_limit <= table.hands_played + 1

    bits = _encode(SHARED.tricks_left, table.tricks_left)
    bits |= _encode(SHARED.bid, table.bid[seat])
    bits |= _encode(SHARED.game_may_end, best_score + NEAR_TARGET >= rules.target or is_last_hand)
    bits |= _encode(SHARED.nil_allowed, rules.nil)
    bits |= _encode(SHARED.suicide_bidding, rules.bidding == SUICIDE)
    bits |= _encode(SHARED.cards_above_ace, rules.promoted > 0)
    bits |= _encode(SHARED.bids_count_spades, bids_count_spades(rules))
    bits |= _encode(SHARED.passed_cards, table.passed[seat] > 0)
    bits |= _encode(SHARED.bid_blind, table.blind[seat] != 0)
    bits |= _encode(SHARED.bid_nil, bid_nil(table, seat))
    bits |= _encode(SHARED.is_partner, is_partner(table, seat))
    return bits


@helper
def write_card_inputs(table: Record, card: int, inputs: np.ndarray) -> None:
    """Writes the first two blocks of a clue from a card. The table is as it stood before the card."""
    _write_card_block(inputs, 0, _card_bits(table, card))
    _write_bid_block(inputs, _BID_START, 0)


@helper
def write_bid_inputs(table: Record, seat: int, suit: int, played: int, inputs: np.ndarray) -> None:
    """Writes the first two blocks of a clue from a bid. `played` holds the cards that the seat has played so far."""
    _write_card_block(inputs, 0, 0)
    _write_bid_block(inputs, _BID_START, _bid_bits(table, seat, suit, played))


@helper
def write_shared_inputs(table: Record, seat: int, played: int, clue: Record, inputs: np.ndarray) -> None:
    """Writes the last two blocks of any clue. Its sets must still include the cards that the seat has `played`."""
    set_bits = 0
    for index in range(SETS):
        set_bits <<= len(PLAYED_FROM_SET)
        set_bits |= _encode((0, PLAYED_FROM_SET), count(clue.sets[index] & played))
    _write_shared_and_set_blocks(inputs, _SHARED_START, _shared_bits(table, seat) | set_bits << _SHARED_WIDTH)
