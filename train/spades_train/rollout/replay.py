"""Playing a hand again from some decision, with another move in its place.

Both lines have the same cards and the same players, so the luck of the deal is no part of their difference.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spades_agents.search.manners import are_resented
from spades_env.core import kernels
from spades_env.core.engine import make_move
from spades_env.core.state import BIDDING, PASSING, SCORED, take_games
from spades_env.errors import SpadesError
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import new_streams
from spades_env.views.view import NOT_OFFERED
from spades_train.rollout.collect import DECISION, Chooser, Collector, Practice, Seating, finish_hands, sample_moves
from spades_train.rollout.rewards import RewardOfGames

BLOCK = 1024
NEVER = 1000
"""More moves than a hand has."""
Critic = Callable[[np.ndarray], np.ndarray]
"""From its inputs to a value for each team, the mover's first."""


@helper
def repeat_move(game: Record, finished: Record, step: int) -> None:
    """Makes the move that was made at this step of the `finished` hand. `game` has had all the earlier ones."""
    table = game.table
    if table.phase <= BIDDING:
        made = finished.calls[step]
    elif table.phase == PASSING:
        made = finished.gave[table.turn, table.passed[table.turn]]
    else:
        made = finished.table.play_card[table.plays]
    make_move(game, made)


@kernel
def _replay(games: np.ndarray, finished: np.ndarray, decisions: np.ndarray) -> None:
    """Takes each game from its deal to a decision, by the moves that were made in it."""
    for row in range(len(games)):
        for step in range(decisions[row].step):
            repeat_move(games[row], finished[decisions[row].game], step)


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK)]


def _first_decisions(decisions: np.ndarray, games: np.ndarray, plays: np.ndarray) -> np.ndarray:
    """The row of the first decision in each of these games with at least so many cards down, or -1."""
    keys = decisions["game"] * 2 * NEVER + decisions["plays"]
    order = np.argsort(keys, kind="stable")
    places = np.searchsorted(keys[order], games * 2 * NEVER + plays)
    rows = order[np.minimum(places, len(order) - 1)]
    return np.where((places < len(order)) & (decisions["game"][rows] == games), rows, -1)


class Replays(NamedTuple):
    """Of the hands that a collector holds."""

    collector: Collector
    choose: Chooser
    critic: Critic
    reward: RewardOfGames
    rewards: np.ndarray  # of the hands as they were played
    random: np.random.Generator

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """The whole games, as they stood at these decisions."""
        decisions = self.collector.take(rows)
        games = take_games(self.collector.dealt, decisions["game"])
        _replay(games, self.collector.seating.games, decisions)
        return games

    def _as_raw(self, games: np.ndarray, actions: np.ndarray) -> np.ndarray:
        view, everyone = self.collector.view, np.arange(len(games))
        moves = np.concatenate([view.observe(games, rows=block).to_raw(actions[block]) for block in blocks(everyone)])
        if moves.min() == NOT_OFFERED:
            raise SpadesError("it was given an action outside the mask")
        return moves

    def resented(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return are_resented(games := self.positions(rows), self._as_raw(games, actions))

    def gains(self, rows: np.ndarray, actions: np.ndarray, horizon: int, last_tricks: int) -> np.ndarray:
        """What each action gains for the mover's team. It is 0 before a practice bid, which would not be repeated."""
        collector, view = self.collector, self.collector.view
        decisions, played, own = collector.decisions[: collector.size], collector.seating, collector.take(rows)
        origins, teams, games = own["game"], own["team"], self.positions(rows)
        kernels.try_actions(games, np.arange(len(rows)), self._as_raw(games, actions))

        players = view.rules.players
        stops = np.where(
            own["tricks_left"] > horizon + last_tricks, (own["plays"] // players + horizon) * players, NEVER
        )
        usual, later = self.rewards[origins, teams], _first_decisions(decisions, origins, stops)
        for part in blocks(np.flatnonzero(later >= 0)):
            inputs = collector.critic_inputs.take(later[part])
            usual[part] = self._judge(inputs, decisions["team"][later[part]], teams[part])

        streams = new_streams(int(self.random.integers(2**63)), len(rows))
        seating = Seating(games, played.seats[origins], played.levels[origins], played.habits[origins], streams)
        values = self._finish(seating, stops, teams)
        if len(ended := np.flatnonzero(np.isnan(values))):
            rewards = self.reward(take_games(collector.dealt, origins[ended]), take_games(games, ended))
            values[ended] = rewards[np.arange(len(ended)), teams[ended]]
        last_practice = np.full(len(played.games), -1)
        last_practice[decisions["game"][decisions["practice"]]] = np.flatnonzero(decisions["practice"])
        return np.asarray((values - usual) * (rows > last_practice[origins]))

    def _judge(self, inputs: np.ndarray, movers: np.ndarray, teams: np.ndarray) -> np.ndarray:
        values = self.critic(inputs)
        return np.asarray(values[np.arange(len(values)), (teams - movers) % values.shape[1]])

    def _finish(self, seating: Seating, stops: np.ndarray, teams: np.ndarray) -> np.ndarray:
        """The critic's value of each line that came to its stop, and NaN for those that were played to the end."""
        table, values, view = seating.games["table"], np.full(len(stops), np.nan, np.float32), self.collector.view
        seen, unused = view.empty(BLOCK), np.empty(BLOCK, DECISION)

        def decide(rows: np.ndarray) -> None:
            due = table["plays"][rows] >= stops[rows]
            for block in blocks(rows[due]):
                values[block] = self._judge(
                    self.collector.for_critic(seating, block), table["turn"][block], teams[block]
                )
                table["phase"][block] = SCORED
            for block in blocks(rows[~due]):
                shown = view.observe(seating.games, rows=block, out=seen.rows(slice(len(block))))
                sample_moves(seating, block, shown, self.choose, Practice(0.0, 0.0), unused)

        finish_hands(seating, self.collector.bots, view.runs, decide)
        return values
