"""Each example, run briefly as a user would run it."""

import re

import pytest

from helpers import ROOT, python

EXAMPLES = ROOT / "examples"
PINNED = ROOT / ".venv-pinned" / "bin" / "python"
needs_pinned = pytest.mark.skipif(not PINNED.exists(), reason="make test builds the second environment")


def assert_improves(output):
    before, after = (tuple(map(float, interval)) for interval in re.findall(r"\((\S+) to (\S+)\)", output))
    assert after[0] > before[1] + 20


@pytest.mark.parametrize(
    ("example", "steps"),
    [("maskable_ppo", 20_000), ("torchrl_ppo", 50_000), ("tianshou_dqn", 10_000), ("cleanrl_ppo", 200_000)],
)
def test_the_agent_improves(example, steps):
    assert_improves(python(EXAMPLES / f"{example}.py", "--steps", steps))


@needs_pinned
def test_rllib_improves_without_starting_ray():
    assert_improves(python(EXAMPLES / "rllib_ppo.py", "--steps", 14_000, interpreter=PINNED))


@needs_pinned
def test_the_environments_work_on_the_versions_that_rllib_and_agilerl_pin():
    versions = "import gymnasium, pettingzoo; print(gymnasium.__version__, pettingzoo.__version__)"
    assert python("-c", versions, interpreter=PINNED).split() == ["1.2.2", "1.26.1"]
    tests = ["tests/env/test_aec.py", "tests/agents/test_gym.py"]
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, interpreter=PINNED, cwd=ROOT)
