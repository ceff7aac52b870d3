"""A training recipe. The defaults, which stand only here, are the five-minute run."""

import contextlib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from spades_agents.neural.architectures import ARCHITECTURES
from spades_agents.search.solver import MOST_TRICKS
from spades_env.core.rules import PRESETS, Rules
from spades_env.errors import SpadesError, brief, check_version, one_of, suggest
from spades_env.files import FilePath, read_table
from spades_env.views.view import VIEWS

DEFAULT_MINUTES = 5.0
FORMAT_VERSION = 1

Share = Annotated[float, Field(ge=0, le=1)]
_AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as errors:
            raise SpadesError(_explain(type(self), errors)) from None

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # A nested section is left to its parent.

    @field_validator("*", mode="before")
    @classmethod
    def _plain(cls, value: Any) -> Any:
        if isinstance(value, Rules):
            return value.to_dict()
        return (
            os.fsdecode(value)
            if isinstance(value, os.PathLike)
            else value.item()
            if isinstance(value, np.generic)
            else value
        )


class Network(Section):
    policy: str = "residual"
    """A built-in architecture, or `module:factory`. The sizes below are for the built-in networks."""
    critic: str = "residual"
    view: Annotated[str, BeforeValidator(lambda name: one_of("view", name, VIEWS))] = "canonical"
    sound_bids: bool = False
    """The exported policy rules out bids that are wrong whatever the other hands hold. Training still tries them."""
    endgame: int = Field(default=0, ge=0, le=MOST_TRICKS)
    """The exported policy searches so many last tricks, on deals that its belief draws. Training does not."""
    width: int = Field(default=192, ge=16, le=2048)
    layers: int = Field(default=3, ge=1, le=12)
    critic_width: int = Field(default=160, ge=16, le=2048)
    critic_layers: int = Field(default=2, ge=1, le=12)
    belief_width: int = Field(default=256, ge=16, le=2048)
    belief_layers: int = Field(default=2, ge=1, le=12)

    @field_validator("policy", "critic")
    @classmethod
    def _known(cls, name: str, field: Any) -> str:
        built_in = ARCHITECTURES if field.field_name == "policy" else ["residual"]
        return name if ":" in name else one_of("architecture", name, [*built_in, "module:factory"])


class Ppo(Section):
    hands: int = Field(default=1024, ge=1, le=16_384)
    """Hands that each process plays for one update."""
    minibatches: int = Field(default=8, ge=1, le=256)
    keep_share: float = Field(default=0.25, ge=0.01, le=1)
    """The share of decisions that reach the gradient, chosen by how much each matters."""
    imitation_updates: int = Field(default=20, ge=0, le=10**9)
    """Updates that copy the teacher before PPO starts."""
    teacher: str = Field(default="hard-scripted", min_length=1)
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


class Playouts(Section):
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
    """Of the rivals that made a difference, the share that reaches the gradient."""
    temperature: float = Field(default=6.0, gt=0, le=1000)
    """The log-odds that are learned for a move whose gains are e times its losses."""


class Variety(Section):
    house_rules: Share = 0.0
    """The share of games under random rules for the same table. Above 0, the policy covers them."""
    rule_rate_factor: float = Field(default=1.0, ge=1, le=100)
    """The weights that read the rules learn this many times as fast. After `init` they may start from nothing."""
    odd_scores: Share = 0.0
    """The share of games that start from random scores and bags."""


class Reward(Section):
    win_share: Share = 0.7
    """The weight of the change in the chance of winning. The rest is the margin in points."""
    see_score: bool = True
    """False hides the scores and bags from the policy."""


class League(Section):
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

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        partners = self.scripted_partners + self.erratic_partners + self.past_partners
        if self.scripted_opponents + self.past_opponents + partners > 1:
            raise ValueError("the shares add up to more than 1")
        return self


