"""Playing a hand again from some decision, with another move in its place.

A decision's position is not stored, but rebuilt from the deal by repeating the moves that were made. From there the
other move is played out. Both lines have the same cards and the same players, so the luck of the deal is no part of
their difference. Each line is worth its reward, or the critic's value if it is stopped early.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spades_agents.search.courtesy import are_discourteous
from spades_env.core import kernels
from spades_env.core.engine import make_move
from spades_env.core.state import BIDDING, PASSING, SCORED, take_games
from spades_env.errors import SpadesError
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import new_streams
from spades_env.views.view import NOT_OFFERED
from spades_train.rollout.collect import Chooser, Collector, Seating, finish_hands, sample_moves
from spades_train.rollout.decisions import DECISION, NO_PRACTICE
from spades_train.rollout.rewards import RewardOfGames
from spades_train.rollout.rows import Rows, blocks
from spades_train.rollout.stored import NO_ROW, smallest_dtype

NEVER = 1000
"""More cards than a hand has, so a line that stops after this many is played to the end."""
Critic = Callable[[Rows, np.ndarray | None], np.ndarray]
"""Gives a value for each team, the mover's first, from some rows of its inputs or from all."""


@helper
def repeat_move(game: Record, finished: Record, step: int) -> None:
    """Makes the move that was made at this step of the `finished` hand. `game` has had all the earlier ones."""
    table = game.table
    if table.phase <= BIDDING:
        move = finished.calls[step]
    elif table.phase == PASSING:
        move = finished.gave[table.turn, table.passed[table.turn]]
    else:
        move = finished.table.play_card[table.plays]
    make_move(game, move)


@kernel
def _replay(games: np.ndarray, finished: np.ndarray, decisions: np.ndarray) -> None:
    """Takes each game from its deal to a decision, by the moves that were made in it."""
    for row in range(len(games)):
        for step in range(decisions[row].step):
            repeat_move(games[row], finished[decisions[row].game], step)


def _first_decisions(decisions: np.ndarray, games: np.ndarray, plays: np.ndarray) -> np.ndarray:
    """The row of the first decision in each of these games with at least `plays` cards played, or NO_ROW."""
    game_stride = 2 * NEVER  # One key sorts by the game, and then by the cards played.
    keys = decisions["game"] * game_stride + decisions["plays"]
    order = np.argsort(keys, kind="stable")
    places = np.searchsorted(keys[order], games * game_stride + plays)
    rows = order[np.minimum(places, len(order) - 1)]
    exists = (places < len(order)) & (decisions["game"][rows] == games)
    return np.where(exists, rows, NO_ROW)


def _value_for(teams: np.ndarray, values: np.ndarray, moving_teams: np.ndarray) -> np.ndarray:
    """One team's value in each row, out of a critic's `values`, which start with the moving team's."""
    columns = (teams - moving_teams) % values.shape[1]
    return np.asarray(values[np.arange(len(values)), columns])


