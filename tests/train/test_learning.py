"""The parts of an update against their plain twins, and that the whole learns."""

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import TINY, every_kind, positions, stacked
from spades_agents import load, play_match
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.outlook import outlook_inputs, win_chances
from spades_agents.neural.policy import Policy
from spades_env import Game, Rules
from spades_env.compiled.rng import new_streams
from spades_train import Config, train
from spades_train.config import League, Ppo
from spades_train.networks.built_in import Stack
from spades_train.networks.model import Model
from spades_train.networks.replica import Replica
from spades_train.ppo.advantages import lambda_returns
from spades_train.ppo.learner import pick_dtype
from spades_train.ppo.optimizer import Optimizer, orthogonalise
from spades_train.ppo.update import Minibatch, Objective, Worker, ppo_gradients
from spades_train.rollout.collect import DECISION, Collector, Practice, Seating
from spades_train.rollout.league import Pool
from spades_train.runtime.threads import Threads


def shaken(module, by):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += by * torch.randn_like(parameter)
    return module


def new_model(rules="standard", **network):
    torch.manual_seed(0)
    return shaken(Model(Config(**TINY | {"rules": rules, "network": TINY["network"] | network})), 0.05)


def played(model, practice):
    """One minibatch of 32 hands of self-play, by a policy that has since moved a little."""
    games = np.concatenate([Game(model.rules, seed).packed for seed in range(32)], dtype=Game().packed.dtype)
    replicas = (Replica(network, torch.float32) for network in (model.policy, model.critic, model.belief))
    worker, random = Worker(slice(32), Collector(model.view, 32, practice), *replicas), np.random.default_rng(0)
    seats = np.full((32, model.rules.players), -1)
    worker.collector.play(
        Seating(games, seats, seats, new_streams(0, 32)), [], worker.collector.sampling(worker.policy)
    )
    shaken(model.policy, 0.01)
    rewards = random.normal(size=(32, model.rules.teams)).astype(np.float32)
    return Minibatch(worker, worker.collector.split(1)[0], rewards, random), games


def plain_returns(decisions, values, rewards, decay):
    teams, returns = rewards.shape[1], np.zeros_like(values)
    absolute = np.array([np.roll(value, row["team"]) for value, row in zip(values, decisions, strict=True)])
    for index in reversed(range(len(decisions))):
        row, later = decisions[index], decisions[index + 1 : index + 2]
        if row["practice"]:
            returns[index] = absolute[index]
        elif len(later) == 0 or later[0]["game"] != row["game"]:
            returns[index] = rewards[row["game"]]
        else:
            trust = decay ** (later[0]["clock"] - row["clock"])
            returns[index] = trust * returns[index + 1] + (1 - trust) * absolute[index + 1]
    return np.array([np.roll(value, teams - row["team"]) for value, row in zip(returns, decisions, strict=True)])


@pytest.mark.parametrize("imitate", [False, True])
@pytest.mark.parametrize("preset", ["standard", "six-pairs"])
def test_the_gradients_are_those_of_plain_ppo(preset, imitate):
    model = new_model(preset)
    (worker, rows, rewards, *_) = batch = played(model, Practice(0.1, 0.0))[0]
    found = ppo_gradients(model, Objective(imitate, 0.1, Ppo(keep_share=1, clip=0.05, bid_entropy_factor=3)), batch)

    collector, decisions = worker.collector, worker.collector.decisions[rows]
    column = {name: torch.tensor(decisions[name].copy()) for name in DECISION.names}
    made, values = ~column["practice"], model.critic(collector.critic_inputs.take(rows))
    returns = torch.tensor(plain_returns(decisions, values.detach().numpy(), rewards, 0.7 ** (1 / model.rules.players)))
    advantage = (returns - values.detach())[made, 0]
    advantage = (advantage - advantage.mean()) / advantage.std(correction=0)
    scores = model.policy(collector.observations.take(rows))
    policy = torch.distributions.Categorical(logits=scores.masked_fill(torch.tensor(collector.masks[rows] == 0), -1e9))
    log_prob = policy.log_prob(column["action"])[made]
    ratio = (log_prob - column["log_prob"][made]).exp()
    objective = log_prob if imitate else torch.minimum(ratio * advantage, ratio.clamp(0.95, 1.05) * advantage)
    bonus = (policy.entropy() * torch.where(column["is_bid"], 0.3, 0.1))[made]
    loss = ((values - returns)[made] ** 2).mean() - objective.mean() - bonus.mean()
    parameters = [*model.policy.parameters(), *model.critic.parameters()]
    for fused, plain in zip(found.gradients, torch.autograd.grad(loss, parameters), strict=True):
        torch.testing.assert_close(fused, plain, atol=2e-5, rtol=1e-3)
    assert imitate or found.metrics["policy/clip_fraction"] > 0.01


def test_thinned_gradients_average_to_the_whole():
    model = new_model()
    batch, _ = played(model, Practice(0.0, 0.0))

    def gradient(share):
        found = ppo_gradients(model, Objective(False, 0.1, Ppo(keep_share=share)), batch)
        return torch.cat([part.flatten() for part in found.gradients])

    whole, thinned = gradient(1), torch.stack([gradient(0.25) for _ in range(200)])
    assert (thinned.mean(0) - whole).norm() < 0.15 * (thinned[0] - whole).norm()


