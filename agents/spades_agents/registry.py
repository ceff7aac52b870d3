"""From a bot's name to the bot."""

import os
import re
import sys
from typing import Any

from spades_agents.base import Bot
from spades_agents.external.foreign import DEFAULT_TIMEOUT, CommandBot, PythonBot, from_factory
from spades_agents.hard_tier import find_hard, policy_path
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.policy import Policy
from spades_agents.scripted.bot import SCRIPTED, ScriptedBot
from spades_agents.search.expert import ExpertBot
from spades_agents.search.rollout import RolloutBot
from spades_env.core.rules import Rules, RulesLike
from spades_env.errors import SpadesError, brief, suggest
from spades_env.files import FilePath

BOTS = (*SCRIPTED, "rollout", "hard", "expert")
_FACTORY = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")
_BUDGET = re.compile(r"(rollout|expert)@(\d{1,9}(?:\.\d+)?)(s?)")


def load(
    name: FilePath,
    rules: RulesLike = "standard",
    seed: int | None = None,
    *,
    temperature: float | None = None,
    deals: int | None = None,
    seconds: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Bot:
    """The bot of this name; docs/bots.md lists them.

    `temperature` makes a policy sample its moves. `deals` or `seconds` is a search's budget for a move, also
    written `expert@64` or `expert@0.5s`. `timeout` is the seconds that a `module:factory` or `cmd:` bot may take.
    """
    rules = Rules.load(rules)
    if not isinstance(name, str | os.PathLike):
        raise SpadesError(f"a bot's name must be text or a path, not {brief(name)}")
    name = os.fspath(name)
    word = name.strip().lower()
    if budget := _BUDGET.fullmatch(word):
        word = budget[1]
        deals, seconds = (None, float(budget[2])) if budget[3] else (int(float(budget[2])), None)
    if (deals is not None and word not in ("rollout", "expert")) or (seconds is not None and word != "expert"):
        raise SpadesError(f"{name} takes no such budget: rollout takes deals, and expert takes deals or seconds")
    if word in ("hard", "expert") and (path := find_hard(rules)):
        bot = _from_file(name, path, rules, seed, temperature)
        return ExpertBot(bot, seed, deals, seconds) if word == "expert" else bot
    if word in ("hard", "expert"):
        return _stand_in(name, "rollout" if word == "expert" else "hard-scripted", rules, seed)
    if word not in BOTS and (os.path.exists(name) or (word.endswith(".safetensors") and word[:4] != "cmd:")):
        return _from_file(name, policy_path(name, rules), rules, seed, temperature)
    if temperature is not None:
        raise SpadesError(f"only a policy takes a temperature, and {name} is not one")
    if word in SCRIPTED:
        return ScriptedBot(word, rules, seed)
    if word == "rollout":
        return RolloutBot(name, rules, seed, deals)
    if name.startswith("cmd:"):
        return CommandBot(name, rules, timeout)
    if _FACTORY.fullmatch(name):
        return from_factory(name, rules, seed, timeout)
    raise SpadesError(f"unknown bot {brief(name)}, and no such file: {suggest(name, BOTS)}")


def _from_file(name: str, path: FilePath, rules: Rules, seed: int | None, temperature: float | None) -> NeuralBot:
    policy = Policy.load(path)
    if differences := policy.rules.differences(rules):
        option = differences[0]
        raise SpadesError(
            f"{path} was trained for other rules ({policy.rules.name}): "
            f"its {option} is {getattr(policy.rules, option)}, not {getattr(rules, option)}"
        )
    bot = NeuralBot(name, policy, seed, 0.0 if temperature is None else temperature)
    bot.source = os.path.abspath(path)
    return bot


def _stand_in(name: str, other: str, rules: Rules, seed: int | None) -> Bot:
    print(f"spades: no policy exists for the {rules.name} rules, so {name} plays as {other}", file=sys.stderr)
    bot = load(other, rules, seed)
    bot.name, bot.source = name, other
    return bot


def as_bot(bot: Any, rules: Rules, seed: int | None, timeout: float = DEFAULT_TIMEOUT) -> Bot:
    """A Bot from a name, a Bot, or any object with `act`."""
    if isinstance(bot, str | os.PathLike):
        return load(bot, rules, seed, timeout=timeout)
    if not isinstance(bot, Bot):
        return PythonBot(getattr(bot, "name", type(bot).__name__), rules, bot, timeout)
    if differences := bot.rules.differences(rules):
        raise SpadesError(f"bot {bot.name} was loaded for rules with another {differences[0]}")
    return bot


def split_team(entrant: str) -> list[str]:
    """The members of `A+B`. A plus sign stays in a file's name, and in a command unless a bot follows it."""
    if os.path.exists(entrant):
        return [entrant]
    members: list[str] = []
    for part in entrant.split("+"):
        is_bot = part in BOTS or part.startswith("cmd:") or _FACTORY.fullmatch(part) or os.path.isfile(part)
        if members and members[-1].startswith("cmd:") and not is_bot:
            members[-1] += "+" + part
        else:
            members.append(part)
    return members
