"""Advice on a request, and the numbers that are shown beside it."""

import io
import json
import sys

import numpy as np
import pytest

from helpers import REQUEST, positions
from spades_agents import advise, load, typed_position
from spades_agents.advice import bluffs
from spades_agents.advice.verdict import judge_moves, preferences_for
from spades_agents.search.playouts import Playouts
from spades_env import Game, Rules, SpadesError
from spades_env.core.hidden import infostates_of
from spades_env.position import read_request
from spades_env.seat import seat_json
from true_reasons import known_sentence

FOLLOWING = REQUEST | {"hand": "Q9.KQJ42.75.Q987", "bids": [4, 3, 3, "nil"], "plays": [[0, "8H"]]}
OPENING = infostates_of(Game(seed=0).packed, [0])
CONFIDENT = np.array([0.9, 0.09, 0.01])


def played_out(win_chances, deals, margins=None):
    """Play-outs with these means, which vary from deal to deal as won and lost games do."""
    draw = np.random.default_rng(0)
    wins = np.array([draw.permutation(np.arange(deals) < round(chance * deals)) for chance in win_chances], float)
    margins = np.zeros(len(wins)) if margins is None else np.array(margins, float)
    return Playouts(np.arange(len(wins)), np.repeat(margins[:, None], deals, axis=1), wins)


def test_a_lead_that_may_be_luck_is_not_shown_beside_the_advice():
    verdict = judge_moves(Rules(), OPENING, played_out([0.64, 0.71, 0.30], 100), CONFIDENT)
    assert verdict.best == 0
    assert verdict.win_chances == pytest.approx([0.675, 0.675, 0.30])
    assert verdict.as_good.tolist() == [True, True, False]


@pytest.mark.parametrize(("truth", "best"), [([0.64, 0.71], 1), ([0.68, 0.62], 0)])
def test_a_rematch_settles_whether_a_lead_was_luck(truth, best):
    def play_again(actions, chances):
        assert actions.tolist() == [0, 1]
        return played_out(truth, 4000)

    verdict = judge_moves(Rules(), OPENING, played_out([0.64, 0.71, 0.30], 100), CONFIDENT, play_again)
    assert verdict.best == best
    assert verdict.win_chances == pytest.approx([*truth, 0.30])
    assert np.flatnonzero(verdict.as_good).tolist() == [best]


def test_points_never_outweigh_a_clearly_better_chance_of_winning():
    verdict = judge_moves(Rules(), OPENING, played_out([0.64, 0.71, 0.30], 4000, margins=[150, 0, 0]), CONFIDENT)
    assert verdict.best == 1
    assert verdict.margins.tolist() == [150, 0, 0]
    assert verdict.as_good.tolist() == [False, True, False]


def test_a_move_that_overrules_the_policy_has_the_highest_preference():
    assert preferences_for(CONFIDENT, 1) == pytest.approx([0.09, 0.9, 0.01])
    assert preferences_for(CONFIDENT, 0) == pytest.approx(CONFIDENT)


def test_a_bid_that_only_misleads_the_policy_is_not_advised():
    game = typed_position("J75.Q97.T764.542", "nil 6", scores="161 57", bags="1 7")
    request = seat_json(game, 0) | {"exclude": ["nil", *range(6, 14)]}
    advice = advise(request, deals=96)
    bluff = next(move for move in advice.moves if move.name == "bid-5")
    assert advice.move in ("bid-1", "bid-2", "bid-3")
    assert bluff.win_chance < advice.win_chance and not bluff.as_good


