"""A run is decided once: its start, a resume and each stage follow one plan, or are refused before any writing."""

import functools
import json
import os
import shutil
import signal
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import DATA, ROOT, TINY, tiny, weights
from spades_agents.formats.policy_file import open_policy
from spades_env import Rules, SpadesError
from spades_env.files import MAX_TABLE_BYTES
from spades_train import PPO, Config, load_config, resume, train
from spades_train.config import MAX_STAGES, PLAY_KEYS, AutomaticDefaults
from spades_train.hooks import Hooks
from spades_train.networks.checks import factory_name
from spades_train.overlay import Assignment, flattened, laid_over
from spades_train.plan import new_plan, resumed_plan
from spades_train.run import plan_file
from spades_train.run.cluster import Cluster
from spades_train.run.comparison import compare_runs
from spades_train.run.earlier_releases import STORED_AUTOMATIC_DEFAULTS, STORED_DEFAULTS
from spades_train.run.effects import ALWAYS_READ, CONDITIONS, settings_to_train_again
from spades_train.run.plan_file import read_plan, write_plan
from spades_train.run.resuming import Changes
from spades_train.run.run_folder import RunFolder
from spades_train.stage import Context

TWO_STAGES = [{"updates": 3}, {"updates": 3}]
RECIPES = [path for path in sorted((ROOT / "configs").rglob("*.toml")) if path.stem != "house-rules"]
AS_WITHOUT_SOLVER = {
    "learning_rate": 0.005,
    "decay_share": 0.6,
    "trace_decay": 0.7,
    "entropy": 0.15,
    "final_entropy": 0.03,
}
"""The keys whose defaults the solver changes."""


def planned(config, **hooks):
    """The complete config of each stage."""
    plan = new_plan(config, RunFolder("never-written"), Context(Hooks(**hooks), Cluster()))
    return [stage.config for stage in plan.stages]


def replanned(run, *assignments, **changes):
    """The complete config of each stage, as a resume with these changes and `--set` would store it."""
    changes = Changes(changes, [Assignment.parse(text) for text in assignments])
    plan = resumed_plan(changes, RunFolder(run), Context(Hooks(), Cluster()))
    return [stage.config for stage in plan.stages]


def stop_after(updates):
    """A callback that counts through all the stages."""
    left = iter(range(updates - 1, -1, -1))
    return lambda _: next(left) > 0


def critic(spec):
    return torch.nn.Linear(spec.inputs, spec.actions)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def two_stages(tmp_path_factory):
    """A finished run in `whole`, and the same run stopped in each of its stages and between them."""
    folder = tmp_path_factory.mktemp("two-stages")
    for name, updates in (("whole", 99), ("in-first", 2), ("between", 3), ("in-last", 4)):
        train(tiny(stages=TWO_STAGES), folder / name, callback=stop_after(updates), progress=False)
    return folder


@pytest.fixture
def records(tmp_path, spades):
    def write(rules):
        path = tmp_path / f"{rules}.jsonl"
        spades("arena", "normal", "normal", "--hands", 8, "--distinct", "--rules", rules, "--record", path)
        return str(path)

    return write


