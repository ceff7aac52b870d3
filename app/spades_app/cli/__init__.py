"""The `spades` command. Only training, and exporting to ONNX, load torch."""

import io
import json
import logging
import os
import sys

import click

from spades_app.cli.arena import arena
from spades_app.cli.benchmark import evaluate_bot, exploit_bot
from spades_app.cli.compare import compare
from spades_app.cli.export import export
from spades_app.cli.serving import serve_bot, warm_up
from spades_app.cli.table import hint, play, replay
from spades_app.cli.training import train
from spades_env import Rules, SpadesError
from spades_env.errors import log


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spades-env")
@click.pass_context
def spades(context: click.Context) -> None:
    """Train, measure and play Spades bots."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@click.command("rules")
@click.argument("rules", default="standard")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of TOML.")
def show_rules(rules: str, as_json: bool) -> None:
    """Print every option of a preset or a rules file."""
    options = Rules.load(rules).to_dict()
    lines = (f"{name} = {json.dumps(value)}" for name, value in options.items())
    click.echo(json.dumps(options, indent=2) if as_json else "\n".join(lines))


for command in (
    train,
    export,
    arena,
    compare,
    evaluate_bot,
    exploit_bot,
    serve_bot,
    warm_up,
    show_rules,
    play,
    replay,
    hint,
):
    spades.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake is one line on standard error, and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A pipe's code page may lack a letter of a bot's or a file's name.
            stream.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("spades: %(message)s"))
    log.handlers, status = [handler], 0
    try:
        # click's own main would turn a closed pipe into status 1, and any EOFError into a silent abort.
        with spades.make_context("spades", list(sys.argv[1:] if arguments is None else arguments)) as context:
            status = spades.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as ended:
        status = ended.exit_code
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (click.ClickException, SpadesError, OSError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        # A message may quote a user's file, whose control characters must not reach the terminal.
        printable = "".join(letter if letter.isprintable() else " " for letter in message)
        click.echo(f"spades: {printable}", err=True)
        sys.exit(2)
    sys.exit(status or 0)
