import json
import shlex
import sys

import numpy as np
import pytest

from helpers import ROOT
from spades_agents import BotError, load, play_match, play_tournament
from spades_agents.arena.results import win_interval
from spades_agents.registry import split_team
from spades_env import read_records
from spades_env.core.rules import PRESETS


def command(code):
    return "cmd:" + shlex.join([sys.executable, "-c", code])


@pytest.mark.parametrize("preset", PRESETS)
def test_a_bot_against_itself_gets_exactly_chance(preset):
    match = play_match("hard-scripted", "hard-scripted", games=60, rules=preset)
    assert match.win_rate == pytest.approx(match.chance_win_rate)
    assert match.margin_per_hand == pytest.approx(0, abs=1e-9)
    better = play_match("hard-scripted", "easy", games=300, rules=preset)
    assert better.ci95[0] > better.chance_win_rate


def test_results_depend_on_the_seed_and_not_on_the_workers():
    first, same, other = (
        play_match("easy", "normal", games=2200, seed=seed, workers=workers)
        for seed, workers in ((1, 1), (1, 3), (2, 1))
    )
    assert first == same != other


def test_the_report_matches_the_recorded_games(tmp_path, spades):
    path = tmp_path / "games.jsonl"
    report = json.loads(spades("arena", "hard-scripted+easy", "normal", "--games", 20, "--json", "--record", path))
    records = list(read_records(path))
    wins, margin, hands, bids = 0, 0, 0, []
    for record, duplicate in zip(records[::2], records[1::2], strict=True):
        assert [hand.hands for hand in record.hands[:2]] == [hand.hands for hand in duplicate.hands[:2]]
    for record in records:
        team = record.players.index("easy") % 2
        assert sorted(record.players[team::2]) == ["easy", "hard-scripted"]
        for game, action in record.positions():
            bids += game.bids[team::2] if action is None else []
        wins, hands = wins + (game.winner == team), hands + game.hands_played
        margin += game.scores[team] - game.scores[1 - team]
    assert (report["games"], report["win_rate"], report["hands"]) == (20, wins / 20, hands)
    assert report["margin_per_hand"] == pytest.approx(margin / hands)
    assert report["styles"][0]["nil_rate"] == pytest.approx(bids.count("nil") / len(bids))
    assert report["styles"][0]["mean_bid"] == pytest.approx(np.mean([int(bid[4:]) for bid in bids if "nil" not in bid]))


def test_single_hands_charge_each_bag():
    records = []
    match = play_match("normal", "easy", hands=40, record=records.append)
    worth = [np.array(record.hands[0].scores) - 10 * np.array(record.hands[0].bags) for record in records]
    assert match.margin_per_hand == pytest.approx(np.mean([(a - b) * (-1) ** i for i, (a, b) in enumerate(worth)]))


def test_a_truncated_game_counts_half():
    match = play_match("normal", "easy", games=10, max_hands=1)
    assert (match.truncated, match.win_rate) == (10, 0.5)


def test_intervals_cover_the_truth():
    truth = play_match("normal", "easy", games=20_000, seed=999)
    samples = [play_match("normal", "easy", games=100, seed=seed) for seed in range(200)]
    assert 0.91 < np.mean([m.ci95[0] <= truth.win_rate <= m.ci95[1] for m in samples]) < 1
    assert 0.89 < np.mean([m.margin_ci95[0] <= truth.margin_per_hand <= m.margin_ci95[1] for m in samples]) < 0.99
    assert win_interval(np.ones(5))[0] < 0.7


def test_a_cross_table_ranks_the_tiers(spades):
    table = play_tournament(["easy", "hard-scripted", "random", "normal"], games=200)
    assert np.argsort(table.ratings).tolist() == [2, 0, 3, 1]
    assert table.win_rates[0][1] == pytest.approx(1 - table.win_rates[1][0])
    assert spades("arena", "easy", "normal", "random", "--games", 50).splitlines()[1].startswith("1 normal")


def test_the_example_bots_play_the_same_game(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    program = "cmd:" + shlex.join([sys.executable, "command_bot.py"])
    one, other = (play_match(bot, "random", games=20) for bot in ("python_bot:make", program))
    assert one.margin_per_hand == other.margin_per_hand > 50


def test_a_wrapped_bot_gets_the_same_result_singly_and_in_batches():
    class Wrapped:
        act = staticmethod(load("normal").act)

    class Batched(Wrapped):
        batched = True

    results = {play_match(bot, "hard-scripted", games=6).margin_per_hand for bot in ("normal", Wrapped(), Batched())}
    assert len(results) == 1


@pytest.mark.parametrize(
    ("bot", "named"),
    [
        (command("raise SystemExit(3)"), "exited with status 3"),
        (command("import time; time.sleep(60)"), "no answer in 2 seconds"),
        (command("input(); print('hello')"), "answered 'hello'"),
        (command("""while input(): print('{"action": "AS"}', flush=True)"""), "illegal move"),
        ("cmd:no-such-program-at-all", "could not be started"),
        ("no_such_module:make", "could not be made"),
    ],
)
def test_a_faulty_program_stops_the_match(spades, bot, named):
    assert named in spades("arena", bot, "easy", "--games", 2, "--timeout", 2, refused=True)


@pytest.mark.parametrize(
    ("act", "named"),
    [
        (lambda _: 1 / 0, "crashed with ZeroDivisionError"),
        (lambda _: sys.exit(), "crashed with SystemExit"),
        (lambda _: 53.0, "not an integer"),
        (lambda seen: seen["action_mask"].fill(1) or 0, "illegal"),
        (lambda _: __import__("time").sleep(3), "no answer"),
    ],
)
def test_a_faulty_object_stops_the_match(act, named):
    with pytest.raises(BotError, match=named):
        play_match(type("Faulty", (), {"act": staticmethod(act)})(), "easy", games=2, timeout=1)


def test_plus_signs():
    assert split_team("hard+cmd:./c++ --fast+easy") == ["hard", "cmd:./c++ --fast", "easy"]


@pytest.mark.parametrize(
    "arguments",
    [
        "easy",
        "easy easy --games 0",
        "easy easy --games 2 --hands 2",
        "easy+easy easy --rules solo",
        "easy easy --gmes 2",
    ],
)
def test_bad_arguments(spades, arguments):
    assert spades("arena", *arguments.split(), refused=True).startswith("spades: ")
