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
    """Returns the options of a `reset`, and refuses unknown ones but for `options`, which PettingZoo's tests send."""
    if options is not None and not isinstance(options, Mapping):
        raise SpadesError(f"options must be a dict, not {brief(options)}")
    given = dict(options or {})
    given.pop("options", None)
    for key in given:
        if key not in known:
            raise SpadesError(f"unknown option {brief(key)}: {suggest(key, known)}")
    return given


class SpadesEnv(AECEnv):
    """Spades as a PettingZoo AEC environment, one move at a time. `spades_env.env` is this class.

    The agents are `player_0`, `player_1` and so on, clockwise. Every move is a step, even a forced one.

    Args:
        rules: A preset's name, the path of a rules file, or a `Rules`.
        episode: `"game"` for a whole game, or `"hand"` for one hand.
        reward: What each seat is paid when a hand ends: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        illegal: With `"raise"`, an illegal action raises `IllegalActionError` and changes nothing. With `"random"`, a
            legal move is played in its place, and the agent's `info["illegal"]` is set.
        max_hands: A game is truncated after this many hands. By default, that is 100 beyond any `hand_limit`.
        render_mode: None, `"ansi"`, or with the `render` extra `"rgb_array"` or `"human"`.
        view: How observations and actions are laid out: `"raw"`, `"canonical"` or `"history"`.
        flat: Whether an observation is a plain array, with `action_mask` in the info. Otherwise it is a dict of both.
    """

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
        self._is_raw = self.view.name == "raw"
        self._flat = flag("flat", flat)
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
        """Returns the agent's observation space, which is the same object at every call."""
        return self.observation_spaces[self.possible_agents[self._seat(agent)]]

    def action_space(self, agent: str) -> Space:
        """Returns the agent's action space, which is the same object at every call."""
        return self.action_spaces[self.possible_agents[self._seat(agent)]]

    @property
    def game(self) -> Game:
        """The game being played, to be read. Move through `step`, or on a `copy()`."""
        if self._game is None:
            raise SpadesError("call reset() first")
        return self._game

    @property
    def scores(self) -> list[int]:
        """Each team's score."""
        return self.game.scores

    @property
    def bags(self) -> list[int]:
        """The bags that each team is carrying."""
        return self.game.bags

    @property
    def winner(self) -> int | None:
        """The team that has won the game, or None."""
        return self.game.winner

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Starts an episode. At least one hand is played, even from scores that are beyond a limit.

        Args:
            seed: The seed of the deals. With None, the last seed's next game is played.
            options: The position to start from: any of `hands`, `dealer`, `scores` and `bags`, as `Game.restart` takes
                them.
        """
        position = known_options(options, RESET_OPTIONS)
        if seed is None and self._game is not None:
            self._game.restart(**position)
        else:
            self._game = Game(self.rules, seed, **position)
        self._starting_scores = self.scores
        self._starting_bags = self.bags
        self._earlier_hands: list[Game] = []
        self._is_over = False
        self._last_step_paid = False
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
        if self._flat:
            self._put_masks_in_infos(self.agents)
        if self.render_mode == "human":
            self.render()

    def _seat(self, agent: str) -> int:
        seat = self._seats.get(agent) if isinstance(agent, str) else None
        if seat is None:
            raise SpadesError(f"unknown agent {brief(agent)}: the agents are {', '.join(self.possible_agents)}")
        return seat

    def observe(self, agent: str) -> Any:
        """Returns what an agent knows, as fresh arrays. Its mask is empty unless it is to act.

        Args:
            agent: Its name, such as `"player_0"`.
        """
        observation = self.game.observe(self._seat(agent), self.view.name)
        return observation["observation"] if self._flat else observation

    def _put_masks_in_infos(self, agents: Iterable[str]) -> None:
        for agent in agents:
            mask = self.game.observe(self._seats[agent], self.view.name)["action_mask"]
            self.infos[agent] = self.infos[agent] | {"action_mask": mask}

    def raw_action(self, action: Any) -> int:
        """Says which card or bid an action of this environment's view stands for now.

        Args:
            action: A legal action of the view, or the name of a legal move.

        Returns:
            The move's number in the raw view.
        """
        game = self.game
        number = self.rules.find_action(action)
        if isinstance(action, str) or self._is_raw:
            if number is not None and number in game.legal_actions():
                return number
        elif number is not None and 0 <= number < self.view.actions:
            raw_number = int(self.view.observe(game.packed).to_raw(np.array([number]))[0])
            if raw_number != NOT_OFFERED:
                return raw_number
        raise IllegalActionError(game.refusal(action, self.view.name))

    def view_action(self, raw_action: Any) -> int:
        """Turns a move, such as a bot's, into an action of this environment's view.

        Args:
            raw_action: A legal move, by name or by its number in the raw view.

        Returns:
            The view's action. In the canonical view, touching cards share one.
        """
        game = self.game
        number = self.rules.find_action(raw_action)
        if number not in game.legal_actions():
            raise IllegalActionError(game.refusal(raw_action))
        encoded = self.view.observe(game.packed)
        return int(self.view.from_raw(game.packed, encoded, np.array([number]))[0])

    def last(self, observe: bool = True) -> tuple[Observation | None, float, bool, bool, dict[str, Any]]:
        """Tells the agent to act where it stands.

        Args:
            observe: Whether to work out the observation. If False, it is None.

        Returns:
            Its observation, all that it was paid since its last move, `terminated`, `truncated` and its info.
        """
        game = self._game
        if game is None or not self.agents:
            raise SpadesError(NO_GAME)
        agent = self.agent_selection
        if observe is True and self._is_raw and not self._flat:  # The usual case skips the checks, for speed.
            observation: Observation | None = game._observe(self._seats[agent])
        elif observe is False:
            observation = None
        else:  # Anything but False asks for it: Tianshou passes itself.
            observation = self.observe(agent)
        return (
            observation,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """Yields the agent to act, until every agent has left.

        Args:
            max_iter: The most turns to yield.
        """
        if self._game is None:
            raise SpadesError("call reset() first")
        turns_left = real_number("max_iter", max_iter, -math.inf, math.inf)
        while self.agents and turns_left > 0:
            turns_left -= 1
            yield self.agent_selection

    def step(self, action: Any) -> None:
        """Makes the move of the agent to act. The move that ends a hand pays every agent, and deals the next.

        Args:
            action: An action of the view, or a move's name such as `"QS"` or `"bid-3"`. Once the episode is over,
                each agent steps once with None.
        """
        game = self._game
        if game is None or not self.agents:
            raise SpadesError(NO_GAME)
        if self._is_over:
            if action is not None:
                raise IllegalActionError("the game is over: the only legal action is None")
            self._was_dead_step(action)
            return

        agent = self.agent_selection
        was_illegal = False
        try:
            next_seat = game.step(action if self._is_raw else self.raw_action(action))
        except IllegalActionError:
            if not self._forgiving:
                raise
            was_illegal = True
            next_seat = game.step(kernels.random_action(game.packed))
        if self._forgiving:
            self.infos[agent] = {"illegal": was_illegal}

        self._cumulative_rewards[agent] = 0.0
        if self._last_step_paid:
            self.rewards = dict.fromkeys(self.agents, 0.0)
            self._last_step_paid = False
        if self.render_mode == "human":
            self.render()
        if next_seat is None:
            next_seat = self._end_hand(game)
        self.agent_selection = self.agents[next_seat]
        if self._flat:
            self._put_masks_in_infos({agent, self.agent_selection})

    def _end_hand(self, game: Game) -> int:
        """Pays every seat, deals again unless the episode is over, and returns the seat to act."""
        rewards = np.empty(self.rules.players)
        terminated, truncated = settle(game.packed, self._episode, rewards)
        self.rewards = dict(zip(self.agents, rewards.tolist(), strict=True))
        self._last_step_paid = True
        self._accumulate_rewards()
        self._is_over = terminated or truncated
        if self._is_over:
            self.terminations = dict.fromkeys(self.agents, terminated)
            self.truncations = dict.fromkeys(self.agents, truncated)
        else:
            self._earlier_hands.append(game.copy())
            game.next_hand()
        return game.turn or 0  # At the end, the agents leave in order from seat 0.

    def state(self) -> np.ndarray:
        """Returns the whole state, for a central critic: seat 0's raw observation, and then every seat's cards."""
        return self.game.state()

    def record(self) -> GameRecord:
        """Returns the episode so far, for `spades_env.write_records`."""
        present_hand = self.game
        hands = [HandRecord.of(game) for game in (*self._earlier_hands, present_hand)]
        single_hand = bool(self._episode["single_hand"][0])
        return GameRecord(self.rules, self._starting_scores, self._starting_bags, hands, single_hand=single_hand)

    def copy(self) -> "SpadesEnv":
        """Returns an independent environment that plays on identically. It shares only the spaces."""
        duplicate = copy.copy(self)
        duplicate._game = self.game.copy()
        duplicate._renderer = copy.copy(self._renderer)
        for name in ("agents", "rewards", "_cumulative_rewards", "terminations", "truncations", "_earlier_hands"):
            setattr(duplicate, name, getattr(self, name).copy())
        duplicate.infos = {agent: dict(info) for agent, info in self.infos.items()}
        return duplicate

    def resample(self, agent: str, seed: int | None = None) -> "SpadesEnv":
        """Returns a copy in which all that an agent cannot see is dealt afresh, in keeping with what it knows.

        Args:
            agent: The agent whose knowledge is kept, such as `"player_0"`.
            seed: The seed of the new deal and of later ones. With None, they are not repeatable.
        """
        duplicate = self.copy()
        seat = self._seats[one_of("agent", agent, self._seats)]
        duplicate._game = self.game.resample(seat, seed)
        return duplicate

    def render(self) -> str | np.ndarray | None:
        """Shows the table with every hand open: as text, as a picture or in a window, by the `render_mode`."""
        return self._renderer.render(self.game)

    def close(self) -> None:
        """Closes the window, if there is one."""
        self._renderer.close()
