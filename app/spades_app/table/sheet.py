"""The score sheet after a hand."""

from typing import Any

import numpy as np

from spades_env import Game
from spades_env.core.scoring import itemise, outright_winner
from spades_env.core.state import NOBODY
from spades_env.jit.compiler import kernel

ITEMS = ("contract", "bag_points", "nils", "bonuses", "new_bags")
"""What `itemise` gives for a team, in order. All but the last are points."""


@kernel
def _write_items(games: np.ndarray, items: np.ndarray) -> bool:
    """Fills a row of ITEMS for each team of the one game. Returns whether a double nil won it."""
    table = games[0].table
    for team in range(len(items)):
        contract, bag_points, nils, bonuses, new_bags = itemise(table, team)
        items[team, 0] = contract
        items[team, 1] = bag_points
        items[team, 2] = nils
        items[team, 3] = bonuses
        items[team, 4] = new_bags
    return outright_winner(table) != NOBODY


def _teams_line(game: Game, team: int, points: int, items: list[int]) -> dict[str, Any]:
    members = slice(team, None, game.rules.teams)
    *itemised_points, _new_bags = items
    return {
        "bids": game.bids[members],
        "tricks": game.tricks[members],
        "points": points,
        **dict(zip(ITEMS, items, strict=True)),
        "bag_penalty": points - sum(itemised_points),
    }


def _reason_to_end(game: Game, double_nil: bool) -> str:
    """Why the game is over, or would be but for a tie. It is empty in the middle of a game."""
    rules = game.rules
    if double_nil:
        return "Both partners made nil, which wins at once."
    if max(game.scores) >= rules.target:
        return f"The target of {rules.target} was reached."
    if min(game.scores) <= rules.floor:
        return f"A team fell to {rules.floor} or below."
    if game.hands_left == 0:
        return f"The limit of {rules.hand_limit} hands was reached."
    if game.winner is not None:
        return "The tie was broken."
    return ""


def sheet_of(game: Game) -> dict[str, Any]:
    """For a hand that is over: `sheet` has a line for each team, and `ending` says why the game ends or does not."""
    items = np.empty((game.rules.teams, len(ITEMS)), np.int64)
    double_nil = _write_items(game.packed, items)
    lines = [_teams_line(game, team, points, items[team].tolist()) for team, points in enumerate(game.points or ())]
    ending = _reason_to_end(game, double_nil)
    if ending and game.winner is None:
        ending += " The top scores are tied, so play goes on."
    return {"sheet": lines, "ending": ending}
