"""A training recipe: its keys, their ranges and their defaults, which make the five-minute run.

A new key also needs a row in `run/effects.py`, a value in `run/earlier_releases.py` and a line in the manual.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from spades_agents.policy.networks import ARCHITECTURES
from spades_agents.policy.policy import MOST_TRICKS, PLAY_SETTINGS
from spades_env import Rules
from spades_env.checked import Checked, choice
from spades_env.core.rules import ADDED_OPTIONS, OPTIONS
from spades_env.errors import SpadesError, brief, check_version, one_of
from spades_env.views.view import VIEWS
from spades_train import overlay
from spades_train.overlay import Assignment, FlatSettings, NestedSettings

FORMAT_VERSION = 1
MAX_STAGES = 50
MOST_METHOD_SETTINGS = 200
METHODS = ("ppo", "playouts", "dmc", "mmd", "nfsp", "watch")
LEAGUE_SHARES = ("scripted_opponents", "scripted_partners", "erratic_partners", "past_opponents", "past_partners")
"""The keys of `league` that give a share of the games to built-in bots and to past policies."""
MOST_UPDATES = 10**9
SOLVED_TRICKS = 5
"""The default of `ppo.solved_tricks`, wherever the solver is of use."""
SCRIPTED_TEACHER = "hard-scripted"
_ROUNDING = 1e-9
PLAY_KEYS = tuple(f"network.{name}" for name in PLAY_SETTINGS)
"""The keys that say how the exported policy is played. Training never reads them."""
CODE_KEYS = {"policy": "network.policy", "critic": "network.critic", "method": "method", "reward": "reward.function"}
"""The keys that may name a user's own code, each under the argument of `train` that passes such code in Python."""

BID_OPTIONS = ("blind_numbers", "zero_bid")
"""The options of the rules that add actions to a view."""

AFTER_INIT = {"ppo.learning_rate": 5e-4, "ppo.entropy": 0.02, "ppo.final_entropy": 0.01, "variety.inherits": True}
"""The defaults with `init`. The usual ones suit a policy that has everything to learn, and would blur a trained one."""

Share = Annotated[float, Field(ge=0, le=1)]


class AutomaticDefaults(Checked):
    """The defaults that apply only to some stages. `spades_train.automatic` decides which."""

    minutes: float = 5.0
    """The budget of a stage that is given none."""
    solved_tricks: int = SOLVED_TRICKS
    """Wherever the solver is of use."""
    with_solver: FlatSettings = Field(
        default={
            "ppo.learning_rate": 0.006,
            "ppo.decay_share": 0.8,
            "ppo.trace_decay": 0.5,
            "ppo.entropy": 0.1,
            "ppo.final_entropy": 0.02,
        }
    )
    """For a new policy. Solved values make the advantages less noisy, so it can trust them more and explore less."""
    passes_over_records: int = 8
    """A stage that imitates records, and is given no budget, sees each recorded hand about this many times."""
    with_records: FlatSettings = Field(default={"ppo.entropy": 0.0, "ppo.final_entropy": 0.0})
    """Imitating records needs no exploration."""
    with_new_critic: FlatSettings = Field(default={"ppo.trace_decay": 1.0})
    """A new critic sees only that higher bids score more. A trained policy that trusted it would bid up without end."""


def is_own_code(name: Any) -> bool:
    """Whether the value of a setting is a `module:name`, and not the name of something built in."""
    return isinstance(name, str) and ":" in name


def is_size(key: str) -> bool:
    """Whether the key is the width or the depth of a built-in network."""
    return key.startswith("network.") and key.endswith(("width", "layers"))


def _built_in_or_named(*words: str) -> BeforeValidator:
    """Accepts one of these words in any letter case, or a `module:name`."""

    def validate(name: Any) -> Any:
        return name if is_own_code(name) else one_of("choice", name, [*words, "module:name"])

    return BeforeValidator(validate)


def _as_names(names: Any) -> Any:
    """Lets one name stand for a list of one, and a number for a name, as `--set` reads a name that is all digits."""
    if isinstance(names, str | int):
        names = [names]
    if not isinstance(names, list | tuple):
        return names
    return [str(name) if type(name) is int else name for name in names]


