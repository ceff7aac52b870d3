"""Settings and JSON that users write, checked by pydantic and refused in one line."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from spades_env.errors import OptionError, brief, one_of, suggest


class Checked(BaseModel):
    """A frozen model that takes no unknown key and converts no type. A bad value raises a one-line `SpadesError`."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as errors:
            first = errors.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise OptionError(_explain(type(self), errors), option=key or None, wanted=first["input"]) from None

    # With this, pydantic does not call `__init__` for a nested model. Its parent then names a fault by its whole path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @field_validator("*", mode="before")
    @classmethod
    def _plain(cls, value: Any) -> Any:
        """Lets a path stand for text, and a NumPy number for Python's."""
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        return value.item() if isinstance(value, np.generic) else value


def choice(*words: str) -> BeforeValidator:
    """Returns a validator that takes one of these words, in any letter case."""
    return BeforeValidator(lambda word: one_of("choice", word, words))


def with_whole_numbers(value: Any, depth: int = 3) -> Any:
    """Returns parsed JSON with 3.0 turned into 3, since JSON has one kind of number and some programs write it so.

    It looks `depth` levels down. No number of a request or a record lies deeper than the seat of a request's play.
    """
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if depth > 0 and isinstance(value, list | tuple):
        return [with_whole_numbers(entry, depth - 1) for entry in value]
    if depth > 0 and isinstance(value, Mapping):
        return {key: with_whole_numbers(entry, depth - 1) for key, entry in value.items()}
    return value


def without_unused_keys(values: Mapping[str, Any], model: type[Checked]) -> dict[str, Any]:
    """Leaves out the model's optional keys that are null, which is how serialisers write a field that is not used."""
    optional = {name for name, field in model.model_fields.items() if not field.is_required()}
    return {key: value for key, value in values.items() if value is not None or key not in optional}


def _explain(model: Any, errors: ValidationError) -> str:
    """The first of pydantic's errors, as one line."""
    error = errors.errors()[0]
    keys = [brief(part).strip("'") for part in error["loc"]]
    path = ".".join(keys)
    if error["type"] == "extra_forbidden":
        section = model.model_fields[keys[0]].annotation if len(keys) > 1 else model
        return f"unknown key {brief(path)}: {suggest(keys[-1], section.model_fields)}"
    if error["type"] == "missing":
        return f"{path!r} is missing"
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
        return f"{path}: {cause}" if path else cause
    return f"{path} = {brief(error['input'])}: {error['msg'].lower()}"
