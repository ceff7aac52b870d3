"""The user's own bots: those that remember, those that are slow, and those that answer badly."""

import json
import os
import re
import shlex
import signal
import sys
import threading
import weakref
from collections import Counter, defaultdict
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from helpers import ROOT, every_kind
from spades_agents import (
    Bot,
    BotError,
    SpadesVectorEnv,
    demonstrations,
    evaluate,
    load,
    play_match,
    play_tournament,
    playouts,
)
from spades_agents.bots.foreign import ForeignBot
from spades_agents.bots.names import as_bot
from spades_agents.bots.requests import RequestWriter
from spades_agents.evaluation import mistakes, suite
from spades_agents.referee import Referee
from spades_env import Game, Rules, SpadesError, read_records
from spades_env.seat import seat_json

SHORT = Rules(hand_limit=3)


def middle_move(observation):
    legal = np.flatnonzero(observation["action_mask"])
    is_bid = legal[0] >= 52
    return legal[min(3, len(legal) - 1)] if is_bid and len(legal) > 2 else legal[0]


def acting(act, **attributes):
    return SimpleNamespace(act=act, **attributes)


@pytest.fixture
def diarist():
    """A stateful class whose objects write down all that they are told. `made` lists those that were asked."""

    class Diarist:
        stateful = True
        made = []  # noqa: RUF012

        def __init__(self, rules, seed):
            self.seed = seed
            self.diary = []

        def act(self, observation):
            if not self.diary:
                self.made.append(self)
            self.diary.append(observation["observation"].tobytes())
            return middle_move(observation)

        def hand_over(self, result):
            self.diary.append(result)

    return Diarist


def true_diary(record, seat):
    """What a stateful player in this seat of a recorded game must have been told."""
    rules = record.rules
    seats = [(seat + step) % rules.players for step in range(rules.players)]
    teams = [other % rules.teams for other in seats[: rules.teams]]
    diary = []
    for game, _ in record.positions():
        if game.turn == seat:
            diary.append(game.observe(seat)["observation"].tobytes())
        elif game.turn is None:
            result = {key: [getattr(game, key)[other] for other in seats] for key in ("bids", "tricks")}
            result |= {key: [getattr(game, key)[team] for team in teams] for key in ("points", "scores", "bags")}
            result["dealer"] = seats.index(game.dealer)
            result["plays"] = [[seats.index(player), rules.action_names[card]] for player, card in game.plays]
            result["winner"] = None if game.winner is None else teams.index(game.winner)
            diary.append(result)
    return diary


def assert_diaries_are(players, true_diaries):
    assert len(players) == len(true_diaries)
    for diary in true_diaries:
        assert diary in [player.diary for player in players]


@pytest.mark.parametrize(
    ("rules", "concurrency"),
    [(SHORT, None), (Rules(hand_limit=2, nil_pass=2), 3), (Rules.preset("solo", hand_limit=2), 2)],
)
def test_each_seat_of_each_game_has_its_own_player(diarist, rules, concurrency):
    records = []
    play_match(diarist, "easy", games=6, rules=rules, record=records.append, concurrency=concurrency)
    seats = [(record, seat) for record in records for seat, name in enumerate(record.players) if name == "Diarist"]
    assert_diaries_are(diarist.made, [true_diary(record, seat) for record, seat in seats])
    assert len({player.seed for player in diarist.made}) == len(seats)


def test_a_stateful_object_is_copied_and_a_tournament_starts_afresh(diarist):
    template = diarist(SHORT, 0)
    play_tournament([template, "easy", "normal"], hands=2)
    assert template.diary == []
    assert [len(player.diary) for player in diarist.made] == [15] * 8


def test_a_shared_or_uncopyable_stateful_object_is_refused(diarist):
    only = diarist(SHORT, 0)
    with pytest.raises(BotError, match="a new object at each call"):
        play_match(lambda rules, seed: only, "easy", hands=2)
    only.lock = threading.Lock()
    with pytest.raises(BotError, match="cannot be copied for each seat, so give its factory"):
        play_match(only, "easy", hands=2)