class Config(Section):
    version: Annotated[int, BeforeValidator(lambda found: check_version("the config", found, FORMAT_VERSION))] = 1
    rules: str | dict[str, Any] = "standard"
    seed: int = Field(default=0, ge=0, lt=2**63)
    minutes: float | None = Field(default=None, gt=0, le=1e6)
    updates: int | None = Field(default=None, ge=1, le=10**9)
    init: str | None = Field(default=None, min_length=1)
    """A policy to start from: `hard`, or an exported file."""
    prune: bool = False
    """With `init`: layers of the policy that all but never fire are left out."""
    method: Annotated[Literal["ppo", "playouts"], _AnyCase] = "ppo"
    device: Annotated[Literal["cpu", "cuda"], _AnyCase] = "cpu"
    precision: Annotated[Literal["auto", "bfloat16", "float32"], _AnyCase] = "auto"
    threads: int | None = Field(default=None, ge=1, le=256)
    checkpoint_seconds: float = Field(default=45.0, ge=0, le=86_400)
    keep_checkpoints: int = Field(default=3, ge=2, le=10_000)
    evaluation_seconds: float = Field(default=60.0, ge=0)
    evaluation_updates: int | None = Field(default=None, ge=1, le=10**9)
    """Evaluate every so many updates, in place of the seconds."""
    evaluation_games: int = Field(default=100, ge=0, le=100_000)
    network: Network = Network()
    ppo: Ppo = Ppo()
    playouts: Playouts = Playouts()
    variety: Variety = Variety()
    reward: Reward = Reward()
    league: League = League()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.minutes is not None and self.updates is not None:
            raise ValueError("give minutes or updates, not both")
        if self.ppo.minibatches > self.ppo.hands:
            raise ValueError("ppo.minibatches cannot exceed ppo.hands")
        if self.variety.house_rules and (self.network.view, self.network.policy) != ("canonical", "residual"):
            raise ValueError("variety.house_rules needs the residual policy on the canonical view")
        if self.network.endgame and (self.network.policy not in ARCHITECTURES or not self.reward.see_score):
            raise ValueError("network.endgame needs a built-in policy that sees the score")
        return self

    def resolved_rules(self) -> Rules:
        return Rules.load(self.rules) if isinstance(self.rules, str) else Rules.from_dict(self.rules)

    def changed(self, **changes: Any) -> "Config":
        """This config with top-level settings replaced. None changes nothing, and a new budget ends the old."""
        given = {name: value for name, value in changes.items() if value is not None}
        budget = {"minutes": None, "updates": None} if given.keys() & {"minutes", "updates"} else {}
        return parse_config(self.model_dump(exclude_unset=True) | budget | given)

    def with_settings(self, settings: Iterable[str]) -> "Config":
        """This config with each `KEY=VALUE` applied, as in `ppo.entropy=0.1` or `rules.target=300`."""
        table = self.model_dump(exclude_unset=True)
        for setting in settings:
            key, equals, text = (part.strip() for part in setting.partition("="))
            section, dot, name = key.lower().partition(".")
            if not (key and equals):
                raise SpadesError(f"a setting is KEY=VALUE, as in ppo.entropy=0.1, not {brief(setting)}")
            if section == "rules" and dot:
                given = table.get("rules", "standard")
                table["rules"] = Rules.load(given).to_dict() if isinstance(given, str) else given
            elif section in ("minutes", "updates"):
                table |= {"minutes": None, "updates": None}
            inner = table.get(section) if isinstance(table.get(section), dict) else {}
            table[section] = {**inner, name: _typed_value(text)} if dot else _typed_value(text)  # type: ignore[dict-item]
        return parse_config(table)


def _typed_value(text: str) -> Any:
    """As TOML would read it, though text needs no quotes."""
    if text.lower() in (words := {"true": True, "false": False, "none": None, "null": None}):
        return words[text.lower()]
    for read in (lambda: tomllib.loads(f"value = {text}")["value"], lambda: float(text)):
        with contextlib.suppress(ValueError, RecursionError):
            return read()
    return text


def _explain(kind: Any, errors: ValidationError) -> str:
    error = errors.errors()[0]
    place = [str(part) for part in error["loc"]]
    if error["type"] == "extra_forbidden":
        section = kind.model_fields[place[0]].annotation if len(place) > 1 else kind
        return f"unknown key {brief('.'.join(place))}: {suggest(place[-1], section.model_fields)}"
    if error["type"] == "value_error":
        return ": ".join([*place, str(error["ctx"]["error"])])
    if place[:1] == ["rules"]:
        return f"rules must be a preset, a file, a table of options or a Rules, not {brief(error['input'])}"
    return f"{'.'.join(place) or 'the config'} = {brief(error['input'])}: {error['msg'].lower()}"


def parse_config(table: dict[str, Any]) -> Config:
    if isinstance(table, Mapping):
        check_version("the config", table.get("version", FORMAT_VERSION), FORMAT_VERSION)
    try:
        return Config.model_validate(table)
    except ValidationError as errors:
        raise SpadesError(_explain(Config, errors)) from None


def load_config(path: FilePath) -> Config:
    """A config in TOML, or a run's own config.json. A rules file that it names is found beside it."""
    table = read_table(path)
    rules = table.get("rules")
    if isinstance(rules, str) and rules.lower() not in PRESETS and os.path.isfile(Path(path).parent / rules):
        table["rules"] = str(Path(path).parent / rules)
    try:
        config = parse_config(table)
        config.resolved_rules()
    except SpadesError as error:
        raise SpadesError(f"{path}: {error}") from None
    return config
