"""Deals of the hidden cards, weighted by the policy's belief about who holds each."""

import numpy as np

from spades_agents.neural.architectures import forward, ladder_view
from spades_agents.neural.bot import AnyPolicy, softmax
from spades_agents.neural.tags import MARK_COLUMNS
from spades_env.compiled.bits import has
from spades_env.compiled.jit import kernel
from spades_env.core.cards import STRENGTHS
from spades_env.core.redeal import EVEN_ODDS, redeal_games
from spades_env.core.state import take_games
from spades_env.views.canonical.choices import card_action
from spades_env.views.canonical.features import STEPS

DOUBT = 0.03
"""This much of every belief is spread evenly, because other players do not share the policy's habits."""


@kernel
def _locate_cards(views: np.ndarray, slots: np.ndarray, places: np.ndarray) -> None:
    """Writes where each unplayed card lies among the belief's outputs."""
    for card in range(STRENGTHS):
        places[card] = card_action(views[0].table, slots, card) if has(views[0].table.live, card) else 0


def holder_odds(policy: AnyPolicy, view: np.ndarray) -> np.ndarray:
    """(seats, cards): how likely each seat is to hold each card that the seat to act cannot see."""
    table, players = view["table"][0], policy.rules.players
    if not policy.belief or not table["seen"][table["turn"]]:
        return EVEN_ODDS
    seen, places = ladder_view(policy.view).observe(view), np.empty(STRENGTHS, np.int64)
    _locate_cards(view, seen.slots[0], places)
    scores = forward(policy.belief, seen.observation[:, MARK_COLUMNS:] * STEPS).reshape(players - 1, -1)
    odds = np.ones((players, STRENGTHS), np.float32)
    others = (table["turn"] + np.arange(1, players)) % players
    odds[others] = (1 - DOUBT) * softmax(scores.T).T[:, places] + DOUBT / (players - 1)
    return odds


def sample_deals(view: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Whole games that agree with one view."""
    games = take_games(view, np.zeros(deals, int))
    redeal_games(games, int(view["table"]["turn"][0]), odds, streams)
    return games
