"""Spades for reinforcement learning: the rules, and the PettingZoo and batch environments over them."""

from importlib.metadata import version

import pettingzoo

from spades_env import observation
from spades_env.core.rules import Rules, RulesLike
from spades_env.envs.aec import SpadesEnv
from spades_env.envs.batch import BatchEnv, Step
from spades_env.envs.credit import credit_turns, turn_advantages
from spades_env.envs.parallel import SpadesParallelEnv
from spades_env.errors import IllegalActionError, SpadesError
from spades_env.game import Game
from spades_env.records.dataset import read_dataset
from spades_env.records.file import read_records, read_transitions, write_records
from spades_env.records.record import GameRecord
from spades_env.views.view import get_view

__version__ = version("spades-env")
env = raw_env = SpadesEnv
parallel_env = SpadesParallelEnv

if hasattr(pettingzoo, "register"):  # PettingZoo 1.26 has no registry.
    pettingzoo.register("aec", "spades_env/spades-v0", entry_point="spades_env:env")
    pettingzoo.register("parallel", "spades_env/spades-v0", entry_point="spades_env:parallel_env")


def text_env(
    rules: RulesLike = "standard",
    episode: str = "game",
    reward: str = "margin",
    illegal: str = "raise",
    max_hands: int | None = None,
    render_mode: str | None = None,
) -> pettingzoo.AECEnv:
    """Makes the AEC environment in words, for a language model.

    An observation is a prompt, which has the rules, what the seat knows and its legal moves. An action is a reply,
    which names one move as in `<move>QS</move>`. Each info has `legal_moves` and `action_mask`. All else is as in
    `env`.

    Args:
        rules: A preset's name, the path of a rules file, or a `Rules`.
        episode: `"game"` for a whole game, or `"hand"` for one hand.
        reward: What each seat is paid when a hand ends: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        illegal: What a reply does if it names no move, several, or one that is not legal. With `"raise"`, it raises
            an `IllegalActionError` that says so, and changes nothing. With `"random"`, a legal move is played in its
            place, and the agent's `info["illegal"]` is set.
        max_hands: A game is truncated after this many hands. By default, that is 100 beyond any `hand_limit`.
        render_mode: None, `"ansi"`, or with the `render` extra `"rgb_array"` or `"human"`.
    """
    # Compiled code imports this package, and would be compiled again whenever a word of the help or a prompt changed.
    from spades_env.envs.text import SpadesTextEnv

    return SpadesTextEnv(
        rules=rules, episode=episode, reward=reward, illegal=illegal, max_hands=max_hands, render_mode=render_mode
    )


__all__ = [
    "BatchEnv",
    "Game",
    "GameRecord",
    "IllegalActionError",
    "Rules",
    "SpadesError",
    "Step",
    "__version__",
    "credit_turns",
    "env",
    "get_view",
    "observation",
    "parallel_env",
    "raw_env",
    "read_dataset",
    "read_records",
    "read_transitions",
    "text_env",
    "turn_advantages",
    "write_records",
]
