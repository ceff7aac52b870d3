"""Beliefs about the hidden cards. Each gives the odds by which `redeal` weights its deals."""

import math

import numpy as np

from spades_agents.policy.clues import COUNTED, INPUTS, OUTPUTS, SETS, find_clues
from spades_agents.policy.layouts import Layers, belief_names, moved
from spades_agents.policy.networks import check_residual
from spades_agents.policy.residual import Forward
from spades_env import Rules, get_view
from spades_env.core.bidding import seat_after
from spades_env.core.cards import STRENGTHS
from spades_env.core.redeal import MOST_SETS, ODDS
from spades_env.core.rules import MAX_PLAYERS
from spades_env.errors import SpadesError
from spades_env.jit.bits import count, lowest
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.views.canonical.choices import card_action
from spades_env.views.view import View

DOUBT = 0.03
"""This much of a summary's belief is spread evenly, because other players do not share the policy's habits."""
SUREST = 12.0
"""In log-odds."""
CLUES = "clues"


@kernel
def _write_shares(infostates: np.ndarray, slots: np.ndarray, scores: np.ndarray, odds: np.ndarray) -> None:
    """`scores` is (positions, other seats, the belief's cards)."""
    others = scores.shape[1]
    for row in range(len(infostates)):
        table, cards, own = infostates[row].table, infostates[row].table.live, odds[row]
        own.weighted = True
        while cards:
            card, total, best = lowest(cards), 0.0, -np.inf
            cards &= cards - 1
            believed = scores[row, :, card_action(table, slots[row], card)]
            for score in believed:
                best = max(best, score)
            for score in believed:
                total += np.exp(score - best)
            own.cards[table.turn, card] = 1
            for other in range(others):
                share = np.exp(believed[other] - best) / total
                own.cards[seat_after(table, table.turn, other + 1), card] = (1 - DOUBT) * share + DOUBT / others


class Summary:
    """A residual network that reads the canonical features, and scores each other seat as the holder of each card."""

    def __init__(self, view: View, layers: Layers) -> None:
        self.view, self.layers, self.reads = view.slotted, layers, view.slotted.name
        check_residual("belief", layers, *map(len, belief_names(view)))
        self._forward = Forward(layers)

    def odds(self, infostates: np.ndarray) -> np.ndarray:
        seen, odds = self.view.observe(infostates), np.zeros(len(infostates), ODDS)
        scores = np.ascontiguousarray(self._forward(seen.observation)).reshape(len(infostates), -1, self.view.cards)
        _write_shares(infostates, seen.slots, scores, odds)
        return odds

    def under(self, rules: Rules) -> "Summary":
        view = get_view(self.view.name, rules)
        return Summary(view, moved(self.layers, belief_names(self.view), belief_names(view)))


@helper
def _add_set(odds: Record, seat: int, cards: int, least: int, log_odds: float) -> None:
    size = odds.set_count[seat]
    for index in range(size):
        if odds.sets[seat, index] == cards and odds.least[seat, index] == least:
            odds.log_odds[seat, index] += log_odds
            return
    if size < MOST_SETS:
        odds.sets[seat, size], odds.least[seat, size], odds.log_odds[seat, size] = cards, least, log_odds
        odds.set_count[seat] += 1


@kernel
def _weigh_clues(clues: np.ndarray, outputs: np.ndarray, odds: np.ndarray) -> None:
    for row in range(len(clues)):
        clue, own = clues[row], odds[clues[row].position]
        for index in range(SETS):
            cards, log_odds = clue.sets[index], outputs[row, index]
            if index < COUNTED and count(cards) >= clue.least[index]:
                if count(cards) == 1:
                    log_odds += outputs[row, SETS + index]
                else:
                    _add_set(own, clue.seat, cards, clue.least[index], outputs[row, SETS + index])
            while cards:
                own.cards[clue.seat, lowest(cards)] += log_odds
                cards &= cards - 1
    for own in odds:
        own.weighted = True
        for seat in range(MAX_PLAYERS):
            for card in range(STRENGTHS):
                log_odds = own.cards[seat, card]
                own.cards[seat, card] = math.exp(min(max(log_odds, -SUREST), SUREST)) if log_odds else 1


def odds_from_clues(positions: int, clues: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    odds = np.zeros(positions, ODDS)
    _weigh_clues(clues, np.ascontiguousarray(outputs), odds)
    return odds


class Reader:
    """A residual network that reads the hand so far, clue by clue. Its odds are for whole hands, not card by card."""

    reads = CLUES

    def __init__(self, layers: Layers) -> None:
        check_residual("belief", layers, INPUTS, OUTPUTS)
        self.layers, self._forward = layers, Forward(layers)

    def odds(self, infostates: np.ndarray) -> np.ndarray:
        clues, inputs = find_clues(infostates)
        return odds_from_clues(len(infostates), clues, self._forward(inputs))

    def under(self, rules: Rules) -> "Reader":
        return self


Belief = Summary | Reader


def make_belief(reads: str, rules: Rules, layers: Layers) -> Belief:
    """`reads` is CLUES, or the name of a view."""
    if reads == CLUES and rules.decks > 1:
        raise SpadesError("a belief that reads clues needs rules with one deck")
    return Reader(layers) if reads == CLUES else Summary(get_view(reads, rules), layers)
