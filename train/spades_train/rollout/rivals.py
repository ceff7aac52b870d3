"""Playing a hand with the policy's best moves, and again from some decisions with a rival move in their place.

Both lines have the same cards and the same players, so the luck of the deal is no part of their difference.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from spades_agents.base import Bot
from spades_env.compiled.jit import helper, kernel
from spades_env.compiled.rng import draw_fraction
from spades_env.core.engine import make_move
from spades_env.core.moves import move_of
from spades_env.core.state import BIDDING, SCORED, take_games
from spades_env.views.view import Seen, View
from spades_train.config import Playouts
from spades_train.networks.replica import Replica
from spades_train.ppo.losses import team_values
from spades_train.rollout.collect import Collector, Seating, certain, finish_hands
from spades_train.rollout.rewards import Rewards
from spades_train.rollout.rows import Rows

RIVAL = np.dtype(
    [
        ("decision", "i4"),  # the collector's row
        ("action", "i4"),
        ("move", "i4"),
        ("gain", "f4"),  # in reward, over the move that was made
    ]
)
BLOCK = 1024
NEVER = 1000
"""More moves than a hand has."""
Scorer = Callable[[np.ndarray], np.ndarray]


@helper
def _best(scores: np.ndarray, mask: np.ndarray) -> int:
    best = -1
    for action in range(len(mask)):
        if mask[action] and (best < 0 or scores[action] > scores[best]):
            best = action
    return best


@kernel
def _make_best_moves(games: np.ndarray, rows: np.ndarray, scores: np.ndarray, seen: Seen) -> None:
    for index in range(len(rows)):
        game = games[rows[index]]
        make_move(
            game, move_of(game.table.rules, seen.raw_action[index, _best(scores[index], seen.action_mask[index])])
        )


@kernel
def _make_moves(games: np.ndarray, rivals: np.ndarray) -> None:
    for row in range(len(games)):
        make_move(games[row], rivals[row].move)


@kernel
def _pick_rivals(
    games: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    seen: Seen,
    settings: tuple[float, float, float, float],
    streams: np.ndarray,
    best: np.ndarray,
    rivals: np.ndarray,
) -> int:
    """Writes each decision's `best` action, and returns how many `rivals` it wrote. Near ties are tried most."""
    (card_chance, bid_chance, reach, stray), found = settings, 0
    for index in range(len(rows)):
        table, mask = games[rows[index]].table, seen.action_mask[index]
        best[index] = _best(scores[index], mask)
        # A late decision is quick to play out.
        most = bid_chance if table.phase <= BIDDING else card_chance * table.rules.tricks / table.tricks_left
        others = -1
        for action in range(len(mask)):
            others += mask[action]
        for action in range(len(mask)):
            if mask[action] and action != best[index]:
                near = np.exp((scores[index, action] - scores[index, best[index]]) / reach)
                if draw_fraction(streams[0]) < most * (near + stray / others):
                    rivals[found].decision, rivals[found].action = index, action
                    rivals[found].move = move_of(table.rules, seen.raw_action[index, action])
                    found += 1
    return found


