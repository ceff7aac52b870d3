"""Keeping to some of the players in recorded games, by the names that the records give their seats."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spades_env.errors import SpadesError, brief, instance, listed
from spades_env.records.record import GameRecord

Players = str | Iterable[str] | None
"""One player's name, or several, or None for every seat."""


class SeatedGame(NamedTuple):
    """A recorded game, and the seats in it that are wanted."""

    number: int  # in its file, from 1
    record: GameRecord
    seats: list[int]  # It is empty if none of the players sat in this game.


def _comparable(name: str) -> str:
    """A name without its letter case, its outer spaces and the way in which its accents are encoded."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def _wanted_names(players: str | Iterable[str]) -> dict[str, str]:
    """Each name as it was given, under its comparable form."""
    names = [players] if isinstance(players, str) else listed("players", players)
    wanted = {_comparable(instance("a player's name", name, str)): name for name in names}
    if not wanted or "" in wanted:
        raise SpadesError(f"players must be one name or more, not {brief(players)}")
    return wanted


def seated_games(records: Iterable[GameRecord], players: Players, place: str, first: int = 1) -> Iterator[SeatedGame]:
    """Yields every game with the seats of the players. After the last, it refuses a name that no game had.

    Args:
        records: The games.
        players: Whose seats are wanted.
        place: What a refusal calls the games, such as the name of their file.
        first: The number of the first game.
    """
    if players is None:
        for number, record in enumerate(records, first):
            yield SeatedGame(number, record, list(range(record.rules.players)))
        return

    wanted = _wanted_names(players)
    recorded: dict[str, str] = {}
    for number, record in enumerate(records, first):
        names = record.players or []
        recorded |= {_comparable(name): name for name in names if name}
        yield SeatedGame(number, record, [seat for seat, name in enumerate(names) if _comparable(name) in wanted])

    if not recorded:
        raise SpadesError(f"{place} names no players: give 'players' on the line that opens each game")
    for comparable, name in wanted.items():
        if comparable not in recorded:
            (nearest,) = difflib.get_close_matches(comparable, recorded, n=1, cutoff=0)
            raise SpadesError(f"{place} has no player {brief(name)}: the nearest name is {brief(recorded[nearest])}")
