"""The one form of a policy, whatever it came from."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from spades_agents.base import BotError, OtherRulesError
from spades_agents.policy.beliefs import Belief
from spades_agents.policy.coverage import Coverage, check_coverage, gap_in
from spades_agents.policy.layouts import Layers
from spades_agents.policy.networks import Network
from spades_env import Rules, get_view
from spades_env.errors import SpadesError, fault, flag, whole_number
from spades_env.views.view import View

Scores = Callable[[np.ndarray, np.ndarray], Any]
"""From a batch of observations and masks in some view to a score for each action."""
MOST_TRICKS = 6
"""That can be searched."""
PLAY_SETTINGS = ("endgame", "sound_bids", "card_conventions")
"""The fields of a policy that say how it is played. They are stored with it, and `load` can replace them."""
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True, eq=False)
class Policy:
    """A view, a scoring function and its metadata. The view may be that of wider rules than those being played."""

    view: View
    scores: Scores
    rules: Rules
    covers: Coverage = field(default_factory=dict)
    """The other rules that it plays, through `under`."""
    sound_bids: bool = False
    """Whether a bid that is wrong whatever the other hands hold is ruled out."""
    endgame: int = 0
    """In so many last tricks, a bot checks its cards by solving deals that the belief draws."""
    card_conventions: bool = False
    """Whether it leads the highest of touching cards and otherwise plays the lowest, whichever its view offers."""
    belief: Belief | None = None
    """With none, search uses the shipped one for the table."""
    critic: Layers = field(default_factory=list)
    """Kept for fine-tuning. No bot uses it."""
    provenance: dict[str, Any] = field(default_factory=dict)
    sha256: str | None = None
    source: str | None = None
    installed: bool = False

    def __post_init__(self) -> None:
        check_coverage(self.covers)
        check_endgame(self.endgame, self.rules)
        # NumPy's numbers become Python's, which files and results can hold as JSON.
        object.__setattr__(self, "endgame", int(self.endgame))
        object.__setattr__(self, "sound_bids", flag("sound_bids", self.sound_bids))
        object.__setattr__(self, "card_conventions", flag("card_conventions", self.card_conventions))

    def play_settings(self) -> dict[str, Any]:
        """Its value for each of PLAY_SETTINGS."""
        return {key: getattr(self, key) for key in PLAY_SETTINGS}

    def under(self, rules: Rules) -> "Policy":
        """The policy for some rules that it covers."""
        if rules == self.rules:
            return self
        other = f"{self.source or 'the policy'} was trained for other rules ({self.rules.name})"
        if gap := gap_in(self.covers, self.rules, rules):
            raise OtherRulesError(f"{other}: {gap}")
        view, belief = get_view(self.view.name, rules), self.belief and self.belief.under(rules)
        if isinstance(self.scores, Network):
            critic = self.critic if view.feature_names == self.view.feature_names else []
            return replace(self, view=view, scores=self.scores.on(view), rules=rules, belief=belief, critic=critic)
        if not self.view.shows(view):
            raise OtherRulesError(f"{other}: its network has no place for the cards and bids of these")
        return replace(self, rules=rules, belief=belief)


def check_endgame(tricks: Any, rules: Rules) -> None:
    if whole_number("endgame", tricks, 0, MOST_TRICKS) and (rules.players, rules.teams, rules.decks) != (4, 2, 1):
        raise SpadesError("endgame needs four players in two teams, and one deck")


def checked_scores(scores: Scores, observation: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
    """Calls a function that is not ours."""
    try:
        answer = scores(observation, action_mask.copy())
        found = np.asarray(answer.detach().cpu().float() if hasattr(answer, "detach") else answer, np.float32)
    except Exception as error:
        raise BotError(f"the policy failed with {fault(error)}") from error
    if found.shape != action_mask.shape:
        raise BotError(f"the policy gave scores of shape {found.shape}, not {action_mask.shape}")
    if np.isnan(found[action_mask.view(bool)]).any():
        raise BotError("the policy gave NaN as the score of a legal move")
    return found


def _one_at_a_time(scores: Scores, observation: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
    with _ONE_AT_A_TIME:  # The arena has threads, and the function may have state.
        return checked_scores(scores, observation, action_mask)


def function_policy(view: View, scores: Scores) -> Policy:
    return Policy(view, partial(_one_at_a_time, scores), view.rules)
