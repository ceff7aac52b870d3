"""The levels and the rules that the table offers, and refusals in a player's words."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from spades_agents.base import Bot, OtherRulesError
from spades_agents.bots.description import Description
from spades_agents.bots.spelling import split_name
from spades_app.table.saved import Origin
from spades_env import Rules
from spades_env.core.options import Number
from spades_env.core.rules import FULL_SIZE_PRESETS, OPTIONS
from spades_env.errors import OptionError, SpadesError, instance, one_of

SKILLS = {f"hard@{skill}%": f"hard at {skill}% skill" for skill in (20, 40, 60, 80)}
LEVELS = ("easy", "normal", "hard-scripted", *SKILLS, "hard", "expert")
ADJUSTABLE = {name: declared.form for name, declared in OPTIONS.items() if declared.form is not None}
"""The options that a player may change, each with its field in the form."""
INSTALLED = " (your installed policy)"


class Player(NamedTuple):
    """A bot at the table, with the title that the page shows for it."""

    level: str
    """Its name on the menu, by which it is asked for and saved."""
    bot: Bot
    title: str
    origin: Origin | None = None
    """It is None for a built-in level."""


def _title(name: str) -> str:
    """A file's own name, or that of the run whose policy or config it is."""
    path = Path(name).resolve()
    if path.is_dir():
        return path.name
    return path.parent.name if path.stem in ("policy", "config") else path.stem


def _is_called(policy: str, name: str) -> bool:
    """Whether the name is that of the policy, with or without settings."""
    return name == policy or name.startswith(f"{policy}@")


def _form_field(option: str) -> dict[str, Any]:
    """What the page needs to make the input for an option."""
    field = ADJUSTABLE[option]
    values = cast(Number, OPTIONS[option].values)
    return {
        "name": option,
        "label": field.label,
        "standard": Rules().value_of(option),
        "min": values.low if field.low is None else field.low,
        "max": values.high if field.high is None else field.high,
    }


def _why_not_these_rules(error: OptionError) -> str:
    if error.option not in ADJUSTABLE:
        return str(error)
    phrase = ADJUSTABLE[error.option].phrase
    if error.clashes_with is None:
        field = _form_field(error.option)
        return f"Set {phrase} to a whole number from {field['min']} to {field['max']}."
    if error.clashes_with == "tricks":
        return f"There are only {error.limit} tricks, so {phrase} cannot be {error.wanted}."
    if error.clashes_with == "floor":
        return f"The target score must be above {error.limit}, where these rules end a game."
    return f"These rules have no place for {phrase}: set it to {OPTIONS[error.option].default}."


def _unlearned_rule(option: str, error: OtherRulesError) -> str:
    """The option that a policy does not support, with the value that was asked for."""
    phrase = ADJUSTABLE[option].phrase if option in ADJUSTABLE else f"the rule '{option.replace('_', ' ')}'"
    if isinstance(error.wanted, bool):
        return f"{phrase} turned {'on' if error.wanted else 'off'}"
    if isinstance(error.wanted, list):
        return f"{phrase} set to {' '.join(error.wanted) or 'no card'}"
    return f"{phrase} at {error.wanted}, only {error.allowed}"


def _why_not_this_bot(title: str, error: OtherRulesError) -> str:
    if error.option is None:
        return f"{title} cannot play these rules: {error}."
    return f"{title} has not learned to play with {_unlearned_rule(error.option, error)}."


