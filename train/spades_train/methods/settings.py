"""A method's own settings, which the config holds in its section `settings`."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import ConfigDict, ValidatorFunctionWrapHandler, field_validator

from spades_env.checked import Checked
from spades_env.errors import SpadesError


class Settings(Checked):
    """The base of a method's own settings. Declare each as an annotated attribute, with its default.

    It is a frozen pydantic model, so `pydantic.Field` can give a setting a range. Every value must be one that JSON
    can hold, such as a number, a word, a boolean or a list.
    """

    model_config = ConfigDict(strict=False, validate_default=True)  # A list serves for a tuple, and 1e5 for an int.

    @field_validator("*", mode="wrap")
    @classmethod
    def _boolean_is_no_number(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        validated = validate(value)
        if isinstance(value, bool) and not isinstance(validated, bool):
            raise ValueError(f"it cannot be {str(value).lower()}")
        return validated

    @classmethod
    def of(cls, section: Mapping[str, Any]) -> Self:
        """Reads a config's section `settings`.

        Args:
            section: The values by their names in lower case. Those of other methods' settings are passed over.
        """
        values = {name: section[name.lower()] for name in cls.model_fields if name.lower() in section}
        try:
            return cls(**values)
        except SpadesError as error:
            raise SpadesError(f"settings: {error}") from None
