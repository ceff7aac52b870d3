"""Outcomes by deal, tournaments, runs side by side, and data for offline learning."""

import importlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from helpers import DATA, ROOT, names, tiny
from spades_agents import demonstrations, load, nash_conv, play_match, play_tournament
from spades_env import Game, GameRecord, Rules, read_dataset, read_transitions, write_records
from spades_env.records.record import HandRecord
from spades_train import train
from spades_train.run.intervals import mean_over_seeds


def test_the_deals_add_up_to_the_match(spades):
    match = play_match("normal", "easy", games=40)
    assert (len(match.deal_wins), np.mean(match.deal_wins), sum(match.deal_hands)) == (20, match.win_rate, match.hands)
    assert sum(match.deal_margins) / match.hands == pytest.approx(match.margin_per_hand)
    assert json.loads(spades("arena", "normal", "easy", "--games", 40, "--json", "--per-deal"))["deal_wins"] == [
        *match.deal_wins
    ]


def test_cross_play_as_text_json_and_a_picture(tmp_path, spades):
    arguments = ["arena", "easy", "normal", "--games", 60, "--cross-play", "normal"]
    table = json.loads(spades(*arguments, "--json"))["cross_play"]
    assert table[0][1] == table[1][0] == play_match("easy+normal", "normal", games=60).win_rate
    assert table[1][1] == 0.5 > table[0][0]
    assert "as partners, against normal" in spades(*arguments, "--plot", tmp_path / "table.png")
    assert np.array(Image.open(tmp_path / "table.png")).std() > 10
    assert ".svg" in spades(*arguments, "--plot", tmp_path / "table.txt", refused=True)


def test_a_name_in_a_picture_is_only_text(tmp_path):
    bot = load("easy")
    bot.name = r"$\nonsense{<b>$"
    play_tournament([bot, "normal"], games=2).plot(tmp_path / "table.svg")
    assert "<b>" not in (tmp_path / "table.svg").read_text()


def test_runs_are_grouped_by_all_but_their_seed(tmp_path, spades):
    settings = {"updates": 4, "evaluation_updates": 2, "evaluation_games": 2}
    for name, seed, entropy in (("a", 0, 0.1), ("b", 1, 0.1), ("c", 0, 0.2)):
        train(tiny(seed=seed, ppo={"entropy": entropy}, **settings), tmp_path / name, progress=False)
    arguments = ["compare", *(tmp_path / name for name in "abc"), "--games", 4]
    groups = json.loads(spades(*arguments, "--json", "--plot", tmp_path / "runs.png"))["groups"]
    seeds = {name: [run["seed"] for run in runs] for name, runs in groups.items()}
    assert seeds == {"ppo.entropy=0.1": [0, 1], "ppo.entropy=0.2": [0]}
    assert groups["ppo.entropy=0.2"][0]["curve"]["hands"] == [64, 128]
    assert np.array(Image.open(tmp_path / "runs.png")).std() > 10

    train(tiny(**settings), tmp_path / "d", callback=lambda _: False, progress=False)
    result = json.loads(spades("compare", tmp_path / "[a-d]", "--games", 4, "--json"))
    assert [len(runs) for runs in result["groups"].values()] == [2, 1, 1]
    assert (result["groups"][f"{tmp_path / 'd'}, stopped early"][0]["stopped"], result["seed"]) == (True, 1000)

    text = spades(*arguments, "hard-scripted", DATA / "policy-v1.onnx", "--plot", tmp_path / "more.png")
    _heading, two_seeds, _one_seed, scripted, *_ = (line.split() for line in text.splitlines())
    assert two_seeds[:3] == ["ppo.entropy=0.1", "2", "128"]
    assert scripted == ["hard-scripted", "1", "-", "-", "50.0%", "-", "-"]
    assert "twice" in spades("compare", tmp_path / "a", tmp_path / "a", refused=True)

    sampling = json.loads(
        spades("compare", f"{tmp_path / '[ab]'}@temperature=1.0", tmp_path / "a", "--games", 4, "--json")
    )
    means = {name: group["win_rate"] for name, group in sampling["means"].items()}
    assert {name: mean["seeds"] for name, mean in means.items()} == {"all runs @temperature=1": 2, "all runs": 1}
    assert [mean["ci95"] is None for mean in means.values()] == [False, True]
    assert "tiny" in spades(*arguments, "--exact", refused=True)


