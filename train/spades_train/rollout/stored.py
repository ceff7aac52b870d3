"""The learner's decisions, and all that the networks read at each. Every array has a row for each decision."""

from typing import NamedTuple

import numpy as np

from spades_env.views.view import View
from spades_train.rollout.decisions import DECISION
from spades_train.rollout.privileged import privileged_features
from spades_train.rollout.rows import Rows

NO_ROW = -1


def smallest_dtype(view: View) -> str:
    """The type to store the view's observations in: bytes if it has quantised features, and otherwise float32."""
    return "uint8" if "uint8" in view.dtypes else "float32"


class Stored(NamedTuple):
    """Decisions that were made in a view."""

    view: View
    decisions: np.ndarray  # DECISION records
    masks: np.ndarray  # the legal actions
    critic_inputs: Rows  # the canonical features, followed by the privileged ones
    other_observations: Rows | None  # what the policy read, unless that is the canonical features

    @classmethod
    def with_room_for(cls, view: View, rows: int) -> "Stored":
        """Arrays of zeros. The system gives them memory only as they are written."""
        critic_columns = view.canonical.size + len(privileged_features(view))
        other_observations = None
        if view.name != view.canonical.name:
            other_observations = Rows.whole(np.zeros((rows, view.size), smallest_dtype(view)))
        return cls(
            view=view,
            decisions=np.zeros(rows, DECISION),
            masks=np.zeros((rows, view.actions), np.int8),
            critic_inputs=Rows.whole(np.zeros((rows, critic_columns), np.uint8)),
            other_observations=other_observations,
        )

    @property
    def features(self) -> Rows:
        """The canonical features, which the belief reads."""
        return Rows(self.critic_inputs.stored, self.view.canonical.size)

    @property
    def observations(self) -> Rows:
        """What the policy read."""
        return self.features if self.other_observations is None else self.other_observations

    def take(self, rows: np.ndarray) -> np.ndarray:
        """A copy of these decisions. It is quicker than `decisions[rows]`, which copies field by field."""
        return self.decisions.view(f"V{DECISION.itemsize}").take(rows).view(DECISION)

    def copy_of(self, rows: np.ndarray) -> "Stored":
        """These rows, in arrays of their own."""
        other_observations = None
        if self.other_observations is not None:
            other_observations = Rows.whole(self.other_observations.stored[rows])
        critic_inputs = Rows.whole(self.critic_inputs.stored[rows])
        return Stored(self.view, self.take(rows), self.masks[rows], critic_inputs, other_observations)

    def held_bytes(self, rows: np.ndarray) -> np.ndarray:
        """(rows, other seats, cards): how much of each card's copies each seat holds, from 0 to STEPS."""
        other_seats = self.view.rules.players - 1
        cards = self.view.canonical.cards
        start = self.features.columns  # The other seats' cards are the first of the privileged features.
        held = self.critic_inputs.stored[rows, start : start + other_seats * cards]
        return held.reshape(len(rows), other_seats, cards)

    def next_rows(self, size: int) -> np.ndarray:
        """For each of the first `size` rows, that of the same seat's next decision in the hand, or NO_ROW."""
        decisions = self.decisions[:size]
        seat_keys = decisions["game"] * self.view.rules.players + decisions["seat"]
        by_seat = np.argsort(seat_keys, kind="stable")  # Each seat's rows stay in order of play.
        earlier, later = by_seat[:-1], by_seat[1:]
        is_same_seat = seat_keys[earlier] == seat_keys[later]
        next_rows = np.full(size, NO_ROW)
        next_rows[earlier[is_same_seat]] = later[is_same_seat]
        return next_rows
