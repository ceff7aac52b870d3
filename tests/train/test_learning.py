"""The parts of an update against their plain twins, and that the whole learns."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from helpers import TINY, every_kind, positions, stacked
from spades_agents import Bot, load, play_match
from spades_agents.formats.policy_file import open_policy, save_policy
from spades_agents.scripted.bot import SCRIPTED
from spades_env import Game, Rules, SpadesError
from spades_train import PPO, Config, train
from spades_train.config import League
from spades_train.learning.actor import chooser_of
from spades_train.learning.gradients import Losses
from spades_train.learning.minibatches import MinibatchBuilder
from spades_train.learning.set_up import wants_bfloat16
from spades_train.methods.ppo import Imitation
from spades_train.methods.source import Source
from spades_train.networks.built_in import use_compiled_code
from spades_train.networks.hardware import Hardware
from spades_train.networks.model import Model
from spades_train.networks.optimizer import Optimizer, orthogonalise
from spades_train.networks.runners import CriticRunner, Inputs, Runner
from spades_train.rollout.advantages import lambda_returns
from spades_train.rollout.collect import Collector, Seating
from spades_train.rollout.decisions import DECISION, Practice
from spades_train.rollout.league import Pool, named_bots
from spades_train.rollout.replay import Replays
from spades_train.rollout.rows import Rows
from spades_train.rollout.threads import Threads

ONE_CORE = Hardware()


def shaken(module, by):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += by * torch.randn_like(parameter)
    return module


def new_model(rules="standard", **network):
    torch.manual_seed(0)
    return shaken(Model(Config(**TINY | {"rules": rules, "network": TINY["network"] | network})), 0.05)


def plain_returns(decisions, values, rewards, gae_lambda):
    """GAE's returns, worked out with the teams in their own order and then counted from each mover's."""
    values_by_team = np.array([np.roll(value, row["team"]) for value, row in zip(values, decisions, strict=True)])
    returns = np.zeros_like(values)
    for index in reversed(range(len(decisions))):
        row = decisions[index]
        if row["practice"]:
            returns[index] = values_by_team[index]
        elif index + 1 == len(decisions) or decisions[index + 1]["game"] != row["game"]:
            returns[index] = rewards[row["game"]]
        else:
            decay = gae_lambda ** (decisions[index + 1]["clock"] - row["clock"])
            returns[index] = decay * returns[index + 1] + (1 - decay) * values_by_team[index + 1]
    return np.array([np.roll(value, -row["team"]) for value, row in zip(returns, decisions, strict=True)])


class Played:
    """32 hands of self-play, by a policy that has since moved a little, with random rewards."""

    def __init__(self, model, imitate=False, hardware=ONE_CORE, **ppo):
        config = Config(ppo={"entropy": 0.1, "nil_practice": 0.0} | ppo)
        self.method = (Imitation if imitate else PPO)(model.policy, model.critic, config)
        inputs = Inputs(None, hardware)
        chooser = chooser_of(self.method, model.view, inputs, has_started=True)
        self.collector = Collector(model.view, 32, Practice(config.ppo.nil_practice, config.ppo.wild_bids))
        self.collector.play(Seating.for_self_play(model.rules, 32), [], chooser)
        shaken(model.policy, 0.01)
        self.rewards = np.random.default_rng(0).normal(size=(32, model.rules.teams)).astype(np.float32)

        critic = CriticRunner(model.critic, inputs, model.rules.teams)
        replays = Replays(self.collector, chooser, critic.values, 1024, None, self.rewards, solved_tricks=0)
        builder = MinibatchBuilder(Source.of_update(replays, inputs, inputs, True), replays, self.method, critic)
        (self.minibatch,) = builder.build(1, policy_learns=True, random=np.random.default_rng(0))
        self._losses = Losses(model, self.method, critic, replays, hardware)

    def gradients(self, random):
        """The gradient for each parameter, from one minibatch of all the hands."""
        return list(self._losses.gradients(self.minibatch, dict(self.method.named_parameters()), random).values())


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("imitate", [False, True])
@pytest.mark.parametrize("preset", ["standard", "six-pairs"])
def test_the_gradients_are_those_of_plain_ppo(preset, imitate, threads):
    model = new_model(preset)
    with closing(Threads(threads)) as pool:
        hardware = Hardware(threads=pool, splits_networks=True)
        played = Played(model, imitate, hardware, nil_practice=0.1, keep_share=1.0, clip=0.05, bid_entropy_factor=3.0)
        trainers_gradients = played.gradients(np.random.default_rng(0))

    rows, rewards, collector = played.minibatch.rows, played.rewards, played.collector.stored
    decisions = collector.decisions[rows]
    column = {name: torch.tensor(decisions[name].copy()) for name in DECISION.names}
    chosen = ~column["practice"]
    values = model.critic(torch.tensor(collector.critic_inputs.take(rows)))
    gae_lambda = 0.7 ** (1 / model.rules.players)
    returns = torch.tensor(plain_returns(decisions, values.detach().numpy(), rewards, gae_lambda))
    advantage = (returns - values.detach())[chosen, 0]
    advantage = (advantage - advantage.mean()) / advantage.std(correction=0)

    scores = model.policy(torch.tensor(collector.observations.take(rows)))
    policy = torch.distributions.Categorical(logits=scores.masked_fill(torch.tensor(collector.masks[rows] == 0), -1e9))
    log_prob = policy.log_prob(column["action"])[chosen]
    ratio = (log_prob - column["log_prob"][chosen]).exp()
    objective = log_prob if imitate else torch.minimum(ratio * advantage, ratio.clamp(0.95, 1.05) * advantage)
    bonus = (policy.entropy() * torch.where(column["is_bid"], 0.3, 0.1))[chosen]
    loss = ((values - returns)[chosen] ** 2).mean() - objective.mean() - bonus.mean()

    plain_gradients = torch.autograd.grad(loss, [*model.policy.parameters(), *model.critic.parameters()])
    for trainers_gradient, plain_gradient in zip(trainers_gradients, plain_gradients, strict=True):
        torch.testing.assert_close(trainers_gradient, plain_gradient, atol=2e-5, rtol=1e-3)
    if not imitate:
        assert np.mean(played.method.logged["policy/clip_fraction"]) > 0.01


def test_subsampled_gradients_average_to_the_whole():
    def flat_gradients(keep_share, count):
        played = Played(new_model(), keep_share=keep_share)
        random = np.random.default_rng(0)
        samples = [played.gradients(random) for _ in range(count)]
        return torch.stack([nn.utils.parameters_to_vector(sample) for sample in samples])

    (whole,) = flat_gradients(1.0, 1)
    subsampled = flat_gradients(0.25, 200)
    assert (subsampled.mean(0) - whole).norm() < 0.15 * (subsampled[0] - whole).norm()


@pytest.mark.parametrize("count", [0, 1, 64, 65])
def test_in_bfloat16_a_network_scores_stored_bytes_as_it_scores_floats(count):
    model = new_model()
    features = Played(model).collector.stored.features
    rows = np.arange(count)[::-1]
    use_compiled_code(model, True)
    runner = Runner(model.policy, Inputs(None, Hardware(bfloat16=True)))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        from_bytes = runner.outputs(features, rows)
        from_floats = runner.outputs(Rows.whole(features.take(rows)))
    assert from_bytes.shape == (count, model.view.actions)
    torch.testing.assert_close(from_bytes, from_floats)


@pytest.mark.parametrize(
    ("rules", "view", "width"),
    [
        ("standard", "canonical", 160),
        ("joker-deuce", "raw", 64),
        ("six-pairs", "canonical", 16),
        ("tiny", "history", 20),
    ],
)
def test_the_compiled_layers_give_the_scores_and_the_gradients_of_torchs(rules, view, width):
    model = new_model(rules, view=view, width=width)
    observation = torch.tensor(model.view.convert(stacked(positions(rules, 100)))["observation"])
    results = []
    for is_compiled in (False, True):
        use_compiled_code(model, is_compiled)
        scores = model.policy(observation)
        results.append((scores, torch.autograd.grad(scores.sin().sum(), list(model.policy.parameters()))))
    assert model.policy.is_sparse == (width != 20)
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_returns_change_sides_with_the_team():
    decisions = np.zeros(2, DECISION)
    decisions["team"] = decisions["clock"] = [0, 1]
    values, returns = np.array([[0, 0], [4, -4]], np.float32), np.zeros((2, 2), np.float32)
    lambda_returns(decisions, values, np.array([[1, -1]], np.float32), 0.5, False, returns)
    assert returns.tolist() == [[-1.5, 1.5], [-1, 1]]
    decisions["seat"] = [0, 1]
    lambda_returns(decisions, values, np.array([[1, -1]], np.float32), 0.5, True, returns)
    assert returns.tolist() == [[1, -1], [-1, 1]]


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_orthogonalising_evens_the_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalise(torch.randn(shape, generator=torch.manual_seed(0)), torch.float32))
    assert 0.6 < values.min() < values.max() < 1.25
    matrix = torch.randn(shape, generator=torch.manual_seed(1)) * torch.logspace(0, -3, shape[1])
    assert torch.allclose(
        orthogonalise(matrix, torch.float32).double(), orthogonalise(matrix, torch.float64), atol=1e-3
    )


def test_an_idle_units_momentum_ends_at_zero_and_not_subnormal():
    parameters = dict(nn.Linear(3, 3).named_parameters())
    optimizer = Optimizer(parameters, {"weight": 1.0}, 0.0, torch.float32)
    ones = {name: torch.ones_like(tensor) for name, tensor in parameters.items()}
    for _ in range(900):
        optimizer.step(ones, 0.001)
        ones["weight"][0] = 0
    idle, *busy = optimizer.state()["weight.momentum"].tolist()
    assert idle == [0, 0, 0]
    assert np.allclose(busy, 1)


@pytest.mark.parametrize("rules", ["standard", "joker-deuce", "six-pairs"])
@pytest.mark.parametrize(("policy", "view"), [("residual", "canonical"), ("residual", "raw"), ("suits", "canonical")])
def test_each_network_in_numpy_scores_as_its_module_does(tmp_path, rules, policy, view):
    model = new_model(rules, policy=policy, view=view)
    save_policy(model.as_policy(), path := tmp_path / "policy.safetensors")
    seen = model.view.convert(stacked(positions(rules, 200)))
    expected = model.policy(torch.tensor(seen["observation"])).detach().numpy()
    assert open_policy(path).scores(seen["observation"], seen["action_mask"]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("network", [{}, {"view": "raw"}, {"policy": "suits"}])
def test_a_score_blind_policy_and_its_checkpoint_ignore_the_standing(tmp_path, network):
    settings = {"updates": 3, "reward": {"see_score": False}, "network": TINY["network"] | network}
    train(Config(**TINY | settings), tmp_path, progress=False)
    games = [Game(seed=0, scores=scores, bags=bags) for scores, bags in (([0, 0], [0, 0]), ([450, 400], [9, 2]))]
    for bot in (tmp_path, max(tmp_path.glob("checkpoints/*"))):
        level, late = load(bot).probabilities(stacked(games))
        assert level == pytest.approx(late, abs=1e-6)


def test_the_critics_stored_inputs_are_those_of_each_position_by_itself():
    played = Played(new_model())
    rows = np.arange(played.collector.size)
    games = Replays(played.collector, *[None] * 6).positions(rows)
    seating = Seating.for_self_play(Rules(), len(rows))._replace(games=games)
    afresh = played.collector.critic_inputs_of(seating, rows)
    assert np.array_equal(afresh.stored, played.collector.stored.critic_inputs.stored[rows])


def test_wild_bids_cover_the_legal_ones_and_are_marked_as_practice():
    collector = Played(new_model(), wild_bids=1.0).collector
    decisions = collector.played_decisions
    assert (decisions["practice"] == decisions["is_bid"]).all()
    assert len(np.unique(collector.seating.games["table"]["bid"][:, 0])) > 9


@pytest.mark.parametrize("native", [True, False])
def test_a_gpu_that_only_emulates_bfloat16_does_not_use_it(monkeypatch, native):
    """By simulation."""
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: native or including_emulation)
    assert wants_bfloat16(Config(device="cuda")) == native


def seatings(**league):
    """How many of 4000 games have each seating. The learner's seats are dashes."""
    settings = League(**league)
    pool = Pool(settings, Rules(), {name: load(name) for name in named_bots(settings)})
    bots, seats = pool.seat(4000, np.random.default_rng(0), Bot("past", Rules()))
    return Counter(" ".join("-" if seat < 0 else bots[seat].name for seat in row) for row in seats)


