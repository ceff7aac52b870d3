"""The method as the player of the learner's seats."""

import numpy as np

from spades_env.views.view import Encoded, View
from spades_train.learning.checked_hooks import checked_chances
from spades_train.methods.base import Method, masked
from spades_train.methods.batch import Decisions
from spades_train.networks.runners import Inputs, Runner
from spades_train.rollout.collect import Chooser, Seating
from spades_train.rollout.rows import Rows


def chooser_of(method: Method, view: View, inputs: Inputs, has_started: bool) -> Chooser:
    """A chooser that asks the method's `act`. Each call is one round trip to the device.

    A method that has not started, as while the policy waits for its critic, is played by the default `act`.
    """
    hardware = inputs.hardware

    def by_act(seating: Seating, rows: np.ndarray, seen: Encoded) -> np.ndarray:
        decisions = Decisions(
            observation=inputs(Rows(seen.observation, view.size)),
            action_mask=hardware.send(seen.action_mask.astype(bool)),
            seat=hardware.send(seating.games["table"]["turn"][rows].astype(np.int64)),
            hand=hardware.send(seating.hands[rows].astype(np.int64)),
        )
        with hardware.inference():
            return checked_chances(method, "act", decisions.action_mask, decisions)

    def by_behaviour(_seating: Seating, _rows: np.ndarray, seen: Encoded) -> np.ndarray:
        """What the default `act` does, through a `Runner`, which is quicker."""
        action_mask = hardware.send(seen.action_mask.astype(bool))
        with hardware.inference():
            scores = Runner(method.policy, inputs).outputs(Rows(seen.observation, view.size))
            return checked_chances(method, "behaviour", action_mask, masked(scores, action_mask), action_mask)

    if type(method).act is Method.act or not has_started:
        return Chooser(by_behaviour, takes_parts=hardware.splits_networks)
    return Chooser(by_act, takes_parts=False)
