"""How a card serves a nil: the seat's own, its partner's, or one that it would break.

Each function returns a sentence, or None if the card does not plainly serve that aim.
"""

from spades_agents.advice.situation import Situation
from spades_env.core.card_sets import suit_of
from spades_env.core.cards import SPADES, SUIT_NAMES

REAL_PRESSURE = 0.25
"""Staying low is put down to an opposing nil if it leaves this share of the suit's other cards unsafe to play."""


def _leading_on_nil(situation: Situation, card: int) -> str | None:
    suit = SUIT_NAMES[suit_of(card)]
    if not situation.is_low(card):
        return None
    if all(other > card for other in situation.out_in(suit_of(card))):
        return f"All the {suit} still out are higher, so your nil is safe if anyone follows suit."
    return f"Most of the {suit} still out are higher, and your nil needs someone to play one."


def for_own_nil(situation: Situation, card: int) -> str | None:
    """The card loses the trick, or has the best hope of that."""
    if situation.winning_seat is None:
        return _leading_on_nil(situation, card)
    suit = SUIT_NAMES[suit_of(card)]
    if not situation.takes_the_lead(card):
        if suit_of(card) != situation.suit_led(card):
            return "It cannot win this trick, so you get rid of it at no risk to your nil."
        if situation.weaker(card):
            return f"It loses this trick, which keeps your nil alive, and you still have lower {suit} for later."
        return "It loses this trick, which keeps your nil alive."

    if all(map(situation.surely_wins, situation.legal)):
        return "Every card that you can play wins this trick, so your nil cannot be saved."
    if situation.surely_wins(card):
        return None
    if situation.weaker(card):
        if not situation.is_low(card):
            return None
        return f"It counts on a later player to beat it, and keeps your lower {suit} to protect your nil."
    if all(map(situation.takes_the_lead, situation.legal)):
        return "You cannot play under the best card, so stay low and hope that a later player beats you."
    return None


def _ahead_of_partners_nil(situation: Situation, card: int, partner: int) -> str | None:
    """The partner has yet to play to this trick."""
    suit_led = situation.suit_led(card)
    suit = SUIT_NAMES[suit_led]
    if not situation.takes_the_lead(card):
        return None
    if situation.is_void(partner, suit_led):
        may_discard = any(situation.out_in(side) and not situation.is_void(partner, side) for side in range(SPADES))
        if situation.winning_seat is None and may_discard:
            return f"Your partner has no {suit}, so this lead gives their nil a chance to throw away a risky card."
        return None
    if suit_of(card) != suit_led:
        needs_cover = any(situation.beats(other, situation.winning_card) for other in situation.out_in(suit_led))
        return "Once you trump, your partner can follow suit at no risk to their nil." if needs_cover else None
    if situation.is_high(card):
        return "A high card gives your partner room to play under it, which protects their nil."
    return None


def for_partners_nil(situation: Situation, card: int) -> str | None:
    """The card covers the nil, or saves cover for when it is needed."""
    nil_bidders = [seat for seat in situation.partners if situation.has_live_nil(seat)]
    if situation.winning_seat in nil_bidders:
        if situation.takes_the_lead(card):
            return "It overtakes your partner, whose nil would fail if they won this trick."
        if not any(map(situation.takes_the_lead, situation.legal)):
            return "Your partner's nil is in danger, but none of your cards can overtake them."
        return None
    for partner in nil_bidders:
        if partner in situation.later_seats:
            return _ahead_of_partners_nil(situation, card, partner)
    if situation.stronger(card) and not situation.weaker(card) and not situation.takes_the_lead(card):
        suit = SUIT_NAMES[suit_of(card)]
        return f"Your partner's nil is safe on this trick, so keep your higher {suit} to cover it later."
    return None


def for_breaking_a_nil(situation: Situation, card: int) -> str | None:
    """The card leaves the trick to an opposing nil, or makes it hard to lose."""
    nil_bidders = [seat for seat in situation.opponents if situation.has_live_nil(seat)]
    if situation.winning_seat in nil_bidders:
        if situation.takes_the_lead(card):
            return None
        if situation.threats_to(situation.winning_card) == 0:
            return "It leaves the trick to an opponent who bid nil, which breaks that nil."
        return "It leaves an opponent's nil winning the trick, so that nil fails unless a later player steps in."

    suit_led = situation.suit_led(card)
    must_follow = [seat for seat in situation.later_seats if not situation.is_void(seat, suit_led)]
    if not set(nil_bidders) & set(must_follow):
        return None
    if situation.winning_seat is None:
        if situation.is_low(card) and not situation.weaker(card):
            return "A low lead is hard to play under, which puts pressure on an opponent's nil."
        return None
    best_card = card if situation.takes_the_lead(card) else situation.winning_card
    if situation.takes_the_lead(card) and situation.weaker(card):
        return None
    # These are the cards that the nil could not safely play now, but could if the seat went as high as it can.
    followers = situation.out_in(suit_led)
    highest = max(situation.legal)
    pressed = [
        other for other in followers if situation.beats(other, best_card) and not situation.beats(other, highest)
    ]
    if situation.takes_the_lead(highest) and pressed and len(pressed) >= REAL_PRESSURE * len(followers):
        return "Going higher would give an opponent's nil more room to play under you."
    return None


def for_a_pass(situation: Situation, card: int) -> str | None:
    """The card leaves a nil safer, or its partner better able to cover it."""
    suit = suit_of(card)
    held = situation.held_in(suit)
    is_last_of_a_side_suit = len(held) == 1 and suit != SPADES
    if situation.has_live_nil(situation.seat):
        if suit == SPADES:
            return "A trump could win a trick and break your nil, so it is safer with your partner."
        if situation.is_high(card):
            return "A high card could win a trick and break your nil, so it is safer with your partner."
        if is_last_of_a_side_suit:
            return f"With no {SUIT_NAMES[suit]}, you could throw away risky cards when they are led."
    elif any(map(situation.has_live_nil, situation.partners)):
        if suit != SPADES and situation.is_low(card):
            return "A low card is easy to lose a trick with, which is what your partner's nil needs."
        if is_last_of_a_side_suit and situation.held_in(SPADES):
            return f"With no {SUIT_NAMES[suit]} left, you can trump them to cover your partner's nil."
    return None
