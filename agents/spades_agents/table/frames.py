"""A position as the page is sent it."""

from typing import Any

import numpy as np

from spades_agents.advice.coach import hand_worth
from spades_agents.arena.deals import TALLY, tally_hands
from spades_env.core.cards import CARD_NAMES
from spades_env.game import Game

Frame = dict[str, Any]

PERSON = 0


def _sheet(game: Game) -> list[dict[str, Any]]:
    teams = game.rules.teams
    tallies = np.zeros((1, teams), TALLY)
    tally_hands(game._games, np.zeros(1, np.int64), tallies)
    return [
        {
            "bids": game.bids[team::teams],
            "tricks": game.tricks[team::teams],
            "points": int(tally["points"]),
            "new_bags": int(tally["bags"]),
        }
        for team, tally in enumerate(tallies[0])
    ]


def frame_of(game: Game, open_hands: bool) -> Frame:
    """Unless `open_hands`, it names no card that the person may not see."""
    rules, bids, tricks = game.rules, game.bids, game.tricks
    seats = []
    for seat in range(rules.players):
        cards = game.hand(seat)
        shown = open_hands or (seat == PERSON and game.seen[seat])
        names = [CARD_NAMES[card] for card in cards] if shown else None
        seats.append(
            {"team": seat % rules.teams, "bid": bids[seat], "tricks": tricks[seat], "count": len(cards), "cards": names}
        )
    asking = game.turn == PERSON and not open_hands
    worth = hand_worth(game, PERSON) if asking and game.phase == "bid" else None
    return {
        "rules": {"name": rules.name, "target": rules.target, "bag_warning": rules.bag_limit - 2},
        "phase": game.phase,
        "turn": game.turn,
        "dealer": game.dealer,
        "hand_number": game.hands_played + (game.turn is not None),
        "seats": seats,
        "trick": [{"seat": seat, "card": CARD_NAMES[card]} for seat, card in game.trick],
        "trick_winner": game.trick_winner if len(game.trick) == rules.players else None,
        "broken": game.spades_broken,
        "scores": game.scores,
        "bags": game.bags,
        "legal": [rules.action_names[action] for action in game.legal_actions()] if asking else [],
        "evaluation": {"tricks": worth[0], "safe_nil": worth[1] and rules.nil} if worth else None,
        "sheet": _sheet(game) if game.turn is None else None,
        "winner": game.winner,
    }
