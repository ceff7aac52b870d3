"""Each fused routine against its plain twin, and that the whole learns."""

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import TINY, positions, stacked
from spades_agents import load, play_match
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.features import STANDING, policy_ramps
from spades_agents.neural.outlook import outlook_inputs, win_chances
from spades_agents.neural.policy import Policy
from spades_env import Rules
from spades_env.core.rules import PRESETS
from spades_train.config import League, Ppo, parse_config
from spades_train.networks.model import Stack
from spades_train.networks.residual import residual_forward
from spades_train.ppo.advantages import lambda_returns
from spades_train.ppo.learner import Learner
from spades_train.ppo.losses import Objective, belief_slopes
from spades_train.ppo.optimizer import Optimizer, orthogonalise
from spades_train.ppo.update import Minibatch, ppo_gradients
from spades_train.rollout.collect import DECISION
from spades_train.rollout.league import Pool
from spades_train.runtime.cluster import Cluster
from spades_train.runtime.threads import Crew
from spades_train.trainer import train


def trained(updates=4, **changes):
    learner = Learner(parse_config(TINY | {"precision": "float32"} | changes), Cluster("cpu"), Crew(1))
    for _ in range(updates):
        learner.update(0.0)
    return learner


def plain_returns(decisions, values, rewards, decay):
    teams, returns = rewards.shape[1], np.zeros_like(values)
    absolute = np.array([np.roll(value, row["team"]) for value, row in zip(values, decisions, strict=True)])
    for index in reversed(range(len(decisions))):
        row, later = decisions[index], decisions[index + 1 : index + 2]
        if row["practice"]:
            returns[index] = absolute[index]
        elif len(later) == 0 or later[0]["table"] != row["table"]:
            returns[index] = rewards[row["table"]]
        else:
            trust = decay ** (later[0]["clock"] - row["clock"])
            returns[index] = trust * returns[index + 1] + (1 - trust) * absolute[index + 1]
    return np.array([np.roll(value, teams - row["team"]) for value, row in zip(returns, decisions, strict=True)])


@pytest.mark.parametrize("imitate", [False, True])
@pytest.mark.parametrize("preset", ["standard", "six-pairs"])
def test_the_fused_gradients_are_autograds(preset, imitate):
    learner = trained(rules=preset, ppo=TINY["ppo"] | {"nil_practice": 0.1, "learning_rate": 0.05})
    model, collector = learner.model, learner._shares[0][0]
    rows = collector.split(1)[0]
    rewards = np.random.default_rng(0).normal(size=(32, learner.rules.teams)).astype(np.float32)
    weights = model.policy.cast(torch.float32), model.critic.cast(torch.float32)
    batch = Minibatch(collector, rows, rewards, np.random.default_rng(0))
    found = ppo_gradients(model, *weights, batch, Objective(imitate, 0.05, 0.1, 0.3), Ppo(keep_share=1))

    decisions, encoded = collector.decisions[rows], [torch.tensor(part[rows]) for part in collector.encoded]
    column = {name: torch.tensor(decisions[name].copy()) for name in DECISION.names}
    (inputs, _, tags, sizes), made = encoded, ~column["practice"]
    networks = model.policy.requires_grad_(), model.critic.requires_grad_()
    outputs, values = (residual_forward(net.cast(torch.float32), inputs[:, net.columns].float()) for net in networks)
    returns = torch.tensor(
        plain_returns(decisions, values.detach().numpy(), rewards, 0.7 ** (1 / learner.rules.players))
    )
    advantage = (returns - values.detach())[made, 0]
    advantage = (advantage - advantage.mean()) / advantage.std(correction=0)
    scores = outputs.gather(1, tags.long().flatten(1)).view(tags.shape).sum(2)
    policy = torch.distributions.Categorical(
        logits=scores.masked_fill(torch.arange(tags.shape[1]) >= sizes[:, None], -1e9)
    )
    log_chance = policy.log_prob(column["choice"])[made]
    ratio = (log_chance - column["log_chance"][made]).exp()
    objective = log_chance if imitate else torch.minimum(ratio * advantage, ratio.clamp(0.95, 1.05) * advantage)
    bonus = (policy.entropy() * torch.where(column["is_bid"], 0.3, 0.1))[made]
    loss = ((values - returns)[made] ** 2).mean() - objective.mean() - bonus.mean()
    parameters = [tensor for net in networks for layer in net.layers() for tensor in layer]
    for fused, plain in zip(found.gradients, torch.autograd.grad(loss, parameters), strict=True):
        torch.testing.assert_close(fused, plain, atol=2e-5, rtol=1e-3)
    assert imitate or found.metrics["policy/clip_fraction"] > 0.01


def test_thinned_gradients_average_to_the_whole():
    learner = trained()
    model, collector = learner.model, learner._shares[0][0]
    rewards = np.random.default_rng(0).normal(size=(32, 2)).astype(np.float32)
    batch = Minibatch(collector, collector.split(1)[0], rewards, np.random.default_rng(0))
    weights = model.policy.cast(torch.float32), model.critic.cast(torch.float32)

    def gradient(share):
        found = ppo_gradients(model, *weights, batch, Objective(False, 0.2, 0.1, 0.1), Ppo(keep_share=share))
        return torch.cat([part.flatten() for part in found.gradients])

    whole, thinned = gradient(1), torch.stack([gradient(0.25) for _ in range(200)])
    assert (thinned.mean(0) - whole).norm() < 0.15 * (thinned[0] - whole).norm()


