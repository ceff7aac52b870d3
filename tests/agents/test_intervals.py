"""Each 95% interval holds the truth about that often, on small and one-sided samples too.

The truth is a long match, and each sample is some of its deals.
"""

import functools
from dataclasses import replace

import numpy as np
import pytest

from spades_agents import play_match, play_tournament
from spades_agents.arena.intervals import ratio_interval, win_interval
from spades_agents.arena.ratings import fit_ratings

PAIRS = [("normal", "easy"), ("hard-scripted", "normal"), ("hard-scripted", "easy")]


@functools.cache
def population(first, second, unit="games"):
    return play_match(first, second, **{unit: 20_000}, seed=999)


def held(intervals, truth):
    given = [ends for ends in intervals if ends]
    assert len(given) > 50
    return np.mean([low <= truth <= high for low, high in given])


@pytest.mark.parametrize("deals", [1, 3, 10, 100])
@pytest.mark.parametrize("pair", PAIRS)
def test_win_rates(pair, deals):
    match, random = population(*pair), np.random.default_rng(0)
    intervals = [win_interval(shares) for shares in random.choice(match.deal_wins, (1000, deals))]
    assert held(intervals, match.win_rate) > 0.92
    assert deals < 100 or max(high - low for low, high in intervals) < 0.15


@pytest.mark.parametrize("deals", [2, 4, 10, 100])
@pytest.mark.parametrize("unit", ["games", "hands"])
@pytest.mark.parametrize("pair", PAIRS)
def test_margins(pair, unit, deals):
    match = population(*pair, unit)
    totals, hands = np.array(match.deal_margins), np.array(match.deal_hands)
    samples = np.random.default_rng(0).integers(len(totals), size=(1000, deals))
    assert 0.92 < held([ratio_interval(totals[rows], hands[rows]) for rows in samples], match.margin_per_hand) < 0.995


def test_margins_between_bots_that_seldom_differ():
    random = np.random.default_rng(0)
    samples = (random.random((1000, 40)) < 0.06) * random.normal(20, 40, (1000, 40))
    assert held([ratio_interval(totals, np.ones(40)) for totals in samples], 0.06 * 20) > 0.92
    assert ratio_interval(np.zeros(40), np.ones(40)) is None


@pytest.mark.parametrize("deals", [10, 150])
def test_ratings(deals):
    whole = {pair: population(*names) for pair, names in zip([(1, 2), (0, 1), (0, 2)], PAIRS, strict=True)}
    truth, found = fit_ratings(3, {pair: replace(match, deal_wins=(0.5,)) for pair, match in whole.items()})[0], []
    for rows in np.random.default_rng(0).integers(10_000, size=(60, deals)):
        wins = {pair: np.take(match.deal_wins, rows) for pair, match in whole.items()}
        sample = {
            pair: replace(whole[pair], deal_wins=own, win_rate=own.mean(), games=2 * deals)
            for pair, own in wins.items()
        }
        intervals = fit_ratings(3, sample)[1]
        found += [ends[0] <= true <= ends[1] for ends, true in zip(intervals, truth, strict=True) if ends]
    assert len(found) > 50 and np.mean(found) > 0.9


def test_a_clean_sweep_has_no_rating_interval(spades):
    assert play_tournament(["normal", "random"], games=20).rating_ci95 == [None, None]
    assert " none " in spades("arena", "hard-scripted", "normal", "random", "--games", 20)
