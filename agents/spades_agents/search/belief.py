"""Deals of the hidden cards, weighted by the policy's belief about who holds each."""

import numpy as np

from spades_agents.neural.bot import softmax
from spades_agents.neural.facts import depth, ladder
from spades_agents.neural.features import Encoded, Encoder, encode, new_encoded, new_encoder, policy_ramps
from spades_agents.neural.policy import Policy, forward
from spades_env.compiled.jit import kernel
from spades_env.core.cards import CARDS
from spades_env.core.hidden import EVEN_ODDS, redeal_games
from spades_env.core.state import take_games
from spades_env.errors import SpadesError

DOUBT = 0.03
"""This much of every belief is spread evenly, because other players do not share the policy's habits."""


@kernel
def _locate_cards(views: np.ndarray, encoder: Encoder, encoded: Encoded, places: np.ndarray) -> None:
    """Encodes one view, and writes where each card lies among the belief's outputs."""
    encode(views[0], encoder, encoded, 0)
    for card in range(CARDS):
        places[card] = 13 * encoder.slots[card // 13] + depth(ladder(views[0].table), card)


def holder_odds(policy: Policy, view: np.ndarray) -> np.ndarray:
    """(seats, cards): how likely each seat is to hold each card that the seat to act cannot see."""
    table, players = view["table"][0], policy.rules.players
    if not policy.belief or not table["seen"][table["turn"]]:
        return EVEN_ODDS
    encoded, places = new_encoded(policy.rules, 1), np.empty(CARDS, np.int64)
    _locate_cards(view, new_encoder(policy_ramps(policy.rules)[0]), encoded, places)
    chances = softmax(forward(policy.belief, encoded.inputs).reshape(players - 1, CARDS).T).T[:, places]
    odds = np.ones((players, CARDS), np.float32)
    odds[(table["turn"] + np.arange(1, players)) % players] = (1 - DOUBT) * chances + DOUBT / (players - 1)
    return odds


def sample_deals(view: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Whole games that agree with one view."""
    games = take_games(view, np.zeros(deals, int))
    if not redeal_games(games, int(view["table"]["turn"][0]), odds, streams):
        raise SpadesError("no deal of the hidden cards fits the suits that the players have shown they lack")
    return games
