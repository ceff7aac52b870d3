"""The bot that the suite scores, made ready for each of the suite's rules."""

import os
from contextlib import ExitStack, closing
from typing import Any

from spades_agents.base import Bot, OtherRulesError
from spades_agents.bots.description import Description
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.names import as_bot, name_of
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.python import FactoryError, is_factory
from spades_env import Rules


def _describe(bot: Any) -> Description | None:
    """How the bot is loaded for any rules, with one set of weights. It is None for an object that cannot be."""
    if isinstance(bot, str | os.PathLike):
        return Description.parse(bot, seed=0).with_fixed_weights(Rules())
    if isinstance(bot, NeuralBot | ExpertBot):
        return Description.of(bot, seed=0)
    if isinstance(bot, Bot) and bot.loaded_from:
        return bot.loaded_from.changed(**bot.current_settings())
    return None


class Entrant:
    """A bot's name, an object that plays, or its factory. The bots that are loaded for it close with the stack.

    An object plays its own rules itself. A policy keeps one set of weights throughout: the name `hard` stands for the
    policy that plays the standard rules, even where another is installed for other rules.
    """

    def __init__(self, bot: Any, stack: ExitStack, timeout: float) -> None:
        self._given = bot
        self._is_name = isinstance(bot, str | os.PathLike)
        self._description = _describe(bot)
        self._stack = stack
        self._timeout = timeout
        self.name = os.fsdecode(bot) if self._is_name else name_of(bot)
        self.factory_errors: list[FactoryError] = []
        """Why its factory made no bot, for each of the rules where it did not."""

    def under(self, rules: Rules) -> Bot | None:
        """The bot for these rules, or None if it cannot play them."""
        try:
            return self._load(rules)
        except FactoryError as error:
            self.factory_errors.append(error)
        except OtherRulesError:
            pass
        return None

    def _load(self, rules: Rules) -> Bot | None:
        if is_factory(self._given):
            return as_bot(self._given, rules, 0, self._timeout)
        # An object that names no rules is taken to play the standard ones.
        if not self._is_name and rules == getattr(self._given, "rules", Rules()):
            return as_bot(self._given, rules, 0, self._timeout)
        if self._description:
            description = self._description.with_default_timeout(self._timeout)
            player = self._stack.enter_context(closing(description.load(rules)))
            if not self._is_name:
                player.name = self.name
            return player
        if isinstance(self._given, Bot):  # A subclass may have an `under` of its own.
            return as_bot(self._given.under(rules), rules, 0, self._timeout)
        return None
