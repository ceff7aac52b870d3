"""The PettingZoo AEC environment."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Space
from pettingzoo import AECEnv

from spades_env.core import kernels
from spades_env.core.episode import pack_episode, settle
from spades_env.core.rules import Rules, RulesLike
from spades_env.envs import spaces
from spades_env.errors import IllegalActionError, SpadesError, brief, flag, one_of, real_number, suggest
from spades_env.game import Game, Observation
from spades_env.records.record import GameRecord, HandRecord
from spades_env.render import RENDER_MODES, Renderer
from spades_env.views.view import NOT_OFFERED, get_view

RESET_OPTIONS = ("hands", "dealer", "scores", "bags")
NO_GAME = "no game is in progress: call reset() first"


def known_options(options: Any, known: tuple[str, ...]) -> dict[str, Any]:
    """The checked options of a `reset`. PettingZoo's own tests send a dummy one, called `options`."""
    if options is not None and not isinstance(options, Mapping):
        raise SpadesError(f"options must be a dict, not {brief(options)}")
    given = {key: value for key, value in (options or {}).items() if key != "options"}
    for key in given.keys() - set(known):
        raise SpadesError(f"unknown option {brief(key)}: {suggest(key, known)}")
    return given


class SpadesEnv(AECEnv):
    """Spades, one move at a time. docs/environment.md describes the arguments and the observation."""

    metadata: ClassVar[dict[str, Any]] = {
        "name": "spades_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": 2,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        rules: RulesLike = "standard",
        episode: str = "game",
        reward: str = "margin",
        illegal: str = "raise",
        max_hands: int | None = None,
        render_mode: str | None = None,
        view: str = "raw",
        flat: bool = False,
    ) -> None:
        super().__init__()
        self.rules = Rules.load(rules)
        self.view = get_view(view, self.rules)
        self._raw, self._flat = self.view.name == "raw", flag("flat", flat)
        self._episode = pack_episode(episode, reward, max_hands, self.rules.hand_limit)
        self._forgiving = one_of("illegal", illegal, ("raise", "random")) == "random"
        self._renderer = Renderer(render_mode, self.metadata["render_fps"])
        self.render_mode = self._renderer.mode
        self.action_names = list(self.view.action_names)
        self.feature_names = list(self.view.feature_names)
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self.observation_spaces = {
            agent: spaces.observation_space(self.view, self._flat) for agent in self.possible_agents
        }
        self.action_spaces = {agent: spaces.action_space(self.view) for agent in self.possible_agents}
        self.state_space = spaces.state_space(self.rules)
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._game: Game | None = None
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[self.possible_agents[self._seat(agent)]]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[self.possible_agents[self._seat(agent)]]

    @property
    def game(self) -> Game:
        """The game being played, to be read. Move through `step`, or on a `copy()`."""
        if self._game is None:
            raise SpadesError("call reset() first")
        return self._game

    @property
    def scores(self) -> list[int]:
        return self.game.scores

    @property
    def bags(self) -> list[int]:
        return self.game.bags

    @property
    def winner(self) -> int | None:
        return self.game.winner

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        position = known_options(options, RESET_OPTIONS)
        if seed is None and self._game is not None:
            self._game.restart(**position)
        else:
            self._game = Game(self.rules, seed, **position)
        self._start = self.scores, self.bags
        self._earlier_hands: list[Game] = []
        self._over = self._paid = False
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        # The keys of an info never change, which TorchRL requires.
        self.infos: dict[str, dict[str, Any]] = {
            agent: {"illegal": False} if self._forgiving else {} for agent in self.agents
        }
        self._skip_agent_selection = None
        self.agent_selection = self.agents[self._game.turn or 0]
        self._put_masks(self.agents)
        if self.render_mode == "human":
            self.render()

    def _seat(self, agent: str) -> int:
        seat = self._seats.get(agent) if isinstance(agent, str) else None
        if seat is None:
            raise SpadesError(f"unknown agent {brief(agent)}: the agents are {', '.join(self.possible_agents)}")
        return seat

    def observe(self, agent: str) -> Any:
        seen = self.game.observe(self._seat(agent), self.view.name)
        return seen["observation"] if self._flat else seen

    def _put_masks(self, agents: Iterable[str]) -> None:
        """With `flat`, they are in the infos."""
        for agent in agents if self._flat else ():
            mask = self.game.observe(self._seats[agent], self.view.name)["action_mask"]
            self.infos[agent] = self.infos[agent] | {"action_mask": mask}

    def raw_action(self, action: Any) -> int:
        """The card or bid that an action of this view stands for now, as the raw view numbers it."""
        game, number = self.game, self.rules.find_action(action)
        if isinstance(action, str) or self._raw:
            found = number if number in game.legal_actions() else None
        elif number is not None and 0 <= number < self.view.actions:
            found = int(self.view.observe(game.packed).to_raw(np.array([number]))[0])
        else:
            found = None
        if found is None or found == NOT_OFFERED:
            raise IllegalActionError(game.refusal(action, self.view.name))
        return found

    def view_action(self, raw_action: Any) -> int:
        """This view's action for a legal raw one, such as a bot's. The cards of a run share an action."""
        game, number = self.game, self.rules.find_action(raw_action)
        if number not in game.legal_actions():
            raise IllegalActionError(game.refusal(raw_action))
        return int(self.view.from_raw(game.packed, self.view.observe(game.packed), np.array([number]))[0])

    def last(self, observe: bool = True) -> tuple[Observation | None, float, bool, bool, dict[str, Any]]:
        if (game := self._game) is None or not self.agents:
            raise SpadesError(NO_GAME)
        agent = self.agent_selection
        if observe is True and self._raw and not self._flat:
            seen: Observation | None = game._observe(self._seats[agent])
        else:
            seen = None if observe is False else self.observe(agent)  # Tianshou passes itself.
        return (
            seen,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        if self._game is None:
            raise SpadesError("call reset() first")
        left = real_number("max_iter", max_iter, -math.inf, math.inf)
        while self.agents and left > 0:
            left -= 1
            yield self.agent_selection

    def step(self, action: Any) -> None:
        if (game := self._game) is None or not self.agents:
            raise SpadesError(NO_GAME)
        if self._over:
            if action is not None:
                raise IllegalActionError("the game is over: the only legal action is None")
            self._was_dead_step(action)
            return
        agent = self.agent_selection
        replaced = False
        try:
            turn = game.step(action if self._raw else self.raw_action(action))
        except IllegalActionError:
            if not self._forgiving:
                raise
            turn, replaced = game.step(kernels.random_action(game.packed)), True
        if self._forgiving:
            self.infos[agent] = {"illegal": replaced}
        self._cumulative_rewards[agent] = 0.0
        if self._paid:
            self.rewards, self._paid = dict.fromkeys(self.agents, 0.0), False
        if self.render_mode == "human":
            self.render()
        self.agent_selection = self.agents[self._end_hand(game) if turn is None else turn]
        if self._flat:
            self._put_masks({agent, self.agent_selection})

    def _end_hand(self, game: Game) -> int:
        """Pays every seat, deals again unless the episode is over, and returns the seat to act."""
        rewards = np.empty(self.rules.players)
        terminated, truncated = settle(game.packed, self._episode, rewards)
        self.rewards, self._paid = dict(zip(self.agents, rewards.tolist(), strict=True)), True
        self._accumulate_rewards()
        self._over = terminated or truncated
        if self._over:
            self.terminations = dict.fromkeys(self.agents, terminated)
            self.truncations = dict.fromkeys(self.agents, truncated)
        else:
            self._earlier_hands.append(game.copy())
            game.next_hand()
        return game.turn or 0

    def state(self) -> np.ndarray:
        return self.game.state()

    def record(self) -> GameRecord:
        """The episode so far, for `spades_env.write_records`."""
        last = self.game
        hands = [HandRecord.of(game) for game in (*self._earlier_hands, last)]
        return GameRecord(self.rules, *self._start, hands, single_hand=bool(self._episode["single_hand"][0]))

    def copy(self) -> "SpadesEnv":
        """An independent environment that plays on identically. It shares only the spaces."""
        twin = copy.copy(self)
        twin._game = self.game.copy()
        twin._renderer = copy.copy(self._renderer)
        for name in ("agents", "rewards", "_cumulative_rewards", "terminations", "truncations", "_earlier_hands"):
            setattr(twin, name, getattr(self, name).copy())
        twin.infos = {agent: dict(info) for agent, info in self.infos.items()}
        return twin

    def resample(self, agent: str, seed: int | None = None) -> "SpadesEnv":
        """A copy in which all that `agent` cannot see is dealt afresh."""
        twin = self.copy()
        twin._game = self.game.resample(self._seats[one_of("agent", agent, self._seats)], seed)
        return twin

    def render(self) -> str | np.ndarray | None:
        return self._renderer.render(self.game)

    def close(self) -> None:
        self._renderer.close()
