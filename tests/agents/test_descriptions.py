"""A bot is its name, its settings and its seed: wherever it is named, under any rules, and in every result."""

import inspect
import json
import shutil
import sys
from contextlib import closing

import numpy as np
import pytest

from helpers import DATA, REQUEST, ROOT, positions, stacked, tiny
from spades_agents import BotError, SpadesVectorEnv, evaluate, load, play_match
from spades_agents.bots.settings import DECLARATIONS, write_settings
from spades_agents.bots.spelling import split_name, split_team
from spades_agents.evaluation import suite
from spades_agents.formats.hard_tier import install
from spades_agents.formats.policy_file import open_policy
from spades_app.cli.options import expand_patterns
from spades_app.table.menu import Menu
from spades_env import Rules, SpadesError
from spades_env.seat import seat_json
from spades_train import train

STORED = DATA / "policy-v1.safetensors"
ODD_PATH = "lr=1,deals=2+b@60%"


@pytest.fixture
def odd_run(tmp_path, monkeypatch):
    """A run in the working folder whose name has every sign that means something in a bot's name."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / ODD_PATH).mkdir()
    shutil.copy(STORED, tmp_path / ODD_PATH / "policy.safetensors")


@pytest.fixture
def small_suite(monkeypatch):
    monkeypatch.setattr(suite, "QUICK_SHARE", 500)


def moves(bot, rules, count=60):
    return [bot.move(seat_json(game, game.turn)) for game in positions(rules, count)]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("hard@endgame=0,skill=0.6", {"endgame": 0, "skill": 0.6}),
        ("Hard-Shipped@ Temperature = 2 , 60%,sound_bids=FALSE", {"temperature": 2, "skill": 0.6, "sound_bids": False}),
        ("hard-network@skill=25%", {"skill": 0.25}),
        ("expert@3,policy=hard-shipped,endgame=2", {"deals": 3, "policy": "hard-shipped", "endgame": 2}),
        ("expert@0.5s", {"seconds": 0.5}),
        ("rollout@deals=3", {"deals": 3}),
    ],
)
def test_a_setting_in_the_name_is_that_of_load_and_is_cited(name, settings):
    plain, identity = name.partition("@")[0], load(name).identity()
    assert identity == load(plain, **settings).identity() != load(plain).identity()
    assert settings.items() <= identity["settings"].items()
    assert load(f"{plain}@{write_settings(identity['settings'])}").identity() == identity


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("hard@", "not a bot's setting"),
        ("hard@temprature=1", "did you mean 'temperature'"),
        ("hard@temperature=warm", "temperature must be a number"),
        ("hard@temperature=nan", "temperature must be a number"),
        ("hard@endgame=1.5", "endgame must be a whole number"),
        ("hard@sound_bids=2", "true or false"),
        ("hard@60%,skill=1", "skill twice"),
        ("hard@timeout=5", "takes no timeout"),
        ("hard@policy=hard", "takes no policy"),
        ("easy@temperature=1", "takes no temperature"),
        ("expert@8,1s", "not both"),
        ("expert@policy=easy", "needs a policy"),
        ("expert@policy=hard@60%", "takes no skill"),
        ("herd@temperature=1", "unknown bot 'herd'"),
        ("no@such.safetensors", "cannot read no@such.safetensors"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(name, named):
    with pytest.raises(SpadesError, match=named):
        load(name)


def test_load_has_a_keyword_and_an_explanation_for_every_setting():
    parameters = inspect.signature(load).parameters.values()
    assert [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY] == [*DECLARATIONS]
    assert all(f" {key}: " in load.__doc__ for key in DECLARATIONS)


@pytest.mark.parametrize("key", DECLARATIONS)
def test_no_keyword_is_ignored(key):
    with pytest.raises(SpadesError, match=f"takes no {key}"):
        load("easy", **{key: 1})


@pytest.mark.parametrize(
    ("name", "named"),
    [("hard@60%", "takes no skill"), ("hard@temperature=1", "takes no temperature"), ("expert@2", "needs a policy")],
)
def test_expert_refuses_a_bot_as_it_refuses_its_name(name, named):
    for searched in (name, load(name)):
        with pytest.raises(SpadesError, match=named):
            load("expert", policy=searched)


def test_an_object_keeps_its_weights_and_its_assigned_settings(small_suite):
    bot = load("hard-network", seed=3)
    install(open_policy(STORED))
    assert load("expert", policy=bot).identity()["sha256"] == bot.identity()["sha256"]

    cold_moves = moves(bot, "whiz", 20)
    bot.temperature = 5.0
    assert moves(bot, "whiz", 20) == moves(load("hard-network@temperature=5", "whiz", 3), "whiz", 20) != cold_moves
    with pytest.raises(SpadesError, match="takes no temperature"):
        load("expert", policy=bot)
    result = evaluate(bot, quick=True)
    assert result.tracks["house_rules"]
    cited = [identity for name, identity in result.bots.items() if name.startswith("hard-network")]
    assert cited == [bot.identity()]


def test_a_factorys_bot_is_evaluated_itself(small_suite, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    bot = load("python_bot:make")
    bot.player = load("normal")
    assert evaluate(bot, quick=True).tracks["mistakes"] == evaluate("normal", quick=True).tracks["mistakes"]


def test_paths_and_commands_keep_their_own_signs(odd_run):
    members = [
        ODD_PATH,
        f"{ODD_PATH}@temperature=1e+1,endgame=0",
        f"expert@policy={ODD_PATH},deals=1",
        "cmd:./c++ hard@skill=0.5",
        "hard@60%",
    ]
    for first in members:
        for second in members:
            assert split_team(f"{first}+{second}") == [first, second]
    plain, warm, expert = (load(name).identity() for name in members[:3])
    assert plain == load(STORED).identity()
    assert plain["sha256"] == warm["sha256"] == expert["sha256"]
    assert (warm["settings"]["temperature"], expert["settings"]["deals"]) == (10, 1)
    assert split_name("cmd:spades bot hard@60%") == ("cmd:spades bot hard@60%", None)
    assert expand_patterns(["lr*@temperature=1"]) == [f"{ODD_PATH}@temperature=1"]


def test_a_program_takes_a_timeout_from_its_name():
    sleeper = f"cmd:{sys.executable} -c 'import time; time.sleep(60)'@timeout=0.1"
    with pytest.raises(BotError, match=r"no answer in 0\.1 seconds"):
        play_match(sleeper, "easy", games=2)
    with closing(load(sleeper.removesuffix("@timeout=0.1"), timeout=5)) as bot:
        assert bot.timeout == 5


@pytest.mark.parametrize(
    "name", ["random", "easy", "rollout@2", "expert@2,endgame=0", "hard@temperature=3,skill=0.5", "python_bot:make"]
)
def test_under_other_rules_a_bot_is_the_one_that_load_gives(name, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    with closing(load(name, seed=7)) as asked, closing(load(name, "classic", seed=7)) as loaded:
        assert moves(asked, "classic", 20) == moves(loaded, "classic", 20)


def test_hard_finds_the_policy_and_the_search_of_other_rules():
    assert load("hard", "solo").under(Rules()).identity() == load("hard").identity()
    assert load("hard").without_search().under(Rules.preset("whiz")).policy.endgame == 0
    mine = open_policy(DATA / "policy-v2.safetensors")
    install(mine)
    assert moves(load("hard"), mine.rules) == moves(load(mine.source, mine.rules), mine.rules)
    assert load("expert").under(mine.rules).identity()["sha256"] == mine.sha256
    assert load("hard", mine.rules).under(Rules()).identity() == load("hard-shipped").identity()
    assert not load("hard-shipped").under(mine.rules).identity()["installed"]


def test_a_bot_keeps_its_weights_when_its_file_goes(tmp_path):
    path = tmp_path / "mine.safetensors"
    shutil.copy(load("hard").source, path)
    bot = load(path)
    path.unlink()
    assert bot.move(REQUEST | {"rules": "whiz"}) == load("hard").move(REQUEST | {"rules": "whiz"})


def test_bots_that_differ_only_in_settings_are_told_apart():
    match = play_match(load("hard-shipped", endgame=np.int64(0)), load("hard-shipped", skill=0), hands=2)
    first, second = (bot["settings"] for bot in json.loads(json.dumps(match.to_dict()))["bots"].values())
    assert (first["endgame"], first["skill"], second["skill"]) == (0, 1, 0)


def test_every_command_prints_the_settings(spades, odd_run, small_suite):
    name, record = f"{ODD_PATH}@sound_bids=true", DATA / "record-v1.jsonl"
    for arguments in [
        ("arena", f"{name}+easy", "normal", "--hands", 2),
        ("arena", name, "easy", "normal", "--hands", 2),
        ("evaluate", name, "--quick"),
        ("compare", name, "--games", 2),
        ("hint", record, "--bot", name, "--deals", 1),
    ]:
        (line,) = (line for line in spades(*arguments).splitlines() if line.startswith(f"{name}: sha256"))
        assert "temperature=0,skill=1,endgame=0,sound_bids=true" in line


def test_the_table_and_the_environments_take_settings(odd_run):
    name = f"{ODD_PATH}@temperature=5"
    menu, seen = Menu([name], []), stacked(positions("standard", 40))
    assert np.array_equal(menu.player(menu.levels[-1], Rules(), 3).bot.act(seen), load(name, seed=3).act(seen))
    warm, cold = (SpadesVectorEnv(16, opponents=bot).reset(seed=0)[0]["observation"] for bot in (name, ODD_PATH))
    assert not np.array_equal(warm, cold)


def test_a_league_and_a_teacher_take_settings(odd_run):
    def trained(temperature):
        name = f"{ODD_PATH}@temperature={temperature}"
        config = tiny(updates=3, ppo={"teacher": name}, league={"opponents": {f"{name}+easy": 0.2}})
        return train(config, f"run-{temperature}", progress=False).bot().identity()["sha256"]

    assert trained(0) != trained(5)


def test_an_installed_hard_is_the_only_policy_that_is_evaluated(small_suite):
    install(open_policy(STORED))
    result = evaluate("hard", quick=True)
    assert result.bots["hard"] == load(STORED).identity() | {"installed": True}
    assert result.tracks["ladder"] and result.tracks["house_rules"] is None


def test_a_factory_is_scored_on_the_tracks_that_it_can_play(small_suite, tmp_path, monkeypatch, caplog):
    (tmp_path / "picky_bots.py").write_text("""
from spades_agents import load

def standard_only(rules, seed):
    assert rules.name == "standard", "standard only"
    return load("easy", rules, seed)

def ignores_rules(rules, seed):
    return load("easy")

def broken(rules, seed):
    return 1 / 0
""")
    monkeypatch.syspath_prepend(tmp_path)
    for factory in ("standard_only", "ignores_rules"):
        tracks = evaluate(f"picky_bots:{factory}", quick=True).tracks
        assert [name for name, track in tracks.items() if track is None] == ["house_rules"]
    assert "standard only" in caplog.text
    with pytest.raises(BotError, match="ZeroDivisionError"):
        evaluate("picky_bots:broken", quick=True)