def test_returns_change_sides_with_the_team():
    decisions = np.zeros(2, DECISION)
    decisions["team"] = decisions["clock"] = [0, 1]
    values, returns = np.array([[0, 0], [4, -4]], np.float32), np.zeros((2, 2), np.float32)
    lambda_returns(decisions, values, np.array([[1, -1]], np.float32), 0.5, returns)
    assert returns.tolist() == [[-1.5, 1.5], [-1, 1]]


def test_the_belief_slopes_are_autograds():
    outputs, held = torch.randn(5, 156, requires_grad=True), torch.randint(2, (5, 156))
    loss = -(outputs.view(5, 3, 52).log_softmax(1).flatten(1) * held).sum() / held.sum()
    slopes, value = belief_slopes(outputs.detach().numpy(), held.numpy().astype(np.uint8))
    assert value == pytest.approx(loss.item(), rel=1e-4)
    assert slopes == pytest.approx(torch.autograd.grad(loss, outputs)[0].numpy(), abs=1e-6)


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_orthogonalising_evens_the_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalise(torch.randn(shape, generator=torch.manual_seed(0)), torch.float32))
    assert 0.6 < values.min() < values.max() < 1.25


def test_an_idle_units_momentum_ends_at_zero_and_not_subnormal():
    network = Stack([3, 3, 1]).requires_grad_(False)
    optimizer, crew = Optimizer([network], 0.0, torch.float32), Crew(1)
    gradients = [torch.ones_like(tensor) for layer in network.layers() for tensor in layer]
    for _ in range(900):
        optimizer.step(gradients, 0.001, crew)
        gradients[0][0] = 0
    idle, *busy = optimizer.state()[0].tolist()
    assert idle == [0, 0, 0]
    assert np.allclose(busy, 1)


def test_the_export_scores_as_the_torch_model_does(tmp_path):
    learner = trained()
    learner.model.export().save(tmp_path / "policy.safetensors")
    bot, games = load(tmp_path / "policy.safetensors"), list(positions("standard", 300))
    bot.act(stacked(games))
    encoded, act = bot._spare[0][1], learner.model.actor(torch.float32)
    size = np.count_nonzero(encoded.sizes)
    scores = (
        np.take_along_axis(act(encoded.inputs[:size])[:size], encoded.tags[:size].reshape(size, -1), 1)
        .reshape(size, -1, 3)
        .sum(2)
    )
    scores[np.arange(scores.shape[1]) >= encoded.sizes[:size, None]] = -np.inf
    moves = bot.act(stacked(games))[bot._spare[0][2][:size]]
    assert size > 150
    assert (encoded.actions[np.arange(size), scores.argmax(1)] == moves).mean() > 0.995
    standing = outlook_inputs(Rules(), np.array([[300, 100]]), np.array([[2, 9]]), np.array([1]))
    expected = learner.model.outlook(torch.tensor(standing)).softmax(1).detach().numpy()
    assert win_chances(bot.policy.outlook, standing) == pytest.approx(expected, abs=1e-5)


def test_a_score_blind_policy_has_no_weight_on_the_standing():
    first = trained(reward={"see_score": False}).model.export().layers[0][0]
    assert [not column.any() for column in first.T] == [name in STANDING for name in policy_ramps(Rules())[1]]


def test_wild_bids_cover_the_legal_ones_and_are_marked_as_practice():
    learner = trained(1, ppo=TINY["ppo"] | {"wild_bids": 1.0})
    collector = learner._shares[0][0]
    decisions = collector.decisions[: collector.size]
    assert (decisions["practice"] == decisions["is_bid"]).all()
    assert len(np.unique(learner.games["table"]["bid"][:, 0])) > 9


def test_the_league_seats_partners_and_opponents():
    pool, random = Pool(Rules(), League(size=2), None), np.random.default_rng(0)
    for _ in range(3):
        pool.add(load("hard").policy, random)
    bots, seats = pool.seat(2000, random)
    assert (len(pool.past), isinstance(bots[2], NeuralBot)) == (2, True)
    assert set(map(tuple, seats.tolist())) == {
        (-1, -1, -1, -1),
        (-1, 1, -1, 1),
        (-1, 2, -1, 2),
        *((-1, -1, bot, -1) for bot in range(3)),
    }


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_trains_exports_and_plays(tmp_path, preset):
    settings = {"rules": preset, "updates": 22, "threads": 2, "ppo": TINY["ppo"] | {"imitation_updates": 20}}
    outcome = train(parse_config(TINY | settings), tmp_path, progress=False)
    assert Policy.load(outcome.policy).provenance["hands"] == 22 * 32
    assert play_match(outcome.policy, "random", hands=120, rules=preset).margin_per_hand > 0


def test_self_play_overtakes_the_teacher_and_logs_how(tmp_path):
    config = parse_config(
        {"updates": 100, "network": {"width": 96, "critic_width": 96}, "ppo": {"imitation_updates": 15}}
    )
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
