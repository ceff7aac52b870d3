"""A run with `init` starts as its policy, and keeps what that policy knows."""

import re
from dataclasses import replace

import numpy as np
import pytest

from helpers import DATA, EVERY_KIND, NO_PAST_SELVES, TINY, positions, stacked, tiny
from spades_agents import demonstrations, load, play_match
from spades_agents.formats.policy_file import open_policy, save_policy
from spades_agents.policy.networks import Network
from spades_env import Game, SpadesError, get_view
from spades_train import Config, resume, train
from spades_train.automatic import complete
from spades_train.fine_tuning import Start, pruned
from spades_train.overlay import laid_over, without
from spades_train.rollout.recorded import read_teacher
from spades_train.run.plan_file import Defaults

STORED = DATA / "policy-v1.safetensors"


def tuned(out, init, **changes):
    """By default it learns so slowly that it ends where it started."""
    settings = {
        "init": str(init),
        "updates": 1,
        "ppo": {"imitation_updates": 0, "learning_rate": 1e-12, "belief_share": 0.0},
    }
    config = Config(**laid_over(without(TINY, ["network"]), settings | changes))
    return open_policy(train(config, out, progress=False).policy)


def completed(policy, **request):
    return complete({"init": "a policy", **request}, Defaults.of_today(), Start(policy, None))


def test_a_network_changes_its_size_only_when_asked_to():
    small = open_policy(DATA / "policy-v1-critic.safetensors")
    kept, grown = (completed(small, network=asked).network for asked in ({}, {"width": 64}))
    assert (kept.width, kept.layers) == (small.scores.width, small.scores.depth) < (64, 3)
    assert (kept.critic_width, kept.critic_layers) == (len(small.critic[0][1]), len(small.critic) - 1)
    assert grown.model_dump() == kept.model_dump() | {"width": 64}


def test_a_size_below_that_of_the_start_is_refused(tmp_path):
    with pytest.raises(SpadesError, match=r"network\.width = 16 has no effect"):
        tuned(tmp_path, "hard", network={"width": 16})
    tuned(tmp_path, STORED, network={"width": 32})
    with pytest.raises(SpadesError, match=r"network\.width = 16 has no effect.* has 32"):
        resume(tmp_path, updates=2, network={"width": 16})


def test_init_takes_the_settings_that_a_policy_stores(tmp_path):
    policy = tuned(tmp_path / "file", f"{STORED}@endgame=2,card_conventions=true")
    assert (policy.endgame, policy.card_conventions, policy.sound_bids) == (2, True, False)
    assert tuned(tmp_path / "network", "hard-network").endgame == 0
    for name, cause in (("hard@60%", "init takes no skill"), ("normal", "init needs a policy")):
        with pytest.raises(SpadesError, match=cause):
            tuned(tmp_path / "refused", name)


def test_it_starts_from_the_policy_and_its_critic_and_can_face_a_fixed_opponent(tmp_path):
    after, before = tuned(tmp_path, "hard", league=NO_PAST_SELVES | {"opponent": "hard"}), load("hard").policy
    assert after.scores.layers[0][0] == pytest.approx(before.scores.layers[0][0], abs=1e-4)
    assert after.critic[0][0] == pytest.approx(before.critic[0][0], abs=1e-4)
    assert (after.endgame, after.sound_bids) == (before.endgame, True)
    with pytest.raises(SpadesError, match="number of players"):
        tuned(tmp_path / "three", STORED, rules="three")


def test_a_stored_critic_is_taken_over(tmp_path):
    stored = DATA / "policy-v1-critic.safetensors"
    before = open_policy(stored).critic[0][0]
    assert tuned(tmp_path, stored).critic[0][0][: len(before)] == pytest.approx(before, abs=1e-4)