def _plain_value(value: Any) -> Any:
    """A NumPy number or array, or a path, as JSON can hold it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise ValueError(f"{brief(value)} cannot be stored: give a number, a word, a boolean or a list")


def _known_version(version: Any) -> int:
    return check_version("the config", version, FORMAT_VERSION)


class Networks(Checked):
    """The section `network`: the policy, the critic and the belief, and how the exported policy is played."""

    policy: Annotated[str, _built_in_or_named(*ARCHITECTURES)] = "residual"
    """A built-in architecture, or `module:factory`. The sizes below are for the built-in networks."""
    critic: Annotated[str, _built_in_or_named("residual")] = "residual"
    """The built-in critic, or `module:factory`."""
    critic_sees_all: bool = True
    """False shows the critic only what the mover knows, and chains advantages through that seat's own turns."""
    view: Annotated[str, choice(*VIEWS)] = "canonical"
    view_options: list[Annotated[str, choice(*BID_OPTIONS, *ADDED_OPTIONS)]] = Field(default_factory=list)
    """Options that the run's rules lack, and for which the view has actions or features all the same."""
    sound_bids: bool = False
    """The exported policy rules out bids that are wrong whatever the other hands hold. Training still tries them."""
    card_conventions: bool = False
    """The exported policy leads the highest of touching cards, and otherwise plays the lowest."""
    endgame: int = Field(default=0, ge=0, le=MOST_TRICKS)
    """The exported policy searches this many last tricks, on deals that its belief draws. Training does not."""
    width: int = Field(default=192, ge=16, le=2048)
    layers: int = Field(default=3, ge=1, le=12)
    critic_width: int = Field(default=160, ge=16, le=2048)
    critic_layers: int = Field(default=2, ge=1, le=12)
    belief: Annotated[str, choice("summary", "clues")] = "summary"
    """What the belief reads: the canonical features, or each bid and card of the hand so far."""
    belief_width: int = Field(default=256, ge=16, le=2048)
    belief_layers: int = Field(default=2, ge=1, le=12)


class Ppo(Checked):
    """The section `ppo`: one update. Every method shares it, but for `clip`, the entropy bonus and the solver."""

    hands: int = Field(default=1024, ge=1, le=131_072)
    """Hands that each process plays for one update."""
    minibatches: int = Field(default=8, ge=1, le=256)
    epochs: int = Field(default=1, ge=1, le=100)
    """Passes over an update's minibatches. Each pass takes a new subsample."""
    keep_share: float = Field(default=0.25, ge=0.01, le=1)
    """The share of decisions that reach the gradient. Large advantages are favoured (importance sampling)."""
    imitation_updates: int = Field(default=20, ge=0, le=MOST_UPDATES)
    """Updates that copy the teacher before the method starts."""
    teacher: str = Field(default=SCRIPTED_TEACHER, min_length=1)
    """A bot's name, or a file of records."""
    teacher_players: Annotated[list[str], BeforeValidator(_as_names)] = Field(default_factory=list)
    """The players in those records who are imitated. With none, every seat is."""
    optimizer: Annotated[str, choice("muon", "adam")] = "muon"
    """The optimizer of the hidden matrices. Adam trains the rest."""
    learning_rate: float = Field(default=5e-3, gt=0, le=1)
    critic_rate_factor: float = Field(default=1.0, gt=0, le=100)
    """The critic's hidden layers learn this many times as fast."""
    decay_share: Share = 0.6
    """The learning rate falls to zero over this last share of the budget."""
    weight_decay: Share = 0.01
    clip: float = Field(default=0.2, gt=0, le=1)
    trace_decay: Share = 0.7
    """GAE's lambda, for each trick."""
    entropy: float = Field(default=0.15, ge=0, le=10)
    """The weight of the entropy bonus at the start of the budget."""
    final_entropy: float = Field(default=0.03, ge=0, le=10)
    """The weight of the entropy bonus at the end of the budget."""
    bid_entropy_factor: float = Field(default=1.5, ge=0, le=100)
    """A bid's entropy bonus is this many times a card's."""
    solved_tricks: int | None = Field(default=None, ge=0, le=MOST_TRICKS)
    """How many last tricks are solved for the learner. By default SOLVED_TRICKS, wherever the solver can serve."""
    solved_weight: float = Field(default=3.0, gt=0, le=1000)
    """How much more PPO weighs a solved decision than another."""
    belief_share: Share = 0.4
    """Over this last share of the budget, every other minibatch also trains the belief that search uses."""
    belief_stride: int = Field(default=5, ge=1, le=100)
    """The belief learns from decisions this far apart, since neighbours have nearly the same answers."""
    nil_practice: Share = 0.005
    """How often a nil or blind nil is forced, so that playing them is never forgotten."""
    wild_bids: Share = 0.0
    """How often a bid is replaced by a random one, so that the policy learns to answer the absurd."""


