"""`spades play`."""

import click

from spades_env.errors import import_extra


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one.")
@click.option("--no-browser", is_flag=True, help="Print the address without opening it.")
@click.option(
    "--policy", "policies", multiple=True, metavar="FILE", help="Offer a policy as a level, with any @settings."
)
@click.option("--rules", multiple=True, metavar="FILE", help="Offer house rules, or start on a preset.")
def play(port: int, no_browser: bool, policies: tuple[str, ...], rules: tuple[str, ...]) -> None:
    """Play or watch at a table in the browser."""
    server = import_extra("spades_app.table.server", "play")
    server.serve(port, policies, open_browser=not no_browser, rules=rules)
