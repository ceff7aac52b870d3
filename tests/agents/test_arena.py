import json
import shlex
import sys
import time

import numpy as np
import psutil
import pytest

import spades_env
from helpers import DATA, ROOT, stacked
from spades_agents import Bot, BotError, load, play_match, play_tournament
from spades_agents.arena.match import usable_cores
from spades_agents.bots.command import split_command
from spades_agents.bots.spelling import split_team
from spades_env import Game, Rules, read_records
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


def test_a_truncated_game_goes_to_the_team_ahead(spades):
    records = []
    match = play_match("normal", "easy", games=40, max_hands=1, record=records.append)
    leads = [np.sign(np.subtract(*record.hands[0].scores)) * (-1) ** game for game, record in enumerate(records)]
    assert (match.truncated, match.win_rate) == (40, pytest.approx((1 + np.mean(leads)) / 2))
    assert "40 truncated and given to the team ahead" in spades(
        "arena", "normal", "easy", "--games", 40, "--max-hands", 1
    )


@pytest.mark.parametrize("hand_limit", [120, 0])
def test_a_long_game_is_played_to_its_end(hand_limit):
    match = play_match(
        "hard-scripted", "easy", games=10, rules=Rules(hand_limit=hand_limit, target=100_000, floor=-100_000)
    )
    assert (match.win_rate, match.truncated) == (1, 0)


@pytest.mark.parametrize("distinct", [False, True])
def test_a_seed_gives_the_same_deals_whoever_plays(distinct):
    def deals(size):
        bot, records = load("normal"), []
        bot.deals_at_once = size
        play_match(bot, "easy", hands=1020, record=records.append, distinct=distinct)
        return [record.hands[0].hands for record in records]

    assert deals(500) == deals(7)


def test_a_result_can_be_cited(spades):
    other = load(DATA / "policy-v1.safetensors")
    other.name = "hard"
    match = play_match("hard", other, hands=2, seed=7)
    assert (match.version, match.seed, list(match.bots)) == (spades_env.__version__, 7, ["hard", "hard (2)"])
    arguments = "arena", "hard-shipped", "easy", "normal", "--hands", 2, "--seed", 7
    table = json.loads(spades(*arguments, "--json"))
    assert (table["version"], table["seed"], table["bots"]["easy"]) == (
        spades_env.__version__,
        7,
        {"sha256": None, "installed": False, "settings": {}},
    )
    assert table["bots"]["hard-shipped"] == match.bots["hard"] != match.bots["hard (2)"]
    assert f"{match.version}, seed 7\nhard-shipped: sha256 {match.bots['hard']['sha256']}" in spades(*arguments)


def test_a_cgroups_quota_limits_the_threads(monkeypatch):
    """By simulation."""
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert usable_cores() == 1


def test_a_cross_table_ranks_the_tiers(spades):
    table = play_tournament(["easy", "hard-scripted", "random", "normal"], games=200)
    assert np.argsort(table.ratings).tolist() == [2, 0, 3, 1]
    assert table.win_rates[0][1] == pytest.approx(1 - table.win_rates[1][0])
    assert table.win_rates[0][1] < 0.1 < 0.9 < table.win_rates[0][2]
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
        (command('while True: print(\'{"action": "bid-1"}\')'), "illegal move"),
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
    ("arguments", "named"),
    [
        ("easy", "number of entrants"),
        ("easy easy --games 0", "games must be"),
        ("easy easy --games 2 --hands 2", "not both"),
        ("easy+easy easy --rules solo", "2 bots cannot share"),
        ("easy easy --gmes 2", "--gmes"),
    ],
)
def test_bad_arguments(spades, arguments, named):
    assert named in spades("arena", *arguments.split(), refused=True)


class Cheat(Bot):
    def choose(self, infostates):
        return np.full(len(infostates), 51)


class OnlyActs(Bot):
    act = staticmethod(load("normal").act)


def test_a_subclass_is_checked_and_may_define_only_act():
    with pytest.raises(BotError, match=r"illegal move: action 51 \(AS\)"):
        play_match(Cheat("cheat", Rules()), "easy", games=2)
    with pytest.raises(BotError, match="illegal move"):
        Cheat("cheat", Rules()).act(Game(seed=0, dealer=3).observe(0))
    with pytest.raises(BotError, match="neither act nor choose"):
        play_match(Bot("empty", Rules()), "easy", games=2)
    assert play_match(OnlyActs("acts", Rules()), "normal", games=4).margin_per_hand == 0


def test_repeated_games_are_pointed_out_and_can_be_avoided(caplog):
    for distinct, different in ((False, 5), (True, 10)):
        games = []
        caplog.clear()
        play_match("normal", "normal", hands=10, record=games.append, distinct=distinct)
        assert len({str(game.hands) for game in games}) == different
        assert ("5 recorded games repeat" in caplog.text) != distinct


def test_a_program_that_never_reads_is_ended_with_its_children(tmp_path):
    """It answers without looking, until the requests have filled the pipe."""
    (script := tmp_path / "bot.sh").write_text(f"""yes '{{"action": "bid-1"}}' &\necho $! > {tmp_path}/child\nwait\n""")
    first_bids = stacked([Game(seed=0)] * 1000)
    with pytest.raises(BotError, match="no answer in 1 seconds"):
        load(f"cmd:sh {script}", timeout=1).act(first_bids)
    child = int((tmp_path / "child").read_text())
    for _ in range(500):
        try:
            if psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.01)
    pytest.fail("the script's child is still running")


def test_windows_paths_lose_their_quotes_and_keep_their_backslashes():
    """By simulation."""
    words = split_command(r""""C:\Program Files\bot.exe" --book=C:\o'neil\a#1""", windows=True)
    assert words == [r"C:\Program Files\bot.exe", r"--book=C:\o'neil\a#1"]


def test_a_program_is_told_what_was_passed(tmp_path):
    code = f"""
import json, sys
for line in sys.stdin:
    print(line, end="", file=open({str(tmp_path / "asked")!r}, "a"))
    print(json.dumps({{"action": json.loads(line)["legal"][0]}}), flush=True)"""
    play_match([command(code), "easy"], "normal", hands=2, rules=Rules.preset("jokers", nil_pass=2))
    asked = [json.loads(line) for line in (tmp_path / "asked").read_text().splitlines()]
    assert [(request["phase"], len(request["hand"])) for request in asked if request["phase"] == "pass"][:2] == [
        ("pass", 13)
    ] * 2
    assert len(asked[-1]["gave"]) == len(asked[-1]["received"]) == 2