def test_every_key_says_when_it_is_read_and_what_earlier_runs_meant_by_it():
    keys = flattened(Config().model_dump())
    conditional = {key for key in keys if any(row.lists(key) for row in CONDITIONS)}
    assert keys.keys() - conditional == set(ALWAYS_READ)
    assert all(name in keys or name.endswith("*") for row in CONDITIONS for name in row.keys.split())
    assert flattened(STORED_DEFAULTS).keys() == keys.keys()
    assert STORED_AUTOMATIC_DEFAULTS.keys() == AutomaticDefaults.model_fields.keys()
    assert set(PLAY_KEYS) < keys.keys()


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_each_shipped_recipe_has_a_plan(path):
    recipe = load_config(path).with_settings(["ppo.hands=32", "ppo.minibatches=4", "device=cpu"])
    if str(recipe.init).startswith("git:"):  # A shallow clone lacks it.
        recipe = recipe.with_settings(["init=hard-shipped", "init_sha256=none"])
    if path.stem == "hard-other-tables":
        recipe = recipe.changed(rules="solo")
    assert [stage.method for stage in planned(recipe)] == [stage.method for stage in recipe.each_stage()]


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"updates": 20, "method": "dmc"}, "method has no effect in a run that only imitates"),
        ({"updates": 20, "reward": {"win_share": 0.1}}, "reward.win_share has no effect"),
        ({"updates": 20, "league": {"partners": {"easy": 0.1}}}, "league.partners has no effect"),
        ({"dmc": {"epsilon": 0.3}}, "dmc.epsilon needs method = dmc"),
        ({"method": "dmc", "ppo": {"trace_decay": 0.1}}, "ppo.trace_decay needs a method that uses the critic"),
        ({"method": "playouts", "ppo": {"clip": 0.1}}, "ppo.clip needs method = ppo"),
        ({"network": {"critic": f"{__name__}:critic", "critic_width": 64}}, "needs the built-in critic"),
        ({"league": {"opponent": "easy", "past_opponents": 0.5}}, "beside league.opponent"),
        ({"evaluation_games": 0, "evaluation_updates": 2}, "needs evaluation_games"),
        ({"stages": [{}, {"playouts": {"cards": 0.1}}]}, "stage 2: playouts.cards needs method = playouts"),
        ({"stages": [{}, {"rules": "wiz"}]}, "stage 2: .*'whiz'"),
        ({"stages": [{}, {"rules": "three"}]}, "stage 2: .*number of players"),
        ({"stages": [{}, {"league": {"opponent": "nobody"}}]}, "stage 2: unknown bot"),
        ({"stages": [{}, {"method": "nowhere:Mine"}]}, "stage 2: .*cannot be imported"),
        ({"stages": [{}, {"reward": {"function": "os:getcwd"}}]}, "stage 2: the reward failed"),
        ({"stages": [{}, {"network": {"policy": "suits"}}]}, "stage 2: the result of stage 1 .*network.policy = suits"),
        ({"stages": [{}, {"network": {"view": "raw"}}]}, "stage 2: the result of stage 1 .*network.view = raw"),
        ({"stages": [{}, {"network": {"width": 64}}]}, "stage 2: network.width = 64 has no effect"),
        ({"stages": [{"method": "dmc", "dmc": {"scale": 3}}, {"dmc": {"scale": 3}}]}, "stage 2: dmc.scale needs"),
        ({"dmc": {"scale": 3}, "stages": [{"method": "dmc", "dmc": {"scale": 3}}, {}]}, "stage 2: dmc.scale needs"),
        ({"stages": [{}, {"method": "dmc", "ppo": {"solved_tricks": 5}}]}, "stage 2: ppo.solved_tricks needs"),
    ],
)
def test_a_fault_or_a_setting_with_no_effect_is_refused_before_anything_is_written(tmp_path, config, named):
    with pytest.raises(SpadesError, match=named):
        train(Config(**laid_over({"ppo": {"hands": 8}}, config)), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_refused_command_leaves_no_folder_of_runs(tmp_path, monkeypatch, spades):
    monkeypatch.chdir(tmp_path)
    assert "unknown bot" in spades("train", "--set", "league.opponent=nobody", refused=True)
    assert not os.listdir()


def test_a_method_of_your_own_may_read_any_section():
    (stage,) = planned(tiny(dmc={"epsilon": 0.3}), method=type("Mine", (PPO,), {}))
    assert stage.dmc.epsilon == 0.3


def test_a_shared_setting_needs_one_stage_that_reads_it_and_the_stored_files_are_recipes(tmp_path):
    recipe = tiny(dmc={"epsilon": 0.3}, stages=[{"updates": 3, "method": "dmc"}, {"updates": 3}])
    train(recipe, tmp_path, progress=False)
    again = planned(load_config(tmp_path / "recipe.json"))
    assert [stage.model_dump() for stage in again] == [settings_to_train_again(stage) for stage in planned(recipe)]
    assert replanned(tmp_path, **load_config(tmp_path / "recipe.json").given()) == planned(recipe)
    assert planned(load_config(tmp_path / "stage-1" / "config.json"))[0].dmc.epsilon == 0.3
    assert planned(load_config(tmp_path / "config.json"))[0].dmc == Config().dmc


def test_a_setting_from_set_needs_only_one_stage_that_reads_it():
    recipe = tiny(stages=[{"method": "playouts", "ppo": {"hands": 8}}, {}]).with_settings(["ppo.clip=0.1"])
    assert planned(recipe)[1].ppo.clip == 0.1


def test_a_runs_files_train_again_after_a_resume_has_left_a_setting_unread(tmp_path):
    train(tiny(updates=3, method="dmc", dmc={"epsilon": 0.2}), tmp_path, progress=False)
    resume(tmp_path, updates=4, method="ppo", progress=False)
    (from_plan,) = planned(load_config(tmp_path / "recipe.json"))
    assert [from_plan] == planned(load_config(tmp_path / "config.json"))
    assert [from_plan] == planned(tiny(updates=4, ppo=AS_WITHOUT_SOLVER))


def test_the_longest_plan_is_a_recipe(tmp_path, two_stages):
    plan = read_plan(RunFolder(two_stages / "whole"))
    write_plan(RunFolder(tmp_path), replace(plan, stages=plan.stages[:1] * MAX_STAGES))
    assert (tmp_path / "recipe.json").stat().st_size > MAX_TABLE_BYTES
    assert len(load_config(tmp_path / "recipe.json").stages) == MAX_STAGES


def test_an_argument_does_not_replace_a_stages_own_choice(tmp_path, two_stages):
    with pytest.raises(SpadesError, match=r"stage 2: the argument method= .*\(dmc\)"):
        planned(tiny(stages=[{}, {"method": "dmc"}]), method=PPO)
    with pytest.raises(SpadesError, match=r"stage 2: the argument reward= .*\(my:other\)"):
        planned(tiny(stages=[{}, {"reward": {"function": "my:other"}}]), reward=points)
    stages = planned(load_config(two_stages / "whole" / "recipe.json"), reward=points)
    assert [stage.reward.function for stage in stages] == [f"{__name__}:points"] * 2

    train(tiny(updates=3, stages=[{}, {"method": "dmc"}]), tmp_path, callback=stop_after(1), progress=False)
    with pytest.raises(SpadesError, match="stage 2: the argument method="):
        resume(tmp_path, method=PPO)


@pytest.mark.parametrize(("shared", "tricks"), [({}, 5), ({"solved_tricks": 3}, 3)])
def test_the_solver_is_off_in_the_stages_that_it_cannot_serve(shared, tricks):
    stages = [{}, {"reward": {"function": f"{__name__}:points"}}, {"method": "dmc"}, {}]
    assert [stage.ppo.solved_tricks for stage in planned(tiny(ppo=shared, stages=stages))] == [tricks, 0, 0, tricks]


@pytest.mark.parametrize("name", ["config.json", "recipe.json"])
def test_the_solver_in_a_runs_own_files_was_not_asked_for(tmp_path, two_stages, name):
    stored = load_config(two_stages / "whole" / name)
    assert planned(stored)[-1].ppo.solved_tricks == 5
    assert planned(stored, reward=points)[-1].ppo.solved_tricks == 0

    train(tiny(updates=1), tmp_path, progress=False)
    only_imitates = load_config(tmp_path / name)
    assert planned(only_imitates)[0].updates == 1
    assert planned(only_imitates.changed(updates=3))[0].ppo.solved_tricks == 5


def test_a_run_of_an_earlier_release_gets_no_solver_in_any_stage(tmp_path):
    run = shutil.copytree(DATA / "staged-v1-early", tmp_path / "run")
    stages = replanned(run, method="ppo")
    assert [(stage.method, stage.ppo.solved_tricks) for stage in stages] == [("ppo", 0)] * 2
    write_plan(RunFolder(run), resumed_plan(Changes({}), RunFolder(run), Context(Hooks(), Cluster())))
    assert planned(load_config(run / "recipe.json"))[0].ppo.solved_tricks == 0
    assert [stage.ppo.solved_tricks for stage in replanned(run, "ppo.solved_tricks=2")] == [2, 0]


def test_the_solver_sets_runs_apart_only_where_it_could_serve(tmp_path):
    recipes = {"ppo": {"ppo": AS_WITHOUT_SOLVER}, "dmc": {"method": "dmc"}, "off": {"ppo": {"solved_tricks": 0}}}
    for name, recipe in recipes.items():
        train(tiny(updates=3, **recipe), tmp_path / name, progress=False)

    def groups(*names):
        return list(compare_runs([str(tmp_path / name) for name in names], 2, 0).groups)

    assert groups("ppo", "dmc") == ['method="ppo"', 'method="dmc"']
    assert groups("ppo", "off") == ["ppo.solved_tricks=5", "ppo.solved_tricks=0"]


def test_time_that_runs_out_during_imitation_is_reported(tmp_path, caplog):
    train(tiny(minutes=1e-6), tmp_path / "nothing-asked", progress=False)
    assert "never used" not in caplog.text
    train(tiny(minutes=1e-6, method="dmc"), tmp_path / "dmc", progress=False)
    assert "method was never used" in caplog.text


def test_a_stage_lays_its_options_over_the_rules_as_they_were_at_the_start(tmp_path):
    stages = [{"updates": 1}, {"updates": 3, "rules": {"target": 300}}]
    assert planned(tiny(rules="whiz", stages=stages))[1].resolved_rules() == Rules.preset("whiz", target=300)

    rules = tmp_path / "rules.toml"
    rules.write_text("bag_limit = 5")
    train(tiny(rules=rules, stages=stages), tmp_path / "run", callback=stop_after(1), progress=False)
    rules.write_text("bag_limit = 7")
    outcome = resume(tmp_path / "run", updates=4, progress=False)
    assert open_policy(outcome.policy).rules == Rules(bag_limit=5, target=300)


def test_records_must_fit_the_runs_view_and_nothing_else_is_asked_of_them(tmp_path, records, spades):
    run = tmp_path / "run"
    train(tiny(updates=1), run, progress=False)
    before = files_in(run)
    for rules, cause in (("six-trios", "it has players = 6"), ("classic", "view has no place for its rules")):
        flags = ["--resume", "--out", run, "--updates", 3, "--set", f"ppo.teacher={records(rules)}"]
        assert cause in spades("train", *flags, refused=True)
    assert files_in(run) == before

    teacher = {"teacher": records("whiz")}
    with pytest.raises(SpadesError, match="only imitates"):
        planned(Config(ppo=teacher), reward=lambda hands: hands.points)
    stages = planned(Config(stages=[{"ppo": teacher}, {"ppo": {"hands": 8}}]))
    assert [stage.resolved_rules().name for stage in stages] == ["whiz", "whiz"]


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("in-first", {"seed": 5}, "other seed"),
        ("in-first", {"rules": {"target": 300}}, "other rules"),
        ("in-first", {"stages": [{}]}, "2 stages"),
        ("in-first", {"stages": [{}, {"league": {"partners": {"nobody": 0.1}}}]}, "stage 2: unknown bot"),
        ("in-first", {"dmc": {"epsilon": 0.3}}, "needs method = dmc"),
        ("in-last", {"init": "hard"}, "stage 1: init cannot change"),
        ("in-last", {"network": {"width": 64}}, "network.width is 32"),
        ("in-last", {"stages": [{"ppo": {"clip": 0.1}}, {"ppo": {"clip": 0.1}}]}, "stage 1: ppo.clip cannot change"),
        ("between", {"stages": [{"ppo": {"clip": 0.1}}, {}]}, "stage 1: ppo.clip cannot change"),
        ("whole", {"ppo": {"entropy": 0.5}, "updates": 3}, "stage 2: ppo.entropy .*budget is spent"),
        ("whole", {"method": "dmc"}, "stage 2: method .*budget is spent"),
    ],
)
def test_a_refused_resume_changes_nothing(two_stages, name, changes, named):
    before = files_in(two_stages / name)
    with pytest.raises(SpadesError, match=named):
        resume(two_stages / name, **changes)
    assert files_in(two_stages / name) == before


