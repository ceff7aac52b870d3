"""A training recipe. The defaults, which stand only here, are the five-minute run."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spades_agents.policy.networks import ARCHITECTURES
from spades_agents.policy.policy import MOST_TRICKS, PLAY_SETTINGS
from spades_env import Rules
from spades_env.checked import Checked, choice
from spades_env.core.rules import OPTIONS
from spades_env.errors import SpadesError, brief, check_version, one_of
from spades_env.views.view import VIEWS
from spades_train import overlay
from spades_train.overlay import Assignment, FlatSettings, NestedSettings

FORMAT_VERSION = 1
MAX_STAGES = 50
METHODS = ("ppo", "playouts", "dmc", "watch")
LEAGUE_SHARES = ("scripted_opponents", "scripted_partners", "erratic_partners", "past_opponents", "past_partners")
MOST_UPDATES = 10**9
SOLVED_TRICKS = 5
SCRIPTED_TEACHER = "hard-scripted"
PLAY_KEYS = tuple(f"network.{name}" for name in PLAY_SETTINGS)
"""The keys that say how the exported policy is played. Training never reads them."""
CODE_KEYS = {"policy": "network.policy", "critic": "network.critic", "method": "method", "reward": "reward.function"}
"""The keys that may name a user's own code, each under the argument of `train` that passes such code in Python."""

AFTER_INIT = {"ppo.learning_rate": 5e-4, "ppo.entropy": 0.02, "ppo.final_entropy": 0.01}
"""The defaults with `init`. The usual ones suit a policy that has everything to learn, and would blur a trained one."""

Share = Annotated[float, Field(ge=0, le=1)]


class AutomaticDefaults(Checked):
    """The defaults that apply only to some stages. `spades_train.automatic` decides which."""

    minutes: float = 5.0
    """The budget of a stage that is given none."""
    solved_tricks: int = SOLVED_TRICKS
    """Wherever the solver is of use."""
    passes_over_records: int = 8
    """A stage that imitates records, and is given no budget, sees each recorded hand about so many times."""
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
    return BeforeValidator(
        lambda name: name if isinstance(name, str) and ":" in name else one_of("choice", name, [*words, "module:name"])
    )


class Networks(Checked):
    policy: Annotated[str, _built_in_or_named(*ARCHITECTURES)] = "residual"
    """A built-in architecture, or `module:factory`. The sizes below are for the built-in networks."""
    critic: Annotated[str, _built_in_or_named("residual")] = "residual"
    critic_sees_all: bool = True
    """False shows it only what the mover knows, and chains advantages through that seat's own turns."""
    view: Annotated[str, choice(*VIEWS)] = "canonical"
    sound_bids: bool = False
    """The exported policy rules out bids that are wrong whatever the other hands hold. Training still tries them."""
    card_conventions: bool = False
    """The exported policy leads the highest of touching cards, and otherwise plays the lowest."""
    endgame: int = Field(default=0, ge=0, le=MOST_TRICKS)
    """The exported policy searches so many last tricks, on deals that its belief draws. Training does not."""
    width: int = Field(default=192, ge=16, le=2048)
    layers: int = Field(default=3, ge=1, le=12)
    critic_width: int = Field(default=160, ge=16, le=2048)
    critic_layers: int = Field(default=2, ge=1, le=12)
    belief: Annotated[str, choice("summary", "clues")] = "summary"
    """What it reads: the canonical features, or each bid and card of the hand so far."""
    belief_width: int = Field(default=256, ge=16, le=2048)
    belief_layers: int = Field(default=2, ge=1, le=12)


class Ppo(Checked):
    """Every method shares these, but for `clip` and the entropy bonus."""

    hands: int = Field(default=1024, ge=1, le=16_384)
    """Hands that each process plays for one update."""
    minibatches: int = Field(default=8, ge=1, le=256)
    keep_share: float = Field(default=0.25, ge=0.01, le=1)
    """The share of decisions that reach the gradient, chosen by how much each matters."""
    imitation_updates: int = Field(default=20, ge=0, le=MOST_UPDATES)
    """Updates that copy the teacher before the method starts."""
    teacher: str = Field(default=SCRIPTED_TEACHER, min_length=1)
    optimizer: Annotated[str, choice("muon", "adam")] = "muon"
    """For the hidden matrices. Adam trains the rest."""
    learning_rate: float = Field(default=5e-3, gt=0, le=1)
    critic_rate_factor: float = Field(default=1.0, gt=0, le=100)
    """The critic's hidden layers learn this many times as fast."""
    decay_share: Share = 0.6
    """The rate falls to zero over this last share of the budget."""
    weight_decay: Share = 0.01
    clip: float = Field(default=0.2, gt=0, le=1)
    trace_decay: Share = 0.7
    """GAE's lambda, for each trick."""
    entropy: float = Field(default=0.15, ge=0, le=10)
    final_entropy: float = Field(default=0.03, ge=0, le=10)
    bid_entropy_factor: float = Field(default=1.5, ge=0, le=100)
    solved_tricks: int | None = Field(default=None, ge=0, le=MOST_TRICKS)
    """How many last tricks are solved for the learner. By default SOLVED_TRICKS, wherever the solver can serve."""
    solved_weight: float = Field(default=3.0, gt=0, le=1000)
    """How much more PPO weighs a solved decision than another."""
    belief_share: Share = 0.4
    """Over this last share of the budget, every other minibatch also trains the belief that search uses."""
    belief_stride: int = Field(default=5, ge=1, le=100)
    """It learns from decisions this far apart, since neighbours have nearly the same answers."""
    nil_practice: Share = 0.005
    """How often a nil or blind nil is forced, so that playing them is never forgotten."""
    wild_bids: Share = 0.0
    """How often a bid is replaced by a random one, so that the policy learns to answer the absurd."""


