"""`nash_conv`: a bot is asked for its strategy all over a game's tree, and each seat's best response is valued."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.bots.names import borrowed, name_of
from spades_agents.equilibrium.best_response import best_response_gains, states_that_matter
from spades_agents.equilibrium.chances import chances_of, refuse_memory
from spades_agents.equilibrium.tree import GameTree, check_solvable, game_tree
from spades_env import Rules, __version__
from spades_env.core.rules import RulesLike

STATES_AT_ONCE = 4096
SAMPLED_STATES = 128
"""A bot is first tried at this many information states for each number of moves made."""


@dataclass(frozen=True)
class NashConv:
    """How far a bot is from equilibrium, when it plays in every seat.

    Attributes:
        bot: The bot's name.
        rules: The name of the rules.
        gains: For each seat, the points of margin that its best response wins in one hand from 0-0, beyond what the
            bot wins there. All the other seats, its partner too, play as the bot does. Seat 0 opens.
        settings: Each of `load`'s settings that changes the bot's play.
        sha256: The hash of the bot's weights, if it has any.
    """

    bot: str
    rules: str
    gains: tuple[float, ...]
    settings: dict[str, Any]
    sha256: str | None

    @property
    def value(self) -> float:
        """The sum of the gains, which is 0 exactly at a Nash equilibrium."""
        return sum(self.gains)

    def to_dict(self) -> dict[str, Any]:
        """The result, ready for JSON, with the `version` of the package that measured it."""
        return {
            "bot": self.bot,
            "rules": self.rules,
            "value": self.value,
            "gains": list(self.gains),
            "settings": dict(self.settings),
            "sha256": self.sha256,
            "version": __version__,
        }

    def __str__(self) -> str:
        lines = [f"NashConv of {self.bot} under the {self.rules} rules: {self.value:.3f} points a hand"]
        lines += [f"  a best response in seat {seat} gains {gain:.3f}" for seat, gain in enumerate(self.gains)]
        return "\n".join(lines)


def _states_by_depth(tree: GameTree) -> list[np.ndarray]:
    """The information states after each number of moves, from the fewest up."""
    moves_made = tree.states["moves_made"]
    return [np.flatnonzero(moves_made == depth) for depth in np.unique(moves_made)]


def strategy_of(bot: Bot, tree: GameTree, everywhere: bool = False) -> np.ndarray:
    """The chance with which the bot makes each sequence's move.

    Unless it is wanted `everywhere`, the bot is asked only at the `states_that_matter`, and the other chances are 0.
    """
    strategy = np.ones(len(tree.actions))  # Until the bot has been asked, it may make any move.
    depths = _states_by_depth(tree)
    if not depths:
        return strategy  # Every move is forced.
    sample = np.concatenate([states[:: max(len(states) // SAMPLED_STATES, 1)] for states in depths])
    chances_in = chances_of(bot, tree.positions(sample))
    for states in depths:
        asked_states = states if everywhere else states[states_that_matter(tree, strategy)[states]]
        strategy[tree.sequences_at(states)[1]] = 0
        for start in range(0, len(asked_states), STATES_AT_ONCE):
            block = asked_states[start : start + STATES_AT_ONCE]
            rows, sequences = tree.sequences_at(block)
            strategy[sequences] = chances_in(tree.positions(block))[rows, tree.actions[sequences]]
    return strategy


def nash_conv(bot: Any, rules: RulesLike = "tiny") -> NashConv:
    """Works out exactly how far a bot is from a Nash equilibrium, in one hand of a small game.

    The bot plays in every seat. Each seat in turn is replaced by its best response, which knows how the bot plays, sees
    only its own cards, and forgets nothing.

    The bot is judged on what it would really play. So a policy is judged on its best moves, unless it is given a
    temperature, as in `runs/mine@temperature=1`. A bot of your own that draws random numbers needs a method
    `probabilities`, which takes what `act` takes and returns the chance of each action. `expert`, `rollout` and
    players that are `stateful` are refused.

    Args:
        bot: A name, a loaded bot, or any object with `act`.
        rules: A preset, a rules file or a `Rules`. A game that is much larger than `tiny` is refused.

    Returns:
        Each seat's gain, and their sum.
    """
    rules = Rules.load(rules)
    check_solvable(rules)
    refuse_memory(bot, name_of(bot))
    with borrowed(bot, rules, 0) as player:
        refuse_memory(player, player.name)
        tree = game_tree(rules)
        gains = best_response_gains(tree, strategy_of(player, tree))
        identity = player.identity()
    return NashConv(player.name, rules.name, tuple(gains.tolist()), identity["settings"], identity["sha256"])
