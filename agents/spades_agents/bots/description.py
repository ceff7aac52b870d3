"""The one description of a bot, from which it is made for any rules."""

import os
from dataclasses import dataclass, replace
from typing import Any

from spades_agents.base import Bot
from spades_agents.bots.command import CommandBot
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.python import from_factory
from spades_agents.bots.rollout import RolloutBot
from spades_agents.bots.settings import Settings, read_settings
from spades_agents.bots.spelling import BOTS, COMMAND, FACTORY, split_name
from spades_agents.bots.watch import DEFAULT_TIMEOUT
from spades_agents.formats.hard_tier import HARD_NAMES, hard_policy
from spades_agents.formats.policy_file import SUFFIXES, open_policy
from spades_agents.policy.policy import PLAY_SETTINGS, Policy
from spades_agents.scripted.bot import SCRIPTED, ScriptedBot
from spades_env import Rules
from spades_env.errors import SpadesError, brief, suggest
from spades_env.files import FilePath
from spades_env.jit.rng import seed_sequence

_BUDGETS = {"deals", "seconds"}


@dataclass(frozen=True)
class Description:
    """All that decides how a bot plays, but for the rules. Every loaded bot keeps its own, as `loaded_from`."""

    name: str
    """As it was given, and as results show it."""
    player: str | Policy
    """A built-in name, `cmd:PROGRAM`, `module:factory`, or a policy.

    A file is read once, so a bot keeps its weights whatever becomes of the file.
    """
    settings: Settings = Settings()  # noqa: RUF009 (it is frozen)
    seed: int | None = None

    def __post_init__(self) -> None:
        seed_sequence(self.seed)
        for key in self.settings.given():
            if key not in self._settings_taken():
                raise SpadesError(f"{brief(self.name)} takes no {key}")

    @classmethod
    def parse(cls, text: FilePath, seed: int | None = None, **keywords: Any) -> "Description":
        """From `NAME` or `NAME@key=value,key=value`, and any further settings as keywords, where None is not given."""
        if not isinstance(text, str | os.PathLike):
            raise SpadesError(f"a bot's name must be text or a path, not {brief(text)}")
        text = os.fsdecode(text)
        name, written = split_name(text)
        settings = {} if written is None else read_settings(written)
        further = Settings(**keywords).given()
        if _BUDGETS & settings.keys() and _BUDGETS & further.keys():
            raise SpadesError(f"{text} has its budget in its name, and is given another")
        if twice := settings.keys() & further.keys():
            raise SpadesError(f"{text} has its {min(twice)} in its name, and is given another")
        settings |= further
        player = _player_named(name)
        if player == "hard-network":
            player, settings = "hard", {"endgame": 0} | settings
        if player == "expert":
            settings["policy"] = _searched_policy(settings.get("policy", "hard"))
        return cls(text, player, Settings(**settings), seed)

    @property
    def is_policy(self) -> bool:
        """Whether the bot plays a policy's own moves. `expert` does not."""
        return isinstance(self.player, Policy) or self.player in HARD_NAMES

    def _settings_taken(self) -> tuple[str, ...]:
        if self.is_policy:
            return ("temperature", "skill", *PLAY_SETTINGS)
        if self.player == "expert":
            return ("deals", "seconds", "policy", *PLAY_SETTINGS)
        if self.player == "rollout":
            return ("deals",)
        return () if self.player in SCRIPTED else ("timeout",)

    def changed(self, **settings: Any) -> "Description":
        """With these settings in place of its own."""
        return replace(self, settings=replace(self.settings, **settings))

    def with_default_timeout(self, seconds: float) -> "Description":
        """With this timeout, if it is a bot that takes one and its name gave none."""
        if "timeout" in self._settings_taken() and self.settings.timeout is None:
            return self.changed(timeout=seconds)
        return self

    def with_weights_of(self, rules: Rules) -> "Description":
        """The bot that keeps its weights for these rules under all others, where `hard` would look up new ones."""
        if self.settings.policy:
            return self.changed(policy=self.settings.policy.with_weights_of(rules))
        return replace(self, player=self.stored_policy(rules)) if self.is_policy else self

    def stored_policy(self, rules: Rules) -> Policy:
        """The policy that it would play under these rules, before any setting is applied. A file has its own rules."""
        if self.settings.policy:
            return self.settings.policy.stored_policy(rules)
        if isinstance(self.player, Policy):
            return self.player
        if self.player in HARD_NAMES:
            return hard_policy(rules, shipped=self.player == "hard-shipped")
        raise SpadesError(f"this needs a policy, and {self.name} is not one")

    def _policy(self, rules: Rules) -> Policy:
        """As it is played. The settings of `expert` come after those of the policy that it searches over."""
        searched = self.settings.policy
        policy = searched._policy(rules) if searched else self.stored_policy(rules).under(rules)
        changes = {key: value for key, value in self.settings.given().items() if key in PLAY_SETTINGS}
        changed = replace(policy, **changes)
        if "sound_bids" in changes and not changed.sound_bids and getattr(policy.scores, "whole", False):
            raise SpadesError(f"{policy.source} runs only as a whole, so any guard on bids in it cannot be taken off")
        return changed

    def load(self, rules: Rules) -> Bot:
        """A new bot for these rules."""
        bot = self._make(rules)
        bot.loaded_from = self
        return bot

    def _make(self, rules: Rules) -> Bot:
        name, player, settings, seed = self.name, self.player, self.settings, self.seed
        if isinstance(player, Policy) or player in HARD_NAMES:
            temperature = 0.0 if settings.temperature is None else settings.temperature
            skill = 1.0 if settings.skill is None else settings.skill
            return NeuralBot(name, self._policy(rules), seed, temperature, skill)
        if settings.policy:
            searched = NeuralBot(settings.policy.name, self._policy(rules))
            return ExpertBot(name, searched, seed, settings.deals, settings.seconds)
        if player in SCRIPTED:
            return ScriptedBot(player, rules, seed)
        if player == "rollout":
            return RolloutBot(name, rules, seed, settings.deals)
        timeout = DEFAULT_TIMEOUT if settings.timeout is None else settings.timeout
        if player.startswith(COMMAND):
            return CommandBot(name, player.removeprefix(COMMAND), rules, timeout)
        return from_factory(name, player, rules, seed, timeout)


