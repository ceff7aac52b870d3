"""Methods and rewards, through the public interface alone."""

import itertools
import re
import sys

import numpy as np
import pytest
import torch
from torch import nn

import spades_train
from helpers import DATA, ROOT, TINY, VARIANTS, tiny, weights
from spades_agents import load, nash_conv, play_match
from spades_agents.search.values import margins
from spades_env import Game, Rules, SpadesError, get_view
from spades_train import PPO, Config, Method, PlayoutMethod, load_config, resume, train
from spades_train.methods.playouts import comparison_losses

WEAK = DATA / "policy-v1.safetensors"


@pytest.fixture(scope="module")
def manual():
    """All that the manual's page defines, and the arguments of each run that it starts."""
    names = {"__name__": "manual"}
    runs = {}

    def note_run(config, out, **hooks):
        runs[out.removeprefix("runs/")] = config, hooks

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spades_train, "train", note_run)
        for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/own-method.md").read_text(), re.DOTALL):
            exec(compile(block, "own-method.md", "exec"), names)
    return runs


@pytest.mark.slow
@pytest.mark.parametrize(("name", "figure", "change"), [("no-nil", "nil_rate", -0.04), ("bags", "bags_per_hand", 0.5)])
def test_the_manuals_examples_change_what_is_learned(tmp_path, manual, name, figure, change):
    def style(bot):
        return getattr(play_match(bot, "hard-scripted", hands=1000).styles[0], figure)

    ppo = {"hands": 128, "imitation_updates": 1, "learning_rate": 0.003, "belief_share": 0.0}
    config = tiny(init="hard-shipped", updates=18, ppo=ppo, network={"view": "canonical"})
    run = train(config, tmp_path, progress=False, **manual[name][1])
    assert (style(run.bot().without_search()) - style("hard-network")) / change > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "settings", "most"),
    [("ppo", [], 8), ("mmd", [], 8), ("nfsp", ["ppo.learning_rate=0.02"], 25), ("reinforce", [], 8), ("dqn", [], 25)],
)
def test_each_algorithm_nears_equilibrium_on_tiny(tmp_path, monkeypatch, manual, method, settings, most):
    """It starts as a random player, whose NashConv is 61. That of `hard-scripted` is 19."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    own_methods = {"reinforce": manual["reinforce"][1]["method"], "dqn": "dqn:DQN"}
    recipe = load_config(ROOT / "configs" / "equilibrium.toml").changed(updates=60, threads=1)
    config = recipe.with_settings(["ppo.hands=256", *settings])
    run = train(config, tmp_path, method=own_methods.get(method, method), progress=False)
    assert nash_conv(run.bot(), "tiny").value < most


class Guessing(PPO):
    """With weights of its own."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.guess = nn.Linear(71, 3 * 55)

    def loss(self, batch):
        error = (self.guess(self.policy(batch.observation)).view_as(batch.hidden) - batch.hidden).square().mean()
        self.log("loss/guess", error)
        return super().loss(batch) + error


def own_points(hands):
    return hands.points / 100


def test_a_method_and_a_reward_resume_exactly_and_can_be_named_in_a_config(tmp_path, monkeypatch):
    config = tiny(updates=8, threads=2, precision="bfloat16")
    hooks = {"method": Guessing, "reward": own_points, "progress": False}
    calls = []
    train(config, tmp_path / "whole", callback=calls.append, **hooks)
    assert calls[-1].metrics["loss/guess"] < calls[2].metrics["loss/guess"]
    train(config, tmp_path / "part", callback=lambda progress: progress.updates < 4, **hooks)
    with pytest.raises(SpadesError, match="another network or method"):
        resume(tmp_path / "part", method="ppo")
    assert weights(resume(tmp_path / "part", **hooks).policy) == weights(tmp_path / "whole")

    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    named = config.with_settings(["method=mine:Guessing", "reward.function=mine:own_points"])
    assert weights(train(named, tmp_path / "named", progress=False).policy) == weights(tmp_path / "whole")


