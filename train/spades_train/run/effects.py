"""When each setting is read, so that one which would have no effect can be refused.

Every key of the config is in `ALWAYS_READ` or in some rows of `CONDITIONS`, which a test checks. A key is read if the
condition of each of its rows is met. The first row whose condition is not met supplies the refusal's words.

A config is *complete* once `automatic.complete` has filled in the values that its recipe left open.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from spades_train.config import (
    AFTER_INIT,
    LEAGUE_SHARES,
    MOST_UPDATES,
    PLAY_KEYS,
    AutomaticDefaults,
    Config,
    flat_settings,
    is_own_code,
)
from spades_train.overlay import FlatSettings, NestedSettings, flattened, nested
from spades_train.rollout.recorded import is_record
from spades_train.rollout.solving import why_solver_cannot_serve
from spades_train.run.earlier_releases import STORED_DEFAULTS, STORED_DEFAULTS_AFTER_INIT


@dataclass(frozen=True)
class Work:
    """What is left for a stage to do under its complete `config`, once it has made `updates_made` updates."""

    config: Config
    updates_made: int = 0
    budget_left: bool = True

    @property
    def warms_up(self) -> bool:
        """Whether some of `ppo.imitation_updates` are still to come."""
        return self.updates_made < self.config.ppo.imitation_updates

    @property
    def imitates(self) -> bool:
        """Whether updates that copy a teacher are still to come. After `init`, the warm-up may fit only the critic."""
        return self.warms_up and not self.config.fits_critic_first

    @property
    def only_imitates(self) -> bool:
        """Whether the budget ends before imitation does. A budget in minutes is taken to buy any number of updates."""
        total_updates = self.config.updates or MOST_UPDATES
        return self.imitates and total_updates <= self.config.ppo.imitation_updates

    @property
    def has_records(self) -> bool:
        """Whether the teacher is a file of records."""
        return is_record(self.config.ppo.teacher)

    @property
    def only_replays(self) -> bool:
        """Whether the stage plays no hand of its own."""
        return self.only_imitates and self.has_records

    @property
    def only_watches(self) -> bool:
        """Whether only the belief is trained."""
        return self.config.method == "watch"

    @property
    def fits_critic(self) -> bool:
        """Whether the method has a use for the critic."""
        return self.config.method not in ("dmc", "nfsp", "watch")

    def uses_method(self, *methods: str) -> bool:
        """Whether some update will be made by a built-in method that has one of these names."""
        return self.config.method in methods and not self.only_imitates


class Row(NamedTuple):
    """Some keys, and a condition without which they are never read."""

    keys: str
    """Separated by spaces. A `*` stands for any text, so `dmc.*` is a whole section."""
    is_read: Callable[[Work], Any]
    otherwise: str
    """The end of the sentence that refuses one of the keys."""

    def lists(self, key: str) -> bool:
        """Whether the key is one of this row's."""
        return any(fnmatchcase(key, pattern) for pattern in self.keys.split())


_SHARES = " ".join(f"league.{share}" for share in LEAGUE_SHARES)
_PAST_POLICIES = "league.snapshot_updates league.size"
_ONLY_IMITATES = "has no effect in a run that only imitates: give it more updates than ppo.imitation_updates"

ALWAYS_READ = (
    "version",
    "stages",
    "rules",
    "seed",
    "minutes",
    "updates",
    "init",
    "device",
    "precision",
    "threads",
    "checkpoint_seconds",
    "keep_checkpoints",
    "evaluation_games",
    "network.policy",
    "network.view",
    "network.view_options",
    *PLAY_KEYS,
    "ppo.hands",
    "ppo.minibatches",
    "ppo.imitation_updates",
    "ppo.optimizer",
    "ppo.belief_share",
    "reward.see_score",
)

