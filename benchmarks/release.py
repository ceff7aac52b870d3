"""The last release, run from git's history in a process of its own, as the peer of this one."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor
from timing import Job

COMMIT, NAME = "c823a31", "0.2.0"
HERE = Path(__file__).parent
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_FOLDER = tempfile.TemporaryDirectory()
_START = """
import builtins, os, sys
from joblib.externals.loky import process_executor
process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")  # Loky replaces a worker that grows, with all that it keeps.
sys.path[:0] = os.environ["PYTHONPATH"].split(os.pathsep)
builtins.kept = {}
"""


@functools.cache
def variables() -> dict[str, str]:
    """For a process that imports it. It has an empty data folder, so that its `hard` is the shipped one."""
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=HERE.parent)
    subprocess.run(["tar", "-xC", _FOLDER.name], input=archive, check=True)
    paths = [*(Path(_FOLDER.name, part) for part in ("", "agents", "train", "app")), HERE]
    return ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "XDG_DATA_HOME": _FOLDER.name}


@functools.cache
def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=exec, initargs=(_START, {}), env=variables())


def remote(module: str, expression: str) -> Any:
    """A stand-in for the function that an expression gives there, among a module's names."""
    code = f"kept[{expression!r}] = eval({expression!r}, vars(__import__({module!r})))"
    _process().submit(exec, code, {}).result()
    return lambda *given: _process().submit(eval, f"kept[{expression!r}](*given)", {"given": given}).result()


def both(module: str, name: str, expression: str) -> dict[str, Job]:
    """A job of one of these benchmarks, here and there."""
    return {name: eval(expression, vars(__import__(module))), f"{name} in {NAME}": remote(module, expression)}


def shipped_policy() -> Path:
    """The file of its `hard` for four seats in two teams. A stored policy makes the same moves in every release."""
    variables()
    return Path(_FOLDER.name, "agents/spades_agents/policies/partnership.safetensors")
