"""Tables that users write, checked by pydantic and refused in one line."""

import os
from typing import Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from spades_env.errors import OptionError, brief, one_of, suggest


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as errors:
            first = errors.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise OptionError(_explain(type(self), errors), option=key or None, wanted=first["input"]) from None

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # A nested table is left to its parent.

    @field_validator("*", mode="before")
    @classmethod
    def _plain(cls, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        return value.item() if isinstance(value, np.generic) else value


def choice(*words: str) -> BeforeValidator:
    """One of these, in any letter case."""
    return BeforeValidator(lambda word: one_of("choice", word, words))


def _explain(kind: Any, errors: ValidationError) -> str:
    error = errors.errors()[0]
    place = [brief(part).strip("'") for part in error["loc"]]
    if error["type"] == "extra_forbidden":
        section = kind.model_fields[place[0]].annotation if len(place) > 1 else kind
        return f"unknown key {brief('.'.join(place))}: {suggest(place[-1], section.model_fields)}"
    if error["type"] == "missing":
        return f"{'.'.join(place)!r} is missing"
    if error["type"] == "value_error":
        return ": ".join(filter(None, [".".join(place), str(error["ctx"]["error"])]))
    return f"{'.'.join(place)} = {brief(error['input'])}: {error['msg'].lower()}"
