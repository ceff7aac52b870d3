"""A training recipe. The defaults, which stand only here, are the five-minute run."""

import contextlib
import math
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spades_agents.policy.networks import ARCHITECTURES
from spades_agents.policy.policy import MOST_TRICKS
from spades_env import Rules
from spades_env.checked import Checked, choice
from spades_env.errors import SpadesError, brief, check_version, one_of
from spades_env.files import FilePath, read_table
from spades_env.packed import OPTIONS, PRESETS, VIEWS

DEFAULT_MINUTES = 5.0
FORMAT_VERSION = 1
NAMED_BOTS = ("partners", "opponents")
MAX_STAGES = 50
BUDGETS = ("minutes", "updates")
METHODS = ("ppo", "playouts", "dmc", "watch")

Share = Annotated[float, Field(ge=0, le=1)]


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
    imitation_updates: int = Field(default=20, ge=0, le=10**9)
    """Updates that copy the teacher before the method starts."""
    teacher: str = Field(default="hard-scripted", min_length=1)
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
        """Shares that were left at their defaults make room for the named bots."""
        named = sum(self.partners.values()) + sum(self.opponents.values())
        shares = {key: share for key, share in self if key.endswith(("_partners", "_opponents"))}
        usual = {key: share for key, share in shares.items() if named and key not in self.model_fields_set}
        room = 1 - named - sum(shares.values()) + sum(usual.values())
        if room < -1e-9:
            raise ValueError("the shares add up to more than 1")
        if named and self.opponent:
            raise ValueError("opponent holds every game, and leaves none for partners or opponents")
        vars(self).update(
            {key: share * min(1, max(room, 0) / sum(usual.values())) for key, share in usual.items() if share}
        )
        return self


class Config(Checked):
    version: Annotated[int, BeforeValidator(lambda found: check_version("the config", found, FORMAT_VERSION))] = 1
    rules: str | dict[str, Any] = "standard"
    seed: int = Field(default=0, ge=0, lt=2**63)
    minutes: float | None = Field(default=None, gt=0, le=1e6)
    updates: int | None = Field(default=None, ge=1, le=10**9)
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

    def idle_settings(self) -> list[str]:
        """In words, each setting that the others leave with no effect."""
        ppo, usual, ppo_set = self.ppo, Config(), "imitation_updates" in self.ppo.model_fields_set
        found = (
            (self.prune and not self.init, "prune needs init"),
            (self.variety.inherits and not self.init, "variety.inherits needs init"),
            (self.method == "watch" and not ppo.belief_share, "method = watch needs ppo.belief_share"),
            (self.init_sha256 and not self.init, "init_sha256 needs init"),
            (self.playouts.manners and self.method in ("ppo", "dmc"), "playouts.manners needs method = playouts"),
            (
                self.variety.rule_rate_factor != 1 and not self.variety.house_rules,
                "variety.rule_rate_factor needs variety.house_rules",
            ),
            (self.variety.favourites and not self.variety.house_rules, "variety.favourites needs variety.house_rules"),
            (ppo.teacher != usual.ppo.teacher and not ppo.imitation_updates, "ppo.teacher needs ppo.imitation_updates"),
            (
                ppo.optimizer != "muon" and (ppo.critic_rate_factor, self.variety.rule_rate_factor) != (1, 1),
                "the rate factors are for ppo.optimizer = muon",
            ),
            (
                self.reward.function and self.reward.win_share != usual.reward.win_share,
                "reward.win_share is of the built-in reward, which reward.function replaces",
            ),
            (
                self.fits_critic_first and (self.updates or math.inf) <= ppo.imitation_updates * ppo_set,
                "with init, ppo.imitation_updates fit only the critic, and must be fewer than the updates",
            ),
        )
        return [why for idle, why in found if idle]

    @property
    def fits_critic_first(self) -> bool:
        """A run with `init` imitates nobody, unless it names a teacher."""
        return self.init is not None and self.ppo.teacher == Ppo().teacher

    def resolved_rules(self) -> Rules:
        return Rules.load(self.rules) if isinstance(self.rules, str) else Rules.from_dict(self.rules)

    def each_stage(self) -> list["Config"]:
        """All but the first still lack their `init`."""
        found, shared = [], self.model_dump(exclude_unset=True, exclude={"stages"})
        for index, stage in enumerate(self.stages):
            later = {"seed": self.seed + index, "init": None, "init_sha256": None, "prune": False} if index else {}
            try:
                if taken := stage.keys() & {"stages", "init", "init_sha256"}:
                    raise SpadesError(f"{min(taken)} belongs above the stages")
                found.append(parse_config(_laid_over(shared | later, stage)))
            except SpadesError as error:
                raise SpadesError(f"stage {index + 1}: {error}") from None
        return found

    def changed(self, **changes: Any) -> "Config":
        """This config with top-level settings replaced, in every stage. None changes nothing."""
        given = {name: value for name, value in changes.items() if value is not None}
        table = _without(self.model_dump(exclude_unset=True), given)
        if self.stages:
            table["stages"] = [_without(stage, given) for stage in self.stages]
        return parse_config(table | given)

    def with_settings(self, settings: Iterable[str]) -> "Config":
        """This config with each `KEY=VALUE` applied, in every stage, as in `ppo.entropy=0.1` or `rules.target=300`."""
        table = self.model_dump(exclude_unset=True)
        for setting in settings:
            key, equals, text = (part.strip() for part in setting.partition("="))
            if not (key and equals):
                raise SpadesError(f"a setting is KEY=VALUE, as in ppo.entropy=0.1, not {brief(setting)}")
            section = key.lower().partition(".")[0]
            own = [stage for stage in table.get("stages", []) if section in stage or section in BUDGETS]
            for one in (table, *own):
                _set(one, key, _typed_value(text))
        return parse_config(table)