@pytest.mark.parametrize(("name", "first_entropy"), [("in-first", 0.5), ("between", 0.1), ("in-last", 0.1)])
def test_a_change_reaches_the_stages_that_are_not_over(tmp_path, two_stages, name, first_entropy):
    run = shutil.copytree(two_stages / name, tmp_path / name)
    resume(run, ppo={"entropy": 0.5}, callback=stop_after(1), progress=False)
    assert [stage.config.ppo.entropy for stage in read_plan(RunFolder(run)).stages] == [first_entropy, 0.5]
    assert load_config(run / "stage-1" / "config.json").ppo.entropy == first_entropy


def test_a_new_budget_decides_whether_a_stage_is_over(two_stages):
    def first_stage(name, updates):
        stage = replanned(two_stages / name, updates=updates, ppo={"entropy": 0.5, "imitation_updates": 1})[0]
        return stage.updates, stage.ppo.entropy

    assert first_stage("between", 4) == (4, 0.5)
    assert first_stage("between", 2) == (3, 0.1)
    assert first_stage("in-first", 2) == (2, 0.1)


def test_a_stage_that_is_over_does_not_judge_the_changes(two_stages):
    first, last = replanned(two_stages / "in-last", ppo={"minibatches": 64}, stages=[{}, {"ppo": {"hands": 64}}])
    assert (first.ppo.hands, first.ppo.minibatches, last.ppo.minibatches) == (32, 2, 64)


