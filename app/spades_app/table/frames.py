"""A position as the page is sent it."""

from collections import Counter
from typing import Any

from spades_agents.advice.coach import hand_worth
from spades_app.table.sheet import sheet_of
from spades_env import Game, Rules
from spades_env.help import help_for

Frame = dict[str, Any]

PERSON = 0
"""The person's seat, and so also their team."""
BAGS_BEFORE_LIMIT = 2
"""The page warns a team that has a bag and is this near the limit of bags."""


def describe_move(game: Game, action: int) -> dict[str, Any]:
    """A move that is about to be made, as the page is told of it."""
    return {"seat": game.turn, "action": game.rules.action_names[action]}


def _partner_of(rules: Rules, seat: int) -> int:
    return (seat + rules.teams) % rules.players


def _bag_warning(rules: Rules) -> int | None:
    """The fewest bags of which the page warns. It is None if bags bring no penalty."""
    if rules.bag_penalty == 0:
        return None
    return max(rules.bag_limit - BAGS_BEFORE_LIMIT, 1)


def _describe_rules(rules: Rules, title: str) -> dict[str, Any]:
    return {
        "name": title,
        "help": help_for(rules),
        "target": rules.target,
        "bag_warning": _bag_warning(rules),
        "promoted": rules.promoted,
        "tricks": rules.tricks,
        "break_spades": rules.break_spades,
    }


def _describe_seat(game: Game, seat: int, open_hands: bool) -> dict[str, Any]:
    rules = game.rules
    played = sum(player == seat for player, _ in game.plays)
    gave = game.passes[seat]
    received = game.passes[_partner_of(rules, seat)]
    cards = None
    if open_hands or (seat == PERSON and game.seen[seat]):
        cards = [rules.action_names[card] for card in game.hand(seat)]
    return {
        "team": seat % rules.teams,
        "bid": game.bids[seat],
        "tricks": game.tricks[seat],
        "count": rules.tricks - played - gave + received,
        "cards": cards,
    }


def _describe_passing(game: Game) -> dict[str, Any]:
    """The person's part in any passing. Cards that were received stay marked until the person has played."""
    rules = game.rules
    partner = _partner_of(rules, PERSON)
    passed = game.passes[PERSON]
    to_pass = 0
    if game.phase == "pass":
        after_blind_nil = "blind-nil" in (game.bids[PERSON], game.bids[partner])
        due = rules.blind_nil_pass if after_blind_nil else rules.nil_pass
        to_pass = due - passed
    received = []
    has_played = any(seat == PERSON for seat, _ in game.plays)
    if game.passes[partner] and not has_played:
        still_held = Counter(game.gave(partner)) & Counter(game.hand(PERSON))
        received = [rules.action_names[card] for card in still_held.elements()]
    return {"to_pass": to_pass, "passed": passed, "received": received}


def _describe_hand_worth(game: Game) -> dict[str, Any]:
    tricks, safe_nil = hand_worth(game, PERSON)
    return {"tricks": tricks, "safe_nil": safe_nil and game.rules.nil}


def frame_of(game: Game, title: str, open_hands: bool) -> Frame:
    """All that the page shows of a position. Unless `open_hands`, it names no card that the person may not see."""
    rules = game.rules
    names = rules.action_names
    visible = game if open_hands else game.seen_by(PERSON)
    hand_is_over = game.turn is None
    awaits_person = game.turn == PERSON and not open_hands
    score_sheet = sheet_of(game) if hand_is_over else {"sheet": None}
    trick_is_full = len(visible.trick) == rules.players
    return {
        **score_sheet,
        **_describe_passing(visible),
        "rules": _describe_rules(rules, title),
        "phase": visible.phase,
        "turn": visible.turn,
        "dealer": visible.dealer,
        "hand_number": game.hands_played if hand_is_over else game.hands_played + 1,
        "seats": [_describe_seat(visible, seat, open_hands) for seat in range(rules.players)],
        "trick": [{"seat": seat, "card": names[card]} for seat, card in visible.trick],
        "trick_winner": visible.trick_winner if trick_is_full else None,
        "broken": visible.spades_broken,
        "scores": visible.scores,
        "bags": visible.bags,
        "legal": [names[action] for action in visible.legal_actions()] if awaits_person else [],
        "evaluation": _describe_hand_worth(game) if awaits_person and game.phase == "bid" else None,
        "winner": visible.winner,
    }
