"""From a position to a move: in Python, behind a pipe, and at lower levels."""

import io
import itertools
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from helpers import IMPOSSIBLE, REQUEST, ROOT, SAME_POSITION, VARIANTS, every_kind, positions, stacked
from spades_agents import BOTS, Bot, load, play_match, typed_position
from spades_agents.evaluation.mistakes import KINDS, wrong_bids
from spades_env import Rules, SpadesError
from spades_env.core.cards import parse_cards
from spades_env.position import read_request
from spades_env.seat import seat_json
from spades_train.export.web import least_request


@every_kind
def test_a_request_is_the_position(rules):
    for game in positions(rules, 150):
        seen = game.observe(game.turn)
        for request in (least_request(game), json.loads(json.dumps(seat_json(game, game.turn)))):
            again = read_request(request, Rules()).observe(game.turn)
            assert all(np.array_equal(again[key], seen[key]) for key in seen)


@pytest.mark.parametrize(("changes", "named"), IMPOSSIBLE)
def test_an_impossible_position_is_refused_with_its_cause(changes, named):
    with pytest.raises(SpadesError, match=named):
        load("normal").move(REQUEST | changes)


@pytest.mark.parametrize(("changes", "plainly"), SAME_POSITION)
def test_a_position_may_be_written_in_several_ways(changes, plainly):
    first, second = (seat_json(read_request(REQUEST | way, Rules()), 1) for way in (changes, plainly))
    assert first == second


def test_a_game_goes_on_until_one_team_leads_at_a_limit():
    def game_at(scores, rules, **more):
        bags = [0] * len(scores)
        return read_request(REQUEST | {"scores": scores, "bags": bags, "rules": rules} | more, Rules())

    assert game_at([499, -200], {"blind": "never"}).scores == [499, -200]
    assert game_at([510, 183], {"blind": "never", "target": 1000}).scores == [510, 183]
    assert game_at([50, 50, -300, 0], {"blind": "never", "teams": 4}).scores == [50, 50, -300, 0]
    assert game_at([40, 40], {"hand_limit": 4}, hands_left=0).hands_left == 0
    with pytest.raises(SpadesError, match=r"game is over.*hand_limit = 4"):
        game_at([40, 30], {"hand_limit": 4}, hands_left=0)


def test_a_hint_reads_scores_and_bags_as_a_request_does(spades):
    assert "target = 500" in spades("hint", "--hand", REQUEST["hand"], "--scores", "510 183", refused=True)
    assert "floor = -201" in spades("hint", "--hand", REQUEST["hand"], "--scores", "-70 -210", refused=True)
    assert typed_position(REQUEST["hand"], bags="12 3", rules=Rules(bag_penalty=0)).bags == [2, 3]


def test_no_value_of_any_key_gives_more_than_one_line():
    request, bot = seat_json(game := list(positions("standard", 20))[-1], game.turn), load("easy")
    for key, value in itertools.product(
        request,
        [None, True, -1, 2**70, 1.5, "", "x" * 5000, [], [None] * 4, [[1]], [[9, 9]], [2**70] * 2, {}, {"x": 1}],
    ):
        try:
            assert bot.move(request | {key: value}) in request["legal"]
        except SpadesError as error:
            assert "\n" not in str(error) and len(str(error)) < 1000


def test_every_kind_of_bot_moves(monkeypatch):
    class OnlyActs(Bot):
        def act(self, observation):
            return "bid-7"

    monkeypatch.chdir(ROOT / "examples")
    whiz = REQUEST | {"rules": "whiz"}
    for name in (*BOTS, "python_bot:make", f"cmd:{sys.executable} command_bot.py", "hard@30%"):
        with closing(load(name)) as bot:
            assert bot.move(REQUEST) in Rules().action_names and bot.move(whiz) in ("nil", "bid-2")
    assert OnlyActs("mine", Rules()).move(REQUEST) == "bid-7"
    with pytest.raises(SpadesError, match="only the rules that it was made for"):
        OnlyActs("mine", Rules()).move(whiz)


def test_one_bot_serves_many_rules_from_several_threads():
    games, bot = (
        [game for rules in ("standard", "whiz", "solo", VARIANTS["passing"]) for game in positions(rules, 60)],
        load("hard"),
    )
    random.Random(0).shuffle(games)
    with ThreadPoolExecutor(4) as pool:
        moves = list(pool.map(bot.move, map(least_request, games)))
    own = {rules: load("hard", rules) for rules in {game.rules for game in games}}
    assert moves == [game.rules.action_names[own[game.rules].act(game.observe(game.turn))] for game in games]