@pytest.mark.parametrize("name", ["in-first", "between", "in-last", "whole"])
def test_the_recipe_that_started_a_run_is_no_change_to_it(two_stages, name):
    recipe = tiny(stages=TWO_STAGES)
    assert replanned(two_stages / name, **recipe.given()) == planned(recipe)


def test_a_bot_from_set_joins_those_of_a_stored_run_and_the_default_shares_make_room(tmp_path, spades):
    recipe = tiny(updates=3, league={"partners": {"easy": 0.1}}, stages=[{}, {}])
    train(recipe, tmp_path, callback=stop_after(1), progress=False)
    spades("train", "--resume", "--out", tmp_path, "--set", "league.partners.normal=0.5")
    as_a_new_run = planned(recipe.with_settings(["league.partners.normal=0.5"]))[0].league
    assert as_a_new_run.partners == {"easy": 0.1, "normal": 0.5}
    assert as_a_new_run.scripted_opponents < Config().league.scripted_opponents
    assert [stage.config.league for stage in read_plan(RunFolder(tmp_path)).stages] == [as_a_new_run] * 2


@pytest.mark.parametrize("name", ["in-first", "in-last"])
def test_a_run_outlives_a_deleted_stage_folder(tmp_path, two_stages, name):
    run = shutil.copytree(two_stages / name, tmp_path / "run")
    shutil.rmtree(run / "stage-1")
    assert weights(resume(run, progress=False).policy) == weights(two_stages / "whole")
    assert (run / "recipe.json").read_bytes() == (two_stages / "whole" / "recipe.json").read_bytes()