def _without(table: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """A new budget ends the old."""
    gone = {*keys, *BUDGETS} if set(keys) & set(BUDGETS) else set(keys)
    return {key: value for key, value in table.items() if key not in gone}


def _laid_over(shared: dict[str, Any], stage: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in stage if isinstance(stage[key], dict) and isinstance(shared.get(key), dict)}
    return _without(shared, stage) | stage | {key: shared[key] | stage[key] for key in both}


def _set(table: dict[str, Any], key: str, value: Any) -> None:
    section, dot, name = key.lower().partition(".")
    if section == "rules" and dot:
        given = table.get("rules", "standard")
        table["rules"] = Rules.load(given).to_dict() if isinstance(given, str) else given
    elif section in BUDGETS:
        table |= dict.fromkeys(BUDGETS)
    inner: Any = table.get(section) if isinstance(table.get(section), dict) else {}
    name, _, entry = name.partition(".")
    if entry:  # A bot's name may be a path, whose letter case counts.
        value = {**inner.get(name, {}), key.split(".", 2)[2]: value} if name in NAMED_BOTS else {entry: value}
    table[section] = {**inner, name: value} if dot else value


def _typed_value(text: str) -> Any:
    """As TOML would read it, though text needs no quotes."""
    if text.lower() in (words := {"true": True, "false": False, "none": None, "null": None}):
        return words[text.lower()]
    for read in (lambda: tomllib.loads(f"value = {text}")["value"], lambda: float(text)):
        with contextlib.suppress(ValueError, RecursionError):
            return read()
    return text


def parse_config(table: dict[str, Any]) -> Config:
    check_version("the config", table.get("version", FORMAT_VERSION), FORMAT_VERSION)
    return Config(**table)


def load_config(path: FilePath) -> Config:
    """A config in TOML, or a run's own config.json. A rules file that it names is found beside it."""
    table = read_table(path, NAMED_BOTS)
    rules = table.get("rules")
    if isinstance(rules, str) and rules.lower() not in PRESETS and os.path.isfile(Path(path).parent / rules):
        table["rules"] = str(Path(path).parent / rules)
    try:
        config = parse_config(table)
        config.resolved_rules()
    except SpadesError as error:
        raise SpadesError(f"{path}: {error}") from None
    return config
