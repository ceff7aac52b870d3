"""The one sampler of hidden cards, which the endgame, `expert`, hints and reviews share."""

import numpy as np

from spades_agents.formats.hard_tier import shipped_belief
from spades_agents.policy.beliefs import Belief
from spades_agents.policy.policy import Policy
from spades_env.core.redeal import EVEN_ODDS, redeal_games
from spades_env.core.state import take_games


def belief_of(policy: Policy) -> Belief | None:
    return policy.belief or shipped_belief(policy.rules)


def holder_odds(policy: Policy, infostate: np.ndarray) -> np.ndarray:
    """Those of one position. They are even with no belief, and before the seat has seen its cards."""
    table, belief = infostate["table"][0], belief_of(policy)
    return belief.odds(infostate) if belief and table["seen"][table["turn"]] else EVEN_ODDS


def sample_deals(infostate: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Whole games that agree with one infostate."""
    games = take_games(infostate, np.zeros(deals, int))
    redeal_games(games, int(infostate["table"]["turn"][0]), odds, streams)
    return games
