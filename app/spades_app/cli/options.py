"""What the subcommands share."""

import glob
import os
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from spades_agents.bots.settings import write_settings
from spades_agents.bots.spelling import split_name
from spades_agents.formats.policy_file import SUFFIXES, open_policy
from spades_env import Rules
from spades_env.core.rules import PRESETS
from spades_env.errors import SpadesError, import_extra


def was_given(name: str) -> bool:
    """Whether the user gave the option with this parameter name to the running command."""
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
    """Refuses a plot that could not be drawn, before any game is played for it."""
    if path is not None:
        import_extra("spades_agents.arena.charts", "plot").picture_format(path)


def in_columns(rows: list[list[str]]) -> str:
    """Lays rows out as text, with the first column aligned to the left and the rest to the right."""
    label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = []
    for label, *cells in rows:
        aligned = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
        lines.append("  ".join([label.ljust(label_width), *aligned]).rstrip())
    return "\n".join(lines)


def named_rules(name: str) -> Rules:
    """A preset or a rules file, or the rules of a policy or a run."""
    is_policy_file = name.lower().endswith(SUFFIXES)
    is_run = os.path.isdir(name) and name.lower() not in PRESETS
    return open_policy(name).rules if is_policy_file or is_run else Rules.load(name)


def _matches(pattern: str) -> list[str]:
    """The paths that a pattern matches, each with any bot's settings that follow the pattern."""
    if os.path.exists(pattern):
        return []
    if paths := sorted(glob.glob(pattern)):
        return paths
    name, settings = split_name(pattern)
    if settings is None:
        return []
    return [f"{path}@{settings}" for path in sorted(glob.glob(name))]


def expand_patterns(names: Sequence[str]) -> list[str]:
    """Replaces each pattern by the paths that it matches, since the shells of Windows leave that to the program."""
    expanded_names = []
    for name in names:
        expanded_names += _matches(name) or [name]
    return expanded_names


def citation(result: Any) -> str:
    """The version and seed behind a result, and each bot's weights and settings."""
    lines = [f"spades-env {result.version}, seed {result.seed}"]
    for name, bot in result.bots.items():
        facts = []
        if bot["installed"]:
            facts.append("an installed policy")
        if bot["sha256"]:
            facts.append(f"sha256 {bot['sha256']}")
        if bot["settings"]:
            facts.append(write_settings(bot["settings"]))
        if facts:
            lines.append(f"{name}: {', '.join(facts)}")
    return "\n".join(lines)