def _player_named(name: str) -> str | Policy:
    """A built-in name comes before a file of that name, and a file before a command or a factory."""
    word = name.strip().lower()
    if word in BOTS:
        return word
    if os.path.exists(name):
        return open_policy(name)
    if name.startswith(COMMAND):
        return name
    if word.endswith(SUFFIXES):
        return open_policy(name)  # This says why it cannot be read.
    if FACTORY.fullmatch(name):
        return name
    raise SpadesError(f"unknown bot {brief(name)}, and no such file: {suggest(name, BOTS)}")


def _searched_policy(given: Any) -> Description:
    """What `expert` searches over, from a name or from a bot that plays a policy."""
    if isinstance(given, NeuralBot | ExpertBot):
        searched = given.loaded_from or Description(given.name, given.policy)
    elif isinstance(given, str | os.PathLike):
        searched = Description.parse(given)
        if unused := searched.settings.given().keys() - set(PLAY_SETTINGS):
            raise SpadesError(f"expert searches over a policy at its best, so {brief(given)} takes no {min(unused)}")
    else:
        raise SpadesError(f"this needs a policy, and {brief(getattr(given, 'name', given))} is not one")
    if not (searched.is_policy or searched.settings.policy):
        raise SpadesError(f"this needs a policy, and {searched.name} is not one")
    return searched


def bot_of(policy: Policy, name: str, seed: int | None = None, **settings: Any) -> NeuralBot:
    """The bot that plays a policy which is already in memory, with any of `load`'s settings."""
    bot = Description(name, policy, Settings(**settings), seed).load(policy.rules)
    assert isinstance(bot, NeuralBot)
    return bot
