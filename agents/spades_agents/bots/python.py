"""Bots that are Python objects of the user's."""

import importlib
import operator
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from spades_agents.base import Bot, BotError, OtherRulesError
from spades_agents.bots.watch import DEFAULT_TIMEOUT, ForeignBot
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
        if isinstance(self.player, Bot):
            self.player.reseed(seed)

    def identity(self) -> dict[str, Any]:
        return self.player.identity() if isinstance(self.player, Bot) else super().identity()

    def _answers(self, infostates: np.ndarray) -> Iterator[Any]:
        observations, masks, _, _ = get_view("raw", self.rules).observe(infostates)
        if getattr(self.player, "batched", False):
            yield from self.player.act({"observation": observations, "action_mask": masks})
        else:
            for observation, mask in zip(observations, masks, strict=True):
                yield self.player.act({"observation": observation, "action_mask": mask})


def import_factory(name: str) -> Any:
    """What `module:factory` names. The module may be in the working folder."""
    module, _, attributes = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return operator.attrgetter(attributes)(importlib.import_module(module))


def from_factory(name: str, factory: str, rules: Rules, seed: int | None, timeout: float) -> PythonBot:
    """The bot that `factory`, written `module:factory`, makes for these rules."""
    try:
        make = import_factory(factory)
    except (Exception, SystemExit) as error:
        raise BotError(f"bot {name} could not be made: {fault(error)}") from error
    try:
        player = make(rules=rules, seed=seed)
    except (Exception, SystemExit) as error:
        raise FactoryError(f"bot {name} could not be made: {fault(error)}") from error
    if isinstance(player, Bot) and (differences := rules.differences(getattr(player, "rules", rules))):
        raise FactoryError(f"{factory} made a bot for rules with another {differences[0]}: pass its rules on")
    return PythonBot(name, rules, player, timeout)