def test_a_policy_whose_checkpoints_were_deleted_is_not_trained_over(tmp_path, two_stages):
    run = shutil.copytree(two_stages / "whole", tmp_path / "run")
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(SpadesError, match="no checkpoint"):
        resume(run)


def test_a_signal_in_the_last_update_of_a_stage_stops_the_run(tmp_path):
    def terminate(progress):
        if progress.updates == 3:
            signal.raise_signal(signal.SIGTERM)

    assert train(tiny(stages=TWO_STAGES), tmp_path, callback=terminate, progress=False).stopped
    assert not RunFolder(tmp_path).has_begun()


def test_a_stage_may_prune_and_face_the_stage_before(tmp_path):
    second = {"updates": 3, "prune": True, "league": {"opponents": {str(tmp_path / "stage-1"): 0.3}}}
    network = {key: size for key, size in TINY["network"].items() if key != "layers"}
    config = Config(**TINY | {"network": network, "stages": [{"updates": 1}, second]})
    train(config, tmp_path, callback=stop_after(2), progress=False)
    assert open_policy(resume(tmp_path, progress=False).policy).scores.depth == Config().network.layers


def facing_the_first_stage(run, bot, **second_stage):
    """The plan of a run whose second stage faces a bot that has the first stage's folder in place of `{}`."""
    league = {"opponents": {bot.format(run / "stage-1"): 0.3}}
    recipe = tiny(updates=3, stages=[{}, {"league": league, **second_stage}])
    return new_plan(recipe, RunFolder(run), Context(Hooks(), Cluster()))


