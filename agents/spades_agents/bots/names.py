"""From a bot's name to the bot."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from spades_agents.base import Bot
from spades_agents.bots.command import CommandBot
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.python import PythonBot, from_factory
from spades_agents.bots.rollout import RolloutBot
from spades_agents.bots.watch import DEFAULT_TIMEOUT
from spades_agents.formats.hard_tier import HARD_NAMES, named_policy
from spades_agents.formats.policy_file import SUFFIXES
from spades_agents.policy.policy import Policy
from spades_agents.scripted.bot import SCRIPTED, ScriptedBot
from spades_env import Rules
from spades_env.errors import SpadesError, brief, suggest
from spades_env.files import FilePath
from spades_env.jit.rng import seed_sequence
from spades_env.packed import RulesLike

POLICIES = (*HARD_NAMES, "hard-network")
BOTS = (*SCRIPTED, "rollout", *POLICIES, "expert")
_FACTORY = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")
_SKILL = re.compile(r"(.+)@(\d{1,9}(?:\.\d+)?)%")
_BUDGET = re.compile(r"(rollout|expert)@(?:(\d{1,9})|(\d{1,9}(?:\.\d+)?)s)")


def load(
    name: FilePath,
    rules: RulesLike = "standard",
    seed: int | None = None,
    *,
    temperature: float | None = None,
    skill: float | None = None,
    endgame: int | None = None,
    sound_bids: bool | None = None,
    deals: int | None = None,
    seconds: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    policy: Any = None,
) -> Bot:
    """The bot of this name; docs/bots.md lists them.

    `skill`, also written `hard@60%`, weakens a policy towards `normal`.
    `temperature` makes it sample its moves, and `endgame` and `sound_bids` replace its own settings. `deals` or
    `seconds` is a search's budget for a move, also written `expert@64` or `expert@0.5s`. `timeout` is the seconds that
    a `module:factory` or `cmd:` bot may take. `policy` is what `expert` searches over in place of `hard`.
    """
    rules = Rules.load(rules)
    if not isinstance(name, str | os.PathLike):
        raise SpadesError(f"a bot's name must be text or a path, not {brief(name)}")
    seed_sequence(seed)
    name = os.fsdecode(name)
    word = name.strip().lower()
    if budget := _BUDGET.fullmatch(word):
        if deals is not None or seconds is not None:
            raise SpadesError(f"{name} has its budget in its name, and is given another")
        word, deals, seconds = budget[1], budget[2] and int(budget[2]), budget[3] and float(budget[3])  # type: ignore[assignment]
    plain = name
    if (level := _SKILL.fullmatch(name.strip())) and not os.path.exists(name):
        if skill is not None:
            raise SpadesError(f"{name} has its skill in its name, and is given another")
        plain, word, skill = level[1], level[1].lower(), float(level[2]) / 100
    is_file = word not in BOTS and (os.path.exists(plain) or (word.endswith(SUFFIXES) and word[:4] != "cmd:"))
    if not is_file and word.startswith(("rollout@", "expert@")):
        raise SpadesError(f"{brief(name)}: a budget is a whole number of deals, as in @32, or seconds, as in @0.5s")

    layers: dict[str, Any] = {
        key: value for key, value in (("endgame", endgame), ("sound_bids", sound_bids)) if value is not None
    }
    given = layers | {"skill": skill, "temperature": temperature, "deals": deals, "seconds": seconds, "policy": policy}
    takes = {"rollout": ["deals"], "expert": ["deals", "seconds", "policy", *layers]}.get(word, [])
    takes = ["temperature", "skill", *layers] if is_file or word in POLICIES else takes
    for option in given:
        if given[option] is not None and option not in takes:
            raise SpadesError(f"{brief(name)} takes no {option}")

    if word == "expert":
        chosen = policy_of("hard" if policy is None else policy, rules)
        return ExpertBot(name, NeuralBot(chosen.name, _with_layers(chosen.policy, layers)), seed, deals, seconds)
    if is_file or word in POLICIES:
        alone = word == "hard-network"
        found = named_policy("hard" if alone else plain, rules).under(rules)
        found = _with_layers(found, ({"endgame": 0} if alone else {}) | layers)
        return NeuralBot(
            name, found, seed, 0.0 if temperature is None else temperature, 1.0 if skill is None else skill
        )
    if word in SCRIPTED:
        return ScriptedBot(word, rules, seed)
    if word == "rollout":
        return RolloutBot(name, rules, seed, deals)
    if name.startswith("cmd:"):
        return CommandBot(name, rules, timeout)
    if _FACTORY.fullmatch(name):
        return from_factory(name, rules, seed, timeout)
    raise SpadesError(f"unknown bot {brief(name)}, and no such file: {suggest(name, BOTS)}")


def _with_layers(policy: Policy, layers: dict[str, Any]) -> Policy:
    changed = replace(policy, **layers)
    if "sound_bids" in layers and not changed.sound_bids and getattr(policy.scores, "whole", False):
        raise SpadesError(f"{policy.source} runs only as a whole, so any guard on bids in it cannot be taken off")
    return changed


def policy_of(bot: Any, rules: Rules) -> NeuralBot | ExpertBot:
    """A bot that plays a policy."""
    loaded = as_bot(bot, rules, 0)
    if not isinstance(loaded, NeuralBot | ExpertBot):
        raise SpadesError(f"this needs a policy, and {loaded.name} is not one")
    return loaded


@contextmanager
def borrowed(bot: Any, rules: Rules, seed: int | None, timeout: float = DEFAULT_TIMEOUT) -> Iterator[Bot]:
    """`as_bot`, closed afterwards if it was loaded here."""
    player = as_bot(bot, rules, seed, timeout)
    with nullcontext(player) if player is bot else closing(player):
        yield player


def as_bot(bot: Any, rules: Rules, seed: int | None, timeout: float = DEFAULT_TIMEOUT) -> Bot:
    """A Bot from a name, a Bot, or any object with `act`."""
    if isinstance(bot, str | os.PathLike):
        return load(bot, rules, seed, timeout=timeout)
    name = str(getattr(bot, "name", type(bot).__name__))
    if isinstance(bot, Bot) and (differences := rules.differences(getattr(bot, "rules", rules))):
        raise SpadesError(f"bot {name} was loaded for rules with another {differences[0]}")
    if not isinstance(bot, Bot) or type(bot).choose is Bot.choose:
        return PythonBot(name, rules, bot, timeout)
    if not hasattr(bot, "source"):
        raise SpadesError(f"bot {name} must call Bot.__init__(name, rules)")
    return bot


def split_team(entrant: str) -> list[str]:
    """The members of `A+B`. A plus sign stays in a file's name, and in a command unless a bot follows it."""
    if os.path.exists(entrant):
        return [entrant]
    members: list[str] = []
    for part in entrant.split("+"):
        is_bot = (
            part.partition("@")[0] in BOTS
            or part.startswith("cmd:")
            or _FACTORY.fullmatch(part)
            or os.path.isfile(part)
        )
        if members and members[-1].startswith("cmd:") and not is_bot:
            members[-1] += "+" + part
        else:
            members.append(part)
    return members
