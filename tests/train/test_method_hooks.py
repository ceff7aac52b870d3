"""A method's settings, hooks, state and players, through the public interface alone."""

import copy
import json
import threading
from collections import Counter

import numpy as np
import pytest
import torch
from pydantic import Field
from torch import nn

import spades_train
from helpers import DATA, ROOT, TINY, tiny, weights
from spades_agents import load
from spades_agents.formats.policy_file import open_policy
from spades_env import Game, SpadesError, get_view
from spades_train import PPO, Config, load_config, load_module, resume, train
from spades_train.run.comparison import compare_runs
from spades_train.run.grouping import group_runs

VIEW = get_view("canonical")
SELF_PLAY = {"scripted_opponents": 0.0, "scripted_partners": 0.0, "past_opponents": 0.0, "past_partners": 0.0}


def stop_after(updates):
    return lambda progress: progress.updates < updates


class Tuned(PPO):
    class Settings(spades_train.Settings):
        pull: float = Field(default=0.1, ge=0)
        betas: tuple[float, float] = (0.9, 0.99)
        N: int = 3

    def after_update(self):
        self.log("pull", self.settings.pull)
        self.log("N", self.settings.N)


def test_settings_are_stored_whole_and_can_change_on_a_resume(tmp_path):
    calls = []
    config = tiny(updates=3).with_settings(["settings.pull=0.2", "Settings.N=1e2"])
    train(config, tmp_path, method=Tuned, callback=calls.append, progress=False)
    stored = {"pull": 0.2, "betas": [0.9, 0.99], "n": 100}
    assert json.loads((tmp_path / "config.json").read_text())["settings"] == stored
    assert open_policy(tmp_path).provenance["config"]["settings"] == stored
    assert load_config(tmp_path / "config.json").settings == stored

    resume(tmp_path, updates=4, method=Tuned, callback=calls.append, progress=False)
    resume(tmp_path, updates=5, method=Tuned, settings={"pull": 1}, callback=calls.append, progress=False)
    assert [(call.metrics["pull"], call.metrics["N"]) for call in calls[2:]] == [(0.2, 100), (0.2, 100), (1, 100)]