class Menu:
    """The built-in levels and presets, with the `policies` and `rules` that were named on the command line.

    Saved games hold the names that the menu gives to those policies, so the form of those names must not change.
    """

    def __init__(self, policies: Sequence[str], rules: Sequence[str]) -> None:
        self.rules = {name: Rules.preset(name) for name in FULL_SIZE_PRESETS}
        self._titles = dict(SKILLS)
        self._preselected: dict[str, str] = {}
        self._policies: dict[str, Description] = {}
        self._paths: dict[str, Path] = {}
        self._origins: dict[str, Origin] = {}
        for name in rules:
            self._add_rules(Rules.load(name), name)
        for number, name in enumerate(map(os.fsdecode, policies), 1):
            self._add_policy(name, number, must_play_first_rules=number == 1 and bool(rules))
        self.levels = (*LEVELS, *self._policies)

    def _add_policy(self, name: str, number: int, must_play_first_rules: bool) -> None:
        description = Description.parse(name)
        first_rules = self.rules[self._preselected.get("rules", "standard")]
        policy = description.stored_policy(first_rules)
        own_rules = policy.rules
        # Loading it refuses a bad setting now, and not when a game starts.
        description.load(first_rules if must_play_first_rules else own_rules)
        path = split_name(name)[0]
        settings = name.removeprefix(path)
        level = f"policy {number}: {Path(path).name.lower()}{settings}"
        self._preselected.setdefault("level", level)
        self._titles[level] = _title(path) + settings
        self._policies[level] = replace(description, name=self._titles[level])
        self._paths[level] = Path(path)
        self._origins[level] = Origin(str(policy.sha256), str(policy.source))
        self._add_rules(own_rules, path)

    def _add_rules(self, rules: Rules, source: str) -> None:
        name = next((name for name, known in self.rules.items() if known == rules), None)
        if name is None:
            number = len(self.rules) - len(FULL_SIZE_PRESETS) + 1
            name = f"house {number}: {Path(source).name.lower()}"
            self.rules[name] = rules
            self._titles[name] = _title(source)
        self._preselected.setdefault("rules", name)

    def describe(self) -> dict[str, Any]:
        """All that the page's form offers, ready for JSON."""
        return {
            "levels": [{"name": name, "title": self._titles.get(name, name)} for name in self.levels],
            "rules": [
                {
                    "name": name,
                    "title": self._titles.get(name, name),
                    "options": {option: rules.value_of(option) for option in ADJUSTABLE},
                    "partners": rules.team_size > 1,
                }
                for name, rules in self.rules.items()
            ],
            "form": [_form_field(option) for option in ADJUSTABLE],
            "preselected": self._preselected,
        }

    def title_of(self, rules: Rules) -> str:
        """The name of the rules on the menu that these are, or that they were adjusted from."""
        candidates = []
        for name, known in self.rules.items():
            changed = rules.differences(known)
            if set(changed) <= set(ADJUSTABLE):
                candidates.append((len(changed), self._titles.get(name, name)))
        changes, title = min(candidates, default=(0, "house rules"))
        return f"{title}, adjusted" if changes else title

    def chosen_rules(self, asked: dict[str, Any]) -> Rules:
        """The `rules` on the menu that the page asked for, with the `options` that were typed in its form."""
        rules = self.rules[one_of("preset", asked.get("rules", "standard"), self.rules)]
        typed = instance("options", asked.get("options", {}), dict)
        changes = {one_of("option", name, ADJUSTABLE): value for name, value in typed.items()}
        try:
            return replace(rules, **changes)
        except OptionError as error:
            raise SpadesError(_why_not_these_rules(error)) from None

    def player(self, level: str, rules: Rules, seed: int | None) -> Player:
        """The bot for one of `levels`, under these rules."""
        title = self._titles.get(level, level)
        try:
            description = self._policies.get(level) or Description.parse(level)
            bot = replace(description, seed=seed).load(rules)
        except OtherRulesError as error:
            raise OtherRulesError(_why_not_this_bot(title, error)) from None
        if bot.identity()["installed"]:
            title += INSTALLED
        return Player(level, bot, title, self._origins.get(level))

    def recorded_policy(self, name: str, rules: Rules) -> Bot | None:
        """The command line's policy that a record calls by this name, if just one fits and it plays the rules.

        The arena names a policy by its path and the table by its title, and either may add settings. The name comes
        from an upload, so it is only compared, and never opened.
        """
        by_path = [level for level, path in self._paths.items() if _is_called(str(path), os.path.normpath(name))]
        by_title = [level for level, path in self._paths.items() if _is_called(_title(str(path)), name)]
        levels = by_path or by_title
        if len({self._paths[level] for level in levels}) == 1:
            with contextlib.suppress(OtherRulesError):
                return self.player(levels[0], rules, None).bot
        return None
