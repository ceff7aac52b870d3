"""The rules and the scores that games are trained under: the run's own, and others drawn at random.

Random rules start from the run's own or from a preset for the same table. Each option is then changed, with a small
chance, to one of the values that its declaration `draws`. An added option takes part only if the run's own rules use
it, so that every other run keeps its draws and its view.
"""

import contextlib
import dataclasses
import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from spades_env import Rules, get_view
from spades_env.core.rules import ADDED_OPTIONS, FULL_SIZE_PRESETS, OPTIONS, TABLE_OPTIONS, added_options_in, using
from spades_env.errors import SpadesError, brief
from spades_train.config import Variety

# The order in which the base options are drawn. Seeded runs depend on it, so nothing joins these lists.
_NUMBER_ORDER = (
    *("target", "floor", "bag_limit", "bag_penalty", "nil_bonus", "blind_nil_bonus", "blind_bonus", "blind_deficit"),
    *("minimum_contract", "nil_pass", "blind_nil_pass", "set_points", "overtrick_points", "nil_trick_points"),
    *("boston_bonus", "hand_limit"),
)
_CHOICE_ORDER = ("opener", "blind", "blind_timing", "double_nil", "twin_winner", "bidding")
_FLAG_ORDER = ("break_spades", "nil", "nil_tricks_count", "blind_numbers", "cap_contract", "zero_bid", "ten_for_200")

NUMBERS = {name: OPTIONS[name].draws for name in _NUMBER_ORDER}
"""The values that are drawn for each base option that is a number."""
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
"""The three options of the deck are drawn together, because few of their mixes deal evenly."""
PRESET_SHARE = 0.35
CHANGE_CHANCE = 0.18
LAST_HANDS = 170
LAST_HAND = 100
WIDEST_START = 700
"""These three are in points from the target."""
MOST_STARTING_BAGS = 20

_table = operator.attrgetter(*TABLE_OPTIONS)


def _changes_decks(rules: Rules) -> bool:
    """Whether the DECKS suit these rules."""
    return (rules.players, rules.decks, rules.tricks) == (4, 1, 13)


def widest(rules: Rules, favourites: Sequence[dict[str, Any]] = ()) -> Rules:
    """Rules whose view has every action of any that `random_rules` draws, and every column of the `favourites`."""
    wide = dataclasses.replace(rules, bidding="free", blind_numbers=True, zero_bid=True)
    if _changes_decks(rules) and not rules.jokers and not rules.high_twos:
        wide = dataclasses.replace(wide, **DECKS[0])
    for changes in favourites:
        wide = using(wide, added_options_in(_changed(rules, changes)))
    return wide


@functools.lru_cache(maxsize=8)
def _presets(rules: Rules) -> list[Rules]:
    """The other presets for the same table. `classic` differs most, and so counts twice."""
    presets = []
    for name in (*FULL_SIZE_PRESETS, "classic"):
        preset = Rules.preset(name)
        deck_fits = preset.deck == rules.deck or (_changes_decks(preset) and _changes_decks(rules))
        if _table(preset) == _table(rules) and preset != rules and deck_fits:
            presets.append(preset)
    return presets


def _without_idle_options(rules: Rules) -> Rules:
    """Equivalent rules, with each unused added option at its default.

    An added option that only restates another would otherwise come into use when that other is drawn.
    """
    idle = {name: OPTIONS[name].default for name in ADDED_OPTIONS if not rules.uses(name)}
    return dataclasses.replace(rules, **idle)


