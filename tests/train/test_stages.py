"""Recipes with stages, and what the shipped one uses."""

import hashlib
import subprocess

import numpy as np
import pytest
import torch

from helpers import DATA, ROOT, positions, tiny, weights
from spades_agents.formats.hard_tier import SHIPPED
from spades_agents.formats.policy_file import open_policy
from spades_agents.policy.beliefs import Reader
from spades_agents.policy.clues import OUTPUTS, find_clues
from spades_env import Rules, SpadesError
from spades_env.core.state import empty_games
from spades_train import Config, load_config, resume, train
from spades_train.learning.beliefs import reader_loss
from spades_train.rollout.variety import last_standings

STAGES = [
    {"updates": 3, "variety": {"endings": 0.5}},
    {
        "updates": 3,
        "method": "watch",
        "network": {"belief": "clues"},
        "ppo": {"imitation_updates": 0, "belief_share": 1},
    },
]


def test_stages_go_on_from_each_other_and_resume_anywhere(tmp_path):
    whole = train(tiny(stages=STAGES), tmp_path / "whole", progress=False).policy
    first, last = open_policy(tmp_path / "whole" / "stage-1"), open_policy(tmp_path / "whole")
    assert isinstance(last.belief, Reader) and np.array_equal(first.scores.layers[0][0], last.scores.layers[0][0])
    goes_on = iter([True, False, True, False])

    def callback(_):
        return next(goes_on, True)

    assert train(tiny(stages=STAGES), tmp_path / "cut", progress=False, callback=callback).stopped
    with pytest.raises(SpadesError, match="not empty"):
        train(tiny(stages=STAGES), tmp_path / "cut", progress=False)
    assert resume(tmp_path / "cut", progress=False, callback=callback).stopped
    assert weights(resume(tmp_path / "cut", progress=False).policy) == weights(whole)


def test_a_flag_or_a_setting_reaches_every_stage():
    recipe = load_config(ROOT / "configs" / "hard.toml").changed(minutes=1.0).with_settings(["ppo.hands=64"])
    assert {(stage.minutes, stage.updates, stage.ppo.hands) for stage in recipe.each_stage()} == {(1.0, None, 64)}
    assert [stage.init is None for stage in recipe.each_stage()] == [False, True, True]


def test_a_seed_from_set_counts_up_through_the_stages_as_the_flag_does():
    recipe = Config(stages=[{"seed": 1}, {}, {"seed": 9}])
    assert [stage.seed for stage in recipe.with_settings(["seed=5"]).each_stage()] == [5, 6, 7]
    assert recipe.with_settings(["seed=5"]) == recipe.changed(seed=5)


@pytest.mark.parametrize("role", ["partners", "opponents"])
def test_a_bot_from_set_joins_those_of_each_stage(role):
    stages = [{}, {"league": {"size": 3}}, {"league": {role: {"random": 0.1}}}]
    recipe = Config(league={role: {"easy": 0.1}}, stages=stages)
    changed = recipe.with_settings([f"League.{role}.Runs/A@temperature=1,endgame=0 = 0.2"])
    added = {"Runs/A@temperature=1,endgame=0": 0.2}
    expected = [{"easy": 0.1} | added, {"easy": 0.1} | added, {"random": 0.1} | added]
    assert [getattr(stage.league, role) for stage in changed.each_stage()] == expected

    replaced = recipe.with_settings([f'league.{role}={{"hard@temperature=1" = 0.3}}'])
    assert [getattr(stage.league, role) for stage in replaced.each_stage()] == [{"hard@temperature=1": 0.3}] * 3


def test_an_option_from_set_changes_each_stages_own_rules():
    recipe = Config(stages=[{}, {"rules": "whiz"}]).with_settings(["rules.target=300"])
    expected = [Rules(target=300), Rules.preset("whiz", target=300)]
    assert [stage.resolved_rules() for stage in recipe.each_stage()] == expected


@pytest.mark.parametrize(
    ("stage", "cause"),
    [({"ppo": {"hand": 1}}, "stage 2: .*hand"), ({"init": "hard"}, "above the stages"), ({"dmc": 1}, "stage 2")],
)
def test_a_late_stages_fault_is_refused_at_once(stage, cause):
    with pytest.raises(SpadesError, match=cause):
        tiny(stages=[{}, stage])


def test_the_shipped_policy_is_the_last_stage_of_its_recipe():
    provenance = open_policy(SHIPPED / "partnership.safetensors").provenance
    stage = load_config(ROOT / "configs" / "hard.toml").each_stage()[-1]
    assert (provenance["updates"], provenance["config"]["seed"]) == (stage.updates, stage.seed)
    assert stage.league.model_dump() == provenance["config"]["league"]


def test_a_start_from_history_is_checked_against_its_hash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = (DATA / "policy-v1.safetensors").read_bytes()
    (tmp_path / "old.safetensors").write_bytes(data)
    git = "git init -q && git add . && git -c user.name=t -c user.email=t commit -qm t && git rev-parse HEAD"
    init = f"git:{subprocess.check_output(git, shell=True, text=True).strip()}:old.safetensors"
    with pytest.raises(SpadesError, match="not init_sha256"):
        train(tiny(init=init, init_sha256="0" * 64, stages=[{}]), "run", progress=False)
    config = tiny(init=init, init_sha256=hashlib.sha256(data).hexdigest(), updates=3)
    assert open_policy(train(config, "run", progress=False).policy).view.name == "ladder-1"


def test_a_policy_claims_only_the_options_that_its_recipe_names(tmp_path):
    config = tiny(updates=1, variety={"house_rules": 1.0, "claims": ["target"]})
    assert list(open_policy(train(config, tmp_path / "run", progress=False).policy).covers) == ["target"]
    claims = load_config(ROOT / "configs" / "hard-other-tables.toml").variety.claims
    for table in ("solo", "three", "five", "six", "six-pairs", "six-trios"):
        assert set(open_policy(SHIPPED / f"{table}.safetensors").covers) <= set(claims) - {"nil"}


def test_an_ending_has_a_team_one_hand_from_the_target():
    scores = last_standings(empty_games(Rules(), 500), 2, np.random.default_rng(0))[:, 0]
    assert (scores.max(1) >= 400).all() and scores.max() < 500 and -201 < scores.min() < 200


def test_a_readers_outputs_are_called_back_from_past_the_bounds_of_the_odds():
    *_, game = positions("standard", 30)
    clues, _ = find_clues(game.packed)
    outputs = torch.full((len(clues), OUTPUTS), -50.0, requires_grad=True)
    reader_loss(game.packed, clues, outputs, 0)[0].backward()
    assert (outputs.grad < 0).all()