@pytest.mark.parametrize(
    "bot", ["{}@temperature=1", "normal+{}/policy.safetensors", "{}@60%+normal", "expert@policy={}@endgame=0,deals=2"]
)
def test_an_earlier_stage_is_named_as_any_bot_is(tmp_path, bot):
    run = tmp_path / "a@b+c=d"
    assert list(facing_the_first_stage(run, bot).stages[1].config.league.opponents) == [bot.format(run / "stage-1")]


@pytest.mark.parametrize(
    ("bot", "second_stage", "named"),
    [
        ("{}@temprature=1", {}, "unknown bot setting 'temprature'"),
        ("{}@deals=4", {}, "takes no deals"),
        ("{}@skill=2", {}, "skill"),
        ("expert@policy={}@endgame=9", {}, "endgame"),
        ("{}/polcy.safetensors", {}, "cannot read"),
        ("{}", {"rules": "whiz"}, "<stage 1> was trained for other rules"),
    ],
)
def test_a_fault_in_an_earlier_stages_bot_is_found_before_that_stage_trains(tmp_path, bot, second_stage, named):
    with pytest.raises(SpadesError, match=f"stage 2: .*{named}"):
        facing_the_first_stage(tmp_path, bot, **second_stage)


def test_a_deleted_stage_that_is_named_as_a_bot_refuses_the_resume(tmp_path):
    last = {"league": {"opponents": {str(tmp_path / "stage-1"): 0.3}}}
    train(tiny(updates=3, stages=[{}, {}, last]), tmp_path, callback=stop_after(4), progress=False)
    shutil.rmtree(tmp_path / "stage-1")
    before = files_in(tmp_path)
    with pytest.raises(SpadesError, match="stage 3: unknown bot"):
        resume(tmp_path, ppo={"entropy": 0.9})
    assert files_in(tmp_path) == before


class Killed(BaseException):
    pass


def test_no_kill_between_two_writes_leaves_a_folder_that_cannot_go_on(tmp_path, monkeypatch):
    """By simulation: each file is left under its temporary name in turn."""
    config = tiny(updates=1, stages=[{}, {}], ppo={"hands": 4, "imitation_updates": 0, "solved_tricks": 0})
    move, written = Path.replace, []

    def move_or_die(source, target):
        if len(written) == writes_allowed:
            shutil.copy(source, source.with_name(f"{source.stem}0.partial"))
            raise Killed
        written.append(target)
        return move(source, target)

    monkeypatch.setattr(Path, "replace", move_or_die)
    writes_allowed = None
    whole = weights(train(config, tmp_path / "whole", progress=False).policy)
    for kill_at in range(len(written)):
        run, writes_allowed = tmp_path / str(kill_at), kill_at
        written.clear()
        with pytest.raises(Killed):
            train(config, run, progress=False)
        writes_allowed = None
        outcome = resume(run, progress=False) if kill_at else train(config, run, progress=False)
        assert weights(outcome.policy) == whole


STAGE = st.fixed_dictionaries(
    {"updates": st.integers(3, 4)},
    optional={
        "method": st.sampled_from(["playouts", "dmc", "watch"]),
        "rules": st.sampled_from(["whiz", {"target": 300}]),
        "network": st.sampled_from([{"width": 48}, {"sound_bids": True}]),
        "ppo": st.sampled_from([{"teacher": "normal"}, {"imitation_updates": 0}, {"clip": 0.1}]),
        "variety": st.sampled_from([{"house_rules": 0.5}, {"endings": 0.5}]),
        "league": st.just({"partners": {"easy": 0.2}}),
        "reward": st.just({"win_share": 0.2}),
    },
)


@settings(max_examples=6)
@given(stages=st.lists(STAGE, min_size=1, max_size=3), data=st.data())
def test_any_recipe_is_refused_at_the_start_or_resumes_to_the_same_weights(stages, data):
    config = tiny(stages=stages, ppo={"hands": 8})
    stop = data.draw(st.integers(1, sum(stage["updates"] for stage in stages)))
    with tempfile.TemporaryDirectory() as folder:
        try:
            train(config, Path(folder, "cut"), callback=stop_after(stop), progress=False)
        except SpadesError as refusal:
            assert os.listdir(folder) == [], refusal
            return
        whole = train(config, Path(folder, "whole"), progress=False)
        assert weights(resume(Path(folder, "cut"), progress=False).policy) == weights(whole.policy)


