"""Why a move is advised, in a line that a game can show to its players.

The policy gives no reasons, so they are worked out from the position. First come the seat's aims, in order. The reason
is that of the first aim which the card plainly serves. Where it serves none, the line says so and claims nothing.
`tests/true_reasons.py` has a plain check of every sentence.
"""

from collections.abc import Callable, Sequence

from spades_agents.advice import bid_reasons, nil_reasons, trick_reasons
from spades_agents.advice.aims import Aim, aims_of
from spades_agents.advice.situation import Situation
from spades_env import Game

NO_SIMPLE_REASON = "This is a matter of judgement, with no one simple reason."

_EXPLAIN: dict[Aim, Callable[[Situation, int], str | None]] = {
    Aim.OWN_NIL: nil_reasons.for_own_nil,
    Aim.PARTNERS_NIL: nil_reasons.for_partners_nil,
    Aim.BREAKING_A_NIL: nil_reasons.for_breaking_a_nil,
    Aim.CONTRACT: trick_reasons.for_the_contract,
    Aim.SET: trick_reasons.for_a_set,
    Aim.AVOIDING_BAGS: trick_reasons.for_avoiding_bags,
    Aim.OVERTRICKS: trick_reasons.for_overtricks,
}


def _aims_that_may_explain(situation: Situation, card: int) -> list[Aim]:
    """No lesser aim is a reason to leave a partner's nil winning, and few are to rescue an opposing one."""
    aims = aims_of(situation)
    seat = situation.winning_seat
    if seat is None or not situation.has_live_nil(seat):
        return aims
    if seat in situation.partners:
        return [aim for aim in aims if aim in (Aim.OWN_NIL, Aim.PARTNERS_NIL)]
    had_to_overtake = all(map(situation.takes_the_lead, situation.legal))
    if situation.takes_the_lead(card) and not had_to_overtake:
        return [aim for aim in aims if aim in (Aim.PARTNERS_NIL, Aim.CONTRACT)]
    return aims


def _for_a_card(situation: Situation, card: int) -> str | None:
    if all(situation.touch(card, other) for other in situation.legal):
        return "The cards that you can play are all of equal strength now, so any of them will do."
    for aim in _aims_that_may_explain(situation, card):
        if reason := _EXPLAIN[aim](situation, card):
            return reason
    if not any(map(situation.takes_the_lead, situation.legal)):
        return "None of your cards can win this trick."
    return None


def reason_for(game: Game, action: int, allowed: Sequence[int] | None = None) -> str:
    """Returns a sentence that tells the seat to act why this legal action is good, from what that seat knows alone.

    Args:
        game: The position.
        action: The advised action.
        allowed: The legal actions that were open to the advice. By default, all were.
    """
    if len(game.legal_actions()) == 1:
        return "It is your only legal move."
    if allowed is not None and len(allowed) == 1:
        return "It is the only move that is open to you."
    situation = Situation(game)
    move = game.rules.action_names[action]
    if game.phase == "blind":
        reason = bid_reasons.for_a_blind_choice(situation, move)
    elif game.phase == "bid":
        reason = bid_reasons.for_a_bid(situation, move)
    elif game.phase == "pass":
        reason = nil_reasons.for_a_pass(situation, situation.card_of(action))
    else:
        reason = _for_a_card(situation, situation.card_of(action))
    return reason or NO_SIMPLE_REASON
