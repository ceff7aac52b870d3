"""Deals of the hidden cards, weighted by the policy's belief about who holds each."""

import numpy as np

from spades_agents.neural.architectures import forward, ladder_view
from spades_agents.neural.foreign_policy import AnyPolicy
from spades_agents.neural.tags import MARK_COLUMNS
from spades_env.compiled.bits import lowest
from spades_env.compiled.jit import kernel
from spades_env.core.bidding import seat_after
from spades_env.core.cards import STRENGTHS
from spades_env.core.redeal import EVEN_ODDS, redeal_games
from spades_env.core.state import take_games
from spades_env.views.canonical.choices import card_action
from spades_env.views.canonical.features import STEPS

DOUBT = 0.03
"""This much of every belief is spread evenly, because other players do not share the policy's habits."""


@kernel
def _write_odds(views: np.ndarray, slots: np.ndarray, scores: np.ndarray, odds: np.ndarray) -> None:
    """`scores` is (views, other seats, the belief's cards)."""
    others = scores.shape[1]
    for row in range(len(views)):
        table, cards = views[row].table, views[row].table.live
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


def believed_odds(policy: AnyPolicy, views: np.ndarray) -> np.ndarray:
    """(views, seats, cards): how likely each seat is to hold each card that the seat to act cannot see."""
    seen, players = ladder_view(policy.belief_view).observe(views), policy.rules.players
    scores = forward(policy.belief, seen.observation[:, MARK_COLUMNS:] * STEPS).reshape(len(views), players - 1, -1)
    odds = np.ones((len(views), players, STRENGTHS), np.float32)
    _write_odds(views, seen.slots, scores, odds)
    return odds


def holder_odds(policy: AnyPolicy, view: np.ndarray) -> np.ndarray:
    """Those of one view. They are even with no belief, and before the seat has seen its cards."""
    table = view["table"][0]
    return believed_odds(policy, view)[0] if policy.belief and table["seen"][table["turn"]] else EVEN_ODDS


def sample_deals(view: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Whole games that agree with one view."""
    games = take_games(view, np.zeros(deals, int))
    redeal_games(games, int(view["table"]["turn"][0]), odds, streams)
    return games