class PlayoutSettings(Checked):
    """The section `playouts`: how often a move that the policy does not make is played out beside its own."""

    cards: Share = 0.4
    """The chance that a card which ties with the best is played out, in the first trick. It rises in later ones."""
    bids: Share = 0.8
    """The chance that a bid which ties with the best is played out."""
    reach: float = Field(default=4.0, gt=0, le=1000)
    """The chance falls by a factor of e for this much log-odds against the move."""
    stray: Share = 0.1
    """This share of the chance is left for all other moves together, however unlikely."""
    horizon: int = Field(default=100, ge=1, le=100)
    """The critic judges both lines after this many more tricks. Shorten it only with a trained critic."""
    last_tricks: int = Field(default=2, ge=0, le=100)
    """If no more tricks than these are left at the horizon, the lines are played to the end."""
    keep_share: float = Field(default=0.5, ge=0.01, le=1)
    """Of the alternatives that made a difference, the share that reaches the gradient."""
    temperature: float = Field(default=6.0, gt=0, le=1000)
    """The log-odds that are learned for a move whose gains are e times its losses."""
    manners: Share = 0.0
    """The reward that is taken off for a discourteous card."""


class Dmc(Checked):
    """The section `dmc`: Deep Monte Carlo."""

    epsilon: Share = 0.05
    """The share of moves that are made at random."""
    scale: float = Field(default=10.0, gt=0, le=1000)
    """The network's output for a reward of 1."""
    keep_share: float = Field(default=0.5, ge=0.01, le=1)
    """The share of decisions that reach the gradient."""


class Variety(Checked):
    """The section `variety`: how the games of training differ from one another."""

    house_rules: Share = 0.0
    """The share of games under random rules for the same table. The policy supports the values that it meets."""
    favourites: list[dict[str, Any]] = Field(default_factory=list, max_length=16)
    """Changes to the run's rules. Each gets as many of the `house_rules` games as the random rules do together."""
    rule_rate_factor: float = Field(default=1.0, ge=1, le=100)
    """The weights that read the rules learn this many times as fast. After `init` they may start from nothing."""
    odd_scores: Share = 0.0
    """The share of games that start from random scores and bags."""
    endings: Share = 0.0
    """The share of hands that are dealt with a team one hand from the target, whatever the score was."""
    card_habits: bool = False
    """Each seat chooses among touching cards by a habit that is drawn for the hand, and not always the highest."""
    inherits: bool = False
    """The policy also supports the rules that `init` supports. With `init` this is the default."""
    claims: list[Annotated[str, choice(*OPTIONS, "tricks")]] | None = None
    """The only options in which the policy supports other values than its own."""


class Reward(Checked):
    """The section `reward`: what the policy plays for."""

    function: str | None = Field(default=None, pattern=":")
    """`module:function`, in place of the built-in reward."""
    win_share: Share = 0.7
    """The weight of the change in the chance of winning. The rest is the margin in points."""
    see_score: bool = True
    """False hides the scores and bags from the policy."""


class League(Checked):
    """The section `league`: the shares of the games in which the learner does not hold every seat."""

    scripted_opponents: Share = 0.15
    scripted_partners: Share = 0.06
    erratic_partners: Share = 0.0
    """Half of these partners are `easy`, and half are `random`."""
    past_opponents: Share = 0.05
    past_partners: Share = 0.02
    snapshot_updates: int = Field(default=100, ge=1, le=10**9)
    """The updates between one past policy and the next."""
    size: int = Field(default=8, ge=1, le=64)
    """How many past policies are kept."""
    opponent: str | None = Field(default=None, min_length=1)
    """A bot that holds the other teams in every game, in place of the shares."""
    partners: dict[str, Share] = Field(default_factory=dict)
    """Any bots by name, each with its share of the games."""
    opponents: dict[str, Share] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        given = {key: value for key, value in self if key in self.model_fields_set}
        # The model is frozen, and a share that is only shrunk must not count as given.
        vars(self).update(_shares_that_fit(dict(self), given))
        named_share = sum(self.partners.values()) + sum(self.opponents.values())
        if named_share + sum(getattr(self, key) for key in LEAGUE_SHARES) > 1 + _ROUNDING:
            raise ValueError("the shares add up to more than 1")
        if named_share and self.opponent:
            raise ValueError("opponent holds every game, and leaves none for partners or opponents")
        return self


def _shares_that_fit(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, float]:
    """The league's shares that were left at their defaults, shrunk if need be to make room for the named bots."""
    default_shares = {key: defaults[key] for key in LEAGUE_SHARES if key not in given}
    default_total = sum(default_shares.values())
    named_total = sum(share for role in overlay.NAMED_BOTS for share in given.get(role, {}).values())
    given_total = sum(given.get(key, 0) for key in LEAGUE_SHARES)
    room = max(1 - named_total - given_total, 0)
    if not named_total or room >= default_total:
        return default_shares
    return {key: share * (room / default_total) for key, share in default_shares.items()}


