"""Start-up time, and memory by batch size and over a long run. Each is measured in a fresh process."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FIRST_STEP = """
import time
start = time.perf_counter()
import spades_env
env = spades_env.env()
env.reset(seed=0)
env.step(env.last()[0]["action_mask"].argmax())
print(time.perf_counter() - start)
"""
FIRST_MATCH = """
import spades_agents
spades_agents.play_match("hard-scripted", "normal", games=2)
print(time.perf_counter() - start)
"""
SIZES = """
import psutil
from simulator import batch

def held():
    return psutil.Process().memory_info().rss / 2**20

batch(1, steps=1)()
base = held()
for games in (1, 100, 10_000, 100_000):
    job = batch(games, steps=20_000)
    steps, seconds = job()
    speed = f"{1e6 * seconds * games / steps:,.1f} us a call, {steps / seconds:,.0f} steps a second"
    print(f"{games:,} games: {speed}, {held() - base:.0f} MB more")
"""
LONG_RUN = (
    SIZES.partition("batch(1,")[0]
    + """
job = batch(1024, steps=2_000_000)
steps, early = job()[0], held()
steps += sum(job()[0] for _ in range(24))
print(f"memory: {early:.1f} MB early, and {held():.1f} MB after {steps:,} steps")
"""
)


def fresh(code: str, **variables: str) -> str:
    options = {"cwd": Path(__file__).parent, "env": os.environ | variables, "text": True}
    return subprocess.check_output([sys.executable, "-c", code], **options).strip()


def measure() -> None:
    print(f"import to first step, warm: {statistics.median(float(fresh(FIRST_STEP)) for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as empty:
        step, match = map(float, fresh(FIRST_STEP + FIRST_MATCH, NUMBA_CACHE_DIR=empty).split())
    print(f"cold: {step:.1f} s to the first step, {match:.1f} s to the end of a first scripted match")
    print(fresh(SIZES))
    print(fresh(LONG_RUN))


if __name__ == "__main__":
    measure()
