"""Deals of the hidden cards, weighted by the policy's belief about who holds each."""

import numpy as np

from spades_agents.formats.hard_tier import shipped_belief
from spades_agents.policy.networks import Belief
from spades_agents.policy.policy import Policy
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import kernel
from spades_env.packed import EVEN_ODDS, STRENGTHS, card_action, redeal_games, seat_after, take_games

DOUBT = 0.03
"""This much of every belief is spread evenly, because other players do not share the policy's habits."""


@kernel
def _write_odds(infostates: np.ndarray, slots: np.ndarray, scores: np.ndarray, odds: np.ndarray) -> None:
    """`scores` is (positions, other seats, the belief's cards)."""
    others = scores.shape[1]
    for row in range(len(infostates)):
        table, cards = infostates[row].table, infostates[row].table.live
        while cards:
            card, total, best = lowest(cards), 0.0, -np.inf
            cards &= cards - 1
            believed = scores[row, :, card_action(table, slots[row], card)]
            for score in believed:
                best = max(best, score)
            for score in believed:
                total += np.exp(score - best)
            for other in range(others):
                share = np.exp(believed[other] - best) / total
                odds[row, seat_after(table, table.turn, other + 1), card] = (1 - DOUBT) * share + DOUBT / others


def belief_of(policy: Policy) -> Belief | None:
    return policy.belief or shipped_belief(policy.rules)


def believed_odds(belief: Belief, infostates: np.ndarray) -> np.ndarray:
    """(positions, seats, cards): how likely each seat is to hold each card that the seat to act cannot see."""
    seen = belief.view.observe(infostates)
    odds = np.ones((len(infostates), belief.view.rules.players, STRENGTHS), np.float32)
    _write_odds(infostates, seen.slots, belief(seen.observation), odds)
    return odds


def holder_odds(policy: Policy, infostate: np.ndarray) -> np.ndarray:
    """Those of one position. They are even with no belief, and before the seat has seen its cards."""
    table, belief = infostate["table"][0], belief_of(policy)
    return believed_odds(belief, infostate)[0] if belief and table["seen"][table["turn"]] else EVEN_ODDS


def sample_deals(infostate: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Whole games that agree with one infostate."""
    games = take_games(infostate, np.zeros(deals, int))
    redeal_games(games, int(infostate["table"]["turn"][0]), odds, streams)
    return games