def test_the_server_answers_every_line_and_goes_on(spades, monkeypatch):
    good = json.dumps(REQUEST).encode()
    lines = [
        b"\xef\xbb\xbf" + good + b"\r",
        b"[" * 200_000,
        b"\xff{",
        b"",
        b"[1]",
        good.replace(b'"seat": 1', b'"seat": 2'),
        good,
    ]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n".join(lines))))
    answers = list(map(json.loads, spades("bot", "hard").splitlines()))
    assert [next(iter(answer)) for answer in answers] == ["action", *["error"] * 5, "action"]
    assert "limit" in answers[1]["error"]


@pytest.mark.slow
def test_hard_plays_the_same_behind_a_pipe():
    piped, direct = (
        play_match(bot, "normal", games=6) for bot in (f"cmd:{sys.executable} -m spades_app bot hard", "hard")
    )
    assert piped.deal_margins == direct.deal_margins


@pytest.mark.parametrize(
    "text",
    [
        "Q9.AT54.75.Q9873",
        "S Q9 H AT54 D 75 C Q9873",
        "♠ Q 9 ♥ A 10 5 4 ♦ 7 5 ♣ Q 9 8 7 3",
        "c:q9873, d:75, h:a1054, s:q9",
        "QS9SAH10H5H4H7D5DQC9C8C7C3C",
        "SQS9HAHTH5H4D7D5CQC9C8C7C3",
        "Q9♠ AT54♥ 75♦ Q9873♣",
        "W:Q9.AT54.75.Q9873",
        "CQ9873.D75.HAT54.SQ9",
        "QS.9S.AH.10H.5H.4H.7D.5D.QC.9C.8C.7C.3C",
    ],
)
def test_a_hand_may_be_written_as_players_write_it(text):
    expected = parse_cards("QS 9S AH TH 5H 4H 7D 5D QC 9C 8C 7C 3C")
    assert typed_position(text).hand(0) == sorted(parse_cards(text)) == sorted(expected)


def test_voids_and_jokers_in_a_written_hand():
    assert parse_cards("BJ AK.-..2") == parse_cards("BJ S AK H - D C 2") == parse_cards("BJ AS KS 2C")
    for text in ("Q9.AT54.75", "Q9 H AT54", "QS9", "AH.KH.Q.J", "."):
        with pytest.raises(SpadesError, match="not a card"):
            parse_cards(text)


def test_dots_never_change_a_suit_that_is_named():
    assert parse_cards("AH.KH.QH.JH") == parse_cards("AH KH QH JH")
    assert parse_cards("A.K.Q.J") == parse_cards("AS KH QD JC")


def test_skill_runs_from_about_normal_to_hard():
    def margin(bot):
        return play_match(bot, "hard-scripted", hands=3000).margin_per_hand

    normal, *levels = map(margin, ("normal", "hard-network@0%", "hard-network@50%", "hard-network"))
    assert normal - 5 < levels[0] < levels[1] - 10 < levels[2] - 20
    seen = stacked(positions("standard", 200))
    assert np.array_equal(load("hard", skill=1).act(seen), load("hard").act(seen))
    assert np.array_equal(load("hard", seed=0, skill=0.6).act(seen), load("hard@60%", seed=0).act(seen))
    assert load("hard", skill=0.6).probabilities(seen).sum(axis=1) == pytest.approx(1)
    for name, options in (("hard@101%", {}), ("normal@50%", {}), ("hard@50%", {"skill": 0.5})):
        with pytest.raises(SpadesError, match="skill"):
            load(name, **options)


def test_the_lowest_level_guards_its_partners_nil_and_bids_soundly():
    weak = load("hard", skill=0, seed=0)
    covering = [
        game
        for game in positions("standard", 3000)
        if game.phase == "play" and game.bids[game.turn - 2] == "nil" and not game.tricks[game.turn - 2]
    ]
    seen = stacked(covering)
    assert np.array_equal(weak.act(seen), load("hard").act(seen)) and not np.array_equal(
        weak.act(seen), load("normal").act(seen)
    )
    assert (
        sum(wrong_bids(weak, kind, 100) for kind in KINDS)
        == 0
        < sum(wrong_bids(load("normal"), kind, 100) for kind in KINDS)
    )
