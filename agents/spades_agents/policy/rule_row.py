"""The rules as one row of numbers, which an ONNX graph can take as an input.

The row has the options as the engine's packed record has them, and then the deck. Code that reads the rules from it
cannot branch on them, so one graph serves many rules.

Only the shapes of a graph are fixed. They come from a `Rules` that is called its *layout*: the table, the columns of
the raw observation, the raw actions, and the most tricks and promoted cards. A layout serves any rules that fit in it.
"""

import functools
from types import SimpleNamespace

import numpy as np

from spades_env import Rules
from spades_env.core.cards import FACE_NAMES
from spades_env.core.points import Numbers
from spades_env.core.state import engine_cards, rule_numbers

NUMBER_NAMES = tuple(vars(rule_numbers(Rules())))
"""The numbers with which the row starts. A flag is 1 or 0, and a choice is the index of its word."""
ROW_SIZE = len(NUMBER_NAMES) + len(FACE_NAMES)
NOT_IN_THE_DECK = -1


def rule_row(rules: Rules) -> np.ndarray:
    """The NUMBER_NAMES, and then the engine's number for each face, or NOT_IN_THE_DECK."""
    numbers = [getattr(rule_numbers(rules), name) for name in NUMBER_NAMES]
    cards = [engine_cards(rules).get(face, NOT_IN_THE_DECK) for face in FACE_NAMES]
    return np.array(numbers + cards, np.float32)


def named_numbers(row: Numbers) -> SimpleNamespace:
    """A row, which is an array or a graph's `Value`, with an attribute for each of the NUMBER_NAMES and `cards`."""
    numbers = {name: row[index] for index, name in enumerate(NUMBER_NAMES)}
    return SimpleNamespace(**numbers, cards=row[len(NUMBER_NAMES) :])


@functools.lru_cache(maxsize=64)
def numbers_of(rules: Rules) -> SimpleNamespace:
    """The `named_numbers` of these rules."""
    return named_numbers(rule_row(rules))
