"""The chances with which a bot really plays its moves.

A policy and a scripted bot say so exactly. A user's bot is believed only as far as its moves bear it out:

- If it has `probabilities`, they are compared with what `act` plays when it is asked again and again. They stand if the
  two agree. If `act` never varies where they say that it should, the bot is judged on `act`.
- Otherwise it is asked for every move twice, and is refused if the two answers ever differ.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from spades_agents.base import Bot, BotError, make_moves
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.foreign import DEFAULT_TIMEOUT
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.python import PythonBot
from spades_agents.bots.rollout import RolloutBot
from spades_agents.scripted.bot import ScriptedBot
from spades_agents.scripted.chances import scripted_chances
from spades_env import get_view
from spades_env.core.hidden import infostates_of
from spades_env.core.state import take_games
from spades_env.errors import SpadesError

Chances = Callable[[np.ndarray], np.ndarray]
"""From packed games to the (games, raw actions) chances of the move of the seat to act."""

ROUNDING = 1e-4
"""How far a user's probabilities of the legal moves may be from adding up to 1."""
PROBED_POSITIONS = 16
"""`act` is tried in this many positions where the probabilities are most mixed, and in as many others."""
PROBES = 300
TOLERANCE = 0.2
"""How far a move's share of the PROBES may be from its probability. Luck does that less than once in 10**10 times."""
IMPLAUSIBLE = 1e-9
"""Moves that never vary belie the probabilities, if those make that less likely than this."""


def _infostates(games: np.ndarray) -> np.ndarray:
    return infostates_of(games, np.arange(len(games)))


def _player_behind(bot: Bot) -> Any:
    """The user's own object, if the bot only wraps one, or else the bot."""
    return _player_behind(bot.player) if isinstance(bot, PythonBot) else bot


def refuse_memory(bot: Any, name: str) -> None:
    """Refuses a player that remembers earlier positions. It may be a bot, or an object or a class of the user's."""
    if getattr(bot, "stateful", False) or getattr(_player_behind(bot), "stateful", False):
        raise SpadesError(f"bot {name} is stateful, and nash_conv needs a move to depend only on the observation")


def _moves(bot: Bot, games: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The bot's checked move in each of these rows of the games, which are left as they are."""
    return make_moves(bot, take_games(games, rows), np.arange(len(rows)))


def _fixed_chances(bot: Bot, games: np.ndarray) -> np.ndarray:
    """The chances of a bot that always makes the same move in the same position."""
    rows = np.arange(len(games))
    actions = _moves(bot, games, rows)
    actions_again = _moves(bot, games, rows[::-1])[::-1]  # The other order also shows up a bot that has a memory.
    if not np.array_equal(actions, actions_again):
        remedy = "nash_conv needs it to play one move, or to be a Python object with a probabilities method"
        raise SpadesError(f"bot {bot.name} played different moves in the same position: {remedy}")
    return np.asarray(np.eye(len(bot.rules.action_names))[actions])


def _policy_chances(bot: NeuralBot, games: np.ndarray) -> np.ndarray:
    return bot.move_chances(_infostates(games))


def _scripted_chances(bot: ScriptedBot, games: np.ndarray) -> np.ndarray:
    return scripted_chances(bot, _infostates(games))


def _stated_chances(bot: Bot, games: np.ndarray) -> np.ndarray:
    """What a user's `probabilities` says. It is called as `act` is, and under the same limit of time."""
    player = _player_behind(bot)
    stating = SimpleNamespace(act=player.probabilities, batched=getattr(player, "batched", False))
    infostates = _infostates(games)
    answers = PythonBot(bot.name, bot.rules, stating, getattr(bot, "timeout", DEFAULT_TIMEOUT)).choose(infostates)
    masks = get_view("raw", bot.rules).observe(infostates).action_mask
    try:
        chances = np.array([np.asarray(answer, float) for answer in answers])
    except (TypeError, ValueError, RuntimeError):
        chances = np.empty(0)
    if chances.shape != masks.shape:
        raise BotError(f"bot {bot.name} must give a probability for each of the {masks.shape[1]} actions")

    legal_chances = chances * masks
    totals = legal_chances.sum(axis=1, keepdims=True)
    on_illegal_moves = (chances - legal_chances).sum(axis=1)
    if not ((chances >= 0).all() and (abs(totals - 1) <= ROUNDING).all() and (on_illegal_moves <= ROUNDING).all()):
        raise BotError(f"bot {bot.name} must give probabilities of 0 or more that add up to 1 over the legal moves")
    return np.asarray(legal_chances / totals)


def _plays_as_stated(bot: Bot, sample: np.ndarray) -> bool:
    """Whether `act` follows `probabilities`, or else never varies. A bot that does neither is refused."""
    stated = _stated_chances(bot, sample)
    most_mixed = np.argsort(stated.max(axis=1), kind="stable")[:PROBED_POSITIONS]
    evenly_spaced = np.linspace(0, len(sample) - 1, PROBED_POSITIONS).astype(int)
    rows = np.union1d(most_mixed, evenly_spaced)
    stated = stated[rows]
    actions = _moves(bot, sample, rows.repeat(PROBES)).reshape(len(rows), PROBES)
    shares = np.array([np.bincount(probes, minlength=stated.shape[1]) for probes in actions]) / PROBES

    was_played = shares > 0
    never_varied = (was_played.sum(axis=1) == 1).all()
    if never_varied and stated[was_played].prod() ** PROBES < IMPLAUSIBLE:
        return False
    if (stated[was_played] == 0).any() or abs(shares - stated).max() > TOLERANCE:
        raise SpadesError(f"bot {bot.name} does not play its moves as often as its probabilities method says")
    return True


def _check_repeatable(bot: NeuralBot, name: str, sample: np.ndarray) -> None:
    """Refuses a policy whose scoring function draws random numbers of its own."""
    infostates = _infostates(sample[:: max(len(sample) // PROBES, 1)])
    if not np.allclose(bot.scores(infostates), bot.scores(infostates), atol=ROUNDING):
        raise SpadesError(f"bot {name} gave different scores in the same position: turn off any dropout or noise")


def chances_of(bot: Bot, sample: np.ndarray) -> Chances:
    """The function that says how the bot plays. A bot whose chances cannot be known is refused.

    Args:
        bot: Any bot that has no memory.
        sample: Packed games from every stage of a hand, in which the bot is tried.
    """
    player = _player_behind(bot)
    if isinstance(player, ExpertBot | RolloutBot):
        raise SpadesError(f"bot {bot.name} samples deals at random, so the chances of its moves cannot be worked out")
    if isinstance(player, ScriptedBot):
        return functools.partial(_scripted_chances, player)
    if isinstance(player, NeuralBot):
        _check_repeatable(player, bot.name, sample)
        return functools.partial(_policy_chances, player)
    if callable(getattr(player, "probabilities", None)) and _plays_as_stated(bot, sample):
        return functools.partial(_stated_chances, bot)
    return functools.partial(_fixed_chances, bot)
