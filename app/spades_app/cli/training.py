"""`spades train`."""

import contextlib
import ctypes
import itertools
import os
import platform
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from spades_env import SpadesError
from spades_train.callbacks import Outcome
from spades_train.config import parse_config
from spades_train.overlay import BUDGETS, Assignment, with_assignments, with_flags

STOPPED = 130
"""The exit status of a run that was stopped early: the one that a shell gives after Ctrl-C."""

# The parameters of glibc's mallopt, from its malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


@contextlib.contextmanager
def new_folder() -> Iterator[Path]:
    """Gives a new folder in `runs/`. If it is still empty afterwards, as after a refusal, it is removed again."""
    runs = Path("runs")
    runs_existed = runs.exists()
    runs.mkdir(exist_ok=True)
    for number in itertools.count(1):
        path = runs / f"run-{number}"
        # Making the folder claims it, so runs that start together get different ones.
        with contextlib.suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):  # rmdir refuses a folder that is not empty.
            path.rmdir()
            if not runs_existed:
                runs.rmdir()


def tune_allocator() -> None:
    """Makes glibc's malloc keep the memory that is freed.

    Otherwise it returns each large tensor to the system, and every minibatch faults its pages in again.
    """
    library, _version = platform.libc_ver()
    if library == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def _check_nothing_is_given_twice(flags: dict[str, Any], assignments: list[Assignment]) -> None:
    given_flags = [name for name, value in flags.items() if value is not None]
    for assignment in assignments:
        for flag in given_flags:
            if assignment.key == flag:
                raise SpadesError(f"{flag} is given twice, by --{flag} and by --set")
            if assignment.key in BUDGETS and flag in BUDGETS:
                raise SpadesError(f"the budget is given twice, by --{flag} and by --set {assignment.key}")


@click.command()
@click.argument("config_file", metavar="[CONFIG]", required=False)
@click.option("--out", type=click.Path(path_type=Path), help="The run's folder. Default: a new one in runs/.")
@click.option("--minutes", type=float, help="The budget in minutes. Default: 5.")
@click.option("--updates", type=int, help="The budget in updates. Such a run repeats from its seed.")
@click.option("--seed", type=int)
@click.option("--rules", help="A preset or a rules file.")
@click.option("--init", help="Start from this policy: hard, hard-shipped, a file or a run.")
@click.option("--device", help="cpu or cuda.")
@click.option("--threads", type=int, help="Threads for each process. Default: its share of the cores, up to 4.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Any config key, as in ppo.entropy=0.1.")
@click.option("--resume", is_flag=True, help="Continue the run in --out. The budget is its new total.")
def train(config_file: str | None, out: Path | None, settings: tuple[str, ...], resume: bool, **flags: Any) -> int:
    """Train a policy by self-play. CONFIG is a TOML file, or a run's config.json or recipe.json."""
    from spades_train.run.config_file import load_config

    recipe = load_config(config_file).given() if config_file else {}
    recipe = with_flags(recipe, flags)
    assignments = [Assignment.parse(setting) for setting in settings]
    _check_nothing_is_given_twice(flags, assignments)
    # The changes of a resume make a config only together with the run's own settings.
    config = None if resume else parse_config(with_assignments(recipe, assignments))
    has_several_processes = int(os.environ.get("WORLD_SIZE", "1")) > 1
    if out is None and (resume or has_several_processes):
        raise SpadesError("--out must name the run's folder, to resume it or to share it between processes")

    # torch takes seconds to import, so the mistakes above are refused first.
    from spades_train import trainer
    from spades_train.hooks import Hooks
    from spades_train.run.resuming import Changes

    tune_allocator()
    with contextlib.ExitStack() as stack:
        folder = out or stack.enter_context(new_folder())
        if config is None:
            outcome = trainer.resume_with(Changes(recipe, assignments), folder, Hooks())
        else:
            outcome = trainer.train(config, folder)
    is_first_process = os.environ.get("RANK", "0") == "0"
    if is_first_process:
        _print_outcome(outcome, folder)
    return STOPPED if outcome.stopped else 0


def _print_outcome(outcome: Outcome, folder: Path) -> None:
    quoted_folder = shlex.quote(str(folder))
    click.echo(f"{outcome.hands:,} hands in {outcome.updates:,} updates and {outcome.seconds / 60:.1f} minutes")
    if outcome.agreement is not None:
        click.echo(f"agreement on the games held out: {outcome.agreement:.1%} of their choices")
    click.echo(f"policy: {outcome.policy}")
    click.echo(f"to make it hard: spades export {quoted_folder} --as-hard")
    if outcome.stopped:
        click.echo(f"stopped early; continue with: spades train --resume --out {quoted_folder}", err=True)
