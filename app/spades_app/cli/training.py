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
from spades_train.config import load_config, parse_config
from spades_train.overlay import with_flags, with_settings

STOPPED = 130


@contextlib.contextmanager
def new_folder() -> Iterator[Path]:
    """Making the folder claims it, so runs that start together get different ones."""
    runs = Path("runs")
    runs_existed = runs.exists()
    runs.mkdir(exist_ok=True)
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (path := runs / f"run-{number}").mkdir(parents=True)
            break
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):  # Only a run that was refused leaves them empty.
            path.rmdir()
            if not runs_existed:
                runs.rmdir()


def tune_allocator() -> None:
    """Otherwise malloc returns each large tensor to the system, and every minibatch faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mmap_threshold, trim_threshold, libc = -3, -1, ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 1 << 30)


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
    given = load_config(config_file).given() if config_file else {}
    given = with_settings(with_flags(given, flags), settings)
    for setting in settings:
        if flags.get(key := setting.partition("=")[0].strip().lower()) is not None:
            raise SpadesError(f"{key} is given twice, by --{key} and by --set")
    config = None if resume else parse_config(given)  # Changes make sense only beside the run's own settings.
    if out is None and (resume or int(os.environ.get("WORLD_SIZE", "1")) > 1):
        raise SpadesError("--out must name the run's folder, to resume it or to share it between processes")

    from spades_train import trainer
    from spades_train.hooks import Hooks

    tune_allocator()
    with contextlib.nullcontext(out) if out else new_folder() as out:
        outcome = trainer.resume_with(given, out, Hooks()) if config is None else trainer.train(config, out)
    if os.environ.get("RANK", "0") == "0":
        click.echo(f"{outcome.hands:,} hands in {outcome.updates:,} updates and {outcome.seconds / 60:.1f} minutes")
        if outcome.agreement is not None:
            click.echo(f"agreement on the games held out: {outcome.agreement:.1%} of their choices")
        click.echo(f"policy: {outcome.policy}")
        click.echo(f"to make it hard: spades export {shlex.quote(str(out))} --as-hard")
        if outcome.stopped:
            click.echo(f"stopped early; continue with: spades train --resume --out {shlex.quote(str(out))}", err=True)
    return STOPPED if outcome.stopped else 0
