"""From a bot's name to the bot."""

import math
import os
import re
import sys
from typing import Any

from spades_agents.base import Bot
from spades_agents.external.command import CommandBot
from spades_agents.external.python import PythonBot, from_factory
from spades_agents.external.watch import DEFAULT_TIMEOUT
from spades_agents.hard_tier import HOW_TO_TRAIN, SUFFIXES, find_hard, no_hard, open_for, policy_path
from spades_agents.neural.bot import NeuralBot
from spades_agents.scripted.bot import SCRIPTED, ScriptedBot
from spades_agents.search.expert import ExpertBot, check_budget
from spades_agents.search.rollout import RolloutBot
from spades_env.compiled.rng import seed_sequence
from spades_env.core.rules import Rules, RulesLike
from spades_env.errors import SpadesError, brief, real_number, suggest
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
    policy: Any = None,
) -> Bot:
    """The bot of this name; docs/bots.md lists them.

    `temperature` makes a policy sample its moves. `deals` or `seconds` is a search's budget for a move, also
    written `expert@64` or `expert@0.5s`. `timeout` is the seconds that a `module:factory` or `cmd:` bot may take.
    `policy` is what `expert` searches over in place of `hard`: a file, a run, or a bot that plays a policy.
    """
    rules = Rules.load(rules)
    if not isinstance(name, str | os.PathLike):
        raise SpadesError(f"a bot's name must be text or a path, not {brief(name)}")
    seed_sequence(seed)
    name = os.fsdecode(name)
    word = name.strip().lower()
    if budget := _BUDGET.fullmatch(word):
        word = budget[1]
        if deals is not None or seconds is not None:
            _warn(f"{name} has its budget in its name, so the one given beside it is not used")
        deals, seconds = (None, float(budget[2])) if budget[3] else (int(float(budget[2])), None)
    if (deals is not None and word not in ("rollout", "expert")) or (seconds is not None and word != "expert"):
        raise SpadesError(f"{name} takes no such budget: rollout takes deals, and expert takes deals or seconds")
    if policy is not None and word != "expert":
        raise SpadesError(f"only expert takes a policy, and {name} is not expert")
    if word in ("hard", "expert") and policy is None and not find_hard(rules):
        return _stand_in(name, word == "expert", rules, seed, temperature, deals, seconds)
    if word in ("hard", "expert"):
        chosen = policy_of("hard" if policy is None else policy, rules)
        bot = NeuralBot(name, chosen.policy, seed, 0.0 if temperature is None else temperature)
        bot.source = chosen.source
        if word == "expert" and temperature:
            _warn("expert plays the best move that it finds, so the temperature changes only its probabilities")
        return ExpertBot(bot, seed, deals, seconds) if word == "expert" else bot
    if word not in BOTS and (os.path.exists(name) or (word.endswith(SUFFIXES) and word[:4] != "cmd:")):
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
    bot = NeuralBot(name, open_for(path, rules), seed, 0.0 if temperature is None else temperature)
    bot.source = os.path.abspath(path)
    return bot


def _warn(message: str) -> None:
    print(f"spades: {message}", file=sys.stderr)


def _stand_in(
    name: str, search: bool, rules: Rules, seed: int | None, temperature: Any, deals: int | None, seconds: Any
) -> Bot:
    check_budget(deals, seconds)
    other = "rollout" if search else "hard-scripted"
    unused = ["temperature"] * bool(temperature is not None and real_number("temperature", temperature, 0, math.inf))
    unused += ["time budget"] * (seconds is not None)
    dropped = f", which takes no {' or '.join(unused)}" if unused else ""
    _warn(f"{no_hard(rules)}, so {name} plays as {other}{dropped}; {HOW_TO_TRAIN}")
    bot = load(other, rules, seed, deals=deals)
    bot.name, bot.source = name, other
    return bot


def policy_of(bot: Any, rules: Rules) -> NeuralBot | ExpertBot:
    """A bot that plays a policy, with no stand-in for one that is missing."""
    if isinstance(bot, str) and bot.strip().lower() in ("hard", "expert"):
        return _from_file(bot, policy_path("hard", rules), rules, 0, None)
    loaded = as_bot(bot, rules, 0)
    if not isinstance(loaded, NeuralBot | ExpertBot):
        raise SpadesError(f"this needs a policy, and {loaded.name} is not one")
    return loaded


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
        is_bot = part in BOTS or part.startswith("cmd:") or _FACTORY.fullmatch(part) or os.path.isfile(part)
        if members and members[-1].startswith("cmd:") and not is_bot:
            members[-1] += "+" + part
        else:
            members.append(part)
    return members
