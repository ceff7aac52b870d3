"""The one description of a bot, from which it is made for any rules."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

from spades_agents.base import Bot
from spades_agents.bots.command import CommandBot
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.foreign import DEFAULT_TIMEOUT
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.python import from_factory
from spades_agents.bots.rollout import RolloutBot
from spades_agents.bots.settings import DECLARATIONS, Kind, Settings, read_settings
from spades_agents.bots.spelling import BOTS, COMMAND, FACTORY, split_name
from spades_agents.formats.hard_tier import HARD_NAMES, hard_policy
from spades_agents.formats.policy_file import SUFFIXES, open_policy
from spades_agents.policy.policy import PLAY_SETTINGS, Policy
from spades_agents.scripted.bot import SCRIPTED, ScriptedBot
from spades_env import Rules
from spades_env.errors import SpadesError, brief, suggest
from spades_env.files import FilePath
from spades_env.jit.rng import seed_sequence

_BUDGETS = {"deals", "seconds"}
_AT_ITS_BEST = {"temperature": 0.0, "skill": 1.0}
"""The settings with which a bot plays just what its policy prefers. They are the defaults."""


@dataclass(frozen=True)
class Description:
    """All that decides how a bot plays, but for the rules. Every loaded bot keeps its own, as `loaded_from`."""

    name: str
    """As it was given, and as results show it."""
    player: str | Policy
    """A built-in name, `cmd:PROGRAM`, `module:factory`, or a policy.

    A file is read once, so a bot keeps its weights whatever becomes of the file.
    """
    settings: Settings = field(default_factory=Settings)
    seed: int | None = None

    def __post_init__(self) -> None:
        seed_sequence(self.seed)  # This refuses a bad seed.
        for key in self.settings.given():
            if not self.takes(key):
                raise SpadesError(f"{brief(self.name)} takes no {key}")

    @classmethod
    def parse(cls, text: FilePath, seed: int | None = None, **keywords: Any) -> "Description":
        """Reads `NAME` or `NAME@key=value,key=value`. Each keyword that is not None is a further setting."""
        if not isinstance(text, str | os.PathLike):
            raise SpadesError(f"a bot's name must be text or a path, not {brief(text)}")
        text = os.fsdecode(text)
        name, written_settings = split_name(text)
        in_name = {} if written_settings is None else read_settings(written_settings)
        in_keywords = Settings(**keywords).given()
        if _BUDGETS & in_name.keys() and _BUDGETS & in_keywords.keys():
            raise SpadesError(f"{text} has its budget in its name, and is given another")
        if given_twice := in_name.keys() & in_keywords.keys():
            raise SpadesError(f"{text} has its {min(given_twice)} in its name, and is given another")

        settings = in_name | in_keywords
        player = _player_named(name)
        if player == "hard-network":
            player = "hard"
            settings.setdefault("endgame", 0)
        if player == "expert":
            settings["policy"] = _describe_searched(settings.get("policy", "hard"))
        return cls(text, player, Settings(**settings), seed)

    @classmethod
    def of(cls, bot: NeuralBot | ExpertBot, seed: int | None = None) -> "Description":
        """Describes a bot as it is now, with the very weights that it holds, whatever its name has come to mean."""
        settings = bot.current_settings()
        if isinstance(bot, NeuralBot):
            return cls(bot.name, bot.policy, Settings(**settings), seed)
        searched = cls(bot.searches_over, bot.policy)
        return cls(bot.name, "expert", Settings(policy=searched, **settings), seed)

    @property
    def kind(self) -> Kind:
        """Which kind of bot it is. Only a `Kind.POLICY` plays a policy's own moves: `expert` may overrule them."""
        if isinstance(self.player, Policy) or self.player in HARD_NAMES:
            return Kind.POLICY
        if self.player in SCRIPTED:
            return Kind.SCRIPTED
        if self.player == "expert":
            return Kind.EXPERT
        if self.player == "rollout":
            return Kind.ROLLOUT
        return Kind.COMMAND if self.player.startswith(COMMAND) else Kind.FACTORY

    @property
    def searched(self) -> "Description":
        """The bot whose policy `expert` searches over. No other kind has one."""
        assert self.settings.policy is not None
        return self.settings.policy

    def takes(self, key: str) -> bool:
        """Whether the bot has a use for this setting."""
        return self.kind in DECLARATIONS[key].taken_by

    def settings_beyond_its_policy(self) -> list[str]:
        """The settings that change its play, and that a policy cannot hold as it holds PLAY_SETTINGS."""
        return [
            key
            for key, value in self.settings.given().items()
            if key not in PLAY_SETTINGS and value != _AT_ITS_BEST.get(key)
        ]

    def changed(self, **settings: Any) -> "Description":
        """A copy with these settings in place of its own."""
        return replace(self, settings=replace(self.settings, **settings))

    def with_default_timeout(self, seconds: float) -> "Description":
        """A copy with this timeout, if it is a bot that takes one and its name gave none."""
        if self.takes("timeout") and self.settings.timeout is None:
            return self.changed(timeout=seconds)
        return self

    def with_fixed_weights(self, rules: Rules) -> "Description":
        """A copy that holds the policy which the bot would play under these rules.

        The name `hard` means another policy under other rules. The copy plays this one policy under all of them.
        """
        if self.kind is Kind.EXPERT:
            return self.changed(policy=self.searched.with_fixed_weights(rules))
        if self.kind is Kind.POLICY:
            return replace(self, player=self.stored_policy(rules))
        return self

    def stored_policy(self, rules: Rules) -> Policy:
        """The policy that it would play under these rules, before any setting is applied. A file has its own rules."""
        if self.kind is Kind.EXPERT:
            return self.searched.stored_policy(rules)
        if self.kind is not Kind.POLICY:
            raise SpadesError(f"this needs a policy, and {self.name} is not one")
        if isinstance(self.player, Policy):
            return self.player
        return hard_policy(rules, shipped=self.player == "hard-shipped")

    def played_policy(self, rules: Rules) -> Policy:
        """Its policy for these rules, with its PLAY_SETTINGS. Those of `expert` override those of what it searches."""
        if self.kind is Kind.EXPERT:
            policy = self.searched.played_policy(rules)
        else:
            policy = self.stored_policy(rules).under(rules)
        changes = {key: value for key, value in self.settings.given().items() if key in PLAY_SETTINGS}
        played = replace(policy, **changes)
        if "sound_bids" in changes and not played.sound_bids and runs_only_as_a_whole(policy):
            raise SpadesError(f"{policy.source} runs only as a whole, so any bid filter in it cannot be taken off")
        return played

    def load(self, rules: Rules) -> Bot:
        """Makes a new bot for these rules."""
        bot = self._make(rules)
        bot.loaded_from = self
        return bot

    def _make(self, rules: Rules) -> Bot:
        settings = self.settings
        if self.kind is Kind.POLICY:
            chosen = _AT_ITS_BEST | settings.given()
            return NeuralBot(self.name, self.played_policy(rules), self.seed, chosen["temperature"], chosen["skill"])
        if self.kind is Kind.EXPERT:
            searched = NeuralBot(self.searched.name, self.played_policy(rules))
            return ExpertBot(self.name, searched, self.seed, settings.deals, settings.seconds)
        if self.kind is Kind.ROLLOUT:
            return RolloutBot(self.name, rules, self.seed, settings.deals)
        assert isinstance(self.player, str)
        if self.kind is Kind.SCRIPTED:
            return ScriptedBot(self.player, rules, self.seed)
        timeout = DEFAULT_TIMEOUT if settings.timeout is None else settings.timeout
        if self.kind is Kind.COMMAND:
            return CommandBot(self.name, self.player.removeprefix(COMMAND), rules, timeout)
        return from_factory(self.name, self.player, rules, self.seed, timeout)


