"""The one sampler of hidden cards, which the endgame, `expert`, hints and reviews share."""

import numpy as np

from spades_agents.formats.hard_tier import shipped_belief
from spades_agents.policy.beliefs import Belief
from spades_agents.policy.policy import Policy
from spades_env.core.redeal import EVEN_ODDS, redeal_games
from spades_env.core.state import take_games


def belief_of(policy: Policy) -> Belief | None:
    """Returns the policy's own belief, or else the one that ships for its rules, if there is one."""
    return policy.belief or shipped_belief(policy.rules)


def holder_odds(policy: Policy, infostate: np.ndarray) -> np.ndarray:
    """Returns the odds of who holds each hidden card, for an array of one information state.

    They are even if the policy has no belief, and before the seat has seen its own cards.
    """
    belief = belief_of(policy)
    table = infostate["table"][0]
    has_seen_its_cards = table["seen"][table["turn"]]
    if belief is None or not has_seen_its_cards:
        return EVEN_ODDS
    return belief.odds(infostate)


def sample_deals(infostate: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Returns `deals` whole games that agree with one information state, drawn from the stream by these odds."""
    games = take_games(infostate, np.zeros(deals, int))
    seat = int(infostate["table"]["turn"][0])
    redeal_games(games, seat, odds, streams)
    return games
