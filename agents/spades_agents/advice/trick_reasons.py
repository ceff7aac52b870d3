"""How a card serves a seat that wants tricks, for its contract or for a set, or one that wants no more.

Each function returns a sentence, or None if the card does not plainly serve that aim.
"""

from spades_agents.advice.aims import teams_to_set
from spades_agents.advice.situation import Situation, counted
from spades_env.core.card_sets import suit_of
from spades_env.core.cards import SPADES, SUIT_NAMES


def _partner_is_winning(situation: Situation) -> bool:
    """A partner who bid nil does not count while the nil stands, nor afterwards if its tricks are of no use."""
    seat = situation.winning_seat
    if seat is None or seat not in situation.partners:
        return False
    return situation.tricks_count(seat) and not situation.has_live_nil(seat)


def _will_be_trumped(situation: Situation, card: int) -> bool:
    """Whether an opponent who is yet to play has shown that it lacks the card's suit, and may hold a trump."""
    suit = suit_of(card)
    if suit == SPADES or not situation.out_in(SPADES):
        return False
    nobody_can_follow = not situation.out_in(suit)
    return any(
        (nobody_can_follow or situation.is_void(seat, suit)) and not situation.is_void(seat, SPADES)
        for seat in situation.later_seats
        if seat in situation.opponents
    )


def _try_for_the_trick(situation: Situation, card: int) -> str | None:
    """The start of a sentence, if the card is a real try for a trick that the team does not already have."""
    if not situation.takes_the_lead(card):
        return None
    if _partner_is_winning(situation) and situation.threats_to(card) >= situation.threats_to(situation.winning_card):
        return None
    if situation.surely_wins(card):
        return "It wins the trick"
    if suit_of(card) != situation.suit_led(card):
        return "It trumps the trick"
    if _will_be_trumped(situation, card):
        return None
    if situation.higher_out(card) == 0:
        return f"None of the {SUIT_NAMES[suit_of(card)]} still out can beat it"
    if situation.winning_seat is not None and situation.is_high(card) and situation.weaker(card):
        return "It beats the cards so far"
    return None


def _preparing_a_trick(situation: Situation, card: int) -> str | None:
    """The card gives up this trick, or risks it, for the sake of a later one."""
    suit = suit_of(card)
    name = SUIT_NAMES[suit]
    held = situation.held_in(suit)
    is_leading = situation.winning_seat is None
    is_discard = suit != situation.suit_led(card)
    can_trump_later = suit != SPADES and situation.held_in(SPADES) and situation.out_in(suit)
    if len(held) == 1 and can_trump_later and (is_leading or is_discard) and situation.higher_out(card):
        return f"It is the last of your {name}, so you can trump if they are led later."
    has_its_equal = sum(situation.touch(card, other) for other in held) > 1
    if is_leading and has_its_equal and situation.higher_out(card) == 1 and not situation.stronger(card):
        return f"Only one of the {name} still out can beat it. Once that is gone, you hold the best of the suit."
    return None


def _saving_strength(situation: Situation, card: int) -> str | None:
    """The card is the lowest of its suit, on a trick that the seat need not or cannot win."""
    if situation.takes_the_lead(card) or situation.weaker(card):
        return None
    can_win = any(map(situation.takes_the_lead, situation.legal))
    if not situation.stronger(card):
        if _partner_is_winning(situation) and can_win:
            return "Your partner has the best card so far, and this does not take the trick from them."
        return None
    saving = f"so keep your higher {SUIT_NAMES[suit_of(card)]} for later."
    if _partner_is_winning(situation):
        return f"Your partner has the best card so far, {saving}"
    if not can_win:
        return f"None of your cards can win this trick, {saving}"
    helpers = [seat for seat in situation.partners if not situation.bid_nil(seat)]
    if set(helpers) & set(situation.later_seats) and situation.threats_to(situation.winning_card):
        return f"Your partner has yet to play to this trick, {saving}"
    return None


def for_the_contract(situation: Situation, card: int) -> str | None:
    """The card tries for a trick that the contract needs, or keeps the means to win one."""
    if not situation.tricks_count(situation.seat):
        return None
    needed = situation.tricks_needed(situation.team)
    attempt = _try_for_the_trick(situation, card)
    if attempt is None:
        # When every trick is needed, there is no later one to save a card for unless a partner takes this.
        can_spare_this_trick = needed < situation.tricks_left or _partner_is_winning(situation)
        if not can_spare_this_trick:
            return None
        return _preparing_a_trick(situation, card) or _saving_strength(situation, card)
    if not situation.surely_wins(card):
        return f"{attempt}, and your contract still needs {counted(needed, 'trick')}."
    if needed == 1:
        return f"{attempt}, which makes your contract."
    return f"{attempt}, which is one of the {needed} that your contract still needs."


def for_a_set(situation: Situation, card: int) -> str | None:
    """The card tries to keep a trick from a team that can spare few, or keeps the means to do so."""
    attempt = _try_for_the_trick(situation, card)
    if attempt is None:
        fears_bags = situation.tricks_needed(situation.team) <= 0
        return None if fears_bags else _saving_strength(situation, card)
    if all(map(situation.surely_wins, situation.legal)) and situation.winning_seat is not None:
        return None  # The trick is the seat's whatever it plays.
    contenders = [situation.winning_seat, *situation.later_seats]
    for team in sorted(teams_to_set(situation), key=situation.tricks_needed, reverse=True):
        if not any(seat in contenders and situation.tricks_count(seat) for seat in situation.members(team)):
            continue
        needed = situation.tricks_needed(team)
        if needed == situation.tricks_left and situation.surely_wins(card):
            return f"{attempt}, so an opposing contract can no longer be made."
        left = situation.tricks_left
        return f"{attempt}, and an opposing contract may fail: it needs {needed} of the last {left} tricks."
    return None


def for_avoiding_bags(situation: Situation, card: int) -> str | None:
    """The card stays out of a trick that would be a bag, or is one that might win a later bag."""
    if situation.tricks_count(situation.seat):
        no_use = "You need no more tricks"
    else:
        no_use = "Your tricks do not count towards a contract"
    if situation.winning_seat is None:
        if situation.is_low(card) and not situation.weaker(card):
            return f"{no_use}, and a low lead may avoid a bag."
        return None
    if all(map(situation.surely_wins, situation.legal)):
        if situation.weaker(card) and not situation.stronger(card):
            return "You win this trick whatever you play, so use up a card that might take another bag later."
        return None
    if situation.takes_the_lead(card):
        return None
    if situation.winning_seat in situation.opponents and any(map(situation.takes_the_lead, situation.legal)):
        return f"{no_use}, so stay out of this one, which would be a bag."
    if situation.weaker(card):
        return f"{no_use}, so get rid of a card that might take a bag later."
    return None


def for_overtricks(situation: Situation, card: int) -> str | None:
    """The card tries for a trick beyond the contract, where those are worth having."""
    attempt = _try_for_the_trick(situation, card)
    if attempt is None:
        return _saving_strength(situation, card)
    return f"{attempt}, and an extra trick is worth having here."
