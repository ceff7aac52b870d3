"""Bids that are wrong whatever the other hands hold."""

import itertools
import random

import numpy as np
import pytest

from helpers import every_kind, positions, stacked
from reference import score_team
from spades_agents import load, policy_bot, typed_position
from spades_agents.evaluation import mistakes
from spades_agents.policy.bid_filter import unsound_bids
from spades_agents.policy.bidder import Bidder, bid_actions
from spades_agents.policy.outcomes import Outcomes
from spades_env import Game, Rules

WEAK = "2c 3c 4c 5c 2d 3d 4d 5d 2h 3h 4h"


def unsound(game):
    seen = stacked([game])
    found = unsound_bids(game.rules, seen["observation"].T, seen["action_mask"].T)
    return np.flatnonzero(found[:, 0]).tolist()


@pytest.mark.parametrize(
    ("hand", "bids", "scores", "rules", "expected"),
    [
        (f"{WEAK} 5h AS", "", [0, 0], {}, [0]),
        (f"{WEAK} KS QS", "", [0, 0], {}, [0]),
        (f"{WEAK} KS JS", "", [0, 0], {}, []),
        (f"{WEAK[3:]} AC AD AH", "", [0, 0], {}, [0]),
        (f"{WEAK} 5h AS", "", [0, 0], {"nil_pass": 1}, []),
        (f"{WEAK} 5h AS", "", [0, 0], {"nil_penalty": 20}, []),
        (f"{WEAK} 5h AS", "", [0, 0], {"nil_bonus": 20, "nil_penalty": 100}, [0]),
        (f"{WEAK} 5h AS", "", [0, 0], {"high_twos": ["2S"]}, []),
        (f"{WEAK} 5h 2S", "", [0, 0], {"high_twos": ["2S"]}, [0]),
        (f"{WEAK} AS KS", "3 nil 3", [0, 0], {}, [0, 1]),
        (f"{WEAK[3:]} AS KS JS", "nil 3", [0, 0], {}, [0, 1]),
        (f"{WEAK[6:]} AS KS JS TS", "nil 3", [0, 0], {}, [0, 1, 2]),
        (f"{WEAK} AS KS", "3 1 3", [0, 0], {}, [0, 13]),
        (f"{WEAK} AS KS", "3", [0, 0], {}, [0]),
        (f"{WEAK} AS KS", "3 nil 3", [0, 0], {"overtrick_points": 10, "bag_penalty": 0}, [0, *range(3, 14)]),
        (f"{WEAK} AS KS", "", [0, 0, 0, 0], {"teams": 4}, [0, 1]),
        (f"{WEAK} 5h 2S", "1 10 1", [0, 0], {}, list(range(4, 14))),
        (f"{WEAK} 5h AS", "1 13 1", [0, 0], {}, list(range(2, 14))),
        (f"{WEAK} 5h 2S", "2 3 2", [430, 460], {}, [1, 2, 3, 4, *range(6, 14)]),
        (f"{WEAK} 5h 2S", "2 3 2", [330, 360], {}, [11, 12, 13]),
    ],
)
def test_which_bids_are_unsound(hand, bids, scores, rules, expected):
    assert unsound(typed_position(hand, bids, scores=scores, rules=Rules(**rules))) == expected


@every_kind
def test_some_legal_bid_is_always_sound(rules):
    games = [game for game in positions(rules, 600) if game.phase == "bid"]
    for game in games:
        assert set(game.legal_actions()) - set(bid_actions(rules)[unsound(game)].tolist())


@pytest.mark.parametrize("kind", mistakes.KINDS, ids=lambda kind: kind.__name__)
def test_hard_makes_no_provably_wrong_bid(kind):
    assert mistakes.wrong_bids(load("hard"), kind, 150) == 0
    assert mistakes.wrong_bids(load("random", seed=0), kind, 150) > 0


def test_the_guard_mends_any_policy():
    """Equal scores make the first legal bid, which is nil."""
    plain, guarded = (policy_bot(lambda _, mask: mask, sound_bids=sound) for sound in (False, True))
    assert [mistakes.wrong_bids(bot, mistakes.nil_with_a_sure_trick, 50) for bot in (plain, guarded)] == [50, 0]


