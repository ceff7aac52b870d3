"""The values that are worked out for a stage where its recipe gives none. `complete` applies them all, in order."""

import math
from collections.abc import Collection
from typing import Any

from spades_train.config import MOST_UPDATES, SOLVED_TRICKS, WITH_NEW_CRITIC, Config, parse_config, with_defaults
from spades_train.fine_tuning import Start, inherited_settings, inherited_sizes, inherits_critic
from spades_train.overlay import Table, flattened, nested
from spades_train.rollout.recorded import is_record, read_recorded, read_teacher
from spades_train.rollout.solving import why_solver_cannot_serve
from spades_train.run.plan_file import Defaults

EPOCHS = 8
"""By default each recorded hand is seen about so many times."""


def complete(request: Table, defaults: Defaults, start: Start | None) -> Config:
    """The config of a stage that asks for `request` and begins from `start`, with nothing left to decide."""
    config, asked = with_defaults(request, defaults.usual), flattened(request).keys()
    config = _with(config, {"rules": config.resolved_rules().to_dict()})  # No later edit to a file can alter them.
    if start:
        config = _fine_tuning(config, asked, start, defaults)
    if is_record(config.ppo.teacher) and config.ppo.imitation_updates:
        config = _imitating_records(config, asked)
    if config.ppo.solved_tricks is None:
        config = _with(config, {"ppo.solved_tricks": SOLVED_TRICKS if _solver_is_of_use(config) else 0})
    return config


def without_idle_solver(config: Config) -> Config:
    """The config with no solver, if changes to a run have left it of no use."""
    return config if _solver_is_of_use(config) else _with(config, {"ppo.solved_tricks": 0})


def _solver_is_of_use(config: Config) -> bool:
    method_reads_values = config.method == "ppo" or ":" in config.method
    return method_reads_values and why_solver_cannot_serve(config) is None


def unnamed_rules(requests: list[Table], defaults: Defaults) -> Any:
    """The rules of the stages that name none: those of the records that one of them imitates, or else the default."""
    for request in requests:
        teacher = flattened(request).get("ppo.teacher")
        if "rules" not in request and isinstance(teacher, str) and is_record(teacher):
            return read_recorded(teacher).rules
    return defaults.usual["rules"]


def grown_to(config: Config, start: Start) -> Config:
    """The config with networks at least as large as those of `start`."""
    settings = flattened(config.model_dump())
    return _with(config, {key: max(size, settings[key]) for key, size in inherited_sizes(config, start).items()})


def _imitating_records(config: Config, asked: Collection[str]) -> Config:
    """The run only imitates, and stops before it overfits."""
    recorded_hands = len(read_teacher(config).dealt)
    values = {
        "ppo.imitation_updates": MOST_UPDATES,
        "ppo.hands": min(config.ppo.hands, max(recorded_hands // 4, config.ppo.minibatches)),
        "ppo.entropy": 0.0,
        "ppo.final_entropy": 0.0,
    }
    config = _with(config, values, unless=asked)
    if config.minutes or config.updates:
        return config
    return _with(config, {"updates": math.ceil(EPOCHS * recorded_hands / config.ppo.hands)})


def _fine_tuning(config: Config, asked: Collection[str], start: Start, defaults: Defaults) -> Config:
    """The run keeps the networks of `start`, and takes small steps."""
    config = _with(config, inherited_settings(config, start), unless=asked)
    config = _with(config, inherited_sizes(config, start), unless=asked)
    careful = dict(defaults.after_init)
    if not inherits_critic(config, start):
        careful |= WITH_NEW_CRITIC
    if config.updates and config.fits_critic_first:
        careful["ppo.imitation_updates"] = min(config.ppo.imitation_updates, config.updates // 2)
    return grown_to(_with(config, careful, unless=asked), start)


def _with(config: Config, values: dict[str, Any], unless: Collection[str] = ()) -> Config:
    """The config with these values, but for the keys in `unless`."""
    chosen = {key: value for key, value in values.items() if key not in unless}
    return parse_config(nested(flattened(config.model_dump()) | chosen))