class Config(Checked):
    """The recipe of a run. It cannot be altered, but `changed` and `with_settings` make new ones from it.

    Each section is given as a dict of the keys that differ from the defaults, as in
    `Config(minutes=10, ppo={"entropy": 0.1})`. The manual's config reference lists the keys of each.

    Args:
        version: Of the config's format.
        rules: A preset, a rules file, a dict of options or a `Rules`.
        seed: Of the weights, the deals and every other random choice. Each later stage takes the next seed.
        minutes: The budget in time. With neither this nor `updates`, it is 5.
        updates: The budget in updates. On the CPU such a run repeats exactly, on the same machine and threads.
        init: A policy to start from: `hard`, a file, a run, or a file in git's history as `git:COMMIT:PATH`.
        init_sha256: The hash of that policy's file, which is checked.
        prune: With `init`, whether to leave out the policy's layers that almost never fire.
        method: `ppo`, `playouts`, `dmc`, `mmd`, `nfsp`, `watch`, or the `module:Class` of a `Method`.
        settings: The method's own settings, which its class `Settings` declares.
        device: `cpu` or `cuda`.
        precision: `float32` or `bfloat16`. `auto` is bfloat16 where the hardware has it.
        threads: For each process. By default it is the process's share of the cores, and on a CPU at most 4.
        checkpoint_seconds: The time between two checkpoints.
        keep_checkpoints: How many of the newest checkpoints are kept.
        evaluation_seconds: The time between two evaluations, which are short matches against the scripted bots.
        evaluation_updates: The updates between two evaluations, in place of `evaluation_seconds`.
        evaluation_games: The games of an evaluation against `hard-scripted`. 0 turns the matches off.
        network: The section on the policy, the critic and the belief.
        ppo: The section on one update, most of which every method shares.
        playouts: The section of the method `playouts`.
        dmc: The section of the method `dmc`.
        variety: The section on how the games differ from one another.
        reward: The section on what the policy plays for.
        league: The section on who else sits at the table.
        stages: For a run in stages, each stage's own settings, which it lays over the ones above. Each stage starts
            from the policy of the one before.
    """

    version: Annotated[int, BeforeValidator(_known_version)] = 1
    rules: str | dict[str, Any] = "standard"
    seed: int = Field(default=0, ge=0, lt=2**63)
    minutes: float | None = Field(default=None, gt=0, le=1e6)
    updates: int | None = Field(default=None, ge=1, le=MOST_UPDATES)
    init: str | None = Field(default=None, min_length=1)
    init_sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    prune: bool = False
    method: Annotated[str, _built_in_or_named(*METHODS)] = "ppo"
    settings: dict[str, Any] = Field(default_factory=dict, max_length=MOST_METHOD_SETTINGS)
    device: Annotated[str, choice("cpu", "cuda")] = "cpu"
    precision: Annotated[str, choice("auto", "bfloat16", "float32")] = "auto"
    threads: int | None = Field(default=None, ge=1, le=256)
    checkpoint_seconds: float = Field(default=45.0, ge=0, le=86_400)
    keep_checkpoints: int = Field(default=3, ge=2, le=10_000)
    evaluation_seconds: float = Field(default=60.0, ge=0)
    evaluation_updates: int | None = Field(default=None, ge=1, le=10**9)
    evaluation_games: int = Field(default=100, ge=0, le=100_000)
    network: Networks = Networks()
    ppo: Ppo = Ppo()
    playouts: PlayoutSettings = PlayoutSettings()
    dmc: Dmc = Dmc()
    variety: Variety = Variety()
    reward: Reward = Reward()
    league: League = League()
    stages: list[dict[str, Any]] = Field(default_factory=list, max_length=MAX_STAGES)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.stages:
            self.each_stage()  # This validates each. The settings above the stages need not agree by themselves.
            return self
        if self.minutes is not None and self.updates is not None:
            raise ValueError("give minutes or updates, not both")
        if self.ppo.minibatches > self.ppo.hands:
            raise ValueError("ppo.minibatches cannot exceed ppo.hands")
        if self.variety.house_rules and not VIEWS[self.network.view].reads_rules:
            raise ValueError(
                f"variety.house_rules needs a view that shows the rules, which {self.network.view} does not"
            )
        if self.network.view_options and not VIEWS[self.network.view].reads_rules:
            raise ValueError(
                f"network.view_options needs a view that shows the rules, which {self.network.view} does not"
            )
        if self.network.endgame and not self.reward.see_score:
            raise ValueError("network.endgame needs a policy that sees the score")
        return self

    @field_validator("rules", mode="before")
    @classmethod
    def _any_rules(cls, rules: Any) -> Any:
        if not isinstance(rules, Rules | str | os.PathLike | dict):
            raise ValueError(f"give a preset, a file, a table of options or a Rules, not {brief(rules)}")
        return rules.to_dict() if isinstance(rules, Rules) else rules

    @field_validator("settings", mode="before")
    @classmethod
    def _as_stored(cls, settings: Any) -> Any:
        """The values as JSON will give them back, under names in lower case, as `--set` reads them."""
        if isinstance(settings, Checked):
            settings = settings.model_dump(mode="json", exclude_unset=True)
        if not isinstance(settings, dict):
            return settings
        text = json.dumps(settings, allow_nan=False, default=_plain_value)
        return {name.lower(): value for name, value in json.loads(text).items()}

    @property
    def fits_critic_first(self) -> bool:
        """With `init` the first updates fit only the critic, unless `ppo.teacher` is other than `hard-scripted`."""
        return self.init is not None and self.ppo.teacher == SCRIPTED_TEACHER

    def resolved_rules(self) -> Rules:
        """Returns the rules that `rules` names or lists."""
        return Rules.load(self.rules) if isinstance(self.rules, str) else Rules.from_dict(self.rules)

    def code_names(self) -> list[str]:
        """Returns the `module:name` of each network, method and reward that is the user's own."""
        settings = flat_settings(self)
        return [settings[key] for key in CODE_KEYS.values() if is_own_code(settings[key])]

    def given(self) -> NestedSettings:
        """Returns the settings that were given, without the defaults."""
        return self.model_dump(exclude_unset=True)

    def each_stage(self) -> list["Config"]:
        """Returns a config for each stage. All but the first still lack their `init`. With no stages there is one."""
        recipe = self.given() | {"seed": self.seed}
        configs = []
        for index, stage in enumerate(self.stages or [{}]):
            with naming_stage(index, len(self.stages)):
                configs.append(parse_config(overlay.stage_settings(recipe, stage, index)))
        return configs

    def changed(self, **changes: Any) -> "Config":
        """Returns this config with some top-level settings replaced, in every stage.

        Args:
            **changes: The new values. A section is replaced whole, and None changes nothing.
        """
        return parse_config(overlay.with_flags(self.given(), changes))

    def with_settings(self, settings: Iterable[str]) -> "Config":
        """Returns this config with some single keys changed, in every stage.

        Args:
            settings: Each is `KEY=VALUE`, as `--set` takes it: `ppo.entropy=0.1` or `rules.target=300`.
        """
        assignments = [Assignment.parse(text) for text in settings]
        return parse_config(overlay.with_assignments(self.given(), assignments))


