"""From facts to features.

Each feature is a ramp: one fact, rising from 0 to 1 between two values, in 64 steps. A row of ramps over a count is a
thermometer. `facts` has the table of what each fact means. Users' networks depend on the columns that a released view
has under released rules, so those never change. An added option brings columns only under rules that use it.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from spades_env.core.cards import MAX_SPADES, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.rules import MAX_PASS, Rules
from spades_env.views.canonical.facts import LOW_CARDS, MARKS
from spades_env.views.canonical.rule_facts import FIRST_RAMPS, RULE_FACTS, SECOND_RAMPS

STEPS = 64
"""Features are quantised to this many steps. As a byte, a feature runs from 0 to STEPS, which stands for 1.0."""
MARK_SCALE = 32
"""A mark's feature is the mark over this, exactly."""

FINE_DETAIL = ("held_low", "shown", "led", "over_highest", "under_lowest", "unseen")
"""The facts that the built-in critic does without."""
STANDING = ("bag_room", "to_target", "to_floor", "lead", "next_to_target", "next_lead", "tiebreak", "hands_left")
"""The facts that tell of the scores, the bags or the game's end."""

Index = tuple[int, ...]
RampTable = dict[str, tuple[Iterable[Index], Sequence[int]]]
"""For each fact: the entries that are used, and the values between which its ramps rise."""


class Feature(NamedTuple):
    """A ramp over one entry of a fact. It is 0 where that is `low`, and 1 where it is `high`, which may be less."""

    fact: str
    entry: Index
    low: int
    high: int

    @property
    def name(self) -> str:
        """Such as `bid[1]:2..3`. The range is left out if it is from 0 to 1."""
        entry = f"[{','.join(map(str, self.entry))}]" if self.entry else ""
        span = "" if (self.low, self.high) == (0, 1) else f":{self.low}..{self.high}"
        return self.fact + entry + span

    @property
    def gain(self) -> np.float32:
        """The quantised feature is `(fact - low) * gain` in float32, rounded down and kept from 0 to STEPS."""
        return np.float32(STEPS / (self.high - self.low) if self.low != self.high else 0)


def entries(*sizes: int) -> list[Index]:
    """Every index of a fact of this shape. A single number has the one index `()`."""
    return list(product(*map(range, sizes)))


def card_entries(spades: int) -> list[Index]:
    """The (slot, depth) of each card action, in a view that has `spades` actions for spades."""
    return entries(SPADES, SUIT_SIZE) + [(SPADES, depth) for depth in range(spades)]


def ramp_table(rules: Rules, spades: int) -> RampTable:
    """The ramps that the canonical view shares with `ladder-1`."""
    flag = (0, 1)
    copies = (0, rules.decks)
    long_tail = (9, 12) if rules.tricks > SUIT_SIZE else (9,)
    single = entries()
    slots = entries(SUIT_COUNT)
    seats = entries(rules.players)
    teams = entries(rules.teams)
    other_teams = teams[1:]
    others_by_slot = entries(rules.players - 1, SUIT_COUNT)
    return {
        "marks": (entries(SUIT_COUNT, len(MARKS)), (0, MARK_SCALE)),
        "held_low": (entries(SUIT_COUNT, LOW_CARDS), copies),
        "shown": (others_by_slot, (0, 4)),
        "led": (others_by_slot, (0, 2)),
        "over_highest": (others_by_slot, (0, 7)),
        "under_lowest": (others_by_slot, (0, 4)),
        "unseen": (slots, (0, 1, 2, 3, 4, 6, 8, 12) if rules.decks == 1 else (0, 2, 4, 6, 9, 12, 16, 24)),
        "held": (card_entries(spades), copies),
        "length": (slots, (0, 1, 2, 3, 4, 5, *long_tail)),
        "void": (others_by_slot, flag),
        **dict.fromkeys(("has_bid", "nil_alive", "nil_failed", "blind", "dealer", "winning"), (seats, flag)),
        "bid": (seats, (0, 2, 3, 4, 5, *long_tail)),
        "tricks": (seats, (0, 2, 6)),
        "need": (teams, (-4, -1, 0, 1, 2, 3, 4, 6, *long_tail)),
        "spare": (teams, (-1, 0, 1, 2, 3, 5, 9)),
        "free_tricks": (single, (-3, -1, 0, 1, 2, 3, 4, 6, 13)),
        "tricks_left": (single, (1, 2, 3, 4, 6, 8, 10, 13)),
        "trick_size": (single, range(rules.players)),
        "best_depth": (single, (1, 2, 3, 4, 5, 6, 8, 10, 13)),
        **dict.fromkeys(("blind_choice", "bidding", "broken", "spades_led", "trumped"), (single, flag)),
        **dict.fromkeys(("can_win", "can_duck", "tiebreak"), (single, flag)),
        "bag_room": (teams, (0, 1, 2, 3, 5, 10)),
        "to_target": (teams, (0, 40, 70, 110, 170, 280, 550)),
        "to_floor": (teams, (0, 200)),
        "next_to_target": (teams, (-60, 0, 4, 40, 100)),
        "lead": (other_teams, (-400, -200, -100, 0, 100, 200, 400)),
        "next_lead": (other_teams, (-250, -100, -40, -5, 5, 40, 100, 250)),
    }


def house_table(rules: Rules) -> RampTable:
    """The ramps that the canonical view adds. Each is 0 for the seat to act, under rules that have no such thing."""
    return {
        "waiting": (entries(), (0, 1)),
        "to_pass": (entries(), (0, 1, MAX_PASS)),
        "partner_holds": (entries(SUIT_COUNT), (0, 2)),
        "partner_best": (entries(SUIT_COUNT), (MAX_SPADES - 8, MAX_SPADES)),
        "spades_owed": (entries(rules.players)[1:], (0, 1, 7)),
        "hands_left": (entries(), (6, 2, 1)),
    }


def rule_features() -> list[Feature]:
    """The features of the rules that every canonical view has. All of them are 0 under the standard rules."""
    first: RampTable = {name: (entries(), RULE_FACTS[name].ramps[0]) for name in FIRST_RAMPS}
    second: RampTable = {name: (entries(), RULE_FACTS[name].ramps[1]) for name in SECOND_RAMPS}
    return list_features(first) + list_features(second)


def option_features(option: str) -> list[Feature]:
    """The features that tell of one option. All of them are 0 in a game that does not use it."""
    features = []
    for name, fact in RULE_FACTS.items():
        if fact.option == option:
            for values in fact.ramps:
                features += list_features({name: (entries(), values)})
    return features


def list_features(table: RampTable, multiple: int = 1) -> list[Feature]:
    """The table's features in order. Ramps that are always 0 pad the list to a `multiple`."""
    features = []
    for fact, (used_entries, values) in table.items():
        for entry in used_entries:
            features += [Feature(fact, entry, low, high) for low, high in pairwise(values)]
    padding = -len(features) % multiple
    return features + [Feature("padding", (index,), 0, 0) for index in range(padding)]
