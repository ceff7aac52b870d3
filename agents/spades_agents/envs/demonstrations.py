"""A bot's decisions as arrays, for imitation and offline learning.

Many games are played side by side, in rounds of one hand each, and only their deals and moves are kept. Then the size
of the result is known, and so is each decision's row. The hands are played again to write the observations in place.
"""

import math
import os
from collections.abc import Iterator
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
from spades_env.files import FilePath, as_path
from spades_env.jit.compiler import kernel
from spades_env.jit.rng import seed_sequence
from spades_env.views.view import View

MAX_DEMONSTRATED = 100_000
MOST_GAMES = 512
HANDS_A_GAME = 12
"""Few enough games are played side by side for most of them to reach their end."""


class Round(NamedTuple):
    """One hand of each game."""

    dealt: np.ndarray  # the games before their first move
    moves: list[tuple[np.ndarray, np.ndarray]]  # for each step: the games still in play, and their raw actions
    rewards: np.ndarray  # (games, players)

    def hand_lengths(self) -> np.ndarray:
        """Returns how many decisions each game's hand had."""
        return np.bincount(np.concatenate([rows for rows, _ in self.moves]))

    def hands(self) -> Iterator[tuple[np.ndarray, list[int]]]:
        """Yields each game as it was dealt, with the raw actions of its hand."""
        actions_by_game: list[list[int]] = [[] for _ in self.dealt]
        for rows, raw_actions in self.moves:
            for row, action in zip(rows.tolist(), raw_actions.tolist(), strict=True):
                actions_by_game[row].append(action)
        yield from zip(self.dealt, actions_by_game, strict=True)


@kernel
def _finish_hands(state: BatchState, episodes: np.ndarray, rewards: np.ndarray) -> None:
    for row in range(len(rewards)):
        finish_hand(state, row, episodes[0], rewards[row])


def _play_round(bot: Bot, state: BatchState, size: int, episode: np.ndarray) -> Round:
    """Plays a hand in each of the first `size` games, and deals their next."""
    games = state.games[:size]
    dealt = take_games(games, np.arange(size))
    moves = []
    while True:
        rows_in_play = np.flatnonzero(games["table"]["phase"] != SCORED)
        if len(rows_in_play) == 0:
            break
        moves.append((rows_in_play, make_moves(bot, games, rows_in_play)))
    rewards = np.empty((size, bot.rules.players), np.float32)
    _finish_hands(state, episode, rewards)
    return Round(dealt, moves, rewards)


def _empty_columns(view: View, hands: int, decisions: int, dtype: np.dtype) -> dict[str, np.ndarray]:
    try:
        return {
            "observation": np.empty((decisions, view.size), dtype),
            "action_mask": np.empty((decisions, view.actions), np.int8),
            "action": np.empty(decisions, np.int64),
            "seat": np.empty(decisions, np.int64),
        }
    except MemoryError:
        megabytes = decisions * view.size * dtype.itemsize // 2**20
        raise SpadesError(f"{hands:,} hands need {megabytes:,} MB: ask for fewer") from None


def _replay_round(view: View, played: Round, first_rows: np.ndarray, columns: dict[str, np.ndarray]) -> None:
    """Plays a round again, which uses up its games. Each hand's decisions go to the columns from its first row on."""
    games = played.dealt
    room = view.empty(len(games), columns["observation"].dtype)
    for step, (rows, raw_actions) in enumerate(played.moves):
        seen = view.observe(games, rows=rows, out=room.rows(slice(len(rows))))
        games_in_play = games if len(rows) == len(games) else take_games(games, rows)
        targets = first_rows[rows] + step
        columns["observation"][targets] = seen.observation
        columns["action_mask"][targets] = seen.action_mask
        columns["action"][targets] = view.from_raw(games_in_play, seen, raw_actions)
        columns["seat"][targets] = games["table"]["turn"][rows]
        kernels.try_actions(games, rows, raw_actions)


def _lay_out(view: View, rounds: list[Round], dtype: np.dtype) -> dict[str, np.ndarray]:
    lengths = np.concatenate([played.hand_lengths() for played in rounds])
    first_rows = np.cumsum(lengths) - lengths
    columns = _empty_columns(view, len(lengths), int(lengths.sum()), dtype)
    first_hand = 0
    for played in rounds:
        _replay_round(view, played, first_rows[first_hand:], columns)
        first_hand += len(played.dealt)

    rewards = np.concatenate([played.rewards for played in rounds])
    columns["hand"] = np.repeat(np.arange(len(lengths)), lengths)
    columns["return"] = rewards[columns["hand"], columns["seat"]]
    return columns


def demonstrations(
    bot: Any = "hard-scripted",
    hands: int = 1000,
    rules: RulesLike = "standard",
    view: str = "canonical",
    seed: int | None = 0,
    reward: str = "margin",
    episode: str = "game",
    dtype: Any = "float32",
    chat_file: FilePath | None = None,
) -> dict[str, np.ndarray]:
    """Lets a bot play every seat, and returns its decisions.

    Args:
        bot: A bot, or the name of one.
        hands: How many hands it plays, up to 100,000.
        rules: A preset's name, a rules file or a `Rules`.
        view: `"raw"`, `"canonical"` or `"history"`: how observations and actions are laid out.
        seed: The seed of the deals and of the bot's random choices. With None, each call differs.
        reward: What `return` measures: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        episode: With `"game"` the hands are those of whole games, so the scores vary. With `"hand"` each starts from
            no score.
        dtype: The type of the observations: `"float32"`, or `"uint8"` where the view allows it.
        chat_file: A new file in which to write the decisions in words too, to fine-tune a language model. Each JSON
            line has `messages`: the prompt of `text_env`, and the bot's move as the reply. Forced moves are left out.

    Returns:
        Arrays with one row for each decision, hand by hand and in order of play: `observation`, `action_mask`,
        `action`, `seat`, `hand`, which counts from 0, and `return`, which is what that hand paid the seat.
    """
    # Imports at the top would have the kernel above compiled again whenever a word of a prompt changed.
    from spades_agents.bots.text import told_goal
    from spades_agents.envs.chats import write_chats
    from spades_env.prompts import Goal

    rules = Rules.load(rules)
    chosen_view = get_view(view, rules)
    dtype = chosen_view.dtype(dtype)
    settings = pack_episode(episode, reward, None, rules.hand_limit)
    goal = Goal.of_episode(episode, reward)
    hands = whole_number("hands", hands, 1, MAX_DEMONSTRATED)
    deal_seed, bot_seed = seed_sequence(seed).generate_state(2).tolist()
    if chat_file is not None and os.path.lexists(as_path(chat_file)):
        raise SpadesError(f"{chat_file} exists, and demonstrations never overwrite a file")

    games = min(math.ceil(hands / HANDS_A_GAME), MOST_GAMES)
    state = new_batch_state(rules, games, deal_seed)
    kernels.start_games(state.games, state.scores, state.bags, NOBODY)
    rounds = []
    with borrowed(bot, rules, bot_seed) as loaded:
        player = told_goal(loaded, goal)
        player.reseed(bot_seed)
        for hands_played in range(0, hands, games):
            rounds.append(_play_round(player, state, min(games, hands - hands_played), settings))
    if chat_file is not None:
        write_chats(chat_file, rules, (hand for played in rounds for hand in played.hands()), goal)
    return _lay_out(chosen_view, rounds, dtype)
