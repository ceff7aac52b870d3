"""The review of a whole file of records, in which each game has its own rules and players."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from spades_agents.advice.coach import Mistake, adviser, review
from spades_agents.bots.neural import NeuralBot
from spades_env import Rules, read_records
from spades_env.errors import SpadesError, flag
from spades_env.files import FilePath, as_path
from spades_env.records.players import Players, SeatedGame, seated_games


def games_of(path: FilePath, players: Players) -> list[SeatedGame]:
    """The games of a file in which any of the players sat."""
    games = seated_games(read_records(path), players, str(as_path(path)))
    return [game for game in games if game.seats]


def advisers_for(games: Sequence[SeatedGame], bot: Any) -> dict[Rules, NeuralBot]:
    """The bot's policy for each set of rules among the games. A refusal names the first game that it cannot play."""
    advisers = {}
    for game in games:
        rules = game.record.rules
        if rules not in advisers:
            try:
                advisers[rules] = adviser(bot, rules)
            except SpadesError as error:
                raise error.at(f"game {game.number}") from None
    return advisers


def review_games(
    games: Sequence[SeatedGame], advisers: Mapping[Rules, NeuralBot], deals: int | None, progress: bool
) -> list[Mistake]:
    """The mistakes of the wanted seats in all the games, with the costliest first."""
    hide_bar = None if flag("progress", progress) else True  # With None, tqdm shows it only at a terminal.
    mistakes = []
    for number, record, seats in tqdm(games, unit="game", disable=hide_bar, leave=False):
        is_every_seat = len(seats) == record.rules.players
        names = None if is_every_seat or not record.players else [record.players[seat] for seat in seats]
        of_game = review(record, advisers[record.rules], deals, progress, players=names)
        mistakes += [replace(mistake, game=number) for mistake in of_game]
    return sorted(mistakes, key=lambda mistake: -mistake.chance_lost)


def review_file(
    path: FilePath, bot: Any = "hard", deals: int | None = None, progress: bool = False, players: Players = None
) -> list[Mistake]:
    """Reviews every game of a file, each under its own rules. A game that the bot cannot play is refused first.

    Args:
        path: The file of records.
        bot: The policy that advises. Give it by name if the games differ in their rules, so that it is loaded for each.
        deals: On how many deals each move of each decision is tried. The default is 96.
        progress: Whether to show a progress bar at a terminal.
        players: A name, or a list of names. Only their decisions are judged. By default every seat's are.

    Returns:
        The mistakes of all the games, with those that lost the most chance of winning first.
    """
    games = games_of(path, players)
    return review_games(games, advisers_for(games, bot), deals, progress)
