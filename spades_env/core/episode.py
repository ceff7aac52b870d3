"""What turns a game into an episode: when it ends, and what each seat is paid."""

import numpy as np

from spades_env.core.chance import chance_gained
from spades_env.core.state import NOBODY
from spades_env.errors import one_of, whole_number
from spades_env.jit.compiler import Record, helper, kernel

EPISODES = ("game", "hand")
REWARDS = ("margin", "points", "win", "win-chance")
MARGIN, POINTS, WIN, WIN_CHANCE = range(4)
MAX_HANDS = 100_000
SPARE_HANDS = 100
"""By default a game is truncated after this many hands, beyond any that its `hand_limit` gives."""

EPISODE = np.dtype([("max_hands", "i4"), ("reward", "i4"), ("single_hand", "?")], align=True)


def pack_episode(episode: object, reward: object, max_hands: object = None, hand_limit: int = 0) -> np.ndarray:
    """The checked settings, as an array of one record."""
    single_hand = one_of("episode", episode, EPISODES) == "hand"
    kind = REWARDS.index(one_of("reward", reward, REWARDS))
    most = hand_limit + SPARE_HANDS if max_hands is None else whole_number("max_hands", max_hands, 1, MAX_HANDS)
    return np.array([(most, kind, single_hand)], EPISODE)


@helper
def _winning_teams(table: Record, episode: Record) -> int:
    """A bit for each team that the `win` reward counts as a winner."""
    if not episode.single_hand:
        return 0 if table.winner == NOBODY else 1 << table.winner
    best = table.points[0]
    for team in range(table.rules.teams):
        best = max(best, table.points[team])
    winners = 0
    for team in range(table.rules.teams):
        if table.points[team] == best:
            winners |= 1 << team
    return winners


@helper
def team_reward(table: Record, episode: Record, team: int) -> float:
    """What each seat of the team is paid for the hand just scored."""
    teams = table.rules.teams
    if episode.reward == POINTS:
        return float(table.points[team] / 100)
    if episode.reward == WIN_CHANCE:
        return 2 * chance_gained(table, team)
    winners = _winning_teams(table, episode)
    total = sharing = 0
    for other in range(teams):
        total += table.points[other]
        sharing += winners >> other & 1
    if episode.reward == MARGIN:
        return float((table.points[team] - (total - table.points[team]) / (teams - 1)) / 100)
    if sharing == 0 or sharing == teams:
        return 0.0
    return float(1 / sharing if winners >> team & 1 else -1 / (teams - sharing))


@helper
def settle_hand(table: Record, episode: Record, rewards: np.ndarray) -> tuple[bool, bool]:
    """Writes each seat's reward for the hand just scored, and returns (terminated, truncated)."""
    for seat in range(table.rules.players):
        rewards[seat] = team_reward(table, episode, seat % table.rules.teams)
    terminated = episode.single_hand or table.winner != NOBODY
    return terminated, not terminated and table.hands_played >= episode.max_hands


@kernel
def settle(games: np.ndarray, episodes: np.ndarray, rewards: np.ndarray) -> tuple[bool, bool]:
    return settle_hand(games[0].table, episodes[0], rewards)
