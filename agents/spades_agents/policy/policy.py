"""The one form of a policy, whatever it came from."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from spades_agents.base import BotError, OtherRulesError
from spades_agents.policy.beliefs import Belief
from spades_agents.policy.coverage import Coverage, check_coverage, gap_in, readable_in
from spades_agents.policy.layouts import Layers
from spades_agents.policy.networks import Network
from spades_env import Rules
from spades_env.errors import SpadesError, fault, flag, whole_number
from spades_env.views.view import View

Scores = Callable[[np.ndarray, np.ndarray], Any]
"""From a batch of observations and masks in some view to a score for each action."""
MOST_TRICKS = 6
"""The most last tricks that can be searched."""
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
    """The number of last tricks in which a bot checks its cards, by solving deals that the belief draws."""
    card_conventions: bool = False
    """Whether it leads the highest of touching cards and otherwise plays the lowest, whichever its view offers."""
    belief: Belief | None = None
    """With none, search uses the shipped one for the table."""
    critic: Layers = field(default_factory=list)
    """Kept for fine-tuning. No bot uses it."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """How it was trained."""
    sha256: str | None = None
    """The hash of the weights that play."""
    source: str | None = None
    """The file that it was read from."""
    installed: bool = False
    """Whether it is the user's own `hard`."""

    def __post_init__(self) -> None:
        check_coverage(self.covers)
        check_endgame(self.endgame, self.rules)
        object.__setattr__(self, "covers", readable_in(self.view, self.covers))
        # NumPy's numbers become Python's, which files and results can hold as JSON.
        object.__setattr__(self, "endgame", int(self.endgame))
        object.__setattr__(self, "sound_bids", flag("sound_bids", self.sound_bids))
        object.__setattr__(self, "card_conventions", flag("card_conventions", self.card_conventions))

    def play_settings(self) -> dict[str, Any]:
        """Its value for each of PLAY_SETTINGS."""
        return {key: getattr(self, key) for key in PLAY_SETTINGS}

    def under(self, rules: Rules) -> "Policy":
        """The policy for other rules. It raises `OtherRulesError` unless it supports them."""
        if rules == self.rules:
            return self
        refusal = f"{self.source or 'the policy'} was trained for other rules ({self.rules.name})"
        gap = gap_in(self.covers, self.rules, rules)
        if gap is not None:
            raise gap.error(f"{refusal}: {gap}")
        view = self.view.under(rules)
        belief = self.belief.under(view.rules) if self.belief else None
        if isinstance(self.scores, Network):
            critic = self.critic if view.feature_names == self.view.feature_names else []
            return replace(self, view=view, scores=self.scores.on(view), rules=rules, belief=belief, critic=critic)
        if not self.view.shows(view):
            raise OtherRulesError(f"{refusal}: its network has no place for the cards and bids of these")
        return replace(self, rules=rules, belief=belief)


def check_endgame(tricks: Any, rules: Rules) -> None:
    """Refuses a number of last tricks that cannot be searched under these rules."""
    searches = whole_number("endgame", tricks, 0, MOST_TRICKS) > 0
    if searches and (rules.players, rules.teams, rules.decks) != (4, 2, 1):
        raise SpadesError("endgame needs four players in two teams, and one deck")


def checked_scores(scores: Scores, observation: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
    """Calls a scoring function that is not ours, and raises `BotError` unless it gives a score for each action."""
    try:
        answer = scores(observation, action_mask.copy())
        if hasattr(answer, "detach"):  # It is a torch tensor.
            answer = answer.detach().cpu().float()
        given = np.asarray(answer, np.float32)
    except Exception as error:
        raise BotError(f"the policy failed with {fault(error)}") from error
    if given.shape != action_mask.shape:
        raise BotError(f"the policy gave scores of shape {given.shape}, not {action_mask.shape}")
    if np.isnan(given[action_mask.view(bool)]).any():
        raise BotError("the policy gave NaN as the score of a legal move")
    return given


def _one_at_a_time(scores: Scores, observation: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
    with _ONE_AT_A_TIME:  # The arena has threads, and the function may have state.
        return checked_scores(scores, observation, action_mask)


def function_policy(view: View, scores: Scores) -> Policy:
    """A policy from a user's scoring function, which is checked and is never called by two threads at once."""
    return Policy(view, partial(_one_at_a_time, scores), view.rules)
