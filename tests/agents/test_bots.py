"""What holds for every bot, and for policy files."""

import copy
import json
import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import spades_env
from helpers import DATA, VARIANTS, every_kind, play_on, positions, python, stacked
from spades_agents import BOTS, load
from spades_agents.formats.policy_file import read_stored
from spades_agents.formats.tensor_file import write_tensors
from spades_env import Game, Rules, SpadesError
from spades_env.core.hidden import infostates_of

STORED = DATA / "policy-v1.safetensors"


def quick(name, rules="standard", seed=0):
    return load(f"{name}@4" if name in ("rollout", "expert") else name, rules, seed)


@pytest.mark.parametrize("name", BOTS)
def test_moves_are_legal_and_blind_to_hidden_cards(name):
    games = list(positions("standard", 200))
    actions = quick(name).act(stacked(games))
    assert all(action in game.legal_actions() for action, game in zip(actions, games, strict=True))
    redealt = [game.resample(game.turn, 1) for game in games]
    assert np.array_equal(quick(name).act(stacked(redealt)), actions)
    for game, other in zip(games, redealt, strict=True):
        assert infostates_of(game.packed, [0]).tobytes() == infostates_of(other.packed, [0]).tobytes()


@every_kind
def test_the_compiled_view_holds_just_what_the_observation_does(rules):
    """A bot moves alike from the observation, from the view, and with the whole game in its reach."""
    games = list(positions(rules, 400))
    whole = np.frombuffer(bytearray(b"".join(game.packed.tobytes() for game in games)), games[0].packed.dtype)
    for name in ("easy", "normal", "hard-scripted", "rollout@1", *["hard"] * (rules != VARIANTS["two-deck-jokers"])):
        actions = load(name, rules, 0).act(stacked(games))
        assert all(action in game.legal_actions() for action, game in zip(actions, games, strict=True))
        if name != "rollout@1":  # Its deals depend on how the seats are numbered.
            assert np.array_equal(load(name, rules, 0).choose(infostates_of(whole, np.arange(len(games)))), actions)
            assert np.array_equal(load(name, rules, 0).choose(whole), actions)


@pytest.mark.parametrize("name", BOTS)
def test_a_copied_bot_plays_on_identically(name):
    seen, bot = stacked(positions("standard", 40)), quick(name)
    bot.act(seen)
    twins = copy.deepcopy(bot), pickle.loads(pickle.dumps(bot))
    expected = bot.act(seen)
    assert all(np.array_equal(twin.act(seen), expected) for twin in twins)


def test_a_wrong_observation_is_refused():
    game, bot, noise = Game(seed=0), load("hard"), np.random.default_rng(0)
    wrong = [
        game.observe((game.turn + 1) % 4),
        Game("three").observe(0),
        np.zeros(425),
        {"observation": np.full(425, np.nan)},
    ]
    for seen in wrong + [{"observation": noise.normal(size=425) * 10**scale} for scale in range(-2, 20)]:
        with pytest.raises(SpadesError, match="observation"):
            bot.act(seen)


def test_probabilities_and_temperature():
    seen = stacked(positions("standard", 200))
    bot = load("hard", card_conventions=False)
    chances, best = bot.probabilities(seen), bot.act(seen)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert (chances[seen["action_mask"] == 0] == 0).all()
    assert np.array_equal(chances.argmax(axis=1), best)
    row = chances.max(axis=1).argmin()
    warm = load("hard", seed=0, temperature=1.0, card_conventions=False)
    sampled = warm.act({key: rows[[row] * 4000] for key, rows in seen.items()})
    assert np.bincount(sampled, minlength=68) / 4000 == pytest.approx(chances[row], abs=0.03)


def test_a_stored_policy_still_makes_its_moves():
    expected = json.loads((DATA / "policy-v1-moves.json").read_text())
    assert (load(STORED).act(stacked(positions("standard", len(expected)))) == expected).mean() > 0.99


def test_a_policy_of_the_second_format_plays_as_its_checkpoint():
    seen, files = stacked(positions("joker-deuce", 60)), [DATA / "policy-v2.safetensors", *DATA.glob("run-v2/*/*")]
    exported, checkpoint = (load(file, "joker-deuce") for file in files)
    assert (exported.policy.scores.architecture, exported.policy.view.name) == ("suits", "canonical")
    assert np.array_equal(exported.probabilities(seen), checkpoint.probabilities(seen))


def test_a_stored_onnx_file_plays_as_its_policy():
    seen = stacked(positions("standard", 300))
    onnx = pickle.loads(pickle.dumps(load(DATA / "policy-v1.onnx")))
    assert onnx.probabilities(seen) == pytest.approx(load(STORED).probabilities(seen), abs=1e-4)


