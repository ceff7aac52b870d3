"""The Gymnasium environment: one learning seat, with bots in the others."""

import warnings
from typing import Any, ClassVar

import gymnasium
import numpy as np

from spades_agents.base import Bot
from spades_agents.registry import as_bot
from spades_agents.seating import views_of
from spades_env.core.rules import Rules, RulesLike
from spades_env.core.state import NOBODY
from spades_env.envs import spaces
from spades_env.envs.aec import SpadesEnv
from spades_env.records.record import GameRecord

LEARNER = "player_0"


class Company:
    """The bots around a learner in seat 0."""

    def __init__(self, rules: Rules, partner: Any, opponents: Any) -> None:
        seats = np.arange(rules.players)
        self.seats = np.where(seats == 0, NOBODY, np.where(seats % rules.teams == 0, 1, 0))
        entrants = (opponents, partner) if rules.players > rules.teams else (opponents,)
        self.bots: list[Bot] = [as_bot(entrant, rules, 0) for entrant in entrants]
        self._warned = False

    def reseed(self, random: np.random.Generator) -> None:
        for bot in self.bots:
            bot.reseed(int(random.integers(2**63)))

    def warn_of_illegal_move(self) -> None:
        if not self._warned:
            self._warned = True
            message = "an illegal action was replaced by a random legal one; pass action_masks() to your agent"
            warnings.warn(message, stacklevel=3)

    def close(self) -> None:
        for bot in self.bots:
            bot.close()


class SpadesGymEnv(gymnasium.Env[Any, Any]):
    """Seat 0 learns. A step runs on to its next turn, and pays all that it earned on the way.

    With `flat`, the observation is the float array alone; the mask is always in `action_masks()` and the info.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        name: SpadesEnv.metadata[name] for name in ("render_modes", "render_fps")
    }

    def __init__(
        self,
        partner: Any = "hard-scripted",
        opponents: Any = "hard-scripted",
        rules: RulesLike = "standard",
        episode: str = "game",
        reward: str = "margin",
        illegal: str = "random",
        max_hands: int = 100,
        flat: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self._table = SpadesEnv(rules, episode, reward, illegal, max_hands, render_mode)
        self.rules, self.action_names = self._table.rules, self._table.action_names
        self.render_mode = self._table.render_mode
        whole = spaces.observation_space(self.rules)
        self.observation_space = whole["observation"] if flat else whole
        self.action_space = spaces.action_space(self.rules)
        self._flat = flat
        self._company = Company(self.rules, partner, opponents)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._table.reset(int(self.np_random.integers(2**63)) if seed is None else seed, options)
        super().reset(seed=None if seed is None else int(seed))
        self._company.reseed(self.np_random)
        observation, _, _, _, info = self._play_bots(illegal=False)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._table.step(action)
        illegal = self._table.infos[LEARNER].get("illegal", False)
        if illegal:
            self._company.warn_of_illegal_move()
        return self._play_bots(illegal)

    def _play_bots(self, illegal: bool) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        table, company = self._table, self._company
        while seat := table.game.turn:
            table.step(company.bots[company.seats[seat]].choose(views_of(table.game._games, [0]))[0])
        seen, reward, terminated, truncated, _ = table.last()
        assert seen is not None
        info = {"illegal": illegal, "action_mask": seen["action_mask"].copy()}
        return seen["observation"] if self._flat else seen, reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        return self._table.observe(LEARNER)["action_mask"].astype(bool)

    @property
    def scores(self) -> list[int]:
        return self._table.scores

    @property
    def bags(self) -> list[int]:
        return self._table.bags

    @property
    def winner(self) -> int | None:
        return self._table.winner

    def record(self) -> GameRecord:
        return self._table.record()

    def render(self) -> Any:
        return self._table.render()

    def close(self) -> None:
        self._table.close()
        self._company.close()