def test_the_league_seats_partners_and_opponents():
    partners = (f"- - {name} -" for name in (*SCRIPTED, "past"))
    assert set(seatings(erratic_partners=0.1)) == {
        "- - - -",
        "- hard-scripted - hard-scripted",
        "- past - past",
        *partners,
    }
    assert set(seatings(opponent="normal+easy")) <= {"- normal - easy", "- easy - normal"}
    named = seatings(partners={"hard": 0.75}, opponents={"easy": 0.25})
    assert {name: round(games / 4000, 1) for name, games in named.items()} == pytest.approx(
        {"- - hard -": 0.75, "- easy - easy": 0.25}, abs=0.051
    )


@pytest.mark.parametrize("league", [{"partners": {"easy+normal": 0.1}}, {"opponent": "easy+normal+random"}])
def test_a_team_that_does_not_fit_its_seats_is_refused(league):
    with pytest.raises(SpadesError, match="cannot share those seats"):
        seatings(**league)


@every_kind
def test_all_rules_can_be_imitated_exported_and_played(tmp_path, rules):
    settings = {"rules": rules, "updates": 32, "threads": 2, "ppo": TINY["ppo"] | {"imitation_updates": 30}}
    outcome = train(Config(**TINY | settings), tmp_path, progress=False)
    assert open_policy(outcome.policy).provenance["hands"] == 32 * 32
    assert play_match(outcome.bot(), "random", hands=400, rules=rules).margin_per_hand > 0


@pytest.mark.slow
def test_self_play_overtakes_the_teacher_and_logs_how(tmp_path):
    config = Config(updates=70, network={"width": 96, "critic_width": 96}, ppo={"imitation_updates": 15})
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