def test_a_bluff_in_a_rematch_keeps_the_worse_of_each_figure(monkeypatch):
    """The likeliest number is not in the rematch, and the bluff lowers the margin but raises the chance of winning."""
    game = Game(seed=0)
    nil, two, nine = (game.rules.parse_action(name) for name in ("nil", "bid-2", "bid-9"))
    usual_tricks = bluffs.likeliest_number(game.rules, np.array([nil, nine, two]), np.array([0.9, 0.001, 0.099]))

    def play_out(bot, infostate, actions, *_):
        if len(actions) == 2:
            return Playouts(actions, np.array([[0.0], [-500.0]]), np.array([[0.5], [0.55]]))
        assert bot._usual_tricks == 2
        return Playouts(actions, np.array([[500.0]]), np.array([[0.48]]))

    monkeypatch.setattr(bluffs, "play_out", play_out)
    rematch = np.array([nil, nine]), np.array([0.9, 0.001])
    results = bluffs.play_out_without_bluffs(load("easy"), game.packed, *rematch, 1, None, np.zeros(1), usual_tricks)
    assert (results.margin[1, 0], results.win_chance[1, 0]) == (-500, 0.48)


def test_no_number_contradicts_the_advice():
    for game in list(positions("standard", 56))[1::5]:
        advice = advise(game, deals=6)
        best = advice.moves[0]
        preferences = [move.preference for move in advice.moves]
        assert (advice.move, advice.win_chance) == (best.name, max(move.win_chance for move in advice.moves))
        assert preferences == sorted(preferences, reverse=True) and sum(preferences) == pytest.approx(1)
        assert all(move.margin <= best.margin or move.win_chance <= best.win_chance - 0.01 for move in advice.moves)
        known_sentence(game, advice.move, advice.reason)


def test_a_request_gets_the_advice_of_its_game():
    assert advise(FOLLOWING, deals=4) == advise(read_request(FOLLOWING, Rules()), deals=4)
    with pytest.raises(SpadesError, match="seat 1's turn"):
        advise(REQUEST | {"seat": 2})
    with pytest.raises(SpadesError, match="a Game or a request"):
        advise("AS KS")


def test_a_requests_rules_come_before_those_of_the_bot():
    def bids(request, bot):
        return {move.name for move in advise(request, bot, deals=1).moves}

    assert bids(REQUEST | {"rules": "whiz"}, "hard") == {"nil", "bid-2"}
    assert bids(REQUEST | {"rules": "whiz"}, load("hard")) == {"nil", "bid-2"}
    assert bids(REQUEST, load("hard", "whiz")) == {"nil", "bid-2"}


def test_advice_leaves_out_what_is_excluded():
    assert advise(FOLLOWING, deals=4).move == "JH"
    advice = advise(FOLLOWING | {"exclude": ["JH", "2H"]}, deals=4)
    assert [(move.name, move.plays_as) for move in advice.moves] == [("QH", "QH"), ("4H", "4H"), ("KH", "QH")]
    assert sum(move.probability for move in advice.moves) == pytest.approx(1)
    only = advise(FOLLOWING | {"exclude": ["JH", "QH", "KH", "2H"]}, deals=1)
    assert (only.move, only.moves[0].preference, only.reason) == ("4H", 1, "It is the only move that is open to you.")


def test_the_server_gives_advice_beside_its_move_when_it_is_asked(spades, monkeypatch):
    def answers(bot, *requests):
        lines = "\n".join(map(json.dumps, requests))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        return list(map(json.loads, spades("bot", bot).splitlines()))

    asked = FOLLOWING | {"exclude": ["JH", "2H"], "advise": True}
    advised, plain, wrong = answers("hard", asked, asked | {"advise": False}, asked | {"advise": "yes"})
    assert list(advised) == ["action", "move", "moves", "win_chance", "reason"]
    assert advised["action"] == advised["move"] == "QH" and 0 < advised["win_chance"] < 1
    assert [list(move) for move in advised["moves"]] == [["name", "preference"]] * 3
    assert advised["moves"][0]["name"] == "QH" and "their nil" in advised["reason"]
    assert plain == {"action": "QH"} and "advise" in wrong["error"]
    assert "needs a policy" in answers("normal", asked)[0]["error"]
