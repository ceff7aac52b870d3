"""The Gymnasium environment: one learning seat, with bots in the others."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from spades_agents.base import bot_action
from spades_agents.envs.seats import OtherSeats, endings
from spades_env import Game, GameRecord
from spades_env.core.episode import EPISODES
from spades_env.core.rules import RulesLike
from spades_env.envs import spaces
from spades_env.envs.aec import SpadesEnv
from spades_env.errors import flag, one_of

LEARNER = "player_0"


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
        max_hands: int | None = None,
        flat: bool = False,
        render_mode: str | None = None,
        view: str = "raw",
    ) -> None:
        self._aec = SpadesEnv(rules, episode, reward, illegal, max_hands, render_mode, view)
        self.rules, self.action_names = self._aec.rules, self._aec.action_names
        self.view, self.feature_names = self._aec.view, self._aec.feature_names
        self._flat = flat = flag("flat", flat)
        self.render_mode = self._aec.render_mode
        self.observation_space = spaces.observation_space(self.view, flat)
        self._single_hand = one_of("episode", episode, EPISODES) == "hand"
        self.action_space = spaces.action_space(self.view)
        self._others = OtherSeats(self.rules, 1, partner, opponents)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._aec.reset(int(self.np_random.integers(2**63)) if seed is None else seed, options)
        super().reset(seed=None if seed is None else int(seed))
        self._others.reseed(self.np_random)
        self._others.draw(np.zeros(1, int), self.np_random)
        self._illegal_moves = np.zeros(1, np.int64)
        observation, _, _, _, info = self._play_bots(illegal=False)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._aec.step(action)
        illegal = self._aec.infos[LEARNER].get("illegal", False)
        if illegal:
            self._illegal_moves += 1
            self._others.warn_of_illegal_move()
        return self._play_bots(illegal)

    def _play_bots(self, illegal: bool) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        aec, others = self._aec, self._others
        while seat := aec.game.turn:
            aec.step(self.rules.action_names[bot_action(others.bots[others.seats[0, seat]], aec.game)])
        seen, reward, terminated, truncated, _ = aec.last()
        assert seen is not None
        info = {"illegal": illegal, "action_mask": seen["action_mask"].copy()}
        if terminated or truncated:
            ended = endings(aec.game.packed, self.rules.teams, self._single_hand, self._illegal_moves)
            info |= {name: values[0].tolist() for name, values in ended.items()}
        return seen["observation"] if self._flat else seen, reward, terminated, truncated, info

    def set_bots(self, partner: Any = None, opponents: Any = None) -> None:
        """Replaces the bots, or lists of bots, from the next episode on."""
        self._others.offer(partner, opponents)

    def raw_action(self, action: Any) -> int:
        return self._aec.raw_action(action)

    def view_action(self, raw_action: Any) -> int:
        return self._aec.view_action(raw_action)

    @property
    def game(self) -> Game:
        return self._aec.game

    def action_masks(self) -> np.ndarray:
        return self._aec.observe(LEARNER)["action_mask"].astype(bool)

    @property
    def scores(self) -> list[int]:
        return self._aec.scores

    @property
    def bags(self) -> list[int]:
        return self._aec.bags

    @property
    def winner(self) -> int | None:
        return self._aec.winner

    def record(self) -> GameRecord:
        return self._aec.record()

    def render(self) -> Any:
        return self._aec.render()

    def close(self) -> None:
        self._aec.close()
        self._others.close()