def rivals_of(rivals: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Those at some of the collector's rows."""
    return None if rivals is None else rivals[np.isin(rivals["decision"], rows, kind="table")]


class Rivals:
    """One thread's, for one update. It is the `Chooser` of the hands as they are first played."""

    def __init__(self, view: View, scorer: Scorer, critic: Replica, settings: Playouts, streams: np.ndarray) -> None:
        self._view, self._scorer, self._critic, self._settings, self._streams = view, scorer, critic, settings, streams
        self._rounds: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._seen = view.empty(BLOCK)

    def __call__(self, seating: Seating, rows: np.ndarray, seen: Seen, first: int) -> np.ndarray:
        scores, best = self._scorer(seen.observation), np.empty(len(rows), np.int64)
        rivals, settings = np.empty(int(seen.action_mask.sum()), RIVAL), self._settings
        chances = settings.cards, settings.bids, settings.reach, settings.stray
        rivals = rivals[: _pick_rivals(seating.games, rows, scores, seen, chances, self._streams, best, rivals)]
        origins = rows[rivals["decision"]]
        rivals["decision"] += first
        self._rounds.append((rivals, take_games(seating.games, origins).view(np.uint8), seating.streams[origins]))
        return certain(best, self._view.actions)

    def _stops(self, table: np.ndarray) -> np.ndarray:
        """How many cards are down when the critic judges each line."""
        players, settings = self._view.rules.players, self._settings
        early = table["tricks_left"] > settings.horizon + settings.last_tricks
        return np.where(early, (table["plays"].astype(int) // players + settings.horizon) * players, NEVER)

    def _judge(self, inputs: Rows, rows: np.ndarray, movers: np.ndarray, teams: np.ndarray) -> np.ndarray:
        """The values for these teams, which the critic counts from the mover's."""
        count = self._view.rules.teams
        values = team_values(self._critic(inputs, rows), count).numpy(force=True)
        return np.asarray(values[np.arange(len(rows)), (teams - movers) % count])

    @torch.no_grad()
    def play_out(
        self, collector: Collector, seating: Seating, bots: Sequence[Bot], rewards: Rewards, first_game: int
    ) -> np.ndarray:
        """The rivals, with their gains. None comes before a practice bid, which its own line would not repeat."""
        rivals, packed, streams = map(np.concatenate, zip(*self._rounds, strict=True))
        decisions, last_practice = collector.decisions[: collector.size], np.full(len(seating.games), -1)
        last_practice[decisions["game"][decisions["practice"]]] = np.flatnonzero(decisions["practice"])
        kept = np.flatnonzero(rivals["decision"] > last_practice[decisions["game"][rivals["decision"]]])
        rivals, games = rivals[kept], take_games(packed.view(seating.games.dtype), kept)
        origins, teams = (decisions[name][rivals["decision"]] for name in ("game", "team"))
        stops = self._stops(games["table"])

        usual = rewards.of(seating.games, first_game + np.arange(len(seating.games)))[origins, teams]
        later = _first_decisions(decisions, origins, stops)
        for part in _blocks(np.flatnonzero(later >= 0)):
            usual[part] = self._judge(collector.critic_inputs, later[part], decisions["team"][later[part]], teams[part])

        _make_moves(games, rivals)
        again = Seating(games, seating.seats[origins], seating.levels[origins], streams[kept])
        values = self._finish(collector, again, bots, stops, teams)
        ended = np.flatnonzero(np.isnan(values))
        values[ended] = rewards.of(take_games(games, ended), first_game + origins[ended])[
            np.arange(len(ended)), teams[ended]
        ]
        rivals["gain"] = values - usual
        return np.asarray(rivals)

    def _finish(
        self, collector: Collector, seating: Seating, bots: Sequence[Bot], stops: np.ndarray, teams: np.ndarray
    ) -> np.ndarray:
        """The critic's value of each line that came to its stop, and NaN for those that were played to the end."""
        games, table, values = seating.games, seating.games["table"], np.full(len(stops), np.nan, np.float32)

        def decide(rows: np.ndarray) -> None:
            due = table["plays"][rows] >= stops[rows]
            for block in _blocks(rows[due]):
                inputs = collector.for_critic(seating, block)
                values[block] = self._judge(inputs, np.arange(len(block)), table["turn"][block], teams[block])
                table["phase"][block] = SCORED
            for block in _blocks(rows[~due]):
                seen = self._view.observe(games, rows=block, out=self._seen.rows(slice(len(block))))
                _make_best_moves(games, block, self._scorer(seen.observation), seen)

        finish_hands(seating, bots, self._view.runs, decide)
        return values


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK)]


def _first_decisions(decisions: np.ndarray, games: np.ndarray, plays: np.ndarray) -> np.ndarray:
    """The row of the first decision in each of these games with at least so many cards down, or -1."""
    keys = decisions["game"] * 2 * NEVER + decisions["plays"]
    order = np.argsort(keys, kind="stable")
    places = np.searchsorted(keys[order], games * 2 * NEVER + plays)
    rows = order[np.minimum(places, len(order) - 1)]
    return np.where((places < len(order)) & (decisions["game"][rows] == games), rows, -1)
