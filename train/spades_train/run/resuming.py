"""What may change when a run is resumed."""

from pathlib import Path
from typing import Any

from spades_env.errors import SpadesError
from spades_train.config import Config, parse_config
from spades_train.overlay import Table, flattened, laid_over, listed_stages, nested, stage_table

OF_THE_EXPORT = ("network.sound_bids", "network.endgame", "network.card_conventions")
"""Training never reads these, so they may change at any time. The other keys of `network` shape its weights."""
_FIXED_AT_THE_START = ("seed", "init", "init_sha256", "prune", "variety.inherits", "rules")


def changes_by_stage(changes: Table, count: int, folder: Path) -> list[Table]:
    """The changes as each of a run's `count` stages receives them. They may have `stages`, as a recipe does."""
    own_tables = listed_stages(changes) or [{}] * count
    if len(own_tables) != count:
        stages = "no stages" if count == 1 else f"{count} stages"
        raise SpadesError(f"{folder} was started with {stages}, which cannot change")
    return [stage_table(changes, own, index) for index, own in enumerate(own_tables)]


def with_changes(stored: Config, changes: Table) -> Config:
    """The config of a stage that has begun, with the changes. A setting that only restates it is no change."""
    config = parse_config(laid_over(stored.model_dump(), changes))
    before, after = flattened(stored.model_dump()), flattened(config.model_dump())
    if "rules" in changes and config.resolved_rules() == stored.resolved_rules():
        after["rules"] = before["rules"]
    for key in after:
        is_size = key.startswith("network.") and key.endswith(("width", "layers"))
        if is_size and stored.init:  # The size that was asked for grew to that of `init`.
            after[key] = max(after[key], before[key])
    return parse_config(nested(after))


def changed_settings(stored: Config, config: Config) -> dict[str, Any]:
    """The settings of `config` that `stored` does not have."""
    before = flattened(stored.model_dump())
    return {key: value for key, value in flattened(config.model_dump()).items() if before.get(key) != value}


def check_can_go_on(stored: Config, config: Config, folder: Path) -> None:
    """Refuses the changes from `stored` that a stage cannot take once it has begun."""
    before = flattened(stored.model_dump())
    for key, value in changed_settings(stored, config).items():
        if key in _FIXED_AT_THE_START:
            raise SpadesError(f"{folder} was started with other {key} settings, which cannot change")
        if key.startswith("network.") and key not in OF_THE_EXPORT:
            factory_has_moved = ":" in str(before[key]) and ":" in str(value)
            if not factory_has_moved:
                raise SpadesError(
                    f"{folder} was started with other network settings, which cannot change: {key} is {before[key]}"
                )
