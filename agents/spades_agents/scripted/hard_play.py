"""How `hard-scripted` plays its cards. It is the yardstick for every figure, so its play is frozen.

Throughout, `out` is the cards that other seats still hold, and `legal` the cards that may be played.
"""

from spades_agents.scripted.tactics import (
    cheapest,
    duck,
    highest_side,
    is_partner,
    nil_bidder,
    own_need,
    own_team,
    seats_behind,
    yet_to_play,
)
from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import ALL_SPADES, above, below, highest_rank, whole_suit
from spades_env.core.cards import SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.engine import beating, winners
from spades_env.core.hidden import unseen_cards
from spades_env.core.scoring import bid_nil, contract, on_nil, tricks_needed
from spades_env.core.state import NOBODY, Hand
from spades_env.jit.bits import count, has, highest, lowest
from spades_env.jit.compiler import Record, helper, large_helper

VERY_LARGE_CONTRACT = 8


@helper
def _may_trump(table: Record, seat: int, suit: int, out: int) -> bool:
    """The seat is out of the suit, or must be, and may still hold a spade."""
    void = has(table.voids[seat], suit) or out & whole_suit(suit) == 0
    return suit != SPADES and void and out & ALL_SPADES != 0 and not has(table.voids[seat], SPADES)


@helper
def _threats(table: Record, suit: int, out: int) -> int:
    """The cards that opponents still to play could put on a trick in this suit, by the voids seen."""
    threats = 0
    for step in range(1, seats_behind(table) + 1):
        seat = seat_after(table, table.turn, step)
        if not is_partner(table, seat):
            if _may_trump(table, seat, suit, out):
                threats |= out & ALL_SPADES
            elif not has(table.voids[seat], suit):
                threats |= out & whole_suit(suit)
    return threats


@helper
def _sure_winners(table: Record, cards: int, threats: int) -> int:
    sure = 0
    while cards:
        if threats & beating(table, lowest(cards)) == 0:
            sure |= cards & -cards
        cards &= cards - 1
    return sure


@helper
def _partner_behind(table: Record) -> bool:
    return bool(seats_behind(table) >= table.rules.teams)


@large_helper
def _discard(cards: int, legal: int, out: int) -> int:
    """The card that is missed least: low, not guarding an honour, and from a suit that can soon be trumped."""
    best, least = cheapest(legal), 1000
    for suit in range(SPADES):
        held = legal & whole_suit(suit)
        if held:
            card = lowest(held)
            cost = card % SUIT_SIZE + (2 * count(held) if cards & ALL_SPADES else -count(held))
            cost += 30 if out & above(card) == 0 else 0
            cost += 10 if count(held) == 2 and count(out & above(highest(held))) == 1 else 0
            if cost < least:
                best, least = card, cost
    return best


@helper
def _lead_appeal(table: Record, cards: int, suit: int, out: int) -> tuple[int, int]:
    """How good a side suit is to lead for tricks, and the card to lead in it."""
    held = cards & whole_suit(suit)
    top, others = highest(held), count(out & whole_suit(suit))
    if _threats(table, suit, out) & ALL_SPADES:
        return -20 - lowest(held) % SUIT_SIZE, lowest(held)
    if out & above(top) == 0:
        return 100 + others, top
    for seat in range(own_team(table), table.rules.players, table.rules.teams):
        if seat != table.turn and not bid_nil(table, seat) and _may_trump(table, seat, suit, out):
            return 80, lowest(held)
    second_best = count(out & above(top)) == 1
    if second_best and count(held) > 1 and out & above(highest(held & below(top))) == out & above(top):
        return 50, top
    if cards & ALL_SPADES and count(held) <= 2 and not second_best:
        return 60 - 15 * count(held), lowest(held)
    return count(held) - (10 if second_best else 0), lowest(held)


@large_helper
def _lead_to_win(table: Record, cards: int, legal: int, out: int) -> int:
    best, appeal = cheapest(legal), -1000
    for suit in range(SPADES):
        if legal & whole_suit(suit):
            suit_appeal, card = _lead_appeal(table, cards, suit, out)
            if suit_appeal > appeal:
                best, appeal = card, suit_appeal
    spades, against = legal & ALL_SPADES, _threats(table, SPADES, out)
    if spades and appeal < 100:
        long_trumps = 2 * count(spades) > count(against)
        if against & above(highest(spades)) == 0 and (long_trumps or appeal < 0):
            return highest(spades) if against or appeal < 0 else best
        if count(spades) > count(against) > 0:
            return lowest(spades)
    return best


@large_helper
def _follow_to_win(table: Record, cards: int, legal: int, out: int) -> int:
    threats = _threats(table, table.led_suit, out)
    taking = winners(table, legal)
    sure = _sure_winners(table, taking, threats)
    following = legal & whole_suit(table.led_suit) != 0
    if is_partner(table, table.best_seat):
        danger = threats & beating(table, table.best_card)
        # Overtaking pays only if it shuts out a card that would beat the partner's.
        helps = taking != 0 and threats & beating(table, highest(taking)) != danger
        if not helps or (count(danger) <= 1 and following and not sure):
            return _discard(cards, legal, out)
    if not taking:
        return _discard(cards, legal, out)
    if sure:
        return lowest(sure)
    if not following or threats & ALL_SPADES & ~whole_suit(table.led_suit):
        return lowest(taking)
    return lowest(legal) if _partner_behind(table) else highest(taking)


