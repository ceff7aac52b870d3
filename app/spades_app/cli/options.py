"""What the subcommands share."""

import glob
import os
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from spades_agents.formats.policy_file import SUFFIXES, open_policy
from spades_env import Rules
from spades_env.errors import SpadesError, import_extra
from spades_env.packed import PRESETS


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def refuse_unused(why: str, *names: str) -> None:
    """Refuses any of these options that were given, since they would have no effect."""
    flags = [
        option.opts[0]
        for option in click.get_current_context().command.params
        if option.name in names and was_given(option.name)
    ]
    if flags:
        raise SpadesError(f"{' and '.join(flags)} cannot be used {why}")


def check_plot(path: str | None) -> None:
    """Before any game is played."""
    if path is not None:
        import_extra("spades_agents.arena.charts", "plot").picture_format(path)


def columns(rows: list[list[str]]) -> str:
    """The first column to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def named_rules(name: str) -> Rules:
    """A preset or a rules file, or the rules of a policy or a run."""
    stored = name.lower().endswith(SUFFIXES) or (os.path.isdir(name) and name.lower() not in PRESETS)
    return open_policy(name).rules if stored else Rules.load(name)


def expanded(names: Sequence[str]) -> list[str]:
    """With each pattern replaced by the paths that it matches, which the shells of Windows leave to the program."""
    return [found for name in names for found in ([] if os.path.exists(name) else sorted(glob.glob(name))) or [name]]


def citation(result: Any) -> str:
    """The version, seed and weights behind a result."""
    policies = (
        f"{name}: {'an installed policy, ' * bot['installed']}sha256 {bot['sha256']}"
        for name, bot in result.bots.items()
        if bot["sha256"]
    )
    return "\n".join([f"spades-env {result.version}, seed {result.seed}", *policies])
