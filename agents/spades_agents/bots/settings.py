"""`load`'s settings, and how they are written after the `@` of a bot's name.

Each setting is declared once, as a field of `Settings`: how its text is read, and which kinds of bot take it.
"""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_args

from spades_env.errors import SpadesError, brief, one_of

if TYPE_CHECKING:
    from spades_agents.bots.description import Description


class Kind(Enum):
    """The kinds of bot, which differ in how they are made and in the settings that they take."""

    SCRIPTED = auto()
    ROLLOUT = auto()
    POLICY = auto()
    EXPERT = auto()
    COMMAND = auto()
    FACTORY = auto()


class Syntax(NamedTuple):
    """How a setting's value is written in a name."""

    read: Callable[[str], Any]
    """Turns the text into the value, or raises ValueError."""
    wanted: str
    """What a message says that the text must be."""


class Declaration(NamedTuple):
    """All that is known of a setting, beside its name and its type."""

    syntax: Syntax
    taken_by: Collection[Kind]
    short_form: str | None = None
    """A pattern for the setting written with no key. Its group is the value."""


def _read_share(text: str) -> float:
    if text.endswith("%"):
        return float(text.removesuffix("%")) / 100
    return float(text)


def _read_truth(text: str) -> bool:
    return one_of("value", text, ("true", "false")) == "true"


_NUMBER = Syntax(float, "a number")
_WHOLE_NUMBER = Syntax(int, "a whole number")
_SHARE = Syntax(_read_share, "a number or a percentage")
_TRUTH = Syntax(_read_truth, "true or false")
_NAME = Syntax(str, "a name")
_DECIMAL = r"\d+(?:\.\d+)?"


@dataclass(frozen=True)
class Settings:
    """What `load` was told about a bot. `load` explains each setting, and one that is None is left to the bot."""

    temperature: Annotated[float | None, Declaration(_NUMBER, [Kind.POLICY])] = None
    skill: Annotated[float | None, Declaration(_SHARE, [Kind.POLICY], short_form=f"({_DECIMAL}%)")] = None
    endgame: Annotated[int | None, Declaration(_WHOLE_NUMBER, [Kind.POLICY, Kind.EXPERT])] = None
    sound_bids: Annotated[bool | None, Declaration(_TRUTH, [Kind.POLICY, Kind.EXPERT])] = None
    card_conventions: Annotated[bool | None, Declaration(_TRUTH, [Kind.POLICY, Kind.EXPERT])] = None
    deals: Annotated[int | None, Declaration(_WHOLE_NUMBER, [Kind.EXPERT, Kind.ROLLOUT], short_form=r"(\d+)")] = None
    seconds: Annotated[float | None, Declaration(_NUMBER, [Kind.EXPERT], short_form=f"({_DECIMAL})s")] = None
    timeout: Annotated[float | None, Declaration(_NUMBER, [Kind.COMMAND, Kind.FACTORY])] = None
    policy: Annotated["Description | None", Declaration(_NAME, [Kind.EXPERT])] = None

    def given(self) -> dict[str, Any]:
        """The settings that are not None."""
        return {key: value for key, value in vars(self).items() if value is not None}


DECLARATIONS: dict[str, Declaration] = {setting.name: get_args(setting.type)[1] for setting in fields(Settings)}


def _pieces_in_first_item(pieces: list[str]) -> int:
    """How many of these pieces of text, which commas parted, make one setting. Only a policy's path has several."""
    if pieces[0].strip().lower().startswith("policy"):
        for length in range(len(pieces), 1, -1):
            path = ",".join(pieces[:length]).partition("=")[2]
            if os.path.exists(path.strip()):
                return length
    return 1


def _items(text: str) -> list[str]:
    """The text between commas. A comma stays in the path of a policy that exists."""
    pieces = text.split(",")
    items = []
    while pieces:
        length = _pieces_in_first_item(pieces)
        items.append(",".join(pieces[:length]).strip())
        del pieces[:length]
    return items


def _key_and_value(item: str) -> tuple[str, str]:
    for key, declaration in DECLARATIONS.items():
        if declaration.short_form and (short := re.fullmatch(declaration.short_form, item, re.IGNORECASE)):
            return key, short[1]
    key, equals, value = item.partition("=")
    if not equals:
        forms = "key=value, a skill as in @60%, a whole number of deals as in @32, or seconds as in @0.5s"
        raise SpadesError(f"{brief(item)} is not a bot's setting: write {forms}")
    return one_of("bot setting", key, DECLARATIONS), value.strip()


def read_settings(text: str) -> dict[str, Any]:
    """The values in text such as `endgame=0,60%`. The bot that takes them checks their ranges."""
    settings = {}
    for item in _items(text):
        key, value = _key_and_value(item)
        if key in settings:
            raise SpadesError(f"{brief(text)} gives {key} twice")
        syntax = DECLARATIONS[key].syntax
        try:
            settings[key] = syntax.read(value)
        except ValueError:
            raise SpadesError(f"{key} must be {syntax.wanted}, not {brief(value)}") from None
    return settings


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


def write_settings(settings: Mapping[str, Any]) -> str:
    """The text that `read_settings` reads back."""
    return ",".join(f"{key}={_written(value)}" for key, value in settings.items())
