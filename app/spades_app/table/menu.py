"""The levels and the rules that the table offers, and refusals in a player's words."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from spades_agents.base import Bot, OtherRulesError
from spades_agents.bots.description import Description
from spades_agents.bots.spelling import split_name
from spades_env import Rules
from spades_env.core.rules import PRESETS
from spades_env.errors import SpadesError, instance, one_of

SKILLS = {f"hard@{skill}%": f"hard at {skill}% skill" for skill in (20, 40, 60, 80)}
LEVELS = ("easy", "normal", "hard-scripted", *SKILLS, "hard", "expert")
ADJUSTABLE = {
    "target": "the target score",
    "nil_pass": "cards passed on nil",
    "blind_nil_pass": "cards passed on blind nil",
    "minimum_contract": "the least team bid",
}
INSTALLED = " (your installed policy)"


class Player(NamedTuple):
    level: str
    """As it is asked for, and saved."""
    bot: Bot
    title: str


def _title(name: str) -> str:
    """A file's own name, or that of the run whose policy or config it is."""
    path = Path(name).resolve()
    return path.name if path.is_dir() else path.parent.name if path.stem in ("policy", "config") else path.stem


def _why_not_these_rules(error: SpadesError) -> str:
    option, value, rest = re.match(r"(?:(\w+) = (\S+) )?(.*)", str(error)).groups()  # type: ignore[union-attr]
    if option == "bidding" or "needs teams" in rest:
        used = next((words for name, words in ADJUSTABLE.items() if re.search(rf"\b{name} =", str(error))), None)
        return f"These rules have no place for {used}: set it to 0."
    if limit := re.search(r"give (\d+)$", rest):
        return f"There are only {limit[1]} tricks, so {ADJUSTABLE[option]} cannot be {value}."
    if option == "floor":
        return f"The target score must be above {value}, where these rules end a game."
    return re.sub(r"\w+", lambda word: ADJUSTABLE.get(word[0], word[0]), str(error))


def _why_not_this_bot(title: str, error: OtherRulesError) -> str:
    gap = re.search(r"its (\w+) is (.*), not ([^):]*)", str(error))
    learned = "these rules"
    if gap and gap[1] in ADJUSTABLE:
        learned = f"to play with {ADJUSTABLE[gap[1]]} at {gap[3]}, only {gap[2]}"
    return f"{title} has not learned {learned}. Choose hard-scripted, which plays any rules."


class Menu:
    """Saved games hold the names of the command line's policies, so those stay as they are."""

    def __init__(self, policies: Sequence[str], rules: Sequence[str]) -> None:
        self.rules = {name: Rules.preset(name) for name in PRESETS}
        self._titles, self._first = dict(SKILLS), dict[str, str]()
        self._policies: dict[str, Description] = {}
        for name in rules:
            self._add_rules(Rules.load(name), name)
        for number, name in enumerate(map(os.fsdecode, policies), 1):
            description = Description.parse(name)
            first_rules = self.rules[self._first.get("rules", "standard")]
            own_rules = description.stored_policy(first_rules).rules
            # A bad setting is refused now, and so is a first policy that cannot play the first rules.
            description.load(first_rules if number == 1 and rules else own_rules)
            path = split_name(name)[0]
            settings = name.removeprefix(path)
            level = f"policy {number}: {Path(path).name.lower()}{settings}"
            self._first.setdefault("level", level)
            self._titles[level] = _title(path) + settings
            self._policies[level] = replace(description, name=self._titles[level])
            self._add_rules(own_rules, path)
        self.levels = (*LEVELS, *self._policies)

    def _add_rules(self, rules: Rules, source: str) -> None:
        name = next((name for name, known in self.rules.items() if known == rules), None)
        if name is None:
            name = f"house {len(self.rules) - len(PRESETS) + 1}: {Path(source).name.lower()}"
            self.rules[name], self._titles[name] = rules, _title(source)
        self._first.setdefault("rules", name)

    def describe(self) -> dict[str, Any]:
        return {
            "levels": [{"name": name, "title": self._titles.get(name, name)} for name in self.levels],
            "rules": [
                {
                    "name": name,
                    "title": self._titles.get(name, name),
                    "options": {option: getattr(rules, option) for option in ADJUSTABLE},
                    "partners": rules.players > rules.teams,
                }
                for name, rules in self.rules.items()
            ],
            "preselected": self._first,
        }

    def title_of(self, rules: Rules) -> str:
        """The name of the rules on the menu that these are, or that they were adjusted from."""
        found = [
            (len(changed), self._titles.get(name, name))
            for name, known in self.rules.items()
            if set(changed := rules.differences(known)) <= set(ADJUSTABLE)
        ]
        changes, title = min(found, default=(0, "house rules"))
        return title + ", adjusted" * bool(changes)

    def chosen_rules(self, asked: dict[str, Any]) -> Rules:
        rules = self.rules[one_of("preset", asked.get("rules", "standard"), self.rules)]
        typed = instance("options", asked.get("options", {}), dict)
        changes = {one_of("option", name, ADJUSTABLE): value for name, value in typed.items()}
        try:
            return replace(rules, **changes)
        except SpadesError as error:
            raise SpadesError(_why_not_these_rules(error)) from None

    def player(self, level: str, rules: Rules, seed: int | None) -> Player:
        title = self._titles.get(level, level)
        try:
            description = self._policies.get(level) or Description.parse(level)
            bot = replace(description, seed=seed).load(rules)
        except OtherRulesError as error:
            raise OtherRulesError(_why_not_this_bot(title, error)) from None
        return Player(level, bot, title + INSTALLED * bot.identity()["installed"])