def test_a_stateful_player_in_the_single_environment(diarist):
    env = gymnasium.make("Spades-v0", partner=diarist, opponents=diarist, rules=SHORT).unwrapped
    true_diaries = []
    for seed in (0, None):
        observation, _ = env.reset(seed=seed)
        terminated = False
        while not terminated:
            observation, _, terminated, _, _ = env.step(middle_move(observation))
        true_diaries += [true_diary(env.record(), seat) for seat in (1, 2, 3)]
    assert_diaries_are(diarist.made, true_diaries)


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_a_stateful_player_in_the_vector_environment(diarist, mode):
    env = SpadesVectorEnv(3, "easy", diarist, Rules(hand_limit=2, blind="never"), autoreset_mode=mode)
    observation, _ = env.reset(seed=0)
    episodes = 0
    for _ in range(65):
        actions = [middle_move({"action_mask": mask}) if mask.any() else 0 for mask in observation["action_mask"]]
        observation, _, terminated, _, _ = env.step(np.array(actions))
        episodes += terminated.sum()
    finished = 0
    for player in diarist.made:
        results = [(place, entry) for place, entry in enumerate(player.diary) if isinstance(entry, dict)]
        assert [place for place, _ in results] == list(range(14, len(player.diary), 15))  # A bid and 13 cards.
        if results and results[-1][1]["winner"] is not None:
            finished += 1
            assert results[-1][1]["scores"] == np.sum([result["points"] for _, result in results], axis=0).tolist()
    assert finished == 2 * episodes >= 6


def test_a_stateful_player_is_refused_where_positions_stand_alone(diarist):
    game = Game(seed=0)
    for use in (
        lambda: playouts(game, diarist, deals=2),
        lambda: demonstrations(diarist, hands=1),
        lambda: as_bot(diarist, Rules(), 0).move(seat_json(game, game.turn)),
    ):
        with pytest.raises(BotError, match="Diarist is stateful, so it plays only whole games"):
            use()


def test_the_suite_scores_a_stateful_player_and_counts_bad_answers(diarist, monkeypatch):
    monkeypatch.setattr(suite, "QUICK_SHARE", 500)
    bad_answers = []

    class Mute(diarist):
        def act(self, observation):
            bad_answers.append(self)

    result = evaluate(Mute, quick=True, illegal="forfeit", concurrency=2)
    assert [track.score for track in result.tracks.values()] == [0] * 4
    assert result.tracks["ladder"].rows[0].margin_per_hand is None
    assert result.illegal_moves == len(set(bad_answers)) == len(bad_answers)


def test_the_suite_plays_a_slow_bot_in_the_same_order_as_any_other(monkeypatch):
    """The erratic partner would slip at other moves if the suite's pieces grew."""
    monkeypatch.setattr(suite, "QUICK_SHARE", 500)
    monkeypatch.setattr(suite, "LADDER", {"random": 500})
    monkeypatch.setattr(suite, "PARTNERS", ["erratic"])
    act = load("normal").act
    assert evaluate(acting(act), True, concurrency=2).tracks == evaluate(acting(act, batched=True), True).tracks


def test_the_suite_keeps_few_stateful_players_at_once(monkeypatch):
    monkeypatch.setattr(suite, "LADDER", {"random": 600})
    players = weakref.WeakSet()
    counts = []

    class Mute:
        stateful = True

        def act(self, observation):
            players.add(self)
            counts.append(len(players))

    bot = as_bot(Mute, Rules(), 0)
    suite._Scorer(False, None, False, "forfeit", None).ladder(bot)
    referee = Referee(np.arange(300), illegal="forfeit")
    assert mistakes.wrong_bids(bot, next(iter(mistakes.KINDS)), 300, referee) == 300
    assert len(counts) == 900 and max(counts) <= 256


