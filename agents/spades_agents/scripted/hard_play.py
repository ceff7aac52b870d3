"""How `hard-scripted` plays its cards. It is the yardstick for every figure, so its play is frozen.

`hard_card` takes the first of these aims that applies:

1. Keep its own nil.
2. Cover a partner's nil, or else try to break an opponent's.
3. Lose the trick, if more tricks would only be bags.
4. Win the trick as cheaply as is safe.

It counts cards and remembers voids, but does not search. Where it chooses among suits, it gives each a score in whole
numbers whose only meaning is their order.

Throughout, `hand` is the seat's cards, `legal` those of them that may be played, and `unseen` the cards that other
seats still hold. A *master* is a card with no unseen card above it in its suit.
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
"""With a contract of this size, making it comes before breaking a nil."""
NO_CARD = -1
BEYOND_ANY_SCORE = 1000

# The appeal of leading a side suit, from the most down.
CASH_A_MASTER = 100
GIVE_PARTNER_A_RUFF = 80
EMPTY_A_SHORT_SUIT = 60
LESS_FOR_EACH_CARD_HELD = 15
DRIVE_OUT_THE_MASTER = 50
EXPOSE_SECOND_BEST = -10
RISK_A_RUFF = -20

# What a discard costs, beside its rank.
COST_OF_A_MASTER = 30
COST_OF_A_GUARD = 10


@helper
def _is_void(table: Record, seat: int, suit: int) -> bool:
    """The seat has shown that it lacks the suit."""
    return has(table.voids[seat], suit)


@helper
def _is_master(card: int, unseen: int) -> bool:
    return unseen & above(card) == 0


@helper
def _may_trump(table: Record, seat: int, suit: int, unseen: int) -> bool:
    """The seat is out of the suit, or must be, and may still hold a spade."""
    lacks_suit = _is_void(table, seat, suit) or unseen & whole_suit(suit) == 0
    return suit != SPADES and lacks_suit and unseen & ALL_SPADES != 0 and not _is_void(table, seat, SPADES)


@helper
def _threats(table: Record, suit: int, unseen: int) -> int:
    """The cards that opponents still to play could put on a trick in this suit, by the voids seen."""
    threats = 0
    for step in range(1, seats_behind(table) + 1):
        seat = seat_after(table, table.turn, step)
        if is_partner(table, seat):
            continue
        if _may_trump(table, seat, suit, unseen):
            threats |= unseen & ALL_SPADES
        elif not _is_void(table, seat, suit):
            threats |= unseen & whole_suit(suit)
    return threats


@helper
def _sure_winners(table: Record, cards: int, threats: int) -> int:
    """Those of the cards that none of the threats can beat."""
    sure_winners = 0
    while cards:
        card = lowest(cards)
        if threats & beating(table, card) == 0:
            sure_winners |= 1 << card
        cards &= cards - 1
    return sure_winners


@helper
def _partner_plays_later(table: Record) -> bool:
    return bool(seats_behind(table) >= table.rules.teams)


@helper
def _can_follow_suit(table: Record, legal: int) -> bool:
    return legal & whole_suit(table.led_suit) != 0


@large_helper
def _discard(hand: int, legal: int, unseen: int) -> int:
    """The card that is missed least: low, not guarding an honour, and from a suit that can soon be trumped."""
    best_card = cheapest(legal)
    least_cost = BEYOND_ANY_SCORE
    for suit in range(SPADES):
        held = legal & whole_suit(suit)
        if not held:
            continue
        card = lowest(held)
        cost = card % SUIT_SIZE
        if hand & ALL_SPADES:
            cost += 2 * count(held)  # With trumps, emptying a short suit gains a ruff.
        else:
            cost -= count(held)  # Without them, a long suit can best spare a card.
        if _is_master(card, unseen):
            cost += COST_OF_A_MASTER
        guards_second_best = count(held) == 2 and count(unseen & above(highest(held))) == 1
        if guards_second_best:
            cost += COST_OF_A_GUARD
        if cost < least_cost:
            best_card, least_cost = card, cost
    return best_card


@helper
def _partner_may_trump(table: Record, suit: int, unseen: int) -> bool:
    for seat in range(own_team(table), table.rules.players, table.rules.teams):
        if seat != table.turn and not bid_nil(table, seat) and _may_trump(table, seat, suit, unseen):
            return True
    return False


@helper
def _lead_appeal(table: Record, hand: int, suit: int, unseen: int) -> tuple[int, int]:
    """How good a side suit is to lead for tricks, and the card to lead in it."""
    held = hand & whole_suit(suit)
    top, bottom = highest(held), lowest(held)
    if _threats(table, suit, unseen) & ALL_SPADES:
        return RISK_A_RUFF - bottom % SUIT_SIZE, bottom
    if _is_master(top, unseen):
        return CASH_A_MASTER + count(unseen & whole_suit(suit)), top
    if _partner_may_trump(table, suit, unseen):
        return GIVE_PARTNER_A_RUFF, bottom

    above_top = unseen & above(top)
    holds_second_best = count(above_top) == 1
    if holds_second_best:
        top_two_touch = count(held) > 1 and unseen & above(highest(held & below(top))) == above_top
        if top_two_touch:
            return DRIVE_OUT_THE_MASTER, top
        return EXPOSE_SECOND_BEST + count(held), bottom
    if hand & ALL_SPADES and count(held) <= 2:
        return EMPTY_A_SHORT_SUIT - LESS_FOR_EACH_CARD_HELD * count(held), bottom
    return count(held), bottom


@large_helper
def _lead_to_win(table: Record, hand: int, legal: int, unseen: int) -> int:
    """The lead in the most appealing side suit, unless drawing trumps is better."""
    side_lead = cheapest(legal)
    best_appeal = -BEYOND_ANY_SCORE
    for suit in range(SPADES):
        if legal & whole_suit(suit):
            appeal, card = _lead_appeal(table, hand, suit, unseen)
            if appeal > best_appeal:
                side_lead, best_appeal = card, appeal

    spades = legal & ALL_SPADES
    if not spades or best_appeal >= CASH_A_MASTER:
        return side_lead
    opposing_spades = _threats(table, SPADES, unseen)
    if _is_master(highest(spades), opposing_spades):
        side_leads_are_poor = best_appeal < 0
        can_draw_trumps = 2 * count(spades) > count(opposing_spades) > 0
        if side_leads_are_poor or can_draw_trumps:
            return highest(spades)
    if count(spades) > count(opposing_spades) > 0:
        return lowest(spades)
    return side_lead


@large_helper
def _follow_to_win(table: Record, hand: int, legal: int, unseen: int) -> int:
    """The cheapest card that gives the team a good chance of the trick, or else a discard."""
    threats = _threats(table, table.led_suit, unseen)
    winning = winners(table, legal)
    sure_winners = _sure_winners(table, winning, threats)
    follows_suit = _can_follow_suit(table, legal)
    if not winning:
        return _discard(hand, legal, unseen)

    if is_partner(table, table.best_seat):
        # Overtaking pays only if it shuts out a card that would beat the partner's.
        threats_to_partner = threats & beating(table, table.best_card)
        shuts_out_a_threat = threats & beating(table, highest(winning)) != threats_to_partner
        gains_little = count(threats_to_partner) <= 1 and follows_suit and not sure_winners
        if not shuts_out_a_threat or gains_little:
            return _discard(hand, legal, unseen)

    if sure_winners:
        return lowest(sure_winners)
    may_be_trumped = threats & ALL_SPADES & ~whole_suit(table.led_suit) != 0
    if not follows_suit or may_be_trumped:
        return lowest(winning)
    # Second hand plays low, and third hand high.
    return lowest(legal) if _partner_plays_later(table) else highest(winning)


@large_helper
def _lead_to_lose(table: Record, legal: int, unseen: int) -> int:
    """The card with the most unseen cards over it and the fewest under."""
    best_card = cheapest(legal)
    best_safety = -BEYOND_ANY_SCORE
    for suit in range(SUIT_COUNT):
        held = legal & whole_suit(suit)
        if not held:
            continue
        card = lowest(held)
        cards_over = count(unseen & above(card))
        cards_under = count(unseen & below(card))
        safety = min(cards_over, 4) - 3 * cards_under
        if cards_over == 0:  # A master is all but sure to win.
            safety -= 20
        if safety > best_safety:
            best_card, best_safety = card, safety
    return best_card


@large_helper
def _avoid_trick(table: Record, legal: int, unseen: int) -> int:
    """The card that best loses this trick, and leaves the hand able to lose later ones."""
    if table.trick_size == 0:
        return _lead_to_lose(table, legal, unseen)
    losers = legal & ~winners(table, legal)
    if losers == 0 or _can_follow_suit(table, legal) or losers & ALL_SPADES:
        return duck(table, legal)

    # It is free to discard, and sheds the top of the suit whose cards are hardest to lose with.
    best_card = highest_rank(losers)
    most_danger = -BEYOND_ANY_SCORE
    for suit in range(SPADES):
        held = losers & whole_suit(suit)
        if not held:
            continue
        under_lowest = count(unseen & below(lowest(held)))
        under_highest = count(unseen & below(highest(held)))
        danger = 2 * under_lowest + under_highest - count(held)
        if danger > most_danger:
            best_card, most_danger = highest(held), danger
    return best_card


@helper
def _can_beat_in_suit(table: Record, unseen: int) -> bool:
    """Another seat may follow suit with a card that beats the trick so far."""
    return unseen & whole_suit(table.led_suit) & beating(table, table.best_card) != 0


@helper
def _lead_to_cover(table: Record, legal: int, unseen: int, partner: int) -> int:
    """The lead that a partner on nil is least likely to have to beat. Among equals it is not a spade."""
    best_card = highest_side(legal)
    least_exposure = BEYOND_ANY_SCORE
    for suit in range(SUIT_COUNT):
        held = legal & whole_suit(suit)
        if not held:
            continue
        card = highest(held)
        cards_over = 0 if _is_void(table, partner, suit) else count(unseen & above(card))
        exposure = 2 * cards_over
        if suit == SPADES:
            exposure += 1
        if exposure < least_exposure:
            best_card, least_exposure = card, exposure
    return best_card


@helper
def _cover_nil(table: Record, legal: int, unseen: int, partner: int) -> int:
    """The card that protects the partner's nil, or NO_CARD if it needs no help on this trick."""
    if table.trick_size == 0:
        return _lead_to_cover(table, legal, unseen, partner)
    winning = winners(table, legal)
    if table.best_seat == partner and winning:
        return cheapest(winning)
    if not yet_to_play(table, partner) or _is_void(table, partner, table.led_suit):
        return NO_CARD
    if not winning or not _can_beat_in_suit(table, unseen):
        return cheapest(legal)
    return highest(winning) if _can_follow_suit(table, legal) else lowest(winning)


