"""`load`'s settings, and how they are written after the `@` of a bot's name."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spades_env.errors import SpadesError, brief, one_of

if TYPE_CHECKING:
    from spades_agents.bots.description import Description


@dataclass(frozen=True)
class Settings:
    """What `load` was told about a bot. A setting that is None is left to the bot."""

    temperature: float | None = None
    skill: float | None = None
    endgame: int | None = None
    sound_bids: bool | None = None
    card_conventions: bool | None = None
    deals: int | None = None
    seconds: float | None = None
    timeout: float | None = None
    policy: "Description | None" = None

    def given(self) -> dict[str, Any]:
        """Those that are not None."""
        return {key: value for key, value in vars(self).items() if value is not None}


def _share(text: str) -> float:
    return float(text.removesuffix("%")) / 100 if text.endswith("%") else float(text)


def _truth(text: str) -> bool:
    return one_of("value", text, ("true", "false")) == "true"


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "temperature": (float, "a number"),
    "skill": (_share, "a number or a percentage"),
    "endgame": (int, "a whole number"),
    "sound_bids": (_truth, "true or false"),
    "card_conventions": (_truth, "true or false"),
    "deals": (int, "a whole number"),
    "seconds": (float, "a number"),
    "timeout": (float, "a number"),
    "policy": (str, "a name"),
}
"""For each setting, what reads its value, and what the value must be."""
_SHORT_FORMS = {
    "skill": re.compile(r"(\d+(?:\.\d+)?%)"),
    "deals": re.compile(r"(\d+)"),
    "seconds": re.compile(r"(\d+(?:\.\d+)?)s", re.IGNORECASE),
}


def _items(text: str) -> list[str]:
    """The text between commas. A comma stays in the path of a policy that exists."""
    pieces, items = text.split(","), []
    while pieces:
        length = 1
        if pieces[0].strip().lower().startswith("policy"):
            for longer in range(2, len(pieces) + 1):
                path = ",".join(pieces[:longer]).partition("=")[2]
                if os.path.exists(path.strip()):
                    length = longer
        items.append(",".join(pieces[:length]).strip())
        del pieces[:length]
    return items


def _key_and_value(item: str) -> tuple[str, str]:
    for key, form in _SHORT_FORMS.items():
        if short := form.fullmatch(item):
            return key, short[1]
    key, equals, value = item.partition("=")
    if not equals:
        forms = "key=value, a skill as in @60%, a whole number of deals as in @32, or seconds as in @0.5s"
        raise SpadesError(f"{brief(item)} is not a bot's setting: write {forms}")
    return one_of("bot setting", key, _READERS), value.strip()


def read_settings(text: str) -> dict[str, Any]:
    """The values in text such as `endgame=0,60%`. The bot that takes them checks their ranges."""
    settings = {}
    for key, value in map(_key_and_value, _items(text)):
        if key in settings:
            raise SpadesError(f"{brief(text)} gives {key} twice")
        read, wanted = _READERS[key]
        try:
            settings[key] = read(value)
        except ValueError:
            raise SpadesError(f"{key} must be {wanted}, not {brief(value)}") from None
    return settings


def write_settings(settings: Mapping[str, Any]) -> str:
    """The text that `read_settings` reads back."""

    def written(value: Any) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    return ",".join(f"{key}={written(value)}" for key, value in settings.items())