CONDITIONS = (
    # Starting from a policy.
    Row("init_sha256 prune variety.inherits", lambda work: work.config.init, "needs init"),
    # Imitation.
    Row("ppo.teacher_players", lambda work: work.has_records, "needs a file of records as ppo.teacher"),
    Row(
        "ppo.teacher ppo.teacher_players",
        lambda work: work.warms_up,
        "needs ppo.imitation_updates that are still to come",
    ),
    Row("method", lambda work: work.only_watches or not work.only_imitates, _ONLY_IMITATES),
    Row(
        "reward.function reward.win_share league.opponent league.partners league.opponents playouts.* dmc.* "
        "settings.* ppo.clip ppo.solved_*",
        lambda work: not work.only_imitates,
        _ONLY_IMITATES,
    ),
    Row("ppo.decay_share", lambda work: work.has_records or not work.only_imitates, _ONLY_IMITATES),
    Row(
        "league.* ppo.nil_practice ppo.wild_bids variety.house_rules variety.odd_scores variety.endings "
        "variety.card_habits",
        lambda work: not work.only_replays,
        _ONLY_IMITATES,
    ),
    # The method.
    Row("ppo.clip", lambda work: work.uses_method("ppo", "mmd"), "needs method = ppo or mmd"),
    Row("ppo.solved_*", lambda work: work.uses_method("ppo"), "needs method = ppo"),
    Row("ppo.solved_weight", lambda work: work.config.ppo.solved_tricks, "has no effect while the solver is off"),
    Row("playouts.*", lambda work: work.uses_method("playouts"), "needs method = playouts"),
    Row("dmc.*", lambda work: work.uses_method("dmc"), "needs method = dmc"),
    Row(
        "ppo.entropy ppo.final_entropy ppo.bid_entropy_factor",
        lambda work: work.uses_method("ppo", "mmd") or (work.imitates and not work.only_watches),
        "needs method = ppo or mmd, or a teacher to imitate",
    ),
    Row(
        "ppo.learning_rate ppo.epochs variety.rule_rate_factor reward.function reward.win_share",
        lambda work: not work.only_watches,
        "has no effect with method = watch, which trains only the belief",
    ),
    Row(
        "network.critic network.critic_sees_all ppo.critic_rate_factor ppo.trace_decay",
        lambda work: work.fits_critic,
        "needs a method that uses the critic",
    ),
    Row(
        "ppo.keep_share",
        lambda work: work.config.method not in ("dmc", "watch"),
        "needs a method that uses the critic, or nfsp",
    ),
    Row(
        "reward.win_share",
        lambda work: not work.config.reward.function,
        "is of the built-in reward, which reward.function replaces",
    ),
    # The networks.
    Row(
        "network.width network.layers",
        lambda work: not is_own_code(work.config.network.policy),
        "needs a built-in policy",
    ),
    Row(
        "network.critic_width network.critic_layers",
        lambda work: not is_own_code(work.config.network.critic),
        "needs the built-in critic",
    ),
    Row(
        "network.belief network.belief_width network.belief_layers",
        lambda work: work.config.ppo.belief_share or work.config.init,
        "needs ppo.belief_share",
    ),
    Row("ppo.belief_stride", lambda work: work.config.ppo.belief_share, "needs ppo.belief_share"),
    Row(
        "ppo.weight_decay ppo.critic_rate_factor variety.rule_rate_factor",
        lambda work: work.config.ppo.optimizer == "muon",
        "needs ppo.optimizer = muon",
    ),
    # The games.
    Row(
        "variety.favourites",
        lambda work: work.config.variety.house_rules and not work.only_replays,
        "needs variety.house_rules",
    ),
    Row(
        "variety.rule_rate_factor",
        lambda work: work.config.variety.house_rules or work.has_records,
        "needs variety.house_rules, or records as the teacher",
    ),
    Row(
        "variety.claims",
        lambda work: work.config.variety.house_rules or work.config.variety.inherits or work.has_records,
        "needs variety.house_rules, variety.inherits or records as the teacher",
    ),
    Row(
        f"{_SHARES} {_PAST_POLICIES}",
        lambda work: not work.config.league.opponent,
        "has no effect beside league.opponent, who holds every game",
    ),
    Row(
        _PAST_POLICIES,
        lambda work: work.config.league.past_opponents or work.config.league.past_partners,
        "needs league.past_opponents or league.past_partners",
    ),
    # Evaluation.
    Row(
        "evaluation_seconds evaluation_updates",
        lambda work: work.config.evaluation_games or work.has_records,
        "needs evaluation_games",
    ),
    Row("evaluation_seconds", lambda work: not work.config.evaluation_updates, "is replaced by evaluation_updates"),
)
_ONLY_WHILE_TRAINING = Row(
    "method settings.* ppo.* playouts.* dmc.* variety.* league.* reward.function reward.win_share",
    lambda work: work.budget_left,
    "has no effect once the budget is spent: give more minutes or updates",
)
_TURNED_OFF = dict.fromkeys([*_SHARES.split(), "ppo.nil_practice"], 0.0)
"""To turn off what would not happen anyway is no mistake."""


