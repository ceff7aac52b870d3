"""The values that are worked out for a stage where its recipe gives none.

`complete` does so for a stage that has not begun, and `revise` for one that has and is given changes. Every number
comes from the run's own `Defaults`, so that a later release resumes it as it was started.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

from spades_agents.policy.coverage import gap_in, widened
from spades_env.errors import SpadesError
from spades_env.views.view import VIEWS
from spades_train.config import (
    LEAGUE_SHARES,
    MOST_UPDATES,
    Config,
    flat_settings,
    parse_config,
    with_a_budget,
    with_defaults,
    with_values,
)
from spades_train.fine_tuning import Start, inherited_settings, inherited_sizes, inherits_critic
from spades_train.overlay import FlatSettings, NestedSettings, flattened, laid_over, nested, without
from spades_train.rollout.recorded import is_record, read_teacher
from spades_train.rollout.variety import view_options_for
from spades_train.run.effects import Work, why_solver_is_idle
from spades_train.run.plan_file import Defaults, Stage
from spades_train.run.resuming import keeping_restated

_SOLVER_KEY = "ppo.solved_tricks"
_TEACHER_KEYS = ("ppo.teacher", "ppo.teacher_players")


def complete(settings: NestedSettings, defaults: Defaults, start: Start | None) -> Config:
    """The config of a stage that is given `settings` and begins from `start`, with every key set."""
    given_keys = flattened(settings).keys()
    config = with_defaults(settings, defaults.of_each_key)
    # With every option listed, no later edit to a rules file can alter the stage.
    config = with_values(config, {"rules": config.resolved_rules().to_dict()})
    if start:
        config = _for_fine_tuning(config, given_keys, start, defaults)
    config = _with_view_options(config, start)
    config = _with_solver_decided(config, defaults)
    if is_record(config.ppo.teacher) and config.ppo.imitation_updates:
        config = _for_imitating_records(config, given_keys, defaults)
        _check_own_rules_are_learned(config)
    elif config.ppo.solved_tricks and not start:
        config = _filled_in(config, defaults.automatic.with_solver, given_keys)
    return with_a_budget(config, defaults.automatic.minutes)


def revise(stage: Stage, changes: NestedSettings, defaults: Defaults) -> Config:
    """The config of a stage that has begun, with the changes.

    The solver and the league's shares are worked out again, as for a new run, unless the user gave them.
    """
    automatic_keys = {_SOLVER_KEY}
    if "league" in changes:
        automatic_keys |= {f"league.{share}" for share in LEAGUE_SHARES}
    settings = without(stage.config.model_dump(), automatic_keys - stage.asked)
    config = with_defaults(laid_over(settings, changes), defaults.of_each_key)
    config = keeping_restated(stage.config, config)
    config = with_a_budget(config, defaults.automatic.minutes)
    if _SOLVER_KEY in stage.asked and _SOLVER_KEY not in flattened(changes):
        return config  # A change that the solver cannot serve is then refused by the stage's set-up.
    return _with_solver_decided(config, defaults)


def unnamed_rules(stages: Sequence[NestedSettings], defaults: Defaults) -> Any:
    """The rules of the stages that name none: the usual ones of the records that one imitates, or else the default."""
    for settings in stages:
        teacher = flattened(settings).get("ppo.teacher")
        if "rules" not in settings and isinstance(teacher, str) and is_record(teacher):
            teacher_settings = {key: value for key, value in flattened(settings).items() if key in _TEACHER_KEYS}
            return read_teacher(parse_config(nested(teacher_settings)).ppo).usual_rules
    return defaults.of_each_key["rules"]


def grown_to(config: Config, start: Start) -> Config:
    """The config with networks at least as large as those of `start`."""
    settings = flat_settings(config)
    sizes = {key: max(size, settings[key]) for key, size in inherited_sizes(config, start).items()}
    return with_values(config, sizes)


def _for_fine_tuning(config: Config, given_keys: Collection[str], start: Start, defaults: Defaults) -> Config:
    """The stage keeps the networks of `start`, and takes small steps."""
    config = _filled_in(config, inherited_settings(config, start), given_keys)
    config = _filled_in(config, inherited_sizes(config, start), given_keys)
    careful_values = dict(defaults.after_init)
    if not inherits_critic(config, start):
        careful_values |= defaults.automatic.with_new_critic
    if not VIEWS[config.network.view].reads_rules:
        careful_values["variety.inherits"] = False  # Such a policy plays one set of rules.
    if config.updates and config.fits_critic_first:
        careful_values["ppo.imitation_updates"] = min(config.ppo.imitation_updates, config.updates // 2)
    config = _filled_in(config, careful_values, given_keys)
    return grown_to(config, start)


def _for_imitating_records(config: Config, given_keys: Collection[str], defaults: Defaults) -> Config:
    """The stage only imitates, takes at most a quarter of the records in an update, and stops before it overfits."""
    recorded_hands = len(read_teacher(config.ppo).hands.dealt)
    most_hands = max(recorded_hands // 4, config.ppo.minibatches)
    values = {"ppo.imitation_updates": MOST_UPDATES, "ppo.hands": min(config.ppo.hands, most_hands)}
    config = _filled_in(config, values | defaults.automatic.with_records, given_keys)
    if config.minutes or config.updates:
        return config
    hands_in_all = defaults.automatic.passes_over_records * recorded_hands
    return with_values(config, {"updates": math.ceil(hands_in_all / config.ppo.hands)})


def _with_view_options(config: Config, start: Start | None) -> Config:
    """The view gets room for the rules of the teacher's records, and keeps the features that `start` reads."""
    if not VIEWS[config.network.view].reads_rules:
        return config
    rules = config.resolved_rules()
    options = set(config.network.view_options)
    if is_record(config.ppo.teacher):
        options |= view_options_for(rules, read_teacher(config.ppo).all_rules)
    if start and config.variety.inherits:
        options |= {name for name in start.policy.view.added_options if not rules.uses(name)}
    return with_values(config, {"network.view_options": sorted(options)})


def _check_own_rules_are_learned(config: Config) -> None:
    """A new policy that learns from records alone must not be stored for rules that are unlike theirs."""
    if config.init or not Work(config).only_replays:
        return
    recorded = read_teacher(config.ppo)
    covers = widened({}, recorded.usual_rules, recorded.all_rules)
    if gap := gap_in(covers, recorded.usual_rules, config.resolved_rules()):
        raise SpadesError(
            f"{config.ppo.teacher} teaches its own rules, and {gap}: leave the run's rules out, or give init"
        )


def _with_solver_decided(config: Config, defaults: Defaults) -> Config:
    """The solver is off where it is of no use. If that overrules the user, `spades_train.run.refusals` says so."""
    if why_solver_is_idle(config):
        return with_values(config, {_SOLVER_KEY: 0})
    if config.ppo.solved_tricks is None:
        return with_values(config, {_SOLVER_KEY: defaults.automatic.solved_tricks})
    return config


def _filled_in(config: Config, values: FlatSettings, given_keys: Collection[str]) -> Config:
    """The config with those of the values whose keys the user did not give."""
    return with_values(config, {key: value for key, value in values.items() if key not in given_keys})
