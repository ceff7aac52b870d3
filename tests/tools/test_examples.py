"""Each example, run briefly as a user would run it."""

import importlib
import re
import runpy
import sys

import pytest
import torch

from helpers import ROOT, VARIANTS, python
from spades_agents import load, play_match, policy_bot
from spades_env import Game, Rules, get_view

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
SHORT_EXAMPLE = ROOT / "tests" / "tools" / "short_example.py"
PINNED = ROOT / ".venv-pinned" / "bin" / "python"
needs_pinned = pytest.mark.skipif(not PINNED.exists(), reason="make test builds the second environment")


@pytest.fixture
def run_here(tmp_path, monkeypatch, small_budgets):
    """Runs an example in this process, which spares importing torch again."""

    def run(example, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.delitem(sys.modules, "report", raising=False)
        monkeypatch.setattr(sys, "argv", [example, *map(str, arguments)])
        runpy.run_path(EXAMPLES / f"{example}.py", run_name="__main__")

    return run


def assert_learned(output):
    """A random bidder makes an absurd bid half of the time. A few updates of PPO must make that clearly rarer."""
    before, after = map(float, re.findall(r"chance of an absurd bid: (\S+)", output))
    assert before == pytest.approx(0.5, abs=0.03)
    assert after < 0.42


# Most read the clock before each update. MaskablePPO reads it at each of an update's 28 steps.
@pytest.mark.parametrize(
    ("example", "clock_readings"),
    [("maskable_ppo", 3 * 28), ("torchrl_ppo", 3), ("tianshou_ppo", 3), ("cleanrl_ppo", 4)],
)
def test_the_agent_learns(tmp_path, monkeypatch, capsys, example, clock_readings):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(SHORT_EXAMPLE)["run"](example, clock_readings)
    assert_learned(capsys.readouterr().out)
    if example == "maskable_ppo":
        assert load(tmp_path / "maskable-ppo.onnx").rules.name == "standard"


def test_the_warm_start_makes_a_sane_player():
    torch.manual_seed(0)
    view = get_view("canonical")
    policy = torch.nn.Linear(view.size, view.actions)
    imitate = runpy.run_path(EXAMPLES / "warm_start.py")["imitate"]
    imitate(policy, torch.nn.Linear(view.size, 1), seconds=1e-9, seed=0)
    bot = policy_bot(lambda observation, _mask: policy(torch.from_numpy(observation)))
    assert play_match(bot, "hard-scripted", hands=200).margin_per_hand > -150


@pytest.mark.parametrize(("example", "run"), [("own_network", "own-network"), ("history_attention", "history")])
def test_a_network_of_your_own_trains_and_is_exported(tmp_path, run_here, capsys, example, run):
    run_here(example, "--minutes", 0.001, "--games", 2)
    assert "after self-play" in capsys.readouterr().out
    assert load(tmp_path / "runs" / run).source.endswith(".onnx")


def test_the_population_example(run_here, capsys):
    run_here("population", "--minutes", 0.001, "--quick")
    assert re.findall(r"(\S+): partners", capsys.readouterr().out) == ["self-play", "population"]


def test_the_search_bot_beats_hard_scripted(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    assert play_match("search_bot:SearchBot", "hard-scripted", hands=200).margin_ci95[0] > 0


def test_the_habit_counter_provokes_only_an_opponent_that_it_saw_overbid():
    example = runpy.run_path(EXAMPLES / "habit_counter.py")
    first_bid = Game(seed=1, dealer=3).observe(0)

    def bid_after(player_class, bid_on_left):
        player = example[player_class](Rules(), 0)
        player.hand_over({"dealer": 3, "bids": ["bid-1", bid_on_left, "bid-3", "bid-3"], "tricks": [3, 3, 4, 3]})
        return player.act(first_bid)

    assert bid_after("Counter", "bid-7") == "bid-1"
    assert bid_after("Counter", "bid-3") == bid_after("Forgetful", "bid-7") != "bid-1"
    assert play_match(example["Counter"], "random", games=2).win_rate == 1


@pytest.mark.parametrize("rules", ["standard", VARIANTS["zero-limit"]])
def test_ismcts_enters_the_arena(monkeypatch, rules):
    monkeypatch.syspath_prepend(EXAMPLES)
    bot = importlib.import_module("open_spiel_ismcts").IsmctsBot(rules, simulations=3)
    assert play_match(bot, "random", hands=2, rules=rules).hands == 2


def test_optuna_prunes(run_here, capsys):
    run_here("optuna_tuning", "--trials", 6, "--updates", 5, "--hands", 32)
    output = capsys.readouterr().out
    assert int(output.split()[0]) > 0 and "--set ppo.entropy=" in output


@needs_pinned
def test_rllib_learns_without_starting_ray(tmp_path):
    assert_learned(python(SHORT_EXAMPLE, "rllib_ppo", 2, cwd=tmp_path, interpreter=PINNED))


@needs_pinned
def test_the_environments_work_on_the_versions_that_rllib_and_agilerl_pin():
    """It repeats the tests that run those libraries' own code: their checkers, wrappers and autoreset modes."""
    tests = [
        "env/test_aec.py::test_pettingzoo_conformance[margin-game]",
        "env/test_aec.py::test_pettingzoo_conformance[win-hand]",
        "env/test_aec.py::test_every_preset_conforms[standard]",
        "env/test_aec.py::test_every_preset_conforms[three]",
        "env/test_aec.py::test_pettingzoo_rendering",
        "env/test_aec.py::test_the_registry_id",
        "env/test_aec.py::test_a_copy_plays_on_identically",
        "agents/test_gym.py::test_both_checkers_pass",
        "agents/test_gym.py::test_every_autoreset_mode_plays_the_same_episodes",
        "agents/test_gym.py::test_gymnasiums_vector_wrappers",
        "agents/test_gym.py::test_gymnasiums_episode_returns_are_right_in_the_default_mode",
        "agents/test_gym.py::test_an_episodes_last_info_says_who_won_and_counts_the_illegal_moves",
        "agents/test_gym.py::test_the_sb3_interface_has_masks_terminal_observations_and_statistics",
    ]
    code = """
import sys, gymnasium, pettingzoo, pytest
assert (gymnasium.__version__, pettingzoo.__version__) == ("1.2.2", "1.26.1")
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))"""
    assert " passed" in python("-c", code, *(f"tests/{test}" for test in tests), interpreter=PINNED, cwd=ROOT)
