"""A bot of your own, in Python. From this folder: spades arena python_bot:make easy"""

import numpy as np

from spades_env import Rules


class HighCards:
    """Bids its aces, kings and long spades, and always plays its highest card."""

    def __init__(self, rules: Rules) -> None:
        self.names = rules.action_names

    def act(self, observation: dict[str, np.ndarray]) -> int:
        legal = np.flatnonzero(observation["action_mask"])
        if legal[0] < 52:
            return max(legal, key=lambda card: card % 13)
        if self.names[legal[0]] == "look":
            return legal[0]
        hand = observation["observation"][:52].reshape(4, 13)  # suits C D H S, ranks 2 to A
        tricks = int(hand[:, -2:].sum() + max(hand[3].sum() - 3, 0))
        wanted = self.names.index(f"bid-{max(tricks, 1)}")
        return min(legal, key=lambda bid: abs(bid - wanted))


def make(rules: Rules, seed: int | None) -> HighCards:
    return HighCards(rules)
