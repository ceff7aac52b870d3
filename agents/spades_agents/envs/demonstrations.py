"""A bot's decisions as arrays, for imitation and offline learning."""

from typing import Any, NamedTuple

import numpy as np

from spades_agents.base import Bot, make_moves
from spades_agents.bots.names import borrowed
from spades_env import Rules, get_view
from spades_env.core import kernels
from spades_env.core.episode import pack_episode
from spades_env.core.rules import RulesLike
from spades_env.core.state import NOBODY, SCORED, take_games
from spades_env.envs.batch import BatchState, finish_hand, new_batch_state
from spades_env.errors import SpadesError, whole_number
from spades_env.jit.compiler import kernel
from spades_env.jit.rng import seed_sequence
from spades_env.views.view import View

MAX_DEMONSTRATED = 100_000
MOST_GAMES = 512
HANDS_A_GAME = 12
"""Few enough games are played side by side for most of them to reach their end."""


class Round(NamedTuple):
    """One hand of each game."""

    dealt: np.ndarray
    moves: list[tuple[np.ndarray, np.ndarray]]  # for each step: the games still in play, and their actions
    rewards: np.ndarray


@kernel
def _finish_hands(state: BatchState, episodes: np.ndarray, rewards: np.ndarray) -> None:
    for row in range(len(rewards)):
        finish_hand(state, row, episodes[0], rewards[row])


def _play_round(bot: Bot, state: BatchState, size: int, episode: np.ndarray) -> Round:
    games = state.games[:size]
    played = Round(take_games(games, np.arange(size)), [], np.empty((size, bot.rules.players), np.float32))
    while len(rows := np.flatnonzero(games["table"]["phase"] != SCORED)):
        played.moves.append((rows, make_moves(bot, games, rows)))
    _finish_hands(state, episode, played.rewards)
    return played


def _lay_out(view: View, rounds: list[Round], dtype: np.dtype) -> dict[str, np.ndarray]:
    """Plays the hands again, now that it is known which row each decision has."""
    lengths = np.concatenate([np.bincount(np.concatenate([rows for rows, _ in played.moves])) for played in rounds])
    starts, total = np.cumsum(lengths) - lengths, int(lengths.sum())
    try:
        observations, masks = np.empty((total, view.size), dtype), np.empty((total, view.actions), np.int8)
    except MemoryError:
        raise SpadesError(
            f"{len(lengths):,} hands need {total * view.size * dtype.itemsize >> 20:,} MB: ask for fewer"
        ) from None
    actions, seats = np.empty((2, total), np.int64)
    spare = view.empty(len(rounds[0].dealt), dtype)
    for games, moves, _ in rounds:
        for step, (rows, raw_actions) in enumerate(moves):
            seen, at = view.observe(games, rows=rows, out=spare.rows(slice(len(rows)))), starts[rows] + step
            observations[at], masks[at], seats[at] = seen.observation, seen.action_mask, games["table"]["turn"][rows]
            actions[at] = view.from_raw(
                games if len(rows) == len(games) else take_games(games, rows), seen, raw_actions
            )
            kernels.try_actions(games, rows, raw_actions)
        starts = starts[len(games) :]
    hand = np.repeat(np.arange(len(lengths)), lengths)
    paid = np.concatenate([played.rewards for played in rounds])[hand, seats]
    return {
        "observation": observations,
        "action_mask": masks,
        "action": actions,
        "seat": seats,
        "hand": hand,
        "return": paid,
    }


def demonstrations(
    bot: Any = "hard-scripted",
    hands: int = 1000,
    rules: RulesLike = "standard",
    view: str = "canonical",
    seed: int | None = 0,
    reward: str = "margin",
    episode: str = "game",
    dtype: Any = "float32",
) -> dict[str, np.ndarray]:
    """One row for each decision of the bot, which holds every seat, hand by hand and in order of play.

    The hands are those of whole games, so the scores vary. With `episode="hand"`, each starts from no score.
    """
    shown = get_view(view, rules := Rules.load(rules))
    dtype = shown.dtype(dtype)
    settings = pack_episode(episode, reward, None, rules.hand_limit)
    hands = whole_number("hands", hands, 1, MAX_DEMONSTRATED)
    size = min(-(-hands // HANDS_A_GAME), MOST_GAMES)
    deal_seed, bot_seed = seed_sequence(seed).generate_state(2).tolist()
    state = new_batch_state(rules, size, deal_seed)
    kernels.start_games(state.games, state.scores, state.bags, NOBODY)
    with borrowed(bot, rules, bot_seed) as player:
        player.reseed(bot_seed)
        rounds = [_play_round(player, state, min(size, hands - done), settings) for done in range(0, hands, size)]
    return _lay_out(shown, rounds, dtype)
