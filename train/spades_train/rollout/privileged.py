"""What only the critic is told: the other hands, and who holds each seat.

These columns follow the canonical features. Seats are counted from the mover, which is the seat to act. Suits are in
the mover's *slots*: the order into which the canonical view sorts them for that seat.

| feature | for each | holds |
|---|---|---|
| `held` | other seat and card | the share of the card's copies that the seat holds |
| `length` | other seat and suit | how many of the suit it holds |
| `strength` | seat | the tricks that the scripted bots would expect of its hand, in tenths |
| `nil_risk` | seat | their estimate of the risk of a nil with its hand, in hundredths |
| `stranger` | seat | whether it is a bot's seat |
| `weak` | seat | whether that bot is `normal` |
"""

import functools

import numpy as np

from spades_agents.policy.factors import MARK_COLUMNS
from spades_agents.scripted.bot import NORMAL
from spades_agents.scripted.evaluation import evaluate, nil_risk
from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import length, suit_of
from spades_env.core.cards import MAX_SPADES, SIDE_CARDS, SUIT_COUNT
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.state import NOBODY, Hand
from spades_env.jit.bits import has, lowest
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.vectors import LANES
from spades_env.views.canonical.choices import depth, ranked_cards
from spades_env.views.canonical.features import FINE_DETAIL, Feature, RampTable, card_entries, entries, list_features
from spades_env.views.canonical.ramps import copy_feature_bytes, write_feature_bytes
from spades_env.views.view import View

COLUMN_MULTIPLE = 16
"""The privileged columns that a critic is given, and the other columns that it skips, come in multiples of this."""
_BY_SEAT = ("strength", "nil_risk", "stranger", "weak")
PRIVILEGED = np.dtype(
    [
        ("held", "i2", (MAX_PLAYERS - 1, SUIT_COUNT, MAX_SPADES)),
        ("length", "i2", (MAX_PLAYERS - 1, SUIT_COUNT)),
        *((name, "i2", (MAX_PLAYERS,)) for name in _BY_SEAT),
    ]
)

APPRAISAL = np.dtype(
    [("cards", "i8"), ("twins", "i8"), ("strength", "i2"), ("nil_risk", "i2"), ("is_known", "?")], align=True
)
"""The last appraisal of a seat's hand. A hand changes only when its own seat plays, so most can be used again."""


@functools.lru_cache(maxsize=64)
def privileged_features(view: View) -> list[Feature]:
    """The privileged columns. The other seats' cards come first, and are what the belief learns to guess."""
    other_seats = view.rules.players - 1
    seats = entries(view.rules.players)
    cards = card_entries(view.canonical.cards - SIDE_CARDS)
    ramps: RampTable = {
        "held": ([(other, *card) for other in range(other_seats) for card in cards], (0, view.rules.decks)),
        "length": (entries(other_seats, SUIT_COUNT), (0, 1, 2, 3, 7)),
        "strength": (seats, (0, 70)),
        "nil_risk": (seats, (0, 40, 150)),
        "stranger": (seats, (0, 1)),
        "weak": (seats, (0, 1)),
    }
    return list_features(ramps, multiple=COLUMN_MULTIPLE)


def critic_features(view: View) -> tuple[str, ...]:
    """The names of all that a critic is given."""
    return (*view.canonical.feature_names, *(f"secret.{feature.name}" for feature in privileged_features(view)))


def judged_features(view: View) -> tuple[str, ...]:
    """The `critic_features` that the built-in critic reads. It skips the marks and the fine detail at their start."""
    names = critic_features(view)
    fine_columns = sum(name.startswith(FINE_DETAIL) for name in names)
    skipped = MARK_COLUMNS + fine_columns // COLUMN_MULTIPLE * COLUMN_MULTIPLE
    return names[skipped:]


@helper
def _appraise(rules: Record, hand: Hand, appraisal: Record) -> None:
    cards, twins = hand
    if appraisal.is_known and appraisal.cards == cards and appraisal.twins == twins:
        return
    appraisal.is_known = True
    appraisal.cards = cards
    appraisal.twins = twins
    appraisal.strength = int(10 * evaluate(rules, hand))
    appraisal.nil_risk = int(100 * nil_risk(rules, hand))


@helper
def _note_privileged(
    game: Record, slots: np.ndarray, seats: np.ndarray, tiers: np.ndarray, appraisals: np.ndarray, facts: Record
) -> None:
    table = game.table
    ranked = ranked_cards(table)
    for place in range(table.rules.players):
        seat = seat_after(table, table.turn, place)
        hand = game.cards[seat], game.twins[seat]
        _appraise(table.rules, hand, appraisals[seat])
        facts.strength[place] = appraisals[seat].strength
        facts.nil_risk[place] = appraisals[seat].nil_risk
        facts.stranger[place] = seats[seat] != NOBODY
        facts.weak[place] = tiers[seat] == NORMAL
        if place == 0:
            continue  # The mover's own cards are among the canonical features.
        other = place - 1
        for suit in range(SUIT_COUNT):
            facts.length[other, slots[suit]] = length(hand, suit)
        cards_left = game.cards[seat]
        while cards_left:
            card = lowest(cards_left)
            cards_left &= cards_left - 1  # This clears the lowest bit.
            copies = 1 + has(game.twins[seat], card)
            facts.held[other, slots[suit_of(card)], depth(ranked, card)] = copies


@kernel
def write_privileged(
    games: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    seats: np.ndarray,
    tiers: np.ndarray,
    appraisals: np.ndarray,
    ramps: np.ndarray,
    facts: np.ndarray,
    numbers: np.ndarray,
    feature_bytes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fills the last columns of `out` for each of `games[rows]`, in bytes.

    `appraisals` is (games, players), and starts each hand as zeros.
    `facts`, `numbers` and `feature_bytes` are a `workspace`.
    """
    # The workspace's bytes end in LANES spare ones, so this counts the features back from the end of a row.
    first_column = LANES - len(feature_bytes)
    for index in range(len(rows)):
        row = rows[index]
        _note_privileged(games[row], slots[index], seats[row], tiers[row], appraisals[row], facts[0])
        write_feature_bytes(ramps, numbers, feature_bytes)
        copy_feature_bytes(feature_bytes, out[index, first_column:])
