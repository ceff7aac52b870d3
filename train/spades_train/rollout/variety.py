"""The rules and the scores that games are trained under: the run's own, and others drawn at random."""

import contextlib
import dataclasses
import functools
import itertools
from typing import Any

import numpy as np

from spades_env import Rules, get_view
from spades_env.core.rules import CHOICES, MAX_POINTS, PRESETS
from spades_env.errors import SpadesError, brief
from spades_train.config import Variety

NUMBERS: dict[str, tuple[int, ...]] = {
    "target": (50, 100, 200, 250, 300, 300, 400, 600, 750, 1000, MAX_POINTS),
    "floor": (-50, -100, -150, -200, -250, -300, -500, -MAX_POINTS),
    "bag_limit": (1, 3, 4, 5, 5, 6, 7, 8, 12, 15, 20, MAX_POINTS),
    "bag_penalty": (0, 0, 25, 50, 50, 75, 150, 200, 300),
    "nil_bonus": (0, 25, 50, 50, 60, 75, 125, 150, 200, 300),
    "blind_nil_bonus": (0, 50, 100, 100, 150, 250, 300, 400, 500),
    "blind_bonus": (0, 50, 150, 200, 300),
    "blind_deficit": (0, 50, 150, 200, 300, MAX_POINTS),
    "minimum_contract": (0, 2, 3, 4, 4, 5, 6, 7),
    "nil_pass": (0, 1, 1, 2, 2, 3, 4),
    "blind_nil_pass": (0, 1, 2, 2, 3, 4),
    "set_points": (0, 0, 0, -5, -20),
    "overtrick_points": (-10, -1, -1, 0, 0, 2, 10),
    "nil_trick_points": (-10, -1, 1, 1, 10),
    "boston_bonus": (0, 50, 100, 200, 500),
    "hand_limit": (0, 1, 2, 3, 4, 6, 8, 12, MAX_POINTS),
}
"""The values that are drawn."""
FLAGS = ("break_spades", "nil", "nil_tricks_count", "blind_numbers", "cap_contract", "zero_bid", "ten_for_200")
WORDS = ("opener", "blind", "blind_timing", "double_nil", "twin_winner", "bidding")
DECKS: tuple[dict[str, Any], ...] = tuple(
    {"jokers": jokers, "high_twos": high.split(), "removed": removed.split()}
    for jokers, high, removed in (
        (True, "", "2C 2D"),
        (True, "2S", "2C 2H"),
        (True, "2S", "2D 2H"),
        (True, "2D 2S", "2C 2H"),
        (False, "2S", ""),
        (False, "2S 2D", ""),
        (False, "2H 2C 2D 2S", ""),
        (False, "", "2C 2D 2H 2S"),
        (False, "", "2C 2D 2H 2S 3C 3D 3H 3S"),
        (False, "", "2C 2D 2H 2S 3C 3D 3H 3S 4C 4D 4H 4S"),
    )
)
PRESET_SHARE = 0.35
CHANGE_CHANCE = 0.18
LAST_HANDS, LAST_HAND = 170, 100
"""In points from the target."""


def _changes_decks(rules: Rules) -> bool:
    return (rules.players, rules.decks, rules.tricks) == (4, 1, 13)


def widest(rules: Rules) -> Rules:
    """Rules whose view has every action of any that `random_rules` draws."""
    deck = DECKS[0] if _changes_decks(rules) and not rules.jokers and not rules.high_twos else {}
    return dataclasses.replace(rules, bidding="free", blind_numbers=True, zero_bid=True, **deck)


def _table(rules: Rules) -> tuple[int, int, int]:
    return rules.players, rules.teams, rules.decks


@functools.lru_cache(maxsize=8)
def _presets(rules: Rules) -> list[Rules]:
    """The others for the same table. `classic` differs most, and so counts twice."""
    others = [one for one in map(Rules.preset, (*PRESETS, "classic")) if _table(one) == _table(rules) and one != rules]
    return [one for one in others if one.deck == rules.deck or (_changes_decks(one) and _changes_decks(rules))]


def random_rules(rules: Rules, random: np.random.Generator, as_preset: float = PRESET_SHARE) -> Rules:
    """These rules or a preset for the same table. All but the share `as_preset` have some options changed."""

    def pick(values: Any) -> Any:
        return values[random.integers(len(values))]

    drawn = pick([rules, *_presets(rules)])
    if random.random() < as_preset:
        return drawn
    drawn = rules if random.random() < 0.5 else drawn
    changes = [{name: pick(values)} for name, values in (NUMBERS | {name: CHOICES[name] for name in WORDS}).items()]
    changes += [{name: not getattr(drawn, name)} for name in FLAGS] + [pick(DECKS)] * _changes_decks(rules)
    for change in changes:
        if random.random() < CHANGE_CHANCE:
            with contextlib.suppress(SpadesError):  # It clashes with another option.
                drawn = dataclasses.replace(drawn, **change)
    return drawn


def _favourite(rules: Rules, changes: dict[str, Any]) -> Rules:
    try:
        one = Rules.from_dict(rules.to_dict() | changes)
    except SpadesError as error:
        raise SpadesError(f"variety.favourites: {error}") from None
    if _table(one) != _table(rules) or not get_view("canonical", widest(rules)).shows(get_view("canonical", one)):
        raise SpadesError(f"variety.favourites: {brief(changes)} needs another table, or cards or bids that this lacks")
    return one


def varied_rules(rules: Rules, size: int, variety: Variety, most: int, random: np.random.Generator) -> list[Rules]:
    """The rules of so many games. A share has the favourites, each preset and random rules: at `most` so many sets."""
    rows, found = np.flatnonzero(np.diff(np.floor(variety.house_rules * np.arange(size + 1)))), [rules] * size
    favourites, drawn = [_favourite(rules, changes) for changes in variety.favourites], list(_presets(rules))
    drawn += [random_rules(rules, random) for _ in range(min(len(rows), most) - len(drawn) - len(favourites))]
    turns = (one for other in itertools.cycle(drawn) for one in (*favourites, other))
    for row, one in zip(rows, turns, strict=False):
        found[row] = one
    return found


def odd_standings(games: np.ndarray, teams: int, random: np.random.Generator) -> np.ndarray:
    """(games, 2, teams): scores and bags to start from. Half are in the last hands, where games are decided."""
    rules, shape = games["table"]["rules"][:, None], (len(games), teams)
    span = np.minimum(rules["target"] - rules["floor"], 700)
    span = np.where(random.random(len(games))[:, None] < 0.5, np.minimum(span, LAST_HANDS), span)
    scores = rules["target"] - 1 - (random.random(shape) * (span - 1)).astype(np.int64)
    return np.stack([scores, random.integers(np.minimum(rules["bag_limit"], 20), size=shape)], axis=1)


def last_standings(games: np.ndarray, teams: int, random: np.random.Generator) -> np.ndarray:
    """The same, with one team a hand from the target. The others are mostly close behind, and now and then far."""
    rules, standings = games["table"]["rules"][:, None], odd_standings(games, teams, random)
    leads = np.arange(teams) == random.integers(teams, size=(len(games), 1))
    short = np.where(leads, random.random(leads.shape) * LAST_HAND, random.exponential(LAST_HAND, leads.shape))
    standings[:, 0] = np.maximum(rules["target"] - 1 - short.astype(np.int64), rules["floor"] + 1)
    return standings
