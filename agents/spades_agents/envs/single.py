"""The Gymnasium environment: one learning seat, with bots in the others."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from spades_agents.envs.seats import OtherSeats, final_infos
from spades_env import Game, GameRecord
from spades_env.core.episode import EPISODES
from spades_env.core.rules import RulesLike
from spades_env.envs import spaces
from spades_env.envs.aec import SpadesEnv
from spades_env.errors import flag, one_of

LEARNER = "player_0"
_ONLY_ROW = np.zeros(1, np.int64)


def _after_last_card(game: Game) -> Game | None:
    """A copy in which the hand is scored, if just one card is left to play."""
    if len(game.plays) != game.rules.players * game.rules.tricks - 1:
        return None
    scored = game.copy()
    scored.step(scored.legal_actions()[0])
    return scored


class SpadesGymEnv(gymnasium.Env[Any, Any]):
    """`Spades-v0`, in which seat 0 learns. A step runs on to its next turn, and pays all that it earned on the way.

    Args:
        partner: The bot in the learner's partner's seat, or a list from which each episode draws one. A bot is a name,
            or anything else that `play_match` takes as one.
        opponents: The bot in the opposing seats, or a list from which each episode draws one.
        rules: A preset's name, a rules file or a `Rules`.
        episode: `"game"` for a whole game, or `"hand"` for a single hand.
        reward: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        illegal: `"random"` replaces an illegal action with a legal one and sets `info["illegal"]`. With `"raise"` it
            is refused.
        max_hands: A game is truncated after this many hands. By default it is 100 beyond any `hand_limit`.
        flat: Whether the observation is the array alone, and not a dict with the action mask. The mask is always in
            `action_masks()` and in the info.
        render_mode: None, `"ansi"`, `"rgb_array"` or `"human"`.
        view: `"raw"`, `"canonical"` or `"history"`: how observations and actions are laid out.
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
        self.rules = self._aec.rules
        self.view = self._aec.view
        self.action_names = self._aec.action_names
        self.feature_names = self._aec.feature_names
        self.render_mode = self._aec.render_mode
        self._flat = flag("flat", flat)
        self._single_hand = one_of("episode", episode, EPISODES) == "hand"
        self.observation_space = spaces.observation_space(self.view, self._flat)
        self.action_space = spaces.action_space(self.view)
        self._others = OtherSeats(self.rules, 1, partner, opponents)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode, and lets the bots play up to the learner's first turn.

        Args:
            seed: The seed of the deals, of the draw of the bots, and of their own random choices.
            options: Any of `hands`, `dealer`, `scores` and `bags`, as for the PettingZoo environment.

        Returns:
            The observation and the info.
        """
        if seed is None:
            self._aec.reset(int(self.np_random.integers(2**63)), options)
            super().reset()
        else:
            self._aec.reset(seed, options)  # It goes first, because it checks the seed.
            super().reset(seed=int(seed))
        self._others.reseed(self.np_random)
        self._others.draw(np.zeros(1, int), self.np_random)
        self._illegal_moves = np.zeros(1, np.int64)
        observation, _, _, _, info = self._play_bots(illegal=False)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Makes the learner's move, and lets the bots play up to its next turn.

        Args:
            action: The number of an action in the view, or the name of a card or a bid.

        Returns:
            The observation, the reward, `terminated`, `truncated` and the info. The info has `illegal` and
            `action_mask`, and at the end of an episode also `is_success`, `scores` and `illegal_moves`.
        """
        self._move(action)
        illegal = self._aec.infos[LEARNER].get("illegal", False)
        if illegal:
            self._illegal_moves += 1
            self._others.warn_of_illegal_move()
        return self._play_bots(illegal)

    def _move(self, action: Any) -> None:
        """Makes any seat's move. If it ends the hand, the stateful bots are told."""
        scored_hand = _after_last_card(self._aec.game) if self._others.has_stateful_bots() else None
        self._aec.step(action)  # After the last card, this deals again at once.
        if scored_hand is not None:
            self._others.end_hands(scored_hand.packed)

    def _play_bots(self, illegal: bool) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Plays on to the learner's turn or the episode's end, and returns what `step` does."""
        aec = self._aec
        while (seat := aec.game.turn) not in (0, None):
            bot = self._others.bots[self._others.seats[0, seat]]
            (action,) = self._others.referee.actions(bot, aec.game.packed, _ONLY_ROW)
            self._move(self.rules.action_names[action])  # It is a raw action, whose name means the same in every view.

        seen, reward, terminated, truncated, _ = aec.last()
        assert seen is not None
        info = {"illegal": illegal, "action_mask": seen["action_mask"].copy()}
        if terminated or truncated:
            final = final_infos(aec.game.packed, self.rules.teams, self._single_hand, self._illegal_moves)
            info |= {name: values[0].tolist() for name, values in final.items()}
        observation = seen["observation"] if self._flat else seen
        return observation, reward, terminated, truncated, info

    def set_bots(self, partner: Any = None, opponents: Any = None) -> None:
        """Replaces the bots, from the next episode on.

        Args:
            partner: A bot or a list of bots. None keeps the present ones.
            opponents: A bot or a list of bots. None keeps the present ones.
        """
        self._others.offer(partner, opponents)

    def raw_action(self, action: Any) -> int:
        """Returns the raw action that an `action` of the view stands for in the present position."""
        return self._aec.raw_action(action)

    def view_action(self, raw_action: Any) -> int:
        """Returns the action of the view that stands for a `raw_action` in the present position."""
        return self._aec.view_action(raw_action)

    @property
    def game(self) -> Game:
        """The game in play, with every hand in it."""
        return self._aec.game

    def action_masks(self) -> np.ndarray:
        """Returns a boolean for each action, which says whether the learner may take it now."""
        return self._aec.observe(LEARNER)["action_mask"].astype(bool)

    @property
    def scores(self) -> list[int]:
        """Each team's score. The learner's team is the first."""
        return self._aec.scores

    @property
    def bags(self) -> list[int]:
        """The bags that each team carries."""
        return self._aec.bags

    @property
    def winner(self) -> int | None:
        """The team that has won the game, or None."""
        return self._aec.winner

    def record(self) -> GameRecord:
        """Returns the record of the episode so far."""
        return self._aec.record()

    def render(self) -> Any:
        """Shows the table, as `render_mode` says."""
        return self._aec.render()

    def close(self) -> None:
        """Closes any window, and any process that a bot holds."""
        self._aec.close()
        self._others.close()
