"""`spades train` and `spades export`."""

import itertools
import os
import shlex
from pathlib import Path
from typing import Any

import click

from spades_env import Rules, SpadesError
from spades_env.render import import_extra
from spades_train.config import Config, load_config

STOPPED = 130


def _new_run() -> Path:
    return next(path for number in itertools.count(1) if not (path := Path(f"runs/run-{number}")).exists())


@click.command()
@click.argument("config_file", metavar="[CONFIG.toml]", required=False)
@click.option("--out", type=click.Path(path_type=Path), help="The run's folder. Default: a new one in runs/.")
@click.option("--minutes", type=float, help="The budget in minutes. Default: 5.")
@click.option("--updates", type=int, help="The budget in updates. Such a run repeats from its seed.")
@click.option("--seed", type=int)
@click.option("--rules", help="A preset or a rules file.")
@click.option("--init", help="Start from this policy: hard, or an exported file.")
@click.option("--device", help="cpu or cuda.")
@click.option("--threads", type=int, help="Threads for each process. Default: its share of the cores, up to 4.")
@click.option("--resume", is_flag=True, help="Continue the run in --out. The budget is its new total.")
def train(config_file: str | None, out: Path | None, resume: bool, **changes: Any) -> int:
    """Train a policy by self-play."""
    given = load_config(config_file) if config_file else Config()
    config = given.changed(**changes)
    config.resolved_rules()
    if out is None and (resume or int(os.environ.get("WORLD_SIZE", "1")) > 1):
        raise SpadesError("--out must name the run's folder, to resume it or to share it between processes")
    out = out or _new_run()

    from spades_train import trainer

    if resume:
        flags = {name: value for name, value in changes.items() if value is not None}
        settings = given.model_dump(
            exclude_unset=True, exclude={"minutes", "updates"} if {"minutes", "updates"} & set(flags) else None
        )
        outcome = trainer.resume(out, **settings | flags)
    else:
        outcome = trainer.train(config, out)
    if os.environ.get("RANK", "0") == "0":
        click.echo(f"{outcome.hands:,} hands in {outcome.updates:,} updates and {outcome.seconds / 60:.1f} minutes")
        click.echo(f"policy: {outcome.policy}")
        if outcome.stopped:
            click.echo(f"stopped early; continue with: spades train --resume --out {shlex.quote(str(out))}", err=True)
    return STOPPED if outcome.stopped else 0


@click.command()
@click.argument("run", default="hard")
@click.option("--out", type=click.Path(path_type=Path), help="FILE.safetensors or FILE.onnx.")
@click.option("--as-hard", is_flag=True, help="Install the policy as this user's hard.")
@click.option("--reset-hard", is_flag=True, help="Go back to the hard that ships.")
@click.option("--rules", default="standard", help="Which rules' hard to export or reset.")
def export(run: str, out: Path | None, as_hard: bool, reset_hard: bool, rules: str) -> None:
    """Export the policy of RUN: a run's folder, a policy file, or hard."""
    from spades_agents import hard_tier
    from spades_agents.neural.policy import Policy

    if reset_hard:
        if out or as_hard:
            raise SpadesError("--reset-hard goes with neither --out nor --as-hard")
        kept = hard_tier.uninstall(Rules.load(rules))
        click.echo(f"hard is the shipped one again; yours is kept at {kept}" if kept else "no policy is installed")
        return
    if out and out.suffix.lower() not in (".safetensors", ".onnx"):
        raise SpadesError(f"--out must end in .safetensors or .onnx, not {out.name}")
    source = hard_tier.policy_path(run, Rules.load(rules))
    policy = Policy.load(source)
    if out and out.suffix.lower() == ".onnx":
        import_extra("onnxscript", "onnx")
        import_extra("spades_train.export.onnx_file", "onnx").export_onnx(policy, out)
    elif out:
        policy.save(out)
    if out or not as_hard:
        click.echo(out or source)
    if as_hard:
        click.echo(f"hard is now {hard_tier.install(policy)}; undo with: spades export --reset-hard")