def points(hands):
    return hands.points / 100


@functools.wraps(points)
def negated(hands):
    return -points(hands)


class Rewards:
    def __call__(self, hands):
        return hands.tricks

    @classmethod
    def bags(cls, hands):
        return hands.bags


def test_a_name_is_stored_only_if_it_gives_back_the_same_object(tmp_path):
    assert [factory_name(reward) for reward in (points, Rewards.bags)] == [
        f"{__name__}:points",
        f"{__name__}:Rewards.bags",
    ]
    for nameless in (negated, functools.partial(points), Rewards(), Rewards().__call__, lambda hands: 0):
        assert ":<" in factory_name(nameless)
    train(tiny(updates=3), tmp_path, reward=negated, callback=stop_after(1), progress=False)
    with pytest.raises(SpadesError, match="pass it in Python"):
        resume(tmp_path)
    assert resume(tmp_path, reward=negated, progress=False).updates == 3


def test_runs_are_pooled_only_if_their_names_identify_their_code(tmp_path):
    def groups(*rewards, **recipe):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        for seed, reward in enumerate(rewards):
            train(tiny(seed=seed, updates=3, **recipe), folder / str(seed), reward=reward, progress=False)
        return [len(runs) for runs in compare_runs(sorted(map(str, folder.iterdir())), 2, 0).groups.values()]

    assert groups(lambda hands: hands.points, lambda hands: hands.bags) == [1, 1]
    assert groups(points, points, stages=[{}, {}]) == [2]


def test_runs_from_scripts_are_pooled_only_if_the_script_is_the_same(tmp_path, monkeypatch):
    script = tmp_path / "script.py"
    monkeypatch.setattr("__main__.__file__", script, raising=False)
    monkeypatch.setattr("__main__.reward", points, raising=False)
    for seed, source in enumerate(["one program", "one program", "another"]):
        script.write_text(source)
        train(tiny(seed=seed, updates=3), tmp_path / str(seed), reward="__main__:reward", progress=False)
    groups = compare_runs([str(tmp_path / name) for name in "012"], 2, 0).groups
    assert [[run.seed for run in runs] for runs in groups.values()] == [[0, 1], [2]]


@pytest.mark.parametrize("name", ["staged-v1-early", "staged-v1-last", "staged-v2"])
def test_a_stored_run_with_stages_resumes_with_the_defaults_that_it_was_started_with(tmp_path, monkeypatch, name):
    monkeypatch.setattr(plan_file.Defaults, "of_today", None)
    run = shutil.copytree(DATA / name, tmp_path / "run")
    outcome = resume(run, updates=5, progress=False)
    last = RunFolder(run).latest().config
    assert (outcome.updates, last.seed, last.method, last.resolved_rules().name) == (5, 8, "playouts", "whiz")
    assert (last.ppo.learning_rate, last.ppo.keep_share, last.playouts.cards) == (5e-4, 0.25, 0.4)
    assert (last.ppo.imitation_updates, last.network.width) == (2, 16)
    first = read_plan(RunFolder(run)).stages[0].config
    assert first.ppo.solved_tricks == (5 if name == "staged-v2" else 0)
    assert json.loads((run / "recipe.json").read_text())["version"] == 2


def test_a_stage_that_is_worked_out_again_takes_the_runs_own_automatic_defaults(tmp_path):
    plan = json.loads((DATA / "staged-v2" / "recipe.json").read_text())
    plan["automatic_defaults"] |= {"minutes": 7.0, "solved_tricks": 2}
    (tmp_path / "recipe.json").write_text(json.dumps(plan))
    first = replanned(tmp_path, "updates=none")[0]
    assert (first.minutes, first.ppo.solved_tricks) == (7, 2)


@pytest.mark.parametrize(("text", "named"), [("[", "damaged"), ('{"format": "spades-plan", "version": 3}', "newer")])
def test_a_plan_that_cannot_be_read_is_refused_and_kept(tmp_path, text, named):
    (tmp_path / "recipe.json").write_text(text)
    with pytest.raises(SpadesError, match=named):
        resume(tmp_path)
    assert files_in(tmp_path) == {tmp_path / "recipe.json": text.encode()}
