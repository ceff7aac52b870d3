"""The score sheet after a hand."""

from typing import Any

import numpy as np

from spades_env import Game
from spades_env.core.scoring import itemise, outright_winner
from spades_env.core.state import NOBODY
from spades_env.jit.compiler import kernel

ITEMS = ("contract", "bag_points", "nils", "bonuses", "new_bags")


@kernel
def _write_items(games: np.ndarray, out: np.ndarray) -> bool:
    """Returns whether a double nil won the game."""
    for team in range(len(out)):
        out[team, 0], out[team, 1], out[team, 2], out[team, 3], out[team, 4] = itemise(games[0].table, team)
    return outright_winner(games[0].table) != NOBODY


def sheet_of(game: Game) -> dict[str, Any]:
    """`sheet` has a line for each team, and `ending` says why the game is over, or why it is not."""
    rules, items = game.rules, np.empty((game.rules.teams, len(ITEMS)), np.int64)
    double_nil, lines = _write_items(game.packed, items), []
    for team, (row, points) in enumerate(zip(items.tolist(), game.points or (), strict=True)):
        members = slice(team, None, rules.teams)
        line = {"bids": game.bids[members], "tricks": game.tricks[members], "points": points}
        lines.append(line | dict(zip(ITEMS, row, strict=True)) | {"bag_penalty": points - sum(row[:-1])})
    reasons = {
        "Both partners made nil, which wins at once.": double_nil,
        f"The target of {rules.target} was reached.": max(game.scores) >= rules.target,
        f"A team fell to {rules.floor} or below.": min(game.scores) <= rules.floor,
        f"The limit of {rules.hand_limit} hands was reached.": game.hands_left == 0,
        "The tie was broken.": game.winner is not None,
    }
    ending = next((reason for reason, holds in reasons.items() if holds), "")
    tied = " The top scores are tied, so play goes on." if ending and game.winner is None else ""
    return {"sheet": lines, "ending": ending + tied}
