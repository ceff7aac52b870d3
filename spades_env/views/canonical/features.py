"""From facts to features.

Each feature is a ramp: one fact, rising from 0 to 1 between two values, in 64 steps. A row of ramps over a count is a
thermometer. Trained networks depend on these tables, so a changed table is a view with a new name.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from spades_env.core.cards import MAX_SPADES, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.rules import MAX_PASS, Rules
from spades_env.views.canonical.facts import LOW_RUNGS, MARKS, OF_RULES

STEPS = 64
MARK_SCALE = 32
"""A mark's feature is the mark over this, exactly."""

FINE_DETAIL = ("held_low", "shown", "led", "over_highest", "under_lowest", "unseen")
STANDING = ("bag_room", "to_target", "to_floor", "lead", "next_to_target", "next_lead", "tiebreak", "hands_left")

Index = tuple[int, ...]
RampTable = dict[str, tuple[Iterable[Index], Sequence[int]]]
"""For each fact: the entries that are used, and the values between which its ramps rise."""


class Feature(NamedTuple):
    fact: str
    entry: Index
    low: int
    high: int

    @property
    def name(self) -> str:
        entry = f"[{','.join(map(str, self.entry))}]" if self.entry else ""
        return self.fact + entry + ("" if (self.low, self.high) == (0, 1) else f":{self.low}..{self.high}")

    @property
    def gain(self) -> np.float32:
        """Its level is `(fact - low) * gain` in float32, rounded down and kept from 0 to STEPS."""
        return np.float32(STEPS / (self.high - self.low) if self.low != self.high else 0)


def entries(*sizes: int) -> list[Index]:
    return list(product(*map(range, sizes)))


def card_entries(spades: int) -> list[Index]:
    """(slot, depth) for each card action."""
    return entries(SPADES, SUIT_SIZE) + [(SPADES, depth) for depth in range(spades)]


def ramp_table(rules: Rules, spades: int) -> RampTable:
    """What both views have."""
    flag, copies = (0, 1), (0, rules.decks)
    one, slots, seats, teams = entries(), entries(SUIT_COUNT), entries(rules.players), entries(rules.teams)
    others = entries(rules.players - 1, SUIT_COUNT)
    long = (9, 12) if rules.tricks > SUIT_SIZE else (9,)
    return {
        "marks": (entries(SUIT_COUNT, len(MARKS)), (0, MARK_SCALE)),
        "held_low": (entries(SUIT_COUNT, LOW_RUNGS), copies),
        "shown": (others, (0, 4)),
        "led": (others, (0, 2)),
        "over_highest": (others, (0, 7)),
        "under_lowest": (others, (0, 4)),
        "unseen": (slots, (0, 1, 2, 3, 4, 6, 8, 12) if rules.decks == 1 else (0, 2, 4, 6, 9, 12, 16, 24)),
        "held": (card_entries(spades), copies),
        "length": (slots, (0, 1, 2, 3, 4, 5, *long)),
        "void": (others, flag),
        **dict.fromkeys(("has_bid", "nil_alive", "nil_failed", "blind", "dealer", "winning"), (seats, flag)),
        "bid": (seats, (0, 2, 3, 4, 5, *long)),
        "tricks": (seats, (0, 2, 6)),
        "need": (teams, (-4, -1, 0, 1, 2, 3, 4, 6, *long)),
        "spare": (teams, (-1, 0, 1, 2, 3, 5, 9)),
        "free_tricks": (one, (-3, -1, 0, 1, 2, 3, 4, 6, 13)),
        "tricks_left": (one, (1, 2, 3, 4, 6, 8, 10, 13)),
        "trick_size": (one, range(rules.players)),
        "best_depth": (one, (1, 2, 3, 4, 5, 6, 8, 10, 13)),
        **dict.fromkeys(("blind_choice", "bidding", "broken", "spades_led", "trumped"), (one, flag)),
        **dict.fromkeys(("can_win", "can_duck", "tiebreak"), (one, flag)),
        "bag_room": (teams, (0, 1, 2, 3, 5, 10)),
        "to_target": (teams, (0, 40, 70, 110, 170, 280, 550)),
        "to_floor": (teams, (0, 200)),
        "next_to_target": (teams, (-60, 0, 4, 40, 100)),
        "lead": (teams[1:], (-400, -200, -100, 0, 100, 200, 400)),
        "next_lead": (teams[1:], (-250, -100, -40, -5, 5, 40, 100, 250)),
    }


def house_table(rules: Rules) -> RampTable:
    """What the canonical view adds. Each is 0 for the seat to act, under rules that have no such thing."""
    return {
        "waiting": (entries(), (0, 1)),
        "to_pass": (entries(), (0, 1, MAX_PASS)),
        "partner_holds": (entries(SUIT_COUNT), (0, 2)),
        "partner_best": (entries(SUIT_COUNT), (MAX_SPADES - 8, MAX_SPADES)),
        "spades_owed": (entries(rules.players)[1:], (0, 1, 7)),
        "hands_left": (entries(), (6, 2, 1)),
    }


def rule_features() -> list[Feature]:
    """Each rises as an option leaves its value under `standard`, where all are therefore 0."""
    amounts = {
        **dict.fromkeys(("blind_deficit", "nil_bonus", "blind_bonus", "bag_penalty"), (100, 0, 200)),
        "blind_nil_bonus": (200, 0, 400),
        "bag_limit": (10, 0, 20),
        "bag_cost": (10, 0, 30),
        "set_points": (-10, -20, 0),
        "overtrick_points": (1, -1, 10),
        "nil_trick_points": (0, -10, 10),
    }
    knots: dict[str, Sequence[int]] = dict.fromkeys(OF_RULES, (0, 1))
    knots |= dict.fromkeys(("break_spades", "nil", "nil_tricks_count", "last_twin_wins"), (1, 0))
    knots |= {"tricks": (13, 10), "promoted": (0, 4), "boston_bonus": (0, 200), "blind_nil_pass": (0, 1, MAX_PASS)}
    knots |= {"double_nil": (0, 1, 2), "minimum_contract": (0, 4, 7), "nil_pass": (0, 1, MAX_PASS)}
    knots |= {name: (usual, low) for name, (usual, low, _) in amounts.items()} | {"overtrick_points": (1, -1, -10)}
    above = {name: (usual, high) for name, (usual, _, high) in amounts.items()}
    return [
        feature
        for table in (knots, above)
        for feature in list_features({f"rule_{name}": (entries(), values) for name, values in table.items()})
    ]


def list_features(table: RampTable, multiple: int = 1) -> list[Feature]:
    """Flat ramps pad the list to a `multiple`."""
    features = [
        Feature(fact, entry, low, high)
        for fact, (used, knots) in table.items()
        for entry in used
        for low, high in pairwise(knots)
    ]
    return features + [Feature("padding", (index,), 0, 0) for index in range(-len(features) % multiple)]