def test_a_wider_and_deeper_network_starts_as_the_policy_that_it_grows_from(tmp_path):
    small = open_policy(STORED)
    shape = {"width": 80, "layers": len(small.scores.layers) + 1}
    grown = tuned(tmp_path, STORED, network=TINY["network"] | shape)
    assert [len(bias) for _, bias in grown.scores.layers[:-1]] == [80] * shape["layers"]
    seen = small.view.convert(stacked(positions("standard", 50)))
    before, after = (policy.scores(seen["observation"], seen["action_mask"]) for policy in (small, grown))
    assert np.abs(after - before).max() < 0.05 * np.abs(before).max()


def test_a_score_blind_copy_starts_by_bidding_as_its_policy_does_at_no_score(tmp_path):
    tuned(tmp_path, "hard", reward={"see_score": False})
    blind, hard = load(tmp_path), load("hard")
    for seed in range(5):
        game = Game(seed=seed)
        seen = game.observe(game.turn)
        assert blind.probabilities(seen) == pytest.approx(hard.probabilities(seen), abs=0.01)


def test_keys_that_a_config_sets_outrank_the_careful_values():
    settings = completed(load("hard").policy, ppo={"entropy": Config().ppo.entropy}).ppo
    assert settings.entropy == Config().ppo.entropy
    assert settings.learning_rate < Config().ppo.learning_rate


def test_a_start_without_a_critic_learns_from_whole_returns():
    assert completed(open_policy(STORED)).ppo.trace_decay == 1
    assert completed(load("hard").policy).ppo.trace_decay == Config().ppo.trace_decay


@pytest.mark.slow
def test_a_short_run_keeps_the_strength_of_hard(tmp_path):
    settings = {"hands": 96, "minibatches": 2, "imitation_updates": 2, "belief_share": 0.0}
    tuned(tmp_path, "hard", updates=14, ppo=settings, league={"past_opponents": 0.0})
    assert play_match(*(load(bot).without_search() for bot in (tmp_path, "hard")), hands=2000).margin_per_hand > -4


def test_a_critic_of_the_wrong_shape_is_refused(tmp_path):
    hard = load("hard").policy
    (weight, bias), *rest = hard.critic
    start = tmp_path / "start.safetensors"
    save_policy(replace(hard, critic=[(weight[:, 1:], bias), *rest]), start)
    with pytest.raises(SpadesError, match="critic has the wrong number of inputs"):
        tuned(tmp_path / "run", start)


def test_a_policy_is_carried_over_to_rules_that_its_own_view_cannot_show(tmp_path):
    assert tuned(tmp_path, load("hard").source, rules="jokers").view.name == "canonical"
    assert play_match(tmp_path, "normal", hands=600, rules="jokers").margin_ci95[0] > 10


@pytest.mark.parametrize("rules", [EVERY_KIND[name] for name in ("zero-limit", "whiz-passing", "six-pairs")])
def test_hard_is_the_start_under_any_rules_that_it_covers(tmp_path, rules):
    assert tuned(tmp_path, "hard", rules=rules).covers == load("hard", rules).policy.covers
    seen = stacked(positions(rules, 150))
    assert (load(tmp_path, rules).act(seen) == load("hard", rules).act(seen)).mean() > 0.97


def test_fine_tuning_narrows_the_supported_rules_only_when_asked_to(tmp_path):
    to_300 = {"rules": {"target": 300}}
    train(tiny(updates=1, rules="whiz"), tmp_path / "whiz", progress=False)
    assert tuned(tmp_path / "both", tmp_path / "whiz", **to_300).covers.keys() >= {"target", "bidding"}
    assert load(tmp_path / "both", "whiz")
    assert tuned(tmp_path / "own", tmp_path / "both", variety={"inherits": False}).covers == {}


def test_no_rules_are_inherited_that_the_network_has_no_place_for(tmp_path):
    assert tuned(tmp_path / "short", "hard", rules={"removed": "2C 2D 2H 2S"}).covers["tricks"] == [10, 12]
    to_300 = {"rules": {"target": 300}}
    assert tuned(tmp_path / "ladder", STORED, **to_300).covers == {}
    with pytest.raises(SpadesError, match=r"variety\.inherits needs a view that shows the rules"):
        tuned(tmp_path / "asked", STORED, variety={"inherits": True}, **to_300)


