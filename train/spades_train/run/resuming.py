"""What may change when a run is resumed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spades_env.checked import Checked
from spades_env.errors import SpadesError
from spades_train.config import Config

_OF_THE_EXPORT = ("sound_bids", "endgame")


def with_changes(config: Config, changes: Mapping[str, Any]) -> Config:
    """A section changes only in the keys that are given."""
    merged = {}
    for name, value in changes.items():
        value = value.model_dump(exclude_unset=True) if isinstance(value, Checked) else value
        own = getattr(config, name) if name in Config.model_fields else None
        merged[name] = (
            own.model_dump(exclude_unset=True) | value
            if isinstance(own, Checked) and isinstance(value, dict)
            else value
        )
    changed = config.changed(**merged)
    if "stages" in changes or not config.stages:
        return changed
    sections = {name: value for name, value in changes.items() if isinstance(value, dict)}
    return changed.changed(
        stages=[
            stage | {name: old[name] | value for name, value in sections.items() if isinstance(old.get(name), dict)}
            for stage, old in zip(changed.stages, config.stages, strict=True)
        ]
    )


def resumed_config(stored: Config, config: Config, folder: Path) -> Config:
    """Refuses the changes from the `stored` config that a run cannot take."""
    network = config.network.model_dump()
    for name, own in stored.network:
        # A factory may have moved. With `init`, the sizes that were asked for grew to those of that policy.
        if name in _OF_THE_EXPORT or (":" in str(own) and ":" in str(network[name])):
            continue
        if network[name] != own and not (stored.init and type(own) is int and network[name] < own):
            raise SpadesError(f"{folder} was started with other network settings, which cannot change: {name} is {own}")
        network[name] = own
    same = {name: getattr(config, name) == getattr(stored, name) for name in ("seed", "init", "init_sha256", "prune")}
    for name, kept in (same | {"rules": config.resolved_rules() == stored.resolved_rules()}).items():
        if not kept:
            raise SpadesError(f"{folder} was started with other {name} settings, which cannot change")
    for why in set(config.idle_settings()) - set(stored.idle_settings()):
        raise SpadesError(why)
    return config.changed(rules=stored.resolved_rules().to_dict(), network=network)