def test_the_suite_takes_a_timeout(spades):
    with pytest.raises(BotError, match=r"no answer in 0\.01 seconds"):
        evaluate(acting(lambda _: threading.Event().wait(1)), quick=True, timeout=0.01)
    with pytest.raises(BotError, match=r"no answer in 0\.01 seconds"):
        evaluate("cmd:sh -c 'cat > /dev/null; exit'", quick=True, timeout=0.01)
    assert "--timeout" in spades("evaluate", "--help")


def test_a_method_that_would_never_run_is_refused():
    async def later(_): ...

    for player in (acting(later), acting(middle_move, hand_over=later, stateful=True)):
        with pytest.raises(SpadesError, match="not an async one"):
            play_match(player, "easy", hands=2, illegal="random")
    with pytest.raises(SpadesError, match="only if the object also has stateful = True"):
        play_match(acting(middle_move, hand_over=print), "easy", hands=2)
    assert play_match(acting(middle_move, hand_over=print, stateful=False), "easy", hands=2).hands == 2


def test_only_a_stateful_bot_is_asked_at_a_forced_move():
    choices = []

    def act(observation):
        choices.append(observation["action_mask"].sum())
        return middle_move(observation)

    play_match(acting(act), "easy", hands=4)
    assert min(choices) == 2
    play_match(acting(act, stateful=True), "easy", hands=4)
    assert min(choices) == 1


def test_a_slow_bot_is_asked_about_as_many_games_at_once_as_it_may():
    limit = 4
    all_are_waiting = threading.Barrier(limit)
    first_calls = iter(range(limit))
    callers = set()
    most_callers = 0

    def act(observation):
        nonlocal most_callers
        callers.add(threading.get_ident())
        most_callers = max(most_callers, len(callers))
        if next(first_calls, None) is not None:
            all_are_waiting.wait(20)
        callers.remove(threading.get_ident())
        return middle_move(observation)

    play_match(acting(act), "easy", hands=16, concurrency=limit)
    assert most_callers == limit


def test_concurrency_limits_a_batch():
    sizes = []

    def act(observation):
        sizes.append(len(observation["action_mask"]))
        return observation["action_mask"].argmax(axis=1)

    play_match(acting(act, batched=True), "easy", hands=20, concurrency=3)
    assert max(sizes) == 3


class Dice(Bot):
    """Its moves depend on the order in which it is asked about its games, as those of any bot that samples do."""

    def reseed(self, seed):
        self.bot = load("random", self.rules, seed)

    def choose(self, infostates):
        return self.bot.choose(infostates)


class Careless:
    stateful = True

    def __init__(self, rules, seed):
        self.random = np.random.default_rng(seed)

    def act(self, observation):
        return (
            "nonsense"
            if self.random.random() < 0.02
            else self.random.choice(np.flatnonzero(observation["action_mask"]))
        )


@pytest.mark.parametrize("illegal", ["random", "forfeit"])
def test_the_result_does_not_depend_on_the_concurrency(illegal):
    outcomes = []
    for concurrency in (None, 5):
        records = []
        options = {"illegal": illegal, "concurrency": concurrency, "record": records.append}
        outcomes.append((play_match(Careless, Dice("dice", Rules()), hands=24, **options), records))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][0].illegal_moves[0] > 0