def why_unread(key: str, work: Work) -> str | None:
    """The sentence that says why the work never reads this key, or None if it does."""
    rows = [_ONLY_WHILE_TRAINING]
    own_method_runs = is_own_code(work.config.method) and not work.only_imitates
    is_in_a_section = "." in key
    if not (own_method_runs and is_in_a_section):  # A user's method may read any section.
        rows += CONDITIONS
    for row in rows:
        if row.lists(key) and not row.is_read(work):
            return f"{key} {row.otherwise}"
    return None


def why_solver_is_idle(config: Config) -> str | None:
    """What the config lacks for solved tricks to be of use, as words to follow "needs". None if it lacks nothing."""
    method_reads_values = config.method == "ppo" or is_own_code(config.method)
    return why_solver_cannot_serve(config) if method_reads_values else "method = ppo"


@functools.cache
def _default_values(with_init: bool) -> list[FlatSettings]:
    """Each set of values that a key may have without anybody having chosen it, today or in an earlier release."""
    values = [flat_settings(Config()), flattened(STORED_DEFAULTS), _TURNED_OFF, AutomaticDefaults().with_solver]
    if with_init:
        values += [AFTER_INIT, STORED_DEFAULTS_AFTER_INIT, AutomaticDefaults().with_new_critic]
    return values


def is_default(key: str, value: Any, config: Config) -> bool:
    """Whether the value is a default, today's or an earlier release's, so that the user may never have chosen it.

    A run's config.json holds every key, even those that the run never reads, so such a value is never refused.
    """
    return any(key in defaults and defaults[key] == value for defaults in _default_values(config.init is not None))


def unread_keys(config: Config) -> set[str]:
    """The keys that a run of this complete config never reads, though their values are not defaults."""
    chosen_keys = [key for key, value in flat_settings(config).items() if not is_default(key, value, config)]
    return {key for key in chosen_keys if why_unread(key, Work(config))}


def settings_to_train_again(config: Config) -> NestedSettings:
    """A stage's config as its config.json holds it.

    What the stage never reads, such as a setting that was meant for another stage, is back at its default there.
    Otherwise the file would be refused.
    """
    defaults = flat_settings(Config())
    unread = unread_keys(config)
    resets = {key: defaults[key] for key in unread if key in defaults}  # A method's own settings are only left out.
    read_values = {key: value for key, value in flat_settings(config).items() if key not in unread}
    return {"settings": {}} | nested(read_values | resets)


def contradictions(config: Config) -> list[str]:
    """In words, each way in which the complete config would train nothing."""
    reasons = []
    if config.method == "watch" and not config.ppo.belief_share:
        reasons.append("method = watch needs ppo.belief_share")
    if config.fits_critic_first and config.updates and config.updates <= config.ppo.imitation_updates:
        reasons.append(
            "after init or another stage, ppo.imitation_updates fit only the critic, and must be fewer than the updates"
        )
    return reasons