def runs_only_as_a_whole(policy: Policy) -> bool:
    """Whether it is an ONNX file of the first format, whose network cannot be taken out of the graph around it."""
    return bool(getattr(policy.scores, "whole", False))


def _player_named(name: str) -> str | Policy:
    """A built-in name overrides a file of that name, and a file overrides a command or a factory."""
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


def _describe_searched(given: Any) -> Description:
    """What `expert` searches over. A name and a bot are checked alike."""
    if isinstance(given, NeuralBot | ExpertBot):
        searched = Description.of(given)
    elif isinstance(given, str | os.PathLike):
        searched = Description.parse(given)
    else:
        raise SpadesError(f"this needs a policy, and {brief(getattr(given, 'name', given))} is not one")
    if searched.kind is not Kind.POLICY:
        raise SpadesError(f"this needs a policy, and {searched.name} is not one")
    if unused := searched.settings_beyond_its_policy():
        raise SpadesError(f"expert searches over a policy at its best, so {brief(searched.name)} takes no {unused[0]}")
    return searched


def bot_of(policy: Policy, name: str, seed: int | None = None, **settings: Any) -> NeuralBot:
    """The bot that plays a policy which is already in memory, with any of `load`'s settings."""
    bot = Description(name, policy, Settings(**settings), seed).load(policy.rules)
    assert isinstance(bot, NeuralBot)
    return bot