def test_a_batch_and_the_hands_hold_what_the_manual_says(tmp_path):
    batches, scored = [], []

    class Watching(PPO):
        def loss(self, batch):
            batches.append(batch.copy())
            assert batch.action_mask[torch.arange(len(batch)), batch.action].all()
            unseen = batch.hidden.sum(1) + batch.observation[:, held : held + 55]
            assert unseen.max() == 1 and (batch.log_prob <= 0).all()
            return super().loss(batch)

    held = get_view().feature_names.index("held[0,0]")
    config = tiny(updates=1, ppo={"hands": 256, "minibatches": 1, "imitation_updates": 0})
    train(config, tmp_path, method=Watching, reward=lambda hands: scored.append(hands) or hands.tricks, progress=False)
    batch, hands = batches[-1], scored[-1]
    assert float(batch.weight.sum()) == pytest.approx(1, abs=0.1)
    assert (batch.returns.numpy()[:, None] == hands.tricks[batch.hand]).any(axis=1).all()
    assert (hands.tricks.sum(axis=1) == 13).all() and np.allclose(hands.win_chance.sum(axis=1), 0)
    assert np.array_equal(hands.bags, np.maximum(hands.tricks - hands.contract, 0))
    assert np.array_equal(hands.margin, hands.points - hands.points[:, ::-1])


def test_the_critic_predicts_a_reward_that_does_not_sum_to_zero(tmp_path):
    calls = []
    hooks = {"reward": lambda hands: np.ones_like(hands.points), "progress": False}
    train(tiny(updates=30), tmp_path / "run", callback=calls.append, **hooks)
    assert calls[-1].metrics["loss/value"] < 0.1 * calls[0].metrics["loss/value"]
    with pytest.raises(SpadesError, match="a value for each team"):
        train(tiny(), tmp_path / "one", critic=lambda spec: nn.Linear(spec.inputs, 1), **hooks)


def method(**members):
    return {"method": type("Mine", (Method,), members)}


def ppo(**members):
    return {"method": type("Mine", (PPO,), members)}


@pytest.mark.parametrize(
    ("hooks", "named"),
    [
        (method(loss=lambda self, batch: self.policy(batch.observation).sum(1)), "one scalar tensor, not shape"),
        (method(loss=lambda self, batch: 1.0), "one scalar tensor"),
        (method(loss=lambda self, batch: batch.returns.sum()), "no gradient"),
        (method(loss=lambda self, batch: self.critic(batch.critic_input).sum()), "no gradient for the policy"),
        (method(loss=lambda self, batch: self.policy(batch.observation).sum() * np.nan), "NaN"),
        (method(loss=lambda self, batch: batch.retrns), "Mine.loss failed: AttributeError"),
        (method(), "defines no loss"),
        (method(behaviour=lambda self, scores, mask: scores), "behaviour must give chances"),
        (method(behaviour=lambda self, scores, mask: torch.ones_like(scores) / 71), "over the legal moves"),
        (method(behaviour=lambda self, scores, mask: scores.argmax(1)), "behaviour must give a tensor of shape"),
        (method(prepare=lambda self, batch: batch.play_out(batch.action + 99)), "outside the mask"),
        (method(act=lambda self, decisions: decisions.seat), "act must give a tensor of shape"),
        (method(start=lambda self: 1 / 0), r"Mine.start failed: ZeroDivisionError.*test_methods.py, line \d"),
        (method(before_update=lambda self, batch: batch.copy().play_out(batch.action)), "does not hold its games"),
        (method(uses_critic=False, before_update=lambda self, batch: batch.advantage), "uses_critic"),
        (method(uses_critic=False, prepare=lambda self, batch: batch.play_out(batch.action, 1)), "needs the critic"),
        (method(before_update=lambda self, batch: self.log("x", batch.weight)), "log takes one number"),
        (ppo(after_update=lambda self: self.add_module("late", nn.Linear(1, 1))), "make it in __init__ or start"),
        (ppo(exported=lambda self: None), "what exported returns"),
        (ppo(exported=lambda self: nn.Identity()), "exported module gave the shape"),
        (ppo(shared_state=("nothing",)), "shared_state lists 'nothing'"),
        (ppo(Settings=dict), "subclass of spades_train.Settings"),
        ({"method": dict}, "subclass"),
        ({"method": "nowhere:Mine"}, "cannot be imported"),
        ({"reward": lambda hands: hands.margin[:, 0]}, r"not \(games, teams\)"),
        ({"reward": lambda hands: hands.margin * np.nan}, "NaN"),
    ],
)
def test_a_fault_is_refused_before_anything_is_written(tmp_path, hooks, named):
    with pytest.raises(SpadesError, match=named) as refusal:
        train(tiny(), tmp_path / "run", **hooks)
    assert "\n" not in str(refusal.value) and not (tmp_path / "run").exists()