class PlayoutSettings(Checked):
    """How often a move that the policy does not make is played out beside the one that it does."""

    cards: Share = 0.4
    """The chance for a card that ties with the best, in the first trick. It rises as play-outs get shorter."""
    bids: Share = 0.8
    reach: float = Field(default=4.0, gt=0, le=1000)
    """The chance falls by a factor of e for this much log-odds against the move."""
    stray: Share = 0.1
    """This share of the chance is left for all other moves together, however unlikely."""
    horizon: int = Field(default=100, ge=1, le=100)
    """The critic judges both lines once this many more tricks have ended. A new one would drive the bids up."""
    last_tricks: int = Field(default=2, ge=0, le=100)
    """With no more than these left by then, the lines are played to the end too."""
    keep_share: float = Field(default=0.5, ge=0.01, le=1)
    """Of the alternatives that made a difference, the share that reaches the gradient."""
    temperature: float = Field(default=6.0, gt=0, le=1000)
    """The log-odds that are learned for a move whose gains are e times its losses."""
    manners: Share = 0.0
    """What a card that a partner would resent is charged, as a reward."""


class Dmc(Checked):
    epsilon: Share = 0.05
    """The share of moves that are made at random."""
    scale: float = Field(default=10.0, gt=0, le=1000)
    """The score for a reward of 1."""
    keep_share: float = Field(default=0.5, ge=0.01, le=1)


class Variety(Checked):
    house_rules: Share = 0.0
    """The share of games under random rules for the same table. The policy covers the values that it meets."""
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
    """It also covers the rules that `init` covers."""
    claims: list[Annotated[str, choice(*OPTIONS, "tricks")]] | None = None
    """The only options in which the policy covers other values than its own."""


class Reward(Checked):
    function: str | None = Field(default=None, pattern=":")
    """`module:function`, in place of the built-in reward."""
    win_share: Share = 0.7
    """The weight of the change in the chance of winning. The rest is the margin in points."""
    see_score: bool = True
    """False hides the scores and bags from the policy."""


class League(Checked):
    """Shares of the games in which the learner does not hold every seat."""

    scripted_opponents: Share = 0.15
    scripted_partners: Share = 0.06
    erratic_partners: Share = 0.0
    """Half are `easy`, and half are `random`."""
    past_opponents: Share = 0.05
    past_partners: Share = 0.02
    snapshot_updates: int = Field(default=100, ge=1, le=10**9)
    size: int = Field(default=8, ge=1, le=64)
    opponent: str | None = Field(default=None, min_length=1)
    """A bot that holds the other teams in every game, in place of the shares."""
    partners: dict[str, Share] = Field(default_factory=dict)
    """Any bots by name, each with its share of the games."""
    opponents: dict[str, Share] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        given = {key: value for key, value in self if key in self.model_fields_set}
        vars(self).update(_shares_that_fit(dict(self), given))
        named = sum(self.partners.values()) + sum(self.opponents.values())
        if named + sum(getattr(self, key) for key in LEAGUE_SHARES) > 1 + 1e-9:
            raise ValueError("the shares add up to more than 1")
        if named and self.opponent:
            raise ValueError("opponent holds every game, and leaves none for partners or opponents")
        return self


def _shares_that_fit(defaults: NestedSettings, given: NestedSettings) -> dict[str, float]:
    """The league's shares that were left at their defaults, shrunk if need be to make room for the named bots."""
    left = {key: defaults[key] for key in LEAGUE_SHARES if key not in given}
    named = sum(share for role in overlay.NAMED_BOTS for share in given.get(role, {}).values())
    room = max(1 - named - sum(given.get(key, 0) for key in LEAGUE_SHARES), 0)
    if not named or room >= sum(left.values()):
        return left
    return {key: share * (room / sum(left.values())) for key, share in left.items()}