def test_returns_change_sides_with_the_team():
    decisions = np.zeros(2, DECISION)
    decisions["team"] = decisions["clock"] = [0, 1]
    values, returns = np.array([[0, 0], [4, -4]], np.float32), np.zeros((2, 2), np.float32)
    lambda_returns(decisions, values, np.array([[1, -1]], np.float32), 0.5, returns)
    assert returns.tolist() == [[-1.5, 1.5], [-1, 1]]


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_orthogonalising_evens_the_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalise(torch.randn(shape, generator=torch.manual_seed(0)), torch.float32))
    assert 0.6 < values.min() < values.max() < 1.25


def test_an_idle_units_momentum_ends_at_zero_and_not_subnormal():
    network = Stack([(3, 3), (1, 3)])
    optimizer, threads = Optimizer({"net": (network, 1)}, 0.0, torch.float32), Threads(1)
    gradients = [torch.ones_like(tensor) for tensor in network.parameters()]
    for _ in range(900):
        optimizer.step(gradients, 0.001, threads)
        gradients[0][0] = 0
    idle, *busy = optimizer.state()["net.weight.0.momentum"].tolist()
    assert idle == [0, 0, 0]
    assert np.allclose(busy, 1)


@pytest.mark.parametrize("rules", ["standard", "joker-deuce", "six-pairs"])
@pytest.mark.parametrize(("policy", "view"), [("residual", "canonical"), ("residual", "raw"), ("suits", "canonical")])
def test_each_numpy_twin_scores_as_its_module_does(tmp_path, rules, policy, view):
    model = new_model(rules, policy=policy, view=view)
    model.export().save(path := tmp_path / "policy.safetensors")
    seen = model.view.convert(stacked(positions(rules, 200)))
    expected = model.policy(torch.tensor(seen["observation"])).detach().numpy()
    assert Policy.load(path).scores(seen["observation"], seen["action_mask"]) == pytest.approx(expected, abs=1e-4)


def test_the_outlooks_twin():
    model = new_model()
    standing = outlook_inputs(Rules(), np.array([[300, 100]]), np.array([[2, 9]]), np.array([1]))
    expected = model.outlook(torch.tensor(standing)).softmax(1).detach().numpy()
    assert win_chances(model.export().outlook, standing) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("network", [{}, {"view": "raw"}, {"policy": "suits"}])
def test_a_score_blind_policy_and_its_checkpoint_ignore_the_standing(tmp_path, network):
    settings = {"updates": 3, "reward": {"see_score": False}, "network": TINY["network"] | network}
    train(Config(**TINY | settings), tmp_path, progress=False)
    games = [Game(seed=0, scores=scores, bags=bags) for scores, bags in (([0, 0], [0, 0]), ([450, 400], [9, 2]))]
    for bot in (tmp_path, max(tmp_path.glob("checkpoints/*"))):
        level, late = load(bot).probabilities(stacked(games))
        assert level == pytest.approx(late, abs=1e-6)


def test_wild_bids_cover_the_legal_ones_and_are_marked_as_practice():
    (worker, rows, *_), games = played(new_model(), Practice(0.0, 1.0))
    decisions = worker.collector.decisions[rows]
    assert (decisions["practice"] == decisions["is_bid"]).all()
    assert len(np.unique(games["table"]["bid"][:, 0])) > 9


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_gpu_that_only_emulates_bfloat16_does_not_use_it(monkeypatch, native, dtype):
    """By simulation."""
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: native or including_emulation)
    assert pick_dtype(Config(device="cuda")) == dtype


def test_the_league_seats_partners_and_opponents():
    pool, random = Pool(new_model(), League(size=2, erratic_partners=0.1), None), np.random.default_rng(0)
    for _ in range(3):
        pool.take_snapshot(random)
    bots, seats = pool.seat(2000, random)
    assert (len(pool.past), isinstance(bots[4], NeuralBot)) == (2, True)
    assert set(map(tuple, seats.tolist())) == {
        (-1, -1, -1, -1),
        (-1, 3, -1, 3),
        (-1, 4, -1, 4),
        *((-1, -1, bot, -1) for bot in range(5)),
    }


@every_kind
def test_all_rules_train_export_and_play(tmp_path, rules):
    settings = {"rules": rules, "updates": 16, "threads": 2, "ppo": TINY["ppo"] | {"imitation_updates": 14}}
    outcome = train(Config(**TINY | settings), tmp_path, progress=False)
    assert Policy.load(outcome.policy).provenance["hands"] == 16 * 32
    assert play_match(outcome.bot(), "random", hands=400, rules=rules).margin_per_hand > 0


@pytest.mark.slow
def test_self_play_overtakes_the_teacher_and_logs_how(tmp_path):
    config = Config(updates=80, network={"width": 96, "critic_width": 96}, ppo={"imitation_updates": 15})
    match = play_match(train(config, tmp_path, progress=False).policy, "hard-scripted", games=600)
    assert match.ci95[0] > 0.5
    assert match.styles[0].nil_rate > 0.03
    logged = set(EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["scalars"])
    assert {
        "loss/policy",
        "policy/kl",
        "critic/explained_variance",
        "time/play",
        "play/nil_rate",
        "win_rate/easy",
    } <= logged
