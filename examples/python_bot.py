"""A bot of your own, in Python. From this folder: spades arena python_bot:make easy"""

import numpy as np

from spades_env import Rules

CARDS = 52  # The first 52 actions are the cards, and so are the first 52 numbers of the observation.
RANKS = 13
SPADES = 3  # The suits are in the order C, D, H, S.


class HighCards:
    """Bids its aces, kings and long spades, and always plays its highest card."""

    def __init__(self, rules: Rules) -> None:
        self.names = rules.action_names

    def act(self, observation: dict[str, np.ndarray]) -> int:
        legal = np.flatnonzero(observation["action_mask"])
        must_play_a_card = legal[0] < CARDS
        if must_play_a_card:
            return max(legal, key=lambda card: card % RANKS)
        if self.names[legal[0]] == "look":
            return legal[0]

        hand = observation["observation"][:CARDS].reshape(-1, RANKS)  # A row for each suit, from the two to the ace.
        aces_and_kings = hand[:, -2:].sum()
        long_spades = max(hand[SPADES].sum() - 3, 0)
        tricks = int(aces_and_kings + long_spades)
        wanted = self.names.index(f"bid-{max(tricks, 1)}")
        return min(legal, key=lambda bid: abs(bid - wanted))


def make(rules: Rules, seed: int | None) -> HighCards:
    return HighCards(rules)