class Config(Checked):
    """The recipe of a run. docs/config.md explains each key, and each section is given as a dict."""

    version: Annotated[int, BeforeValidator(lambda found: check_version("the config", found, FORMAT_VERSION))] = 1
    rules: str | dict[str, Any] = "standard"
    seed: int = Field(default=0, ge=0, lt=2**63)
    minutes: float | None = Field(default=None, gt=0, le=1e6)
    updates: int | None = Field(default=None, ge=1, le=MOST_UPDATES)
    init: str | None = Field(default=None, min_length=1)
    """A policy to start from: `hard`, an exported file, or one in git's history, as `git:COMMIT:PATH`."""
    init_sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """The hash of its file, which is checked."""
    prune: bool = False
    """With `init`: layers of the policy that all but never fire are left out."""
    method: Annotated[str, _built_in_or_named(*METHODS)] = "ppo"
    device: Annotated[str, choice("cpu", "cuda")] = "cpu"
    precision: Annotated[str, choice("auto", "bfloat16", "float32")] = "auto"
    threads: int | None = Field(default=None, ge=1, le=256)
    checkpoint_seconds: float = Field(default=45.0, ge=0, le=86_400)
    keep_checkpoints: int = Field(default=3, ge=2, le=10_000)
    evaluation_seconds: float = Field(default=60.0, ge=0)
    evaluation_updates: int | None = Field(default=None, ge=1, le=10**9)
    """Evaluate every so many updates, in place of the seconds."""
    evaluation_games: int = Field(default=100, ge=0, le=100_000)
    network: Networks = Networks()
    ppo: Ppo = Ppo()
    playouts: PlayoutSettings = PlayoutSettings()
    dmc: Dmc = Dmc()
    variety: Variety = Variety()
    reward: Reward = Reward()
    league: League = League()
    stages: list[dict[str, Any]] = Field(default_factory=list, max_length=MAX_STAGES)
    """Runs that each go on from the last one's policy. Each lays its own keys over the ones above."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.stages:
            self.each_stage()
            return self
        if self.minutes is not None and self.updates is not None:
            raise ValueError("give minutes or updates, not both")
        if self.ppo.minibatches > self.ppo.hands:
            raise ValueError("ppo.minibatches cannot exceed ppo.hands")
        if self.variety.house_rules and not VIEWS[self.network.view].reads_rules:
            raise ValueError(
                f"variety.house_rules needs a view that shows the rules, which {self.network.view} does not"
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

    @property
    def fits_critic_first(self) -> bool:
        """With `init` the first updates fit only the critic, unless `ppo.teacher` is other than `hard-scripted`."""
        return self.init is not None and self.ppo.teacher == SCRIPTED_TEACHER

    def resolved_rules(self) -> Rules:
        """The rules that `rules` names or lists."""
        return Rules.load(self.rules) if isinstance(self.rules, str) else Rules.from_dict(self.rules)

    def code_names(self) -> list[str]:
        """The `module:name` of each network, method and reward that is the user's own."""
        names = self.network.policy, self.network.critic, self.method, self.reward.function
        return [name for name in names if name and ":" in name]

    def given(self) -> NestedSettings:
        """The settings that were given, without the defaults."""
        return self.model_dump(exclude_unset=True)

    def each_stage(self) -> list["Config"]:
        """What each stage asks for. All but the first still lack their `init`. A config with no stages is one."""
        shared, stages = self.given() | {"seed": self.seed}, []
        for index, own in enumerate(self.stages or [{}]):
            with naming_stage(index, len(self.stages)):
                stages.append(parse_config(overlay.stage_settings(shared, own, index)))
        return stages

    def changed(self, **changes: Any) -> "Config":
        """This config with top-level settings replaced, in every stage. None changes nothing."""
        return parse_config(overlay.with_flags(self.given(), changes))

    def with_settings(self, settings: Iterable[str]) -> "Config":
        """This config with each `KEY=VALUE` applied, in every stage, as in `ppo.entropy=0.1` or `rules.target=300`."""
        return parse_config(overlay.with_assignments(self.given(), map(Assignment.parse, settings)))


@contextmanager
def naming_stage(index: int, count: int) -> Iterator[None]:
    """Puts the number of the stage at `index` before any refusal, if there is more than one stage."""
    try:
        yield
    except SpadesError as error:
        if count <= 1:
            raise
        raise SpadesError(f"stage {index + 1}: {error}") from error


def parse_config(table: NestedSettings) -> Config:
    """A config from a table. A later release's is refused as such, and not for its unknown keys."""
    check_version("the config", table.get("version", FORMAT_VERSION), FORMAT_VERSION)
    return Config(**table)


def with_defaults(given: NestedSettings, defaults: NestedSettings) -> Config:
    """A config with every key set. What is not `given` is taken from `defaults`, which may be an earlier release's."""
    table = overlay.laid_over(defaults, given)
    if "league" in given:
        league = parse_config({"league": given["league"]}).league.model_dump(exclude_unset=True)
        table["league"] |= _shares_that_fit(defaults["league"], league)
    return parse_config(table)


def flat_settings(config: Config) -> FlatSettings:
    """Every setting of the config, given or not, under its whole key."""
    return overlay.flattened(config.model_dump())


def with_values(config: Config, values: FlatSettings) -> Config:
    """The config with these values in place of its own, and every key set."""
    return parse_config(overlay.nested(flat_settings(config) | values))


def with_a_budget(config: Config, minutes: float) -> Config:
    """The config, with so many minutes if it has no budget."""
    has_budget = config.minutes is not None or config.updates is not None
    return config if has_budget else with_values(config, {"minutes": minutes})
