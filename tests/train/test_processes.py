"""Several processes, all on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import torch

from helpers import ROOT
from spades_agents.formats.policy_file import open_policy
from spades_env import SpadesError
from spades_train.run.cluster import Cluster
from spades_train.run.run_folder import RunFolder

PROGRAM = """
import json, os, sys
import numpy as np, torch
from helpers import tiny, weights
from spades_env import SpadesError
from spades_train import PPO, resume, train
from spades_train.learning import learner
from dqn import DQN

rank, out, seen = int(os.environ["RANK"]), sys.argv[1], {}
learner.wants_bfloat16 = lambda _: rank == 1
learner.usable_cores = lambda: 2 - rank


class Mine(PPO):
    shared_state = ("shared",)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.register_buffer("shared", torch.zeros(()))
        self.register_buffer("own", torch.zeros(0))

    def after_update(self):
        self.shared += rank
        self.own = torch.cat([self.own, torch.full((1 + rank,), float(rank))])
        seen.update(method=self)

    def loss(self, batch):
        seen.update(all=list(self.parameters()), actions=batch.action.tolist())
        return super().loss(batch)


class Parting(Mine):
    def loss(self, batch):
        self.critic[0].bias.data += 0.01 * rank
        return super().loss(batch)


def critic(spec):
    layer = torch.nn.Linear(spec.inputs, 2)
    layer.weight.data = torch.tensor(np.random.default_rng().normal(0, 0.01, layer.weight.shape))
    return torch.nn.Sequential(layer)


hooks = {"critic": critic, "method": Mine, "reward": lambda hands: hands.points / 100, "progress": False}
if sys.argv[2] == "start":
    train(tiny(updates=3, threads=None, checkpoint_seconds=0.0), out, **hooks)
    resume(out, updates=100_000, **hooks)
run = resume(out, updates=int(sys.argv[2]), **hooks)
report = {"hands": run.hands, "actions": seen["actions"], "weights": [p.sum().item() for p in seen["all"]]}
report |= {"shared": seen["method"].shared.item(), "own": seen["method"].own.tolist()}
for name, method in {"mmd": "mmd", "nfsp": "nfsp", "dqn": DQN}.items():
    options = {"method": method, "progress": False}
    whole = train(tiny(updates=5), f"{out}-{name}-whole", **options)
    train(tiny(updates=5), f"{out}-{name}", callback=lambda progress: progress.updates < 3, **options)
    report[name] = weights(resume(f"{out}-{name}", **options).policy) == weights(whole.policy)
try:
    resume(out, updates=run.updates + 3, **hooks | {"method": Parting})
except SpadesError as error:
    report["parted"] = str(error)
with open(f"{out}-{rank}.json", "w") as file:
    json.dump(report, file)
"""


@contextmanager
def two_agents(script, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [
        Path(sys.executable).with_name("torchrun"),
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    python_path = os.pathsep.join(
        filter(None, [str(ROOT / "tests"), str(ROOT / "examples"), os.environ.get("PYTHONPATH")])
    )
    options = {"env": os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": python_path}}
    agents = [subprocess.Popen([*torchrun, f"--node-rank={node}", script, *arguments], **options) for node in range(2)]
    try:
        yield agents
    finally:
        for agent in agents:
            agent.terminate()
            agent.wait()


@pytest.mark.slow
def test_two_agents_that_differ_train_one_network_survive_a_kill_and_notice_when_they_part(tmp_path):
    script = tmp_path / "process.py"
    script.write_text(PROGRAM)
    out = tmp_path / "run"
    folder = RunFolder(out)
    with two_agents(script, out, "start") as (first, second):
        while not any(int(path.stem.removeprefix("update-")) > 4 for path in folder.checkpoints()):
            assert first.poll() is second.poll() is None
            time.sleep(0.05)
        for process in (*psutil.Process(second.pid).children(), second):
            process.kill()
        assert first.wait(120) != 0

    total = folder.latest().updates + 3
    with two_agents(script, out, str(total)) as agents:
        assert [agent.wait(240) for agent in agents] == [0, 0]
    one, other = (json.loads((tmp_path / f"run-{rank}.json").read_text()) for rank in range(2))
    assert (one["hands"], one["weights"]) == (2 * 32 * total, other["weights"])
    assert one["actions"] != other["actions"]
    method_updates = total - 2
    assert one["shared"] == other["shared"] == method_updates / 2
    assert (one["own"], other["own"]) == ([0] * method_updates, [1] * 2 * method_updates)
    resumes_exactly = [one["mmd"], one["nfsp"], one["dqn"]]
    assert all(resumes_exactly)
    assert "rank 1 has parted" in one["parted"] == other["parted"]
    provenance = open_policy(out).provenance
    assert (provenance["updates"], provenance["threads"], provenance["precision"]) == (total, 2, "float32")
    logged_updates = [int(line.split(",")[1]) for line in folder.metrics.read_text().splitlines()[1:]]
    assert logged_updates == list(range(1, max(len(logged_updates), total) + 1))


def test_a_process_with_no_gpu_of_its_own_is_refused(monkeypatch):
    """By simulation."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(SpadesError, match="LOCAL_RANK is 1"):
        Cluster().use("cuda")
