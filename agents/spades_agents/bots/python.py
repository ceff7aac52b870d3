"""Bots that are Python objects of the user's."""

import importlib
import operator
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from spades_agents.base import Bot, BotError, OtherRulesError
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, ForeignBot
from spades_env import Rules, get_view
from spades_env.errors import SpadesError, brief, fault


class FactoryError(BotError, OtherRulesError):
    """A factory made no bot for the rules that it was given. It may still serve others."""


class PythonBot(ForeignBot):
    """Any object with `act`. It is asked one observation at a time, unless it has `batched = True`."""

    def __init__(self, name: str, rules: Rules, player: Any, timeout: float = DEFAULT_TIMEOUT) -> None:
        super().__init__(name, rules, timeout)
        if not callable(getattr(player, "act", None)):
            raise SpadesError(f"a bot is a name or an object with an act method, not {brief(player)}")
        self.player = player

    def reseed(self, seed: int | None) -> None:
        """Reseeds the object, if it is a `Bot`."""
        if isinstance(self.player, Bot):
            self.player.reseed(seed)

    def identity(self) -> dict[str, Any]:
        """The object's own, if it is a `Bot`."""
        return self.player.identity() if isinstance(self.player, Bot) else super().identity()

    def _answers(self, infostates: np.ndarray) -> Iterator[Any]:
        seen = get_view("raw", self.rules).observe(infostates)
        if getattr(self.player, "batched", False):
            yield from self.player.act({"observation": seen.observation, "action_mask": seen.action_mask})
        else:
            for observation, mask in zip(seen.observation, seen.action_mask, strict=True):
                yield self.player.act({"observation": observation, "action_mask": mask})


def differing_option(player: Any, rules: Rules) -> str | None:
    """The first option in which a `Bot`'s rules are not these. Any other object is taken to play them."""
    if not isinstance(player, Bot):
        return None
    differences = rules.differences(getattr(player, "rules", rules))
    return differences[0] if differences else None


def import_factory(name: str) -> Any:
    """What `module:factory` names. The module may be in the working folder."""
    module, _, attributes = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return operator.attrgetter(attributes)(importlib.import_module(module))


def from_factory(name: str, factory: str, rules: Rules, seed: int | None, timeout: float) -> PythonBot:
    """The bot that `factory`, written `module:factory`, makes for these rules."""
    try:
        make_player = import_factory(factory)
    except (Exception, SystemExit) as error:
        raise BotError(f"bot {name} could not be made: {fault(error)}") from error
    try:
        player = make_player(rules=rules, seed=seed)
    except (Exception, SystemExit) as error:
        raise FactoryError(f"bot {name} could not be made: {fault(error)}") from error
    if option := differing_option(player, rules):
        raise FactoryError(f"{factory} made a bot for rules with another {option}: pass its rules on")
    return PythonBot(name, rules, player, timeout)
