"""What may change when a run is resumed."""

import sys
from pathlib import Path
from typing import Any

from spades_env.errors import SpadesError
from spades_train.config import Config, Section


def resumed_config(stored: Config, changes: dict[str, Any], names: dict[str, str], folder: Path) -> Config:
    """A section changes only in the keys that are given. `names` are those of the factories that were passed."""
    for name, value in changes.items():
        value = value.model_dump(exclude_unset=True) if isinstance(value, Section) else value
        if (
            name in Config.model_fields
            and isinstance(own := getattr(stored, name), Section)
            and isinstance(value, dict)
        ):
            changes[name] = own.model_dump() | value
    config = stored.changed(**changes)
    network: dict[str, Any] = config.network.model_dump() | names
    for name, own in stored.network:
        # A factory may have moved. With `init`, the sizes that were asked for grew to those of that policy.
        if ":" in str(own) and ":" in str(network[name]):
            continue
        if network[name] != own and not (stored.init and isinstance(own, int) and network[name] < own):
            raise SpadesError(f"{folder} was started with other network settings, which cannot change: {name} is {own}")
        network[name] = own
    for name, same in (
        ("rules", config.resolved_rules() == stored.resolved_rules()),
        ("seed", config.seed == stored.seed),
    ):
        if not same:
            raise SpadesError(f"{folder} was started with other {name} settings, which cannot change")
    if config.init != stored.init:
        print(f"spades: init is not used, since {folder} has started already", file=sys.stderr)
    config = config.changed(rules=stored.resolved_rules().to_dict(), network=network)
    return config.model_copy(update={"init": stored.init})