@contextmanager
def naming_stage(index: int, count: int) -> Iterator[None]:
    """Puts the number of the stage at `index` before any refusal, if there is more than one stage."""
    try:
        yield
    except SpadesError as error:
        if count <= 1:
            raise
        raise SpadesError(f"stage {index + 1}: {error}") from error


def parse_config(settings: NestedSettings) -> Config:
    """A config from its settings. A later release's is refused as such, and not for its unknown keys."""
    _known_version(settings.get("version", FORMAT_VERSION))
    return Config(**settings)


def with_defaults(given: NestedSettings, defaults: NestedSettings) -> Config:
    """A config with every key set. What is not `given` is taken from `defaults`, which may be an earlier release's."""
    settings = overlay.laid_over(defaults, given)
    if "league" in given:
        # It is validated before any sum is taken over it.
        given_league = parse_config({"league": given["league"]}).league.model_dump(exclude_unset=True)
        settings["league"] |= _shares_that_fit(defaults["league"], given_league)
    return parse_config(settings)


def flat_settings(config: Config) -> FlatSettings:
    """Every setting of the config, given or not, under its whole key."""
    return overlay.flattened(config.model_dump())


def with_values(config: Config, values: FlatSettings) -> Config:
    """The config with these values in place of its own, and every key set."""
    return parse_config(overlay.nested(flat_settings(config) | values))


def with_section(config: Config, name: str, section: NestedSettings) -> Config:
    """The config with one section replaced whole, and every key set."""
    return parse_config(config.model_dump() | {name: section})


def with_a_budget(config: Config, minutes: float) -> Config:
    """The config, with a budget of `minutes` if it has none."""
    has_budget = config.minutes is not None or config.updates is not None
    return config if has_budget else with_values(config, {"minutes": minutes})