def plain_worths(game, bids):
    """For each legal bid of seat 0, which bids last, what it does to the game in every split of the tricks."""
    rules, options, worths = game.rules, game.rules.to_dict(), {}
    sure = mistakes.sure_tricks(game.hand(0))
    splits = [(*split, 13 - sum(split)) for split in itertools.product(range(14), repeat=3) if sum(split) <= 13]
    for bid in (rules.action_names[action] for action in game.legal_actions()):
        worths[bid] = []
        for own, left, partner, right in (split for split in splits if split[0] >= sure):
            ours, bags, _ = score_team(options, [bid, bids[1]], [own, partner], game.bags[0], 13)
            theirs, _, _ = score_team(options, bids[::2], [left, right], game.bags[1], 13)
            ours, theirs = ours + game.scores[0], theirs + game.scores[1]
            ends = rules.hand_limit or max(ours, theirs) >= rules.target or min(ours, theirs) <= rules.floor
            goes_on = round(ours - bags * rules.bag_penalty / rules.bag_limit)
            worths[bid].append(np.sign(ours - theirs) * 10**6 if ends and ours != theirs else goes_on)
    return {bid: np.array(worth) for bid, worth in worths.items()}


@pytest.mark.parametrize(
    ("options", "is_exact"),
    [
        ({}, True),
        ({"hand_limit": 1, "zero_bid": True}, True),
        ({"ten_for_200": True, "boston_bonus": 50, "overtrick_points": -10, "bag_limit": 4, "floor": 300}, True),
        ({"set_points": 0, "nil_bonus": 50, "bag_penalty": 0}, True),
        ({"nil_penalty": 20}, True),
        ({"nil_tricks_count": False, "double_nil": "doubled"}, False),
    ],
)
def test_the_outcomes_agree_with_scoring_every_split(options, is_exact):
    draw, rules, found = random.Random(0), Rules(blind="never", **options), 0
    for _ in range(12):
        scores, bags = [draw.randrange(380, 500) for _ in "ab"], [draw.randrange(rules.bag_limit) for _ in "ab"]
        game = Game(rules, draw.getrandbits(32), dealer=0, scores=scores, bags=bags)
        for bid in (bids := [mistakes.bid_name(draw.randint(least, 4)) for least in (0, 0, 1)]):
            game.step(bid)
        worths, seen = plain_worths(game, bids), stacked([game])
        beaten = {a for a in worths for b in worths if (worths[b] >= worths[a]).all() and (worths[b] > worths[a]).any()}
        marks = Outcomes(Bidder(rules, seen["observation"].T, seen["action_mask"].T)).beaten()[:, 0]
        marked = {rules.action_names[action] for action in bid_actions(rules)[marks > 0]}
        if is_exact:
            assert marked == beaten
        elif "nil" not in bids:
            assert marked <= beaten
        found += len(marked)
    assert found > 20


def test_the_last_bid_of_a_game_takes_the_sure_win():
    rules, hard = Rules(hand_limit=1), load("hard", Rules(hand_limit=1))
    typed = typed_position("TS 5S 4S 8H 7H 4H JD 6D 5D 3D TC 7C 4C", "4 2 4", "", [498, 448], [8, 8], rules)
    assert rules.action_names[hard.act(typed.observe(0))] == "bid-2"


@pytest.mark.parametrize(
    ("hand", "bids", "scores", "best"),
    [
        ("AS KS QS JS TS 9S 8S 7S 6S 5S 4S 3S 2S", "2 1 2", [0, 0], "bid-12"),
        ("AS KS QS 2S AH KH 3H AD 4D 3D 5C 4C 3C", "3 3 3", [470, 200], "bid-1"),
    ],
)
def test_hard_bids_what_a_person_would(hand, bids, scores, best):
    game = typed_position(hand, bids, scores=scores)
    assert game.rules.action_names[load("hard").act(game.observe(0))] == best