def test_pruning_drops_only_the_layers_that_never_fire():
    policy = open_policy(STORED)
    first, *trunk, last = policy.scores.layers
    width = len(first[1])
    dead = np.zeros((width, width), np.float32), np.full(width, -1, np.float32)
    with_dead_layer = replace(policy, scores=Network(policy.view, "residual", [first, dead, *trunk, last]))
    remaining = pruned(with_dead_layer).scores.layers
    for (weight, _), (expected, _) in zip(remaining, policy.scores.layers, strict=True):
        assert np.array_equal(weight, expected)


def test_onnx_and_other_architectures_are_sent_to_imitation(tmp_path):
    for init, changes in ((DATA / "policy-v1.onnx", {}), ("hard", {"network": {"policy": "suits"}})):
        with pytest.raises(SpadesError, match=r"ppo\.teacher"):
            tuned(tmp_path, init, **changes)


def test_the_flags_that_started_a_run_resume_it(tmp_path, spades):
    flags = ["train", DATA / "config-v1.toml", "--init", STORED, "--out", tmp_path]
    spades(*flags, "--updates", 4)
    assert "5 updates" in spades(*flags, "--updates", 5, "--resume")


@pytest.mark.parametrize("budget", [{"updates": 1}, {"updates": 6}, {"minutes": 1e-4}])
def test_a_short_run_changes_the_policy(tmp_path, budget):
    config = Config(**TINY | budget | {"init": STORED, "ppo": {"hands": 32}})
    before, after = (
        open_policy(path).scores.layers[-1][0] for path in (STORED, train(config, tmp_path, progress=False).policy)
    )
    assert np.abs(after[:, : before.shape[1]] - before).max() > 1e-5


def test_a_resume_changes_how_the_policy_is_played_but_not_its_init(tmp_path):
    assert tuned(tmp_path, "hard").endgame == 5
    policy = open_policy(resume(tmp_path, network={"endgame": 0, "sound_bids": False}, progress=False).policy)
    assert (policy.endgame, policy.sound_bids) == (0, False)
    with pytest.raises(SpadesError, match="other init"):
        resume(tmp_path, init=STORED)


def test_a_teacher_that_is_named_teaches_after_init(tmp_path):
    logged = []
    train(tiny(init=STORED, updates=1, ppo={"teacher": "normal"}), tmp_path, callback=logged.append, progress=False)
    assert "loss/imitation" in logged[0].metrics


@pytest.mark.slow
def test_a_games_own_records_can_teach(tmp_path, spades):
    def agreement(out, *flags):
        settings = [f"ppo.teacher={log}", "ppo.belief_share=0", "evaluation_games=0", "threads=1"]
        said = spades("train", *(f"--set={setting}" for setting in settings), "--out", tmp_path / out, *flags)
        return float(re.search(r"held out: (\S+)%", said)[1]) / 100

    log = tmp_path / "games.jsonl"
    spades("arena", "normal", "normal", "--games", 30, "--distinct", "--record", log)
    held_out = agreement("new", "--set=network.width=64", "--set=network.critic_width=16")
    fresh = demonstrations("normal", 100, view="raw", seed=5)
    seen = get_view().convert(fresh)
    choices = seen["action_mask"].sum(axis=1) > 1
    canonical_actions = demonstrations("normal", 100, seed=5)["action"]
    moves = seen["raw_action"][np.arange(len(choices)), canonical_actions]
    assert (load(tmp_path / "new").act(fresh) == moves)[choices].mean() == pytest.approx(held_out, abs=0.04)
    assert held_out > 0.8
    untaught = read_teacher(Config(ppo={"teacher": log}).ppo).agreement(load("hard").policy)
    assert agreement("tuned", "--init", "hard", "--updates", 12) > untaught + 0.03
