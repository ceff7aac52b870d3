"""From facts to the network's inputs.

Each input is a ramp: one fact, rising from 0 to FULL between two values. A row of ramps over a count is a
thermometer. Stored policies depend on this table, so a change to it or to the facts is a new FEATURES version.
"""

import functools
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spades_agents.neural.choices import TAGS, list_choices, most_choices
from spades_agents.neural.facts import FACTS, note_facts, sort_suits
from spades_env.compiled.jit import helper, kernel
from spades_env.core.engine import hand_of
from spades_env.core.rules import Rules
from spades_env.core.state import Record

FEATURES = "ladder-1"
FULL = 64

FINE_DETAIL = ("held_low", "shown", "led", "over_highest", "under_lowest", "unseen")
STANDING = ("bag_room", "to_target", "to_floor", "lead", "next_to_target", "next_lead", "tiebreak")

Knots = Sequence[int]
RampTable = dict[str, tuple[int, Knots]]
"""For each field: how many of its leading entries are used, and the values between which its ramps rise."""


class Ramps(NamedTuple):
    source: np.ndarray  # index of the fact
    low: np.ndarray
    gain: np.ndarray


class Encoded(NamedTuple):
    """One row a decision."""

    inputs: np.ndarray  # uint8
    actions: np.ndarray  # (rows, choices)
    tags: np.ndarray  # (rows, choices, TAGS)
    sizes: np.ndarray  # how many choices are real


class Encoder(NamedTuple):
    """The ramps, and room for one position's work."""

    ramps: Ramps
    facts: np.ndarray  # one record
    numbers: np.ndarray  # the same memory as int32
    slots: np.ndarray


def ramp_table(rules: Rules) -> RampTable:
    flag, copies = (0, 1), (0, rules.decks)
    seats, teams, others = rules.players, rules.teams, 4 * (rules.players - 1)
    long = (9, 12) if rules.tricks > 13 else (9,)
    return {
        "held_low": (24, copies),
        "shown": (others, (0, 4)),
        "led": (others, (0, 2)),
        "over_highest": (others, (0, 7)),
        "under_lowest": (others, (0, 4)),
        "unseen": (4, (0, 1, 2, 3, 4, 6, 8, 12) if rules.decks == 1 else (0, 2, 4, 6, 9, 12, 16, 24)),
        "held": (52, copies),
        "length": (4, (0, 1, 2, 3, 4, 5, *long)),
        "void": (others, flag),
        **dict.fromkeys(("has_bid", "nil_alive", "nil_failed", "blind", "dealer", "winning"), (seats, flag)),
        "bid": (seats, (0, 2, 3, 4, 5, *long)),
        "tricks": (seats, (0, 2, 6)),
        "need": (teams, (-4, -1, 0, 1, 2, 3, 4, 6, *long)),
        "spare": (teams, (-1, 0, 1, 2, 3, 5, 9)),
        "free_tricks": (1, (-3, -1, 0, 1, 2, 3, 4, 6, 13)),
        "tricks_left": (1, (1, 2, 3, 4, 6, 8, 10, 13)),
        "trick_size": (1, range(seats)),
        "best_depth": (1, (1, 2, 3, 4, 5, 6, 8, 10, 13)),
        **dict.fromkeys(("blind_choice", "bidding", "broken", "spades_led", "trumped"), (1, flag)),
        **dict.fromkeys(("can_win", "can_duck", "tiebreak"), (1, flag)),
        "bag_room": (teams, (0, 1, 2, 3, 5, 10)),
        "to_target": (teams, (0, 40, 70, 110, 170, 280, 550)),
        "to_floor": (teams, (0, 200)),
        "next_to_target": (teams, (-60, 0, 4, 40, 100)),
        "lead": (teams, (-400, -200, -100, 0, 100, 200, 400)),
        "next_lead": (teams, (-250, -100, -40, -5, 5, 40, 100, 250)),
    }


def build_ramps(record: np.dtype, table: RampTable) -> tuple[Ramps, list[str]]:
    """The ramps over a record of int32 fields, and the field behind each. Flat ones pad them to a multiple of 16."""
    rows = [
        (name, record.fields[name][1] // 4 + entry, low, FULL / (high - low))  # type: ignore[index]
        for name, (entries, knots) in table.items()
        for entry in range(name in ("lead", "next_lead"), entries)  # a team's lead over itself is nothing
        for low, high in pairwise(knots)
    ]
    names, source, low, gain = zip(*rows, *[("padding", 0, 0, 0.0)] * (-len(rows) % 16), strict=True)
    return Ramps(np.array(source, np.uint32), np.array(low, np.float32), np.array(gain, np.float32)), list(names)


@functools.lru_cache(maxsize=64)
def policy_ramps(rules: Rules) -> tuple[Ramps, list[str]]:
    return build_ramps(FACTS, ramp_table(rules))


def input_size(rules: Rules) -> int:
    return len(policy_ramps(rules)[1])


def new_encoder(ramps: Ramps, record: np.dtype = FACTS) -> Encoder:
    facts = np.zeros(1, record)
    return Encoder(ramps, facts, facts.view(np.int32), np.zeros(4, np.int32))


def new_encoded(rules: Rules, rows: int, extra_inputs: int = 0) -> Encoded:
    choices = most_choices(rules)
    return Encoded(
        np.zeros((rows, input_size(rules) + extra_inputs), np.uint8),
        np.zeros((rows, choices), np.uint8),
        np.zeros((rows, choices, TAGS), np.uint8),
        np.zeros(rows, np.int64),
    )


@helper
def drain_facts(encoder: Encoder, inputs: np.ndarray) -> None:
    """Writes the ramps over the facts, and clears the facts for the next position."""
    source, low, gain = encoder.ramps
    for index in range(len(source)):
        level = (np.float32(encoder.numbers[source[index]]) - low[index]) * gain[index]
        inputs[index] = np.int32(min(max(level, np.float32(0)), np.float32(FULL)))
    for index in range(len(encoder.numbers)):
        encoder.numbers[index] = 0


@kernel
def encode(game: Record, encoder: Encoder, out: Encoded, row: int) -> None:
    """Encodes the decision of the seat to act, from the table and its own hand alone."""
    table = game.table
    hand = hand_of(game, table.turn)
    sort_suits(table, hand, encoder.slots)
    note_facts(table, hand, encoder.slots, encoder.facts[0])
    drain_facts(encoder, out.inputs[row])
    out.sizes[row] = list_choices(table, hand, encoder.slots, out.actions[row], out.tags[row])
