"""What turns a game into an episode: when it ends, and what each seat is paid."""

import numpy as np

from spades_env.core.chance import chance_gained
from spades_env.core.state import NOBODY
from spades_env.errors import one_of, whole_number
from spades_env.jit.bits import bit_at, has
from spades_env.jit.compiler import Record, helper, kernel

EPISODES = ("game", "hand")
REWARDS = ("margin", "points", "win", "win-chance")
MARGIN, POINTS, WIN, WIN_CHANCE = range(4)
POINTS_PER_REWARD = 100
MAX_HANDS = 100_000
SPARE_HANDS = 100
"""By default a game is truncated after this many hands, beyond any that its `hand_limit` gives."""

EPISODE = np.dtype([("max_hands", "i4"), ("reward", "i4"), ("single_hand", "?")], align=True)


def pack_episode(episode: object, reward: object, max_hands: object = None, hand_limit: int = 0) -> np.ndarray:
    """Checks an environment's arguments of these names, and returns them as an array of one EPISODE record."""
    single_hand = one_of("episode", episode, EPISODES) == "hand"
    reward_kind = REWARDS.index(one_of("reward", reward, REWARDS))
    if max_hands is None:
        truncate_after = hand_limit + SPARE_HANDS
    else:
        truncate_after = whole_number("max_hands", max_hands, 1, MAX_HANDS)
    return np.array([(truncate_after, reward_kind, single_hand)], EPISODE)


@helper
def _winning_teams(table: Record, episode: Record) -> int:
    """A bit for the team that has won the game, or in an episode of one hand for each that scored the most."""
    if not episode.single_hand:
        return 0 if table.winner == NOBODY else 1 << table.winner
    most_points = table.points[0]
    for team in range(table.rules.teams):
        most_points = max(most_points, table.points[team])
    winners = 0
    for team in range(table.rules.teams):
        if table.points[team] == most_points:
            winners |= 1 << team
    return winners


@helper
def _margin_reward(table: Record, team: int) -> float:
    total_points = 0
    for other in range(table.rules.teams):
        total_points += table.points[other]
    mean_of_others = (total_points - table.points[team]) / (table.rules.teams - 1)
    return float((table.points[team] - mean_of_others) / POINTS_PER_REWARD)


@helper
def _win_reward(table: Record, episode: Record, team: int) -> float:
    """The winners share 1, and the losers share -1. If all or none have won, nobody is paid."""
    winners = _winning_teams(table, episode)
    winner_count = 0
    for other in range(table.rules.teams):
        winner_count += bit_at(winners, other)
    loser_count = table.rules.teams - winner_count
    if winner_count == 0 or loser_count == 0:
        return 0.0
    return float(1 / winner_count if has(winners, team) else -1 / loser_count)


@helper
def team_reward(table: Record, episode: Record, team: int) -> float:
    """Returns what each seat of the team is paid for the hand just scored."""
    if episode.reward == POINTS:
        return float(table.points[team] / POINTS_PER_REWARD)
    if episode.reward == WIN_CHANCE:
        return 2 * chance_gained(table, team)  # From an even chance, a won game then adds up to 1.
    if episode.reward == MARGIN:
        return _margin_reward(table, team)
    return _win_reward(table, episode, team)


@helper
def settle_hand(table: Record, episode: Record, rewards: np.ndarray) -> tuple[bool, bool]:
    """Writes each seat's reward for the hand just scored, and returns (terminated, truncated)."""
    for seat in range(table.rules.players):
        rewards[seat] = team_reward(table, episode, seat % table.rules.teams)
    terminated = episode.single_hand or table.winner != NOBODY
    truncated = not terminated and table.hands_played >= episode.max_hands
    return terminated, truncated


@kernel
def settle(games: np.ndarray, episodes: np.ndarray, rewards: np.ndarray) -> tuple[bool, bool]:
    """Does `settle_hand` for Python, on an array of one game and an array of one episode."""
    return settle_hand(games[0].table, episodes[0], rewards)
