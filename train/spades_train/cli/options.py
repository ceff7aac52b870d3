"""What the subcommands share."""

import click
from click.core import ParameterSource

from spades_env.errors import import_extra


def warn(message: str) -> None:
    click.echo(f"spades: {message}", err=True)


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def warn_unused(why: str, *names: str) -> None:
    """Says in one line which of these options were given, and have no effect."""
    flags = [
        option.opts[0]
        for option in click.get_current_context().command.params
        if option.name in names and was_given(option.name)
    ]
    if flags:
        warn(f"{' and '.join(flags)} {'is' if len(flags) == 1 else 'are'} not used {why}")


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