def test_the_interval_over_seeds_is_students_and_counts_each_seed_once():
    figures = [(0, 0.5), (1, 0.55), (2, 0.63)]
    expected = stats.ttest_1samp([0.5, 0.55, 0.63], 0).confidence_interval()
    assert mean_over_seeds(figures).ci95 == pytest.approx(tuple(expected))
    assert mean_over_seeds([*figures, (2, 0.63)]) == mean_over_seeds(figures)
    assert mean_over_seeds([(0, 0.1), (1, 0.9)], most=1.0).ci95 == (0.0, 1.0)


@pytest.mark.slow
def test_a_sweep_on_tiny_gets_its_nash_conv_and_its_row_beside_the_baselines(tmp_path, spades, monkeypatch, capsys):
    runs = [tmp_path / f"mine-{seed}" for seed in range(2)]
    for seed, run in enumerate(runs):
        train(tiny(rules="tiny", seed=seed, updates=3), run, progress=False)
    result = json.loads(spades("compare", *runs, "--exact", "--games", 2, "--json"))
    distances = [run["nash_conv"] for run in result["groups"]["all runs"]]
    mean = result["means"]["all runs"]["nash_conv"]
    assert distances[0] == nash_conv(runs[0], rules="tiny").value
    assert mean["ci95"][0] <= mean["mean"] == pytest.approx(np.mean(distances))

    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    baselines = importlib.import_module("baselines")
    monkeypatch.setattr(baselines, "ProcessPoolExecutor", ThreadPoolExecutor)
    monkeypatch.setattr(baselines, "EVALUATION_GAMES", 2)
    monkeypatch.setattr(baselines.Exact, "fixed_bots", ["easy"])
    monkeypatch.setitem(baselines.RECIPES, "default", DATA / "config-v1.toml")

    def rows(*arguments):
        options = ["--exact", "--updates", 3, "--workers", 1, "--out", tmp_path / "out", "--recipes", "default"]
        monkeypatch.setattr(sys, "argv", ["baselines.py", *map(str, [*arguments, *options])])
        baselines.main()
        return [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]

    assert rows("--finished") == []
    default, mine, easy = rows(*runs, "--seeds", 1)
    assert (default[:3], mine[:3]) == (["`default`", "1", "96"], [f"`{tmp_path / 'mine-*'}`", "2", "96"])
    assert mine[3].startswith(f"{mean['mean']:.2f} (")
    assert rows("--finished") == [default, easy]


@pytest.mark.parametrize("view", ["raw", "canonical"])
def test_a_dataset_from_records_agrees_with_demonstrations(tmp_path, view):
    raw, hands = demonstrations("normal", hands=2, view="raw", seed=1), []
    for hand in range(2):  # The same hands, recorded.
        seen, seats, actions = (raw[key][raw["hand"] == hand] for key in ("observation", "seat", "action"))
        cards = [np.flatnonzero(seen[seats == seat][:, :52].max(axis=0)) for seat in range(4)]
        start = {"scores": hands[0].scores, "bags": hands[0].bags} if hands else {}
        game = Game(hands=[names(Game(), own) for own in cards], dealer=(seats[0] - 1) % 4, **start)
        for action in actions:
            game.step(action)
        hands.append(HandRecord.of(game))
    write_records(path := tmp_path / "games.jsonl", [GameRecord(Rules(), [0, 0], [0, 0], hands)])
    data, shown = (
        read_dataset(path, "win-chance", view),
        demonstrations("normal", 2, view=view, seed=1, reward="win-chance"),
    )
    assert [key for key in shown if not np.array_equal(shown[key], data[key])] == []


def test_a_dataset_chains_each_seats_decisions(tmp_path):
    (path := tmp_path / "games.jsonl").write_text((DATA / "record-v1.jsonl").read_text() * 2)
    data = read_dataset(path)
    assert data["reward"] == pytest.approx([step.reward for step in read_transitions(path)])
    own = {key: rows[(data["seat"] == 1) & (data["game"] == 1)] for key, rows in data.items()}
    assert np.array_equal(own["next_observation"][:-1], own["observation"][1:])
    assert np.flatnonzero(own["terminated"] | own["truncated"]).tolist() == [len(own["seat"]) - 1]
    assert own["hand"][0] == data["hand"][data["game"] == 0].max() + 1