def test_a_random_move_replaces_each_bad_answer():
    answers = []

    def act(observation):
        answers.append([99, None, "ZZ", middle_move(observation)][len(answers) % 4])
        return answers[-1]

    match = play_match("easy", acting(act), hands=4, illegal="random")
    assert match.illegal_moves == (0, len(answers) - len(answers) // 4)
    assert (match.hands, match.to_dict()["illegal"]) == (4, "random")


def test_a_forfeit_is_a_loss_whatever_the_score(tmp_path, spades, monkeypatch):
    class Quitter:
        stateful = True

        def __init__(self):
            self.act = load("hard-scripted").act

        def hand_over(self, result):
            self.act = lambda _: None

    monkeypatch.setitem(sys.modules, "quitter", SimpleNamespace(Quitter=Quitter))
    path = tmp_path / "games.jsonl"
    arguments = "arena", "quitter:Quitter", "easy", "--games", 4, "--illegal", "forfeit"
    match = json.loads(spades(*arguments, "--json", "--record", path))
    assert (match["win_rate"], match["illegal_moves"], match["hands"], match["truncated"]) == (0, [4, 0], 4, 0)
    assert match["margin_per_hand"] > 0
    assert [[hand.scores is None for hand in record.hands] for record in read_records(path)] == [[False, True]] * 4
    assert "illegal moves 4 and 0, each forfeiting its game" in spades(*arguments)


@pytest.mark.parametrize("rules", ["standard", "solo"])
def test_a_match_of_nothing_but_forfeits_has_a_result(rules):
    mute = acting(lambda _: None)
    for first, second, win_rate in ((mute, "easy", 0), ("easy", mute, 1)):
        match = play_match(first, second, games=4, rules=rules, illegal="forfeit")
        assert (match.win_rate, match.hands, match.margin_ci95) == (win_rate, 0, None)
        assert np.isnan(match.margin_per_hand)
        report = json.loads(json.dumps(match.to_dict(), allow_nan=False))
        assert {report["margin_per_hand"], *report["styles"][0].values()} == {None}


def test_a_crash_is_not_a_bad_answer():
    with pytest.raises(BotError, match="crashed with ZeroDivisionError"):
        play_match(acting(lambda _: 1 / 0), "easy", hands=2, illegal="random")


@pytest.mark.parametrize(
    "play", [lambda **options: play_match("easy", "easy", **options), lambda **options: evaluate("easy", **options)]
)
def test_bad_options_are_refused(play):
    with pytest.raises(SpadesError, match="did you mean 'forfeit'"):
        play(illegal="forfiet")
    with pytest.raises(SpadesError, match="concurrency must be a whole number from 1 to 256"):
        play(concurrency=0)


def records_until(stop, call, expected_error, **options):
    """The games that are recorded when `stop` takes the place of a bot's answer at this call."""
    calls = iter(range(1, 10**6))

    def act(observation):
        return stop() if next(calls) == call else middle_move(observation)

    records = []
    with pytest.raises(expected_error):
        play_match(acting(act), "easy", record=records.append, workers=3, **options)
    return records


def send(number):
    """Signals the main thread from the bot's, and then keeps it waiting."""
    signal.pthread_kill(threading.main_thread().ident, number)
    threading.Event().wait(5)


@pytest.mark.parametrize(
    ("stop", "error"),
    [
        (lambda: "nonsense", BotError),
        (lambda: 1 / 0, BotError),
        (lambda: send(signal.SIGINT), KeyboardInterrupt),
        (lambda: send(signal.SIGTERM), SystemExit),
    ],
)
def test_a_match_that_stops_keeps_its_finished_games(stop, error):
    whole_match = []
    play_match(acting(middle_move), "easy", hands=8, record=whole_match.append)
    assert records_until(stop, 150, error, hands=8) == whole_match[:6]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_games_that_finish_before_others_of_their_group_are_kept():
    class Tiring(Bot):
        def choose(self, infostates):
            if len(infostates) < 3 and infostates["table"]["scores"].max() > 450:
                raise KeyboardInterrupt
            return load("normal").choose(infostates)

    whole_match = []
    play_match("normal", "easy", games=40, record=whole_match.append)
    records = []
    with pytest.raises(KeyboardInterrupt):
        play_match(Tiring("normal", Rules()), "easy", games=40, record=records.append)
    assert 0 < len(records) < 40
    assert records == [record for record in whole_match if record in records]


def test_ctrl_c_waits_until_the_finished_games_are_written():
    records = []

    def record(game):
        if not records:
            signal.raise_signal(signal.SIGINT)
        records.append(game)

    with pytest.raises(KeyboardInterrupt):
        play_match("normal", "easy", hands=10, record=record)
    assert len(records) == 10


def logging_program(folder):
    """`examples/command_bot.py`, with each process's input saved in a file of its own."""
    script = f"tee {folder}/$$.log | {shlex.join([sys.executable, str(ROOT / 'examples' / 'command_bot.py')])}"
    return "cmd:" + shlex.join(["sh", "-c", script])


def test_the_manual_shows_a_request_exactly_as_it_is_sent(tmp_path, spades):
    spades("arena", logging_program(tmp_path), "easy", "--hands", 2)
    (log,) = tmp_path.glob("*.log")
    sent = log.read_text().splitlines()[9]
    shown = re.search(r'^\{"rules".*', (ROOT / "docs" / "reference" / "requests.md").read_text(), re.MULTILINE)[0]
    assert sent.replace(json.loads(sent)["game"], json.loads(shown)["game"]) == shown
    assert load("normal").move(json.loads(sent)) in json.loads(sent)["legal"]


def test_each_game_has_one_name_and_one_process(tmp_path):
    play_tournament([logging_program(tmp_path), "easy", "normal"], games=4, rules=SHORT, concurrency=2)
    logs = list(tmp_path.glob("*.log"))
    requests_by_game = defaultdict(list)
    for log in logs:
        for request in map(json.loads, log.read_text().splitlines()):
            requests_by_game[request["game"]].append((log, request))
    assert (len(logs), len(requests_by_game)) == (2, 8)
    for requests in requests_by_game.values():
        assert len({(log, request["seat"] % 2) for log, request in requests}) == 1
        bids = Counter(request["hands_left"] for _, request in requests if request["phase"] == "bid")
        assert bids == {3: 2, 2: 2, 1: 2}


def always_writing(line):
    return "cmd:" + shlex.join(["sh", "-c", f"while read request; do echo {shlex.quote(line)}; done"])


def test_a_programs_bad_answers_are_counted():
    for line in ('{"action": "hello"}', '{"action": null}', '{"action": []}'):
        assert play_match(always_writing(line), "easy", hands=2, illegal="forfeit").illegal_moves == (2, 0)


@pytest.mark.parametrize("line", ["loading", "", "3", '["nil"]', '{"log": "ready"}'])
def test_a_stray_line_stops_the_match_since_later_answers_would_be_out_of_step(line):
    with pytest.raises(BotError, match="Write any logs to standard error"):
        play_match(always_writing(line), "easy", hands=2, illegal="random")


def test_sigterm_ends_a_program_that_hangs(tmp_path):
    script = f"read request; echo $$ > {tmp_path}/pid; kill -TERM {os.getpid()}; exec sleep 60"
    with pytest.raises(SystemExit):
        play_match("cmd:" + shlex.join(["sh", "-c", script]), "easy", hands=2)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_sigterm_is_not_blamed_on_a_factory():
    def make(rules, seed):
        signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit):
        play_match(make, "easy", record=print)
    with pytest.raises(SystemExit):
        play_tournament([make, "easy"], record=print)


@every_kind
def test_a_request_is_what_the_seat_knows(rules):
    writer = RequestWriter(rules)
    checked = []

    class Comparer(ForeignBot):
        def _answers(self, questions, lane):
            for index, line in enumerate(writer.lines(questions)):
                game = questions.position(index)
                request = {"rules": None, "game": questions.sitting(index).name} | seat_json(game, game.turn)
                assert line.decode() == json.dumps(request) + "\n"
                checked.append(line)
                yield game.legal_actions()[0]

    play_match(Comparer("comparer", rules, 60), "random", games=2, max_hands=2, rules=rules)
    assert len(checked) > 10