@pytest.mark.parametrize(
    ("settings", "method", "named"),
    [
        ({"pul": 0.2}, Tuned, "settings.pul is not a setting of the method .*did you mean 'pull'"),
        ({"pull": -1}, Tuned, "settings: pull = -1"),
        ({"pull": "much"}, Tuned, "settings: pull = 'much'"),
        ({"pull": True}, Tuned, "cannot be true"),
        ({"pull": 0.2}, "ppo", "it has none of its own"),
        ({"pull": float("nan")}, Tuned, "settings"),
        ({"pull": object}, Tuned, "cannot be stored"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_written(tmp_path, settings, method, named):
    with pytest.raises(SpadesError, match=named):
        train(tiny(updates=3, settings=settings), tmp_path / "run", method=method)
    assert not (tmp_path / "run").exists()


def test_a_run_whose_setting_changed_on_the_way_is_no_seed_of_the_new_value(tmp_path):
    for seed, first_pull in enumerate([0.5, 0.5, 0.1]):
        train(
            tiny(updates=3, seed=seed, method="mmd", settings={"pull": first_pull}),
            tmp_path / str(seed),
            progress=False,
        )
        resume(tmp_path / str(seed), updates=4, settings={"pull": 0.5}, progress=False)
    groups = group_runs([str(tmp_path / str(seed)) for seed in range(3)])
    assert [len(runs) for runs in groups.values()] == [2, 1]


def test_a_setting_above_the_stages_needs_only_one_method_that_has_it(tmp_path):
    stages = [{"updates": 3}, {"updates": 3, "method": "mmd"}]
    train(Config(**TINY, settings={"pull": 0.5}, stages=stages), tmp_path, progress=False)
    assert open_policy(tmp_path / "stage-1").provenance["config"]["settings"] == {}
    assert open_policy(tmp_path).provenance["config"]["settings"]["pull"] == 0.5
    ((result,),) = compare_runs([str(tmp_path)], games=2, seed=0).groups.values()
    assert result.hands == 2 * 3 * TINY["ppo"]["hands"]


def traced_run(out, **settings):
    """The hooks that the real run's method was called by, in order, and that method."""
    calls = []

    def traced(hook):
        def call(self, *arguments):
            calls.append((self, hook, threading.current_thread()))
            return getattr(PPO, hook)(self, *arguments)

        return call

    hooks = ("start", "act", "before_update", "prepare", "priority", "loss", "after_update")
    method_class = type("Traced", (PPO,), {hook: traced(hook) for hook in hooks})
    train(tiny(**settings), out, method=method_class, callback=stop_after(3), progress=False)
    first_calls = [call for call in calls if call[0] is calls[-1][0]]
    resume(out, method=method_class, progress=False)
    later_calls = [call for call in calls if call[0] is calls[-1][0]]
    assert {thread for _, _, thread in calls} == {threading.current_thread()}
    return [hook for _, hook, _ in first_calls + later_calls]


def test_the_hooks_run_in_the_manuals_order_on_any_number_of_threads(tmp_path):
    ppo = {"hands": 256, "minibatches": 2, "imitation_updates": 2, "epochs": 3}
    on_one, on_three = (traced_run(tmp_path / str(n), updates=4, threads=n, ppo=ppo) for n in (1, 3))
    update = ["before_update", *["prepare", "priority"] * 2, *["loss"] * 6, "after_update"]
    for hooks in (on_one, on_three):
        assert [hook for hook in hooks if hook != "act"] == ["start", *update, *update]
        assert hooks[:2] == ["start", "act"]
    assert on_one.index("before_update") == on_three.index("before_update")


class Drifting(PPO):
    """Its state moves in `prepare`, and partly only from half way through the run."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.moved = nn.Parameter(torch.zeros(()))
        self.register_buffer("late_rows", torch.zeros(()))

    def prepare(self, batch):
        self.moved.lerp_(torch.ones(()), 0.02)
        if self.progress >= 0.5:
            self.late_rows += len(batch) > 0
        return batch

    def after_update(self):
        self.log("moved", self.moved)
        self.log("late", self.late_rows)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_methods_state_does_not_depend_on_the_threads(tmp_path, threads):
    calls = []
    config = tiny(updates=4, threads=threads, ppo={"hands": 128, "minibatches": 4, "imitation_updates": 0})
    train(config, tmp_path, method=Drifting, callback=calls.append, progress=False)
    assert calls[-1].metrics["moved"] == pytest.approx(1 - 0.98**16)
    assert calls[-1].metrics["late"] == 8


def test_a_subclass_does_not_inherit_the_promise_to_be_stateless():
    assert PPO.stateless
    assert not Drifting.stateless


@pytest.mark.parametrize("view", ["canonical", "raw"])
def test_a_batch_holds_each_seats_transitions_and_only_its_copy_outlives_the_update(tmp_path, view):
    asked, batches, copies, columns = [], [], [], []
    names = list(spades_train.Batch.__annotations__)

    class Keeping(PPO):
        def act(self, decisions):
            asked.append(decisions)
            return super().act(decisions)

        def before_update(self, batch):
            batch.number = torch.arange(len(batch))
            batches.append((batch, asked.copy()))
            asked.clear()
            copies.append((batch.copy(), batch[::3].copy()))
            columns.append({name: getattr(batch, name) for name in [*names, "number"]})

        def prepare(self, batch):
            assert torch.equal(batch.action, columns[-1]["action"][batch.number])
            assert float(batch.weight.sum()) == pytest.approx(1)
            return batch

    ppo = TINY["ppo"] | {"imitation_updates": 0, "nil_practice": 0.0}
    config = tiny(updates=2, ppo=ppo, network=TINY["network"] | {"view": view})
    train(config, tmp_path, method=Keeping, progress=False)
    (stale, decisions), (whole, thirds), then = batches[-2], copies[-2], columns[-2]
    for name, column in then.items():
        assert torch.equal(getattr(whole, name), column)
        assert torch.equal(getattr(thirds[1:], name), column[::3][1:])
    for use in (len, copy.deepcopy, lambda batch: batch.action, lambda batch: batch[:1], lambda batch: batch.hidden):
        with pytest.raises(SpadesError, match=r"keep batch.copy\(\)"):
            use(stale)

    # What each seat was shown in each hand, in order, as `act` was asked.
    shown = {}
    for step in decisions:
        for row in range(len(step)):
            key = int(step.hand[row]), int(step.seat[row])
            shown.setdefault(key, []).append((step.observation[row], step.action_mask[row]))
    assert len(whole) == sum(map(len, shown.values()))
    rows_so_far = Counter()
    for row in range(len(whole)):
        key = int(whole.hand[row]), int(whole.seat[row])
        now, *later = shown[key][rows_so_far[key] :]
        rows_so_far[key] += 1
        following = later[0] if later else map(torch.zeros_like, now)
        found = whole.observation, whole.action_mask, whole.next_observation, whole.next_action_mask
        assert all(
            torch.equal(column[row], expected) for column, expected in zip(found, [*now, *following], strict=True)
        )
        assert whole.done[row] == (not later)


def test_act_can_choose_a_player_for_a_seat_and_a_hand(tmp_path):
    batches = []

    class Lowest(PPO):
        def act(self, decisions):
            lowest = nn.functional.one_hot(decisions.action_mask.float().argmax(1), VIEW.actions).float()
            is_chosen = decisions.seat == decisions.hand % 4
            return torch.where(is_chosen[:, None], lowest, super().act(decisions))

        def before_update(self, batch):
            batches.append(batch.copy())

    train(tiny(updates=3, league=SELF_PLAY), tmp_path, method=Lowest, progress=False)
    batch = batches[-1]
    is_chosen = batch.seat == batch.hand % 4
    is_lowest = batch.action == batch.action_mask.float().argmax(1)
    assert is_lowest[is_chosen].all() and not is_lowest[~is_chosen].all()
    assert not batch.log_prob[is_chosen].any()


class MadeAtTheStart(PPO):
    """It makes a second policy only in `start`, trains it, and exports it. A buffer appears later still."""

    def start(self):
        self.second = copy.deepcopy(self.policy)
        self.policy.layers[-1].bias += torch.randn_like(self.policy.layers[-1].bias)

    def before_update(self, batch):
        self.register_buffer("seen", torch.cat([getattr(self, "seen", torch.zeros(0)), batch.returns[:2]]))

    def loss(self, batch):
        return super().loss(batch) + (self.second(batch.observation) - self.seen.sum()).square().mean()

    def exported(self):
        return self.second


class Counting(PPO):
    """Its state is in plain attributes, in a layer that `start` freezes, and in buffers that change their type."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.steps = 0
        self.total = torch.zeros(self.spec.actions)
        self.register_buffer("mean", torch.tensor(0))
        self.register_buffer("rounded", torch.tensor(1.0))
        self.target = nn.Sequential(nn.Linear(1, 1), nn.Dropout()).requires_grad_(False)

    def start(self):
        self.keep_share = 0.5
        self.policy.layers[0].requires_grad_(False)

    def before_update(self, batch):
        self.mean = 0.5 * self.mean + batch.returns.abs().mean()
        self.rounded = self.rounded.bfloat16() * 1.013

    def loss(self, batch):
        assert self.policy.training and not self.target.training
        self.steps += 1
        self.total += 0.1
        return super().loss(batch) * (self.steps + self.total[0] + self.mean + self.rounded * 1.013)


def methods_with_state():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples")
        from dqn import DQN
    return [
        pytest.param("mmd", {}, id="mmd"),
        pytest.param("nfsp", {"reservoir": 400}, id="nfsp"),
        pytest.param(DQN, {"capacity": 1500}, id="dqn"),
        pytest.param(Counting, {}, id="counting"),
        pytest.param(MadeAtTheStart, {}, id="made at the start"),
    ]


@pytest.mark.parametrize(("method", "settings"), methods_with_state())
def test_a_method_with_state_resumes_exactly(tmp_path, method, settings):
    config = tiny(updates=6, threads=2, settings=settings, precision="bfloat16")
    whole = train(config, tmp_path / "whole", method=method, progress=False)
    train(config, tmp_path / "parts", method=method, callback=stop_after(1), progress=False)
    resume(tmp_path / "parts", method=method, callback=stop_after(4), progress=False)
    assert weights(resume(tmp_path / "parts", method=method, progress=False).policy) == weights(whole.policy)


def test_no_hook_runs_before_start_while_the_policy_waits_for_its_critic(tmp_path):
    class Warm(PPO):
        def start(self):
            self.warmth = 2.0

        def behaviour(self, scores, action_mask):
            return (scores / self.warmth).softmax(1)

    config = tiny(updates=3, init=DATA / "policy-v2.safetensors")
    assert train(config, tmp_path, method=Warm, progress=False).updates == 3


def test_a_resume_refuses_a_setting_that_would_reshape_a_buffer(tmp_path):
    class Sized(Tuned):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.register_buffer("table", torch.zeros(self.settings.N))

    train(tiny(updates=3), tmp_path, method=Sized, progress=False)
    with pytest.raises(SpadesError, match="differs at table"):
        resume(tmp_path, updates=4, method=Sized, settings={"N": 5})


@pytest.mark.parametrize("suffix", [".safetensors", pytest.param(".onnx", marks=pytest.mark.slow)])
def test_the_exported_module_is_the_bot_everywhere(tmp_path, suffix):
    class Stubborn(PPO):
        def start(self):
            is_copy = suffix == ".safetensors"
            self.bot = copy.deepcopy(self.policy) if is_copy else nn.Linear(VIEW.size, VIEW.actions)
            for parameter in self.bot.requires_grad_(False).parameters():
                parameter.zero_()

        def exported(self):
            return self.bot

    calls = []
    run = train(
        tiny(updates=4), tmp_path, method=Stubborn, callback=lambda now: calls.append(now.bot()), progress=False
    )
    assert [path.name for path in tmp_path.glob("policy.*")] == [f"policy{suffix}"]
    seen = Game(seed=0).observe(Game(seed=0).turn)
    evenly = seen["action_mask"] / seen["action_mask"].sum()
    for bot in (calls[-1], run.bot(), load(max(tmp_path.glob("checkpoints/*.safetensors")))):
        assert bot.probabilities(seen) == pytest.approx(evenly)
    assert np.abs(calls[0].probabilities(seen) - evenly).max() > 1e-4
    if suffix == ".safetensors":
        assert not any(parameter.any() for parameter in load_module(tmp_path).parameters())
    else:
        with pytest.raises(SpadesError, match="its method exported"):
            train(tiny(updates=4, init=tmp_path), tmp_path / "next")
