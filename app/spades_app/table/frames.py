"""A position as the page is sent it."""

from collections import Counter
from typing import Any

from spades_agents.advice.coach import hand_worth
from spades_app.table.sheet import sheet_of
from spades_env import Game

Frame = dict[str, Any]

PERSON = 0


def frame_of(game: Game, open_hands: bool) -> Frame:
    """Unless `open_hands`, it names no card that the person may not see."""
    asking = game.turn == PERSON and not open_hands
    worth = hand_worth(game, PERSON) if asking and game.phase == "bid" else None
    number = game.hands_played + (game.turn is not None)
    whole, game = game, game if open_hands else game.seen_by(PERSON)
    rules, names = game.rules, game.rules.action_names
    played, passed = Counter(seat for seat, _ in game.plays), game.passes
    seats = [
        {
            "team": seat % rules.teams,
            "bid": bid,
            "tricks": taken,
            "count": rules.tricks - played[seat] - passed[seat] + passed[(seat + rules.teams) % rules.players],
            "cards": [names[card] for card in game.hand(seat)]
            if open_hands or (seat == PERSON and game.seen[seat])
            else None,
        }
        for seat, (bid, taken) in enumerate(zip(game.bids, game.tricks, strict=True))
    ]
    sheet = sheet_of(whole) if game.turn is None else {"sheet": None}
    return sheet | {
        "rules": {
            "name": rules.name,
            "target": rules.target,
            "bag_warning": rules.bag_limit - 2,
            "promoted": rules.promoted,
            "tricks": rules.tricks,
            "break_spades": rules.break_spades,
        },
        "phase": game.phase,
        "turn": game.turn,
        "dealer": game.dealer,
        "hand_number": number,
        "seats": seats,
        "trick": [{"seat": seat, "card": names[card]} for seat, card in game.trick],
        "trick_winner": game.trick_winner if len(game.trick) == rules.players else None,
        "broken": game.spades_broken,
        "scores": game.scores,
        "bags": game.bags,
        "legal": [rules.action_names[action] for action in game.legal_actions()] if asking else [],
        "evaluation": {"tricks": worth[0], "safe_nil": worth[1] and rules.nil} if worth else None,
        "winner": game.winner,
    }