def random_rules(rules: Rules, random: np.random.Generator, as_preset: float = PRESET_SHARE) -> Rules:
    """These rules or a preset for the same table. All but the share `as_preset` have some options changed."""

    def pick(values: Sequence[Any]) -> Any:
        return values[int(random.integers(len(values)))]

    rules = _without_idle_options(rules)
    drawn: Rules = pick([rules, *_presets(rules)])
    if random.random() < as_preset:
        return drawn
    if random.random() < 0.5:
        drawn = rules

    picked_options = (*_NUMBER_ORDER, *_CHOICE_ORDER, *added_options_in(rules))
    changes = [{name: pick(OPTIONS[name].draws)} for name in picked_options]
    changes += [{name: not getattr(drawn, name)} for name in _FLAG_ORDER]
    deck = pick(DECKS)  # It is drawn even where it is not used, as seeded runs depend on the number of draws.
    if _changes_decks(rules):
        changes.append(deck)
    for change in changes:
        if random.random() < CHANGE_CHANCE:
            with contextlib.suppress(SpadesError):  # It clashes with another option.
                drawn = dataclasses.replace(drawn, **change)
    return drawn


def _changed(rules: Rules, changes: dict[str, Any]) -> Rules:
    """The rules of one of `variety.favourites`."""
    try:
        return Rules.from_dict(rules.to_dict() | changes)
    except SpadesError as error:
        raise error.at("variety.favourites") from None


def _favourite(rules: Rules, changes: dict[str, Any]) -> Rules:
    """The rules of one of `variety.favourites`. They are refused if the run's view cannot show them."""
    favourite = _changed(rules, changes)
    training_view = get_view("canonical", widest(rules, [changes]))
    if _table(favourite) != _table(rules) or not training_view.shows(get_view("canonical", favourite)):
        raise SpadesError(f"variety.favourites: {brief(changes)} needs another table, or cards or bids that this lacks")
    return favourite


def varied_rules(rules: Rules, size: int, variety: Variety, most: int, random: np.random.Generator) -> list[Rules]:
    """The rules of each of `size` games.

    The share `variety.house_rules` of them, evenly spaced, take turns: each favourite, then one of the presets and
    random rules, and so on. `most` limits how many sets of rules are drawn.
    """
    varied_so_far = np.floor(variety.house_rules * np.arange(size + 1))
    varied_rows = np.flatnonzero(np.diff(varied_so_far))
    favourites = [_favourite(rules, changes) for changes in variety.favourites]
    others = list(_presets(rules))
    room = min(len(varied_rows), most) - len(others) - len(favourites)
    others += [random_rules(rules, random) for _ in range(room)]

    turns = itertools.chain.from_iterable((*favourites, other) for other in itertools.cycle(others))
    rules_by_game = [rules] * size
    for row, varied in zip(varied_rows, turns, strict=False):
        rules_by_game[row] = varied
    return rules_by_game


def odd_standings(games: np.ndarray, teams: int, random: np.random.Generator) -> np.ndarray:
    """Scores and bags to start from, as (games, 2, teams). Half are in the last hands, where games are decided."""
    rules = games["table"]["rules"][:, None]
    shape = (len(games), teams)
    span = np.minimum(rules["target"] - rules["floor"], WIDEST_START)
    near_the_end = random.random(len(games))[:, None] < 0.5
    span = np.where(near_the_end, np.minimum(span, LAST_HANDS), span)
    scores = rules["target"] - 1 - (random.random(shape) * (span - 1)).astype(np.int64)
    bags = random.integers(np.minimum(rules["bag_limit"], MOST_STARTING_BAGS), size=shape)
    return np.stack([scores, bags], axis=1)


def last_standings(games: np.ndarray, teams: int, random: np.random.Generator) -> np.ndarray:
    """Scores and bags to start from, as (games, 2, teams), with one team a hand from the target.

    The others are mostly close behind, and now and then far.
    """
    rules = games["table"]["rules"][:, None]
    standings = odd_standings(games, teams, random)
    is_leader = np.arange(teams) == random.integers(teams, size=(len(games), 1))
    leaders_distance = random.random(is_leader.shape) * LAST_HAND
    others_distance = random.exponential(LAST_HAND, is_leader.shape)
    distance = np.where(is_leader, leaders_distance, others_distance).astype(np.int64)
    standings[:, 0] = np.maximum(rules["target"] - 1 - distance, rules["floor"] + 1)
    return standings
