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
from spades_app.cli.hint import hint
from spades_app.cli.play import play
from spades_app.cli.replay import replay
from spades_app.cli.serving import serve_bot
from spades_app.cli.training import train
from spades_app.cli.warm_up import warm_up
from spades_app.without_training import TRAINING_PACKAGES, how_to_add_training
from spades_env import Rules, SpadesError
from spades_env.errors import log

REFUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141
"""Exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE."""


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
    if as_json:
        click.echo(json.dumps(options, indent=2))
    else:
        click.echo("\n".join(f"{name} = {json.dumps(value)}" for name, value in options.items()))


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


def _set_up_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A pipe's code page may lack a letter of a bot's or a file's name.
            stream.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("spades: %(message)s"))
    log.handlers = [handler]


def _refuse(message: str) -> int:
    # A message may quote a user's file, whose control characters must not reach the terminal.
    printable = "".join(letter if letter.isprintable() else " " for letter in message)
    click.echo(f"spades: {printable}", err=True)
    return REFUSED


def _run(arguments: list[str]) -> int:
    """Runs a command, and returns its exit status."""
    try:
        # click's own main would turn a closed pipe into status 1, and any EOFError into a silent abort.
        with spades.make_context("spades", arguments) as context:
            status = spades.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as ended:
        return ended.exit_code
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except click.ClickException as error:
        return _refuse(error.format_message())
    except (SpadesError, OSError) as error:
        return _refuse(str(error))
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_PACKAGES:
            raise
        return _refuse(f"this needs {error.name}, which is not installed: {how_to_add_training()}")
    return status or 0


def main(arguments: list[str] | None = None) -> None:
    """Runs the `spades` command, and exits. A user's mistake is one line on standard error, and exit status 2."""
    _set_up_output()
    sys.exit(_run(list(sys.argv[1:] if arguments is None else arguments)))
