"""Training on a device, with a stand-in for the GPU: where the tensors are, and how often the host waits."""

import threading
from contextlib import ExitStack

import pytest
import torch
from torch import nn

from helpers import TINY, tiny, weights
from spades_env import get_view
from spades_train import PPO, Config, resume, train
from spades_train.learning.learner import Learner
from spades_train.learning.set_up import make_hardware, thread_count
from spades_train.networks.model import Model, seeded
from spades_train.run.cluster import Cluster
from stand_in_device import DEVICE, is_on_device, standing_in

FEATURES = get_view("canonical").size


def test_the_stand_in_keeps_the_device_apart_from_the_host():
    with standing_in() as traffic:
        there = torch.ones(2).to(DEVICE, non_blocking=True)
        assert (there.device, (there + 1).device, traffic.waits) == (DEVICE, DEVICE, 0)
        with pytest.raises(AssertionError, match="mixes"):
            there + torch.ones(2)
        assert float(there.sum()) == 2
        assert not is_on_device(there.cpu())
        assert traffic.waits == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"reward": {"see_score": False}, "network": TINY["network"] | {"critic_sees_all": False}},
        {
            "method": "playouts",
            "playouts": {"horizon": 2, "manners": 0.1},
            "network": TINY["network"] | {"view": "raw"},
        },
        {"method": "dmc", "network": {"policy": "suits", "width": 32, "belief": "clues", "belief_width": 32}},
        {"method": "mmd"},
        {"method": "nfsp", "settings": {"reservoir": 50}},
    ],
    ids=lambda settings: settings.get("method", "ppo"),
)
def test_every_method_trains_and_resumes_on_a_device_as_it_does_on_the_host(tmp_path, monkeypatch, settings):
    ppo = {"hands": 8, "minibatches": 1, "imitation_updates": 1}
    config = tiny(updates=3, precision="float32", ppo=ppo, **settings)
    # The host's compiled layers would round their sums in another order.
    monkeypatch.setattr("spades_train.learning.learner.use_compiled_code", lambda *_: None)
    on_host = train(config, tmp_path / "host", progress=False)

    monkeypatch.setattr(Cluster, "use", lambda cluster, _device: setattr(cluster, "device", DEVICE))
    with standing_in() as traffic:
        train(config, tmp_path / "device", callback=lambda progress: progress.updates < 2, progress=False)
        on_device = resume(tmp_path / "device", progress=False)
    assert traffic.sent
    assert weights(on_device.policy) == weights(on_host.policy)


class Chatty(PPO):
    def loss(self, batch):
        assert is_on_device(batch.observation) and is_on_device(batch.next_observation)
        for index in range(50):
            self.log(f"figure/{index}", batch.weight.sum())
        return super().loss(batch)


def traffic_of_an_update(threads, method=None):
    """The traffic of one update of 256 hands, and the threads and the rows of each call of the policy."""
    ppo = {"hands": 256, "minibatches": 2, "imitation_updates": 0, "solved_tricks": 2}
    config = Config(**TINY | {"ppo": ppo, "threads": threads, "precision": "float32"})
    cluster = Cluster()
    cluster.device = DEVICE
    calls = []
    with standing_in() as traffic, ExitStack() as stack, seeded(0, DEVICE):
        model = Model(config)
        learner = Learner(config.changed(method="test:Chatty") if method else config, model, cluster, stack, method)
        model.policy.register_forward_hook(lambda _, inputs, __: calls.append((threading.get_ident(), len(inputs[0]))))
        traffic.waits, traffic.sent = 0, []
        learner.update(progress=0.9)
    return traffic, calls


def test_one_network_sees_all_the_games_and_the_round_trips_grow_with_neither_threads_nor_logs():
    (traffic, calls), (on_four_threads, calls_on_four) = traffic_of_an_update(1), traffic_of_an_update(4)
    assert calls == calls_on_four
    assert {thread for thread, _ in calls} == {threading.get_ident()}
    assert calls[0][1] == 256
    assert (traffic.waits, traffic.sent) == (on_four_threads.waits, on_four_threads.sent)

    # One wait for each step of the rollout, three for each minibatch, and three more for the whole update.
    rollout_steps = len(calls) - 2
    assert rollout_steps < traffic.waits <= rollout_steps + 3 * 2 + 3
    assert traffic_of_an_update(1, Chatty)[0].waits == traffic.waits

    wide_types = {dtype for dtype, shape in traffic.sent if len(shape) > 1 and shape[-1] >= FEATURES}
    assert wide_types == {torch.uint8}


def test_each_thread_selects_its_processs_gpu_and_a_gpu_gets_every_core(monkeypatch):
    """By simulation."""
    selected = {}
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: selected.update({threading.get_ident(): device}))
    gpu = torch.device("cuda", 3)
    with ExitStack() as stack:
        hardware = make_hardware(PPO(nn.Identity(), nn.Identity(), Config()), gpu, False, 3, stack)
        all_have_begun = threading.Barrier(3, timeout=60)
        hardware.threads.map(lambda _: all_have_begun.wait(), range(3))
    assert list(selected.values()) == [gpu, gpu]
    assert (thread_count(Config(device="cuda"), 16), thread_count(Config(), 16)) == (16, 4)


def test_hands_past_the_range_of_16_bits_keep_their_own_rewards(tmp_path):
    hands = 70_000
    checked = []

    class Checking(PPO):
        def before_update(self, batch):
            checked.append((torch.equal(batch.returns, batch.hand.float()), int(batch.hand.max())))
            assert (batch.hand.diff() >= 0).all()

        def prepare(self, batch):
            return batch[:16]

    def own_number(scored):
        return torch.arange(len(scored.points))[:, None].expand(-1, 2).numpy()

    network = {"width": 16, "layers": 1, "critic_width": 16, "critic_layers": 1}
    ppo = {"hands": hands, "imitation_updates": 0, "keep_share": 0.01, "belief_share": 0.0}
    config = tiny(rules="tiny", updates=1, network=network, ppo=ppo)
    train(config, tmp_path, method=Checking, reward=own_number, progress=False)
    assert checked[-1] == (True, hands - 1)
    assert Config(ppo={"hands": 131_072}).ppo.hands == 131_072
