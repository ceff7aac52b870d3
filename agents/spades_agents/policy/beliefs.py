"""Beliefs about the hidden cards. Each gives the odds by which `redeal` weights its deals.

There are two kinds. A `Summary` reads the position's features, and says for each card how likely each other seat is
to hold it. A `Reader` judges each bid and card of the hand on its own (see `clues.py`) and adds up the log-odds, which
lets it also speak of whole sets of cards, as in "this seat has no winner".
"""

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
MOST_LOG_ODDS = 12.0
"""A reader is never surer than this, either way, of where one card lies."""
CLUES = "clues"
"""What a `Reader` reads. A `Summary` gives the name of its view in the same place."""


@helper
def _share_card(table: Record, card: int, scores: np.ndarray, odds: Record) -> None:
    """Writes each other seat's chance of holding the card: the softmax of their scores, with some doubt mixed in."""
    others = len(scores)
    best_score = -np.inf
    for score in scores:
        best_score = max(best_score, score)
    total = 0.0
    for score in scores:
        total += np.exp(score - best_score)

    odds.cards[table.turn, card] = 1
    for other in range(others):
        share = np.exp(scores[other] - best_score) / total
        seat = seat_after(table, table.turn, other + 1)
        odds.cards[seat, card] = (1 - DOUBT) * share + DOUBT / others


@kernel
def _write_shares(infostates: np.ndarray, slots: np.ndarray, scores: np.ndarray, odds: np.ndarray) -> None:
    """`scores` is (positions, other seats from the left, the canonical view's cards)."""
    for row in range(len(infostates)):
        table = infostates[row].table
        odds[row].weighted = True
        cards = table.live
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            _share_card(table, card, scores[row, :, card_action(table, slots[row], card)], odds[row])


class Summary:
    """A residual network that reads the canonical features, and scores each other seat as the holder of each card."""

    def __init__(self, view: View, layers: Layers) -> None:
        self.view = view.canonical
        self.reads = self.view.name
        self.layers = layers
        input_names, output_names = belief_names(view)
        check_residual("belief", layers, len(input_names), len(output_names))
        self._forward = Forward(layers)

    def odds(self, infostates: np.ndarray) -> np.ndarray:
        """Returns a record of `ODDS` for each information state."""
        seen = self.view.observe(infostates)
        outputs = np.ascontiguousarray(self._forward(seen.observation))
        scores = outputs.reshape(len(infostates), -1, self.view.cards)
        odds = np.zeros(len(infostates), ODDS)
        _write_shares(infostates, seen.slots, scores, odds)
        return odds

    def under(self, rules: Rules) -> "Summary":
        """Returns the same belief on the view of other rules."""
        view = get_view(self.view.name, rules)
        return Summary(view, moved(self.layers, belief_names(self.view), belief_names(view)))


@helper
def _add_set(odds: Record, seat: int, cards: int, least: int, log_odds: float) -> None:
    """Adds log-odds that the seat holds `least` or more of these cards. A new set is dropped if there is no room."""
    size = odds.set_count[seat]
    for index in range(size):
        if odds.sets[seat, index] == cards and odds.least[seat, index] == least:
            odds.log_odds[seat, index] += log_odds
            return
    if size < MOST_SETS:
        odds.sets[seat, size] = cards
        odds.least[seat, size] = least
        odds.log_odds[seat, size] = log_odds
        odds.set_count[seat] += 1


@helper
def _add_clue(odds: Record, clue: Record, outputs: np.ndarray) -> None:
    """Adds the network's outputs for one clue to its position's odds, whose `cards` are log-odds for now."""
    for index in range(SETS):
        cards = clue.sets[index]
        for_each_card = outputs[index]
        if index < COUNTED and count(cards) >= clue.least[index]:
            for_whole_set = outputs[SETS + index]
            if count(cards) == 1:  # Holding the set and holding its card are then the same thing.
                for_each_card += for_whole_set
            else:
                _add_set(odds, clue.seat, cards, clue.least[index], for_whole_set)
        while cards:
            odds.cards[clue.seat, lowest(cards)] += for_each_card
            cards &= cards - 1


@helper
def _log_odds_to_factors(odds: Record) -> None:
    for seat in range(MAX_PLAYERS):
        for card in range(STRENGTHS):
            log_odds = odds.cards[seat, card]
            if log_odds == 0:  # Most are, and this spares the exponential.
                odds.cards[seat, card] = 1
            else:
                odds.cards[seat, card] = math.exp(min(max(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS))


@kernel
def _weigh_clues(clues: np.ndarray, outputs: np.ndarray, odds: np.ndarray) -> None:
    for row in range(len(clues)):
        _add_clue(odds[clues[row].position], clues[row], outputs[row])
    for position_odds in odds:
        position_odds.weighted = True
        _log_odds_to_factors(position_odds)


def odds_from_clues(positions: int, clues: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Returns a record of `ODDS` for each position, from the clues and a row of outputs for each clue."""
    odds = np.zeros(positions, ODDS)
    _weigh_clues(clues, np.ascontiguousarray(outputs), odds)
    return odds


class Reader:
    """A residual network that reads the hand so far, clue by clue. Its odds are for whole hands, not card by card."""

    reads = CLUES

    def __init__(self, layers: Layers) -> None:
        check_residual("belief", layers, INPUTS, OUTPUTS)
        self.layers = layers
        self._forward = Forward(layers)

    def odds(self, infostates: np.ndarray) -> np.ndarray:
        """Returns a record of `ODDS` for each information state."""
        clues, inputs = find_clues(infostates)
        return odds_from_clues(len(infostates), clues, self._forward(inputs))

    def under(self, rules: Rules) -> "Reader":
        """Returns this belief itself, since clues have one layout under all rules."""
        return self


Belief = Summary | Reader


def make_belief(reads: str, rules: Rules, layers: Layers) -> Belief:
    """Makes a `Reader` of the layers if `reads` is CLUES, and otherwise a `Summary` on the view that `reads` names."""
    if reads != CLUES:
        return Summary(get_view(reads, rules), layers)
    if rules.decks > 1:
        raise SpadesError("a belief that reads clues needs rules with one deck")
    return Reader(layers)