class Replays(NamedTuple):
    """Replays the hands that a collector holds. The `rows` of its methods are the collector's."""

    collector: Collector
    chooser: Chooser
    critic: Critic
    block_size: int  # the most rows that a network is given at once
    reward: RewardOfGames
    rewards: np.ndarray  # of the hands as they were played
    solved_tricks: int  # The critic does not learn from this many last tricks.

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """The whole games, as they stood at these decisions."""
        decisions = self.collector.stored.take(rows)
        games = take_games(self.collector.dealt, decisions["game"])
        _replay(games, self.collector.seating.games, decisions)
        return games

    def discourteous(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """1 where the action would have been a discourteous card at its decision, and 0 elsewhere."""
        games = self.positions(rows)
        return are_discourteous(games, self._raw_actions(games, actions))

    def gains(self, rows: np.ndarray, actions: np.ndarray, horizon: int, last_tricks: int, seed: int) -> np.ndarray:
        """What each action gains for the mover's team. It is 0 before a practice bid, which would not be repeated."""
        decisions = self.collector.stored.take(rows)
        games = self.positions(rows)
        kernels.try_actions(games, np.arange(len(rows)), self._raw_actions(games, actions))

        stops = self._stops(decisions, horizon, max(last_tricks, self.solved_tricks))
        played_values = self._played_values(decisions, stops)
        alternative_values = self._alternative_values(games, decisions, stops, seed)
        is_comparable = rows > self._last_practice_rows()[decisions["game"]]
        return np.asarray((alternative_values - played_values) * is_comparable)

    def _raw_actions(self, games: np.ndarray, actions: np.ndarray) -> np.ndarray:
        raw_actions = np.empty(len(games), np.int64)
        for block in blocks(np.arange(len(games))):
            raw_actions[block] = self.collector.view.observe(games, rows=block).to_raw(actions[block])
        if (raw_actions == NOT_OFFERED).any():
            raise SpadesError("it was given an action outside the mask")
        return raw_actions

    def _stops(self, decisions: np.ndarray, horizon: int, last_tricks: int) -> np.ndarray:
        """For each decision, after how many cards of the hand the critic judges its two lines."""
        players = self.collector.view.rules.players
        tricks_ended = decisions["plays"] // players
        stops_early = decisions["tricks_left"] > horizon + last_tricks
        return np.where(stops_early, (tricks_ended + horizon) * players, NEVER)

    def _last_practice_rows(self) -> np.ndarray:
        """For each game, the row of its last practice bid, or NO_ROW."""
        decisions = self.collector.played_decisions
        practice_rows = np.flatnonzero(decisions["practice"])
        last_rows = np.full(len(self.rewards), NO_ROW)
        last_rows[decisions["game"][practice_rows]] = practice_rows
        return last_rows

    def _played_values(self, decisions: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """What the line that was really played is worth to each decision's team."""
        all_decisions = self.collector.played_decisions
        values = self.rewards[decisions["game"], decisions["team"]]
        stop_rows = _first_decisions(all_decisions, decisions["game"], stops)
        for block in blocks(np.flatnonzero(stop_rows != NO_ROW), self.block_size):
            critic_values = self.critic(self.collector.stored.critic_inputs, stop_rows[block])
            moving_teams = all_decisions["team"][stop_rows[block]]
            values[block] = _value_for(decisions["team"][block], critic_values, moving_teams)
        return np.asarray(values)

    def _alternative_values(self, games: np.ndarray, decisions: np.ndarray, stops: np.ndarray, seed: int) -> np.ndarray:
        """Plays on from `games`, in which the other moves have been made. Returns each line's worth to its team."""
        played = self.collector.seating
        hands = decisions["game"]
        teams = decisions["team"]
        streams = new_streams(seed, len(games))
        seating = Seating(games, played.seats[hands], played.tiers[hands], played.habits[hands], streams, hands)

        values = self._play_to_stops(seating, stops, teams)
        ended = np.flatnonzero(np.isnan(values))
        if len(ended):
            rewards = self.reward(take_games(self.collector.dealt, hands[ended]), take_games(games, ended))
            values[ended] = rewards[np.arange(len(ended)), teams[ended]]
        return values

    def _play_to_stops(self, seating: Seating, stops: np.ndarray, teams: np.ndarray) -> np.ndarray:
        """Returns the critic's value of each line that came to its stop, and NaN for one that was played to the end."""
        view = self.collector.view
        table = seating.games["table"]
        values = np.full(len(stops), np.nan, np.float32)
        block_size = min(self.block_size, len(stops))
        room = view.empty(block_size, smallest_dtype(view))
        discarded_decisions = np.empty(block_size, DECISION)

        def decide(rows: np.ndarray) -> None:
            is_at_stop = table["plays"][rows] >= stops[rows]
            for block in blocks(rows[is_at_stop], block_size):
                critic_values = self.critic(self.collector.critic_inputs_of(seating, block), None)
                # The teams sit in turn round the table, so a seat's number can stand for its team's.
                values[block] = _value_for(teams[block], critic_values, table["turn"][block])
                table["phase"][block] = SCORED  # No more of the line is played.
            for block in blocks(rows[~is_at_stop], block_size):
                seen = view.observe(seating.games, rows=block, out=room.rows(slice(len(block))))
                chances = self.chooser.chances(seating, block, seen)
                sample_moves(seating, block, seen, chances, NO_PRACTICE, discarded_decisions)

        finish_hands(seating, self.collector.bots, view, decide, self.collector.threads)
        return values
