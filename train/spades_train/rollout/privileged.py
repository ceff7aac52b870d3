"""What only the critic is told: the other hands, and who holds each seat."""

import functools

import numpy as np

from spades_agents.policy.factors import MARK_COLUMNS
from spades_agents.scripted.bot import NORMAL
from spades_agents.scripted.evaluation import evaluate, nil_risk
from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import length, suit_of
from spades_env.core.cards import MAX_SPADES, SIDE_CARDS, SUIT_COUNT
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.state import NOBODY
from spades_env.jit.bits import has, lowest
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.vectors import LANES
from spades_env.views.canonical.choices import depth, ladder
from spades_env.views.canonical.features import FINE_DETAIL, Feature, RampTable, card_entries, entries, list_features
from spades_env.views.canonical.ramps import copy_levels, write_levels
from spades_env.views.view import View

_BY_SEAT = ("strength", "nil_risk", "stranger", "weak")
PRIVILEGED = np.dtype(
    [
        ("held", "i2", (MAX_PLAYERS - 1, SUIT_COUNT, MAX_SPADES)),
        ("length", "i2", (MAX_PLAYERS - 1, SUIT_COUNT)),
        *((name, "i2", (MAX_PLAYERS,)) for name in _BY_SEAT),
    ]
)


@functools.lru_cache(maxsize=64)
def privileged_features(view: View) -> list[Feature]:
    """The other seats' cards come first, and are what the belief learns to guess."""
    others, seats = view.rules.players - 1, entries(view.rules.players)
    cards = card_entries(view.slotted.cards - SIDE_CARDS)
    table: RampTable = {
        "held": ([(other, *card) for other in range(others) for card in cards], (0, view.rules.decks)),
        "length": (entries(others, SUIT_COUNT), (0, 1, 2, 3, 7)),
        "strength": (seats, (0, 70)),
        "nil_risk": (seats, (0, 40, 150)),
        **dict.fromkeys(("stranger", "weak"), (seats, (0, 1))),
    }
    return list_features(table, multiple=16)


def critic_features(view: View) -> tuple[str, ...]:
    """The names of all that a critic is given."""
    return (*view.slotted.feature_names, *(f"secret.{feature.name}" for feature in privileged_features(view)))


def judged_features(view: View) -> tuple[str, ...]:
    """Those that the built-in critic reads. It skips the fine detail at their start."""
    names = critic_features(view)
    return names[MARK_COLUMNS + sum(name.startswith(FINE_DETAIL) for name in names) // 16 * 16 :]


@helper
def _note_privileged(game: Record, slots: np.ndarray, seats: np.ndarray, levels: np.ndarray, facts: Record) -> None:
    table = game.table
    rungs = ladder(table)
    for place in range(table.rules.players):
        seat = seat_after(table, table.turn, place)
        hand = game.cards[seat], game.twins[seat]
        facts.strength[place] = int(10 * evaluate(table.rules, hand))
        facts.nil_risk[place] = int(100 * nil_risk(table.rules, hand))
        facts.stranger[place] = seats[seat] != NOBODY
        facts.weak[place] = levels[seat] == NORMAL
        if place > 0:
            for suit in range(SUIT_COUNT):
                facts.length[place - 1, slots[suit]] = length(hand, suit)
            cards = hand[0]
            while cards:
                card = lowest(cards)
                cards &= cards - 1
                facts.held[place - 1, slots[suit_of(card)], depth(rungs, card)] = 1 + has(hand[1], card)


@kernel
def write_privileged(
    games: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    seats: np.ndarray,
    levels: np.ndarray,
    ramps: np.ndarray,
    facts: np.ndarray,
    numbers: np.ndarray,
    found: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fills the last columns of `out`, in bytes. `facts`, `numbers` and `found` are a `workspace`."""
    for index in range(len(rows)):
        _note_privileged(games[rows[index]], slots[index], seats[rows[index]], levels[rows[index]], facts[0])
        write_levels(ramps, numbers, found)
        copy_levels(found, out[index, LANES - len(found) :])
