"""A request's `exclude`, with every kind of bot."""

import sys
from contextlib import closing

import numpy as np
import pytest

from helpers import DATA, REQUEST, ROOT, VARIANTS, names, positions
from spades_agents import BOTS, Bot, load, policy_bot
from spades_env import Rules, SpadesError
from spades_train.export.web import least_request

FOLLOWING = REQUEST | {"hand": "Q9.KQJ42.75.Q987", "bids": [4, 3, 3, 3], "plays": [[0, "8H"]]}
QUICK = {"expert": "expert@2", "rollout": "rollout@2"}
KINDS = [
    *(QUICK.get(name, name) for name in BOTS),
    "hard@0%",
    "hard@temperature=5",
    str(DATA / "policy-v1.safetensors"),
    "python_bot:make",
    f"cmd:{sys.executable} command_bot.py",
]


class Stubborn(Bot):
    def __init__(self, move):
        super().__init__("stubborn", Rules())
        self.wanted = move

    def act(self, observation):
        return self.wanted


def answers_in_turn(bot, request, count):
    """The bot's answers when each is added to `exclude` before it is asked again."""
    answers = []
    for _ in range(count):
        answers.append(bot.move(request | {"exclude": answers}))
    return answers


@pytest.mark.parametrize("name", KINDS, ids=lambda name: name[-24:])
def test_every_kind_of_bot_keeps_to_the_moves_that_are_left(name, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    games = list(positions("standard", 56))
    with closing(load(name, seed=0)) as bot:
        for game in (games[3], games[38], games[41], games[44]):
            legal = names(game, game.legal_actions())
            assert sorted(answers_in_turn(bot, least_request(game), len(legal))) == sorted(legal)


@pytest.mark.parametrize("name", ["hard", "normal", "rollout@2"])
def test_blind_bids_and_passes_can_be_excluded(name):
    bot = load(name, VARIANTS["passing"], seed=0)
    by_phase = {game.phase: game for game in positions(VARIANTS["passing"], 300)}
    for game in (by_phase["blind"], by_phase["pass"]):
        legal = names(game, game.legal_actions())
        assert bot.move(least_request(game) | {"exclude": legal[:-1]}) == legal[-1]
        assert bot.move(least_request(game) | {"exclude": legal[1:]}) == legal[0]


def test_a_policy_plays_its_next_choice():
    ranking = ["bid-7", "nil", "bid-2", "bid-11"]
    scores = np.zeros(len(Rules().action_names))
    scores[list(map(Rules().parse_action, ranking))] = [4, 3, 2, 1]
    bot = policy_bot(lambda _, mask: scores + 0.0 * mask, view="raw")
    assert answers_in_turn(bot, REQUEST, 4) == ranking


def test_a_card_that_touches_an_excluded_one_is_played_for_it():
    bot = load("hard")
    covering = FOLLOWING | {"bids": [4, 3, 3, "nil"]}
    assert answers_in_turn(bot, covering, 3) == ["JH", "QH", "KH"]
    assert bot.move(covering | {"exclude": ["KH", "QH"]}) == "JH"


@pytest.mark.parametrize(
    ("asked", "order"),
    [
        (REQUEST, ["bid-2", "bid-1", "bid-3", "bid-4"]),
        (REQUEST, ["nil", "bid-1", "bid-2"]),
        (FOLLOWING, ["JH", "QH", "KH", "4H", "2H"]),
        (FOLLOWING, ["4H", "2H", "JH"]),
    ],
)
def test_a_bot_that_ranks_nothing_plays_the_nearest_move(asked, order):
    assert answers_in_turn(Stubborn(order[0]), asked, len(order)) == order


def test_moves_are_written_as_elsewhere_and_need_not_be_legal_now():
    bot = Stubborn("bid-2")
    assert bot.move(REQUEST | {"exclude": [2, "BID-1", "3", "10h", "blind-nil"]}) == "bid-4"
    assert bot.move(REQUEST | {"exclude": None}) == bot.move(REQUEST | {"exclude": []}) == "bid-2"


@pytest.mark.parametrize(
    ("exclude", "named"),
    [
        (["2H", "4H", "JH", "QH", "KH"], "exclude leaves no legal move"),
        (["nill"], "exclude: 'nill' is not a card or a bid"),
        ([None], "exclude: None"),
        ("nil", "exclude"),
    ],
)
def test_a_wrong_exclude_is_refused(exclude, named):
    with pytest.raises(SpadesError, match=named):
        load("normal").move(FOLLOWING | {"exclude": exclude})