@helper
def _attack_nil(table: Record, legal: int, unseen: int, bidder: int) -> int:
    """The card that keeps an opponent's nil in danger, or NO_CARD if it is safe on this trick."""
    if table.trick_size == 0:
        leads_it_must_follow = 0
        for suit in range(SUIT_COUNT):
            if not _is_void(table, bidder, suit):
                leads_it_must_follow |= legal & whole_suit(suit)
        if not leads_it_must_follow:
            return NO_CARD
        return _lead_to_lose(table, leads_it_must_follow, unseen)

    will_follow = yet_to_play(table, bidder) and not _is_void(table, bidder, table.led_suit)
    if table.best_seat == bidder or (will_follow and _can_beat_in_suit(table, unseen)):
        losers = legal & ~winners(table, legal)
        return highest_side(losers) if losers else cheapest(legal)
    return NO_CARD


@helper
def _wants_tricks(table: Record) -> bool:
    """Tricks are wanted for the contract, or to set an opponent while the bags allow it."""
    rules = table.rules
    need = own_need(table)
    bags_are_free = rules.bag_penalty == 0 and rules.overtrick_points >= 0
    if need > 0 or bags_are_free:
        return True
    bags_with_overtricks = table.bags[own_team(table)] - need
    if rules.bag_penalty and bags_with_overtricks >= rules.bag_limit - 2:
        return False
    for team in range(rules.teams):
        their_need = tricks_needed(table, team)
        spare_tricks = table.tricks_left - their_need
        can_be_set = their_need > 0 and 0 <= spare_tricks <= 2
        about_to_bag_out = rules.bag_penalty > 0 and table.bags[team] == rules.bag_limit - 1
        if can_be_set and not about_to_bag_out:
            return True
    return False