def test_a_method_that_draws_random_numbers_still_repeats(tmp_path):
    class Noisy(PPO):
        def behaviour(self, scores, action_mask):
            return (scores + torch.randn_like(scores)).softmax(1)

    runs = (train(tiny(updates=5, threads=2), tmp_path / name, method=Noisy, progress=False) for name in "ab")
    assert len({weights(run.policy) for run in runs}) == 1


@pytest.mark.parametrize("rules", [Rules(), VARIANTS["passing"]])
def test_a_play_outs_gain_is_what_playing_both_lines_gives(tmp_path, rules):
    bot = load("hard", rules, sound_bids=False, endgame=0, card_conventions=False)
    prepared = []

    class Checking(PlayoutMethod):
        def prepare(self, batch):
            tried = super().prepare(batch)
            collector = batch._source.replays.collector
            prepared.append(
                (collector.dealt, collector.seating.games, collector.stored.take(tried._rows), tried.copy())
            )
            return tried

    def margin_after(dealt, steps, action):
        game = Game.unpack(rules, dealt.tobytes())
        for step in itertools.takewhile(lambda _: game.turn is not None, itertools.count()):
            seen = game.observe(game.turn)
            game.step(bot.policy.view.convert(seen)["raw_action"][action] if step == steps else bot.act(seen))
        return margins(rules, game.packed)[0]

    ppo = {"hands": 4, "minibatches": 1, "imitation_updates": 0, "nil_practice": 0.0}
    league = {"scripted_opponents": 0.0, "scripted_partners": 0.0}
    config = tiny(
        init="hard", rules=rules, updates=1, ppo=ppo, league=league, reward={"win_share": 0.0}, precision="float32"
    )
    train(config, tmp_path, method=Checking, progress=False)
    dealt, scored, decisions, tried = prepared[-1]
    assert len(tried) > 5
    for decision, action, gain in zip(decisions, tried.alternative, tried.gain, strict=True):
        gained = (
            margin_after(dealt[decision["game"]], decision["step"], action) - margins(rules, scored)[decision["game"]]
        )
        assert gain == pytest.approx(gained[decision["team"]] / 100, abs=1e-5)


@pytest.mark.parametrize(("gains", "odds"), [([3.0, -1.0], 3), ([1.0, 1.0, -8.0], 1 / 4)])
def test_the_play_out_loss_is_least_at_the_odds_of_the_gains_to_the_losses(gains, odds):
    tried = torch.linspace(-10, 10, 2001)[:, None]
    best = tried[comparison_losses(tried, torch.tensor(gains), 2.0).sum(1).argmin()]
    assert float(best) == pytest.approx(2 * np.log(odds), abs=0.02)


@pytest.mark.slow
def test_play_outs_improve_a_weak_policy(tmp_path):
    settings = {"hands": 128, "minibatches": 2, "imitation_updates": 1, "learning_rate": 0.003}
    config = Config(**TINY | {"init": WEAK, "method": "playouts", "updates": 20, "ppo": settings, "league": {}})
    assert play_match(train(config, tmp_path, progress=False).bot(), WEAK, hands=1000).margin_ci95[0] > 20


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["dmc", "textbook"])
def test_a_baseline_learns_from_nothing(tmp_path, recipe):
    small = ["ppo.hands=128", "ppo.minibatches=4", "ppo.imitation_updates=0", "network.width=64", "evaluation_games=0"]
    config = (
        load_config(ROOT / "configs" / "baselines" / f"{recipe}.toml")
        .changed(updates=30, threads=1)
        .with_settings(small)
    )
    assert play_match(train(config, tmp_path, progress=False).bot(), "random", hands=400).margin_ci95[0] > 100


def test_a_critic_that_is_not_all_seeing_is_shown_no_other_hand(tmp_path):
    shown = []

    class Watching(PPO):
        def loss(self, batch):
            shown.append((batch.hidden, batch.critic_input[:, get_view().size :]))
            return super().loss(batch)

    train(tiny(updates=3, network={"critic_sees_all": False}), tmp_path, method=Watching, progress=False)
    other_hands, privileged_inputs = shown[-1]
    assert other_hands.any()
    assert not privileged_inputs.any()