@large_helper
def _lead_to_lose(table: Record, legal: int, out: int) -> int:
    """The card with the most cards over it and the fewest under."""
    best, safety = cheapest(legal), -1000
    for suit in range(SUIT_COUNT):
        if legal & whole_suit(suit):
            card = lowest(legal & whole_suit(suit))
            over = count(out & above(card))
            margin = min(over, 4) - 3 * count(out & below(card)) - (0 if over else 20)
            if margin > safety:
                best, safety = card, margin
    return best


@large_helper
def _avoid_trick(table: Record, legal: int, out: int) -> int:
    if table.trick_size == 0:
        return _lead_to_lose(table, legal, out)
    losers = legal & ~winners(table, legal)
    if losers == 0 or legal & whole_suit(table.led_suit) or losers & ALL_SPADES:
        return duck(table, legal)
    # Free to discard: shed the suit whose cards are hardest to lose with.
    best, danger = highest_rank(losers), -1000
    for suit in range(SPADES):
        held = losers & whole_suit(suit)
        if held:
            risk = 2 * count(out & below(lowest(held))) + count(out & below(highest(held))) - count(held)
            if risk > danger:
                best, danger = highest(held), risk
    return best


@helper
def _cover_nil(table: Record, legal: int, out: int, partner: int) -> int:
    """The card that protects the partner's nil, or NOBODY if it needs no help on this trick."""
    if table.trick_size == 0:
        best, exposure = highest_side(legal), 1000
        for suit in range(SUIT_COUNT):
            if legal & whole_suit(suit):
                card = highest(legal & whole_suit(suit))
                over = 0 if has(table.voids[partner], suit) else count(out & above(card))
                if 2 * over + (suit == SPADES) < exposure:
                    best, exposure = card, 2 * over + (suit == SPADES)
        return best
    taking = winners(table, legal)
    if table.best_seat == partner and taking:
        return cheapest(taking)
    if not yet_to_play(table, partner) or has(table.voids[partner], table.led_suit):
        return NOBODY
    exposed = out & whole_suit(table.led_suit) & beating(table, table.best_card)
    if not taking or not exposed:
        return cheapest(legal)
    return highest(taking) if legal & whole_suit(table.led_suit) else lowest(taking)


@helper
def _feed_nil(table: Record, legal: int, out: int, bidder: int) -> int:
    """The card that keeps an opponent's nil in danger, or NOBODY if it is safe on this trick."""
    if table.trick_size == 0:
        targets = 0
        for suit in range(SUIT_COUNT):
            targets |= 0 if has(table.voids[bidder], suit) else legal & whole_suit(suit)
        return _lead_to_lose(table, targets, out) if targets else NOBODY
    losers = legal & ~winners(table, legal)
    if table.best_seat == bidder:
        return highest_side(losers) if losers else cheapest(legal)
    exposed = out & whole_suit(table.led_suit) & beating(table, table.best_card)
    if yet_to_play(table, bidder) and exposed and not has(table.voids[bidder], table.led_suit):
        return highest_side(losers) if losers else cheapest(legal)
    return NOBODY


@helper
def _wants_tricks(table: Record) -> bool:
    """Tricks are wanted for the contract, or to set an opponent while the bags allow it."""
    rules, need = table.rules, own_need(table)
    if need > 0 or (rules.bag_penalty == 0 and rules.overtrick_points >= 0):
        return True
    if rules.bag_penalty and table.bags[own_team(table)] - need >= rules.bag_limit - 2:
        return False
    for team in range(rules.teams):
        wanted = tricks_needed(table, team)
        about_to_bag_out = rules.bag_penalty > 0 and table.bags[team] == rules.bag_limit - 1
        if 0 < wanted <= table.tricks_left <= wanted + 2 and not about_to_bag_out:
            return True
    return False


@helper
def hard_card(table: Record, hand: Hand, legal: int) -> int:
    out = unseen_cards(table, hand)[0]
    if on_nil(table, table.turn):
        return _avoid_trick(table, legal, out)
    card = NOBODY
    partner, bidder = nil_bidder(table, True), nil_bidder(table, False)
    if partner != NOBODY:
        card = _cover_nil(table, legal, out, partner)
    elif bidder != NOBODY and (own_need(table) <= 0 or contract(table, own_team(table)) < VERY_LARGE_CONTRACT):
        card = _feed_nil(table, legal, out, bidder)
    if card != NOBODY:
        return card
    uncounted = bid_nil(table, table.turn) and not table.rules.nil_tricks_count
    if uncounted or not _wants_tricks(table):
        # A seat that is covering a nil keeps its high cards for later.
        return cheapest(legal) if partner != NOBODY else _avoid_trick(table, legal, out)
    if table.trick_size == 0:
        return _lead_to_win(table, hand[0], legal, out)
    return _follow_to_win(table, hand[0], legal, out)
