"""Start-up time, and memory by batch size and over a long run. Each is measured in a fresh process."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import release

FIRST_STEP = """
import time
start = time.perf_counter()
import spades_env
env = spades_env.env()
env.reset(seed=0)
env.last()
print(time.perf_counter() - start)
"""
FIRST_MOVE = """
import spades_agents
spades_agents.load("hard").act(env.last()[0])
print(time.perf_counter() - start)
"""
FIRST_RUN = """
import subprocess, sys, tempfile, time
start = time.perf_counter()
with tempfile.TemporaryDirectory() as out:
    train = [sys.executable, "-m", "spades_train", "train", "--updates", "1", "--out", out]
    subprocess.run(train, check=True, capture_output=True)
print(time.perf_counter() - start)
"""
LONG_TRAINING = """
import psutil, tempfile
from spades_train import Config, train

def note(progress):
    if progress.updates in (30, 300):
        held = psutil.Process().memory_info().rss / 2**20
        print(f"training: {progress.updates} updates in {progress.seconds:.0f} s, holding {held:.0f} MB")

with tempfile.TemporaryDirectory() as out:
    train(Config(updates=300, evaluation_games=0, ppo={"hands": 256}), out, callback=note, progress=False)
"""
SIZES = """
import psutil
from simulator import batch

def held():
    return psutil.Process().memory_info().rss / 2**20

bytes = {"view": "canonical", "dtype": "uint8"}
batch(1, steps=1, **bytes)()
base = held()
for games in (1, 1024, 10_240, 102_400):
    job = batch(games, steps=20_000, **bytes)
    steps, seconds = job()
    speed = f"{1e6 * seconds * games / steps:,.1f} us a call, {steps / seconds:,.0f} steps a second"
    print(f"{games:,} games: {speed}, {held() - base:.0f} MB more")
"""
LONG_RUN = (
    SIZES.partition("batch(1,")[0]
    + """
job = batch(1024, steps=1_000_000, **bytes)
steps, early = job()[0], held()
steps += sum(job()[0] for _ in range(9))
print(f"memory: {early:.1f} MB early, and {held():.1f} MB after {steps:,} steps")
"""
)


def fresh(code: str, **variables: str) -> str:
    options = {"cwd": Path(__file__).parent, "env": os.environ | variables, "text": True}
    return subprocess.check_output([sys.executable, "-c", code], **options).strip()


def measure() -> None:
    print(f"import to first observation, warm: {statistics.median(float(fresh(FIRST_STEP)) for _ in range(3)):.2f} s")
    for title, code in (("hard's first move", FIRST_STEP + FIRST_MOVE), ("a first run", FIRST_RUN)):
        seconds = []
        for variables in ({}, {"PYTHONPATH": release.variables()["PYTHONPATH"]}):
            with tempfile.TemporaryDirectory() as empty:
                seconds.append(float(fresh(code, NUMBA_CACHE_DIR=empty, XDG_DATA_HOME=empty, **variables).split()[-1]))
        print(f"nothing cached, to {title}: {seconds[0]:.1f} s, {seconds[0] / seconds[1]:.2f} x {release.NAME}")
    for code in (SIZES, LONG_RUN, LONG_TRAINING):
        print(fresh(code))


if __name__ == "__main__":
    measure()
