"""A training recipe. The defaults are the five-minute run; docs/training.md explains how to change them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from spades_env.core.rules import PRESETS, Rules
from spades_env.errors import SpadesError, brief, suggest
from spades_env.files import FilePath, read_toml

DEFAULT_MINUTES = 5.0

Share = Annotated[float, Field(ge=0, le=1)]
_AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Network(Section):
    width: int = Field(default=192, ge=16, le=2048)
    layers: int = Field(default=3, ge=1, le=12)
    critic_width: int = Field(default=160, ge=16, le=2048)
    critic_layers: int = Field(default=2, ge=1, le=12)
    belief_width: int = Field(default=256, ge=16, le=2048)
    belief_layers: int = Field(default=2, ge=1, le=12)


class Ppo(Section):
    hands: int = Field(default=1024, ge=1, le=16_384)
    """Hands that each process plays for one update."""
    minibatches: int = Field(default=8, ge=1, le=256)
    keep_share: float = Field(default=0.25, ge=0.01, le=1)
    """The share of decisions that reach the gradient, chosen by how much each matters."""
    imitation_updates: int = Field(default=20, ge=0)
    """Updates that copy `hard-scripted` before PPO starts."""
    learning_rate: float = Field(default=5e-3, gt=0, le=1)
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
    """Over this last share of the budget, a tenth of the decisions also train the belief that `expert` uses."""
    nil_practice: Share = 0.005
    """How often a nil or blind nil is forced, so that playing them is never forgotten."""
    wild_bids: Share = 0.0
    """How often a bid is replaced by a random one, so that the policy learns to answer the absurd."""


class Reward(Section):
    win_share: Share = 0.7
    """The weight of the change in the chance of winning. The rest is the margin in points."""
    see_score: bool = True
    """False hides the scores and bags from the policy."""


class League(Section):
    """Shares of the tables at which the learner does not hold every seat."""

    scripted_opponents: Share = 0.15
    scripted_partners: Share = 0.06
    past_opponents: Share = 0.05
    past_partners: Share = 0.02
    snapshot_updates: int = Field(default=100, ge=1)
    size: int = Field(default=8, ge=1, le=64)
    opponent: str | None = Field(default=None, min_length=1)
    """A bot that holds the other teams at every table, in place of the shares."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.scripted_opponents + self.scripted_partners + self.past_opponents + self.past_partners > 1:
            raise ValueError("the shares add up to more than 1")
        return self


class Config(Section):
    version: Literal[1] = 1
    rules: str | dict[str, Any] = "standard"
    seed: int = Field(default=0, ge=0, lt=2**63)
    minutes: float | None = Field(default=None, gt=0, le=1e6)
    updates: int | None = Field(default=None, ge=1, le=10**9)
    init: str | None = Field(default=None, min_length=1)
    """A policy to start from: `hard`, or an exported file."""
    device: Annotated[Literal["cpu", "cuda"], _AnyCase] = "cpu"
    precision: Annotated[Literal["auto", "bfloat16", "float32"], _AnyCase] = "auto"
    threads: int | None = Field(default=None, ge=1, le=256)
    checkpoint_seconds: float = Field(default=45.0, ge=0, le=86_400)
    keep_checkpoints: int = Field(default=3, ge=2, le=10_000)
    evaluation_seconds: float = Field(default=60.0, ge=0)
    evaluation_games: int = Field(default=100, ge=0, le=100_000)
    network: Network = Network()
    ppo: Ppo = Ppo()
    reward: Reward = Reward()
    league: League = League()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.minutes is not None and self.updates is not None:
            raise ValueError("give minutes or updates, not both")
        if self.ppo.minibatches > self.ppo.hands:
            raise ValueError("ppo.minibatches cannot exceed ppo.hands")
        return self

    def resolved_rules(self) -> Rules:
        return Rules.load(self.rules) if isinstance(self.rules, str) else Rules.from_dict(self.rules)

    def changed(self, **changes: Any) -> "Config":
        """This config with top-level settings replaced. None changes nothing, and a new budget ends the old."""
        given = {name: value for name, value in changes.items() if value is not None}
        budget = {"minutes": None, "updates": None} if given.keys() & {"minutes", "updates"} else {}
        return parse_config(self.model_dump(exclude_unset=True) | budget | given)


def parse_config(table: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(table)
    except ValidationError as errors:
        error = errors.errors()[0]
    place = [str(part) for part in error["loc"]]
    if error["type"] == "extra_forbidden":
        section: Any = Config.model_fields[place[0]].annotation if len(place) > 1 else Config
        raise SpadesError(f"unknown key {brief('.'.join(place))}: {suggest(place[-1], section.model_fields)}")
    if error["type"] == "value_error":
        raise SpadesError(": ".join([*place, str(error["ctx"]["error"])]))
    raise SpadesError(f"{'.'.join(place)} = {brief(error['input'])}: {error['msg'].lower()}")


def load_config(path: FilePath) -> Config:
    """A config file. A rules file that it names is found beside it."""
    table = read_toml(path)
    rules = table.get("rules")
    if isinstance(rules, str) and rules.lower() not in PRESETS and (Path(path).parent / rules).is_file():
        table["rules"] = str(Path(path).parent / rules)
    try:
        config = parse_config(table)
        config.resolved_rules()
    except SpadesError as error:
        raise SpadesError(f"{path}: {error}") from None
    return config