@helper
def _must_mind_contract(table: Record) -> bool:
    return own_need(table) > 0 and contract(table, own_team(table)) >= VERY_LARGE_CONTRACT


@helper
def hard_card(table: Record, hand: Hand, legal: int) -> int:
    """Returns the card of `hard-scripted`, from among the `legal` ones."""
    unseen = unseen_cards(table, hand)[0]
    if on_nil(table, table.turn):
        return _avoid_trick(table, legal, unseen)

    partner_on_nil = nil_bidder(table, True)
    opponent_on_nil = nil_bidder(table, False)
    card = NO_CARD
    if partner_on_nil != NOBODY:
        card = _cover_nil(table, legal, unseen, partner_on_nil)
    elif opponent_on_nil != NOBODY and not _must_mind_contract(table):
        card = _attack_nil(table, legal, unseen, opponent_on_nil)
    if card != NO_CARD:
        return card

    tricks_would_not_count = bid_nil(table, table.turn) and not table.rules.nil_tricks_count
    if tricks_would_not_count or not _wants_tricks(table):
        if partner_on_nil != NOBODY:  # It keeps its high cards, to cover the nil later.
            return cheapest(legal)
        return _avoid_trick(table, legal, unseen)
    if table.trick_size == 0:
        return _lead_to_win(table, hand[0], legal, unseen)
    return _follow_to_win(table, hand[0], legal, unseen)
