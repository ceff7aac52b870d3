"""Demonstrations out, and policies from elsewhere in."""

import numpy as np
import pytest

from helpers import VARIANTS, positions, stacked
from spades_agents import BotError, advise, demonstrations, load, play_match, policy_bot
from spades_env import get_view


@pytest.mark.parametrize("rules", ["standard", "joker-deuce", VARIANTS["passing"]])
def test_demonstrations_are_the_bots_moves_in_either_view(rules):
    raw, canonical = (demonstrations("hard-scripted", 30, rules, view, seed=3) for view in ("raw", "canonical"))
    assert np.array_equal(load("hard-scripted", rules).act(raw), raw["action"])
    converted, rows = get_view("canonical", rules).convert(raw), np.arange(len(raw["action"]))
    for key in ("observation", "action_mask"):
        assert np.array_equal(converted[key], canonical[key])
    assert canonical["action_mask"][rows, canonical["action"]].all()
    assert (converted["raw_action"][rows, canonical["action"]] == raw["action"]).mean() > 0.7
    assert np.array_equal(np.unique(raw["hand"]), np.arange(30)) and (np.diff(raw["hand"]) >= 0).all()


def test_a_return_is_what_the_hand_paid_the_seat():
    data = demonstrations("normal", hands=5, view="raw", reward="points")
    starts = np.flatnonzero(np.diff(data["hand"], prepend=-1))
    for row, following in zip(starts + 7, starts[1:], strict=False):
        same_team = (data["seat"][row] - data["seat"][following]) % 2
        gained = 500 * (data["observation"][following, 416 + same_team] - data["observation"][row, 416])
        assert 100 * data["return"][row] == pytest.approx(gained, abs=0.01)
    assert len(demonstrations(hands=7, episode="hand")["seat"]) == 7 * 56


@pytest.mark.parametrize("view", ["raw", "canonical"])
def test_a_function_is_a_bot_that_can_be_searched_over(view):
    weights = np.random.default_rng(0).normal(size=(get_view(view).size, get_view(view).actions))
    bot, games = policy_bot(lambda observation, _: observation @ weights, view=view), list(positions("standard", 100))
    seen = get_view(view).convert(stacked(games))
    best = np.where(seen["action_mask"], seen["observation"] @ weights, -np.inf).argmax(axis=1)
    assert np.array_equal(bot.act(stacked(games)), seen["raw_action"][np.arange(100), best])
    assert play_match(bot, "easy", hands=4).hands == 4
    assert load("expert@8", policy=bot).act(games[9].observe(games[9].turn)) in games[9].legal_actions()
    assert all(0 <= move.win_chance <= 1 for move in advise(games[9], bot, deals=4).moves)


@pytest.mark.parametrize(
    ("scores", "named"),
    [(lambda _, mask: mask[:, 1:], "shape"), (lambda _, mask: mask * np.nan, "NaN"), (lambda _: 0, "TypeError")],
)
def test_a_faulty_function_gets_one_line(scores, named):
    with pytest.raises(BotError, match=named):
        play_match(policy_bot(scores), "easy", hands=2)