@pytest.mark.parametrize("temperature", [5e-324, np.float32(0.5), 1e308])
def test_any_temperature_gives_legal_moves(temperature):
    seen, bot = stacked(positions("standard", 60)), load("hard", temperature=temperature)
    assert seen["action_mask"][np.arange(60), bot.act(seen)].all()
    assert bot.probabilities(seen).sum(axis=1) == pytest.approx(1)


def resave(path, change):
    stored = read_stored(path)
    change(stored.tensors)
    write_tensors(path, "policy", stored.tensors, stored.details)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"abcd"), "checksum"),
        (lambda path: path.write_bytes(pickle.dumps([1])), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b'version":"1"', b'version":"9"')), "needs a newer"),
        (
            lambda path: save_file(load_file(path), path.with_name("x")) or path.with_name("x").replace(path),
            "not a Spades",
        ),
        (lambda path: resave(path, lambda tensors: tensors.update({"policy.layers.0.bias": np.zeros(3)})), "shape"),
        (lambda path: resave(path, lambda tensors: tensors["policy.layers.0.bias"].fill(np.nan)), "NaN"),
        (lambda path: path.unlink(), "cannot read"),
    ],
)
def test_a_damaged_policy_is_refused(tmp_path, spades, damage, named):
    damage(path := shutil.copy(STORED, tmp_path / "policy.safetensors"))
    assert named in spades("arena", path, "easy", refused=True)
    assert named in spades("export", path, "--as-hard", refused=True)
    assert not (tmp_path / "user-data").exists()


def test_other_rules_and_unknown_names_are_refused(spades):
    assert "other rules" in spades("arena", STORED, "easy", "--rules", "classic", refused=True)
    assert "did you mean 'normal'" in spades("arena", "normul", "easy", refused=True)


def test_playing_imports_neither_torch_nor_drawing_libraries():
    code = """
import sys, spades_env, spades_agents, spades_app.cli
game = spades_env.Game(seed=0)
for name in spades_agents.BOTS:
    spades_agents.load(name).act(game.observe(game.turn))
print(sorted({"torch", "PIL", "pygame", "starlette"} & set(sys.modules)))"""
    assert python("-c", code).strip() == "[]"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_environments_and_bots_work_in_other_processes(method):
    env, bot, batch = spades_env.env(), load("hard"), spades_env.BatchEnv(4, seed=0, threads=2)
    env.reset(seed=0)
    play_on(env, 20)
    batch.reset()
    batch.step([53] * 4)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(bot.act, [env.last()[0]]).get(120) == bot.act(env.last()[0])
        assert pool.apply_async(play_on, [env, 50]).get(120) == play_on(env, 50)
        assert np.array_equal(
            pool.apply_async(batch.step, [[53] * 4]).get(120).observation, batch.step([53] * 4).observation
        )


@pytest.mark.parametrize("name", ["hard", "normal", "rollout@1"])
@pytest.mark.parametrize("rules", [Rules.preset("whiz"), Rules(opener="right"), Rules(nil=False), Rules(bag_limit=3)])
def test_an_observation_from_other_rules_is_refused(name, rules):
    game = Game(rules, seed=0, bags=[1, 1])
    with pytest.raises(SpadesError, match="standard rules"):
        load(name).act(game.observe(game.turn))


@pytest.mark.parametrize(
    ("name", "options", "named"),
    [
        ("expert@1.5", {}, "whole number of deals"),
        ("expert@8", {"deals": 4}, "budget in its name"),
        ("expert", {"temperature": 1}, "takes no temperature"),
        ("rollout@1s", {}, "takes no seconds"),
        ("normal", {"endgame": 3}, "takes no endgame"),
        (DATA / "policy-v1.onnx", {"sound_bids": False}, "cannot be taken off"),
    ],
)
def test_an_option_is_honoured_or_refused(name, options, named):
    with pytest.raises(SpadesError, match=named):
        load(name, **options)


def test_without_search_keeps_a_bots_settings_and_has_a_name():
    seen, bot = stacked(positions("standard", 150)), load("hard", seed=0, temperature=2.0).without_search()
    assert (bot.name, bot.temperature) == ("hard-network", 2)
    assert np.array_equal(bot.act(seen), load("hard-network", seed=0, temperature=2.0).act(seen))


def test_a_policy_of_the_third_format_plays_as_its_checkpoint_and_its_onnx_file():
    files = DATA / "policy-v3.safetensors", *DATA.glob("run-v3/*/*"), DATA / "policy-v2.onnx"
    seen, (exported, checkpoint, onnx) = stacked(positions("standard", 60)), map(load, files)
    assert exported.identity() == checkpoint.identity()
    assert np.array_equal(exported.probabilities(seen), checkpoint.probabilities(seen))
    assert onnx.probabilities(seen) == pytest.approx(exported.probabilities(seen), abs=1e-4)
