"""The AEC environment in words."""

import string
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from spades_env.core.rules import Rules
from spades_env.envs.aec import SpadesEnv
from spades_env.prompts import MAX_PROMPT, MAX_REPLY, Goal, prompt_for, read_reply, reply_for


class Replies(spaces.Text):
    """Text in any alphabet. A sample names a move, since random characters never would."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(MAX_REPLY, min_length=0, charset=string.printable)
        self._rules = rules

    def contains(self, reply: Any) -> bool:
        """Whether `reply` is text within the limit on its length."""
        return isinstance(reply, str) and len(reply) <= self.max_length

    def sample(self, mask: np.ndarray | None = None) -> str:  # type: ignore[override]
        """Returns a reply that names a random move, of those that an info's `action_mask` allows if one is given."""
        actions = spaces.Discrete(len(self._rules.action_names), seed=self.np_random)
        return reply_for(self._rules, int(actions.sample(mask)))


class SpadesTextEnv(SpadesEnv):
    """The AEC environment with prompts for observations and replies for actions. `spades_env.text_env` makes one."""

    metadata: ClassVar[dict[str, Any]] = SpadesEnv.metadata | {"name": "spades_text_v0"}

    def __init__(self, episode: str = "game", reward: str = "margin", **options: Any) -> None:
        super().__init__(episode=episode, reward=reward, flat=True, **options)
        self._goal = Goal.of_episode(episode, reward)
        self._is_raw = False  # Every action then goes through `raw_action`.
        self.observation_spaces = {
            agent: spaces.Text(MAX_PROMPT, charset=string.printable) for agent in self.possible_agents
        }
        self.action_spaces = {agent: Replies(self.rules) for agent in self.possible_agents}  # type: ignore[misc]

    def observe(self, agent: str) -> str:
        """Returns an agent's prompt. It asks for a move only if that agent is to act.

        Args:
            agent: Its name, such as `"player_0"`.
        """
        return prompt_for(self.game, self._seat(agent), self._goal)

    def raw_action(self, action: Any) -> int:
        """Says which move a reply names. Unless that is exactly one legal move, an `IllegalActionError` says why.

        Args:
            action: The reply.
        """
        return read_reply(self.game, action)

    def view_action(self, raw_action: Any) -> str:  # type: ignore[override]
        """Turns a move, such as a bot's, into a reply.

        Args:
            raw_action: A legal move, by name or by its number in the raw view.
        """
        return reply_for(self.rules, super().view_action(raw_action))

    def _put_masks_in_infos(self, agents: Iterable[str]) -> None:
        super()._put_masks_in_infos(agents)
        for agent in agents:
            info = self.infos[agent]
            info["legal_moves"] = [self.action_names[action] for action in np.flatnonzero(info["action_mask"])]
