"""The games that the server holds in memory."""

import secrets
import threading
from collections import OrderedDict
from typing import Generic, TypeVar

from spades_env.errors import SpadesError

MAX_HELD = 32

Held = TypeVar("Held")


class UnknownGameError(SpadesError):
    """The server does not hold this game."""


class RecentGames(Generic[Held]):
    """At most MAX_HELD games under unguessable keys. The one that has been unused for longest is dropped."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, Held] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, game: Held, key: str | None = None) -> str:
        """Holds the game under this key or a new one, and returns the key. A game that already has the key stays."""
        key = key or secrets.token_hex(16)
        with self._lock:
            self._held.setdefault(key, game)
            if len(self._held) > MAX_HELD:
                self._held.popitem(last=False)
        return key

    def get(self, key: str) -> Held:
        """The game with this key, which now counts as the latest used."""
        with self._lock:
            if key not in self._held:
                raise UnknownGameError("the server no longer holds that game")
            self._held.move_to_end(key)
            return self._held[key]
