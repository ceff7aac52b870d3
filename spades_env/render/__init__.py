"""Showing a game as text, as a picture or in a window. Drawing libraries load only when used."""

import warnings
from typing import Any

import numpy as np

from spades_env.errors import import_extra, one_of
from spades_env.game import Game
from spades_env.render.text import describe

RENDER_MODES = ("ansi", "rgb_array", "human")


class Renderer:
    """Shows games in one of the RENDER_MODES, and owns the window of the `human` mode. A copy opens its own."""

    def __init__(self, mode: str | None, fps: float) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self._fps = fps
        self._window: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_window": None}

    def render(self, game: Game) -> str | np.ndarray | None:
        """Returns the game as text or as a picture, or shows it in the window and returns None."""
        if self.mode is None:
            warnings.warn("render() does nothing without a render_mode", stacklevel=3)
            return None
        if self.mode == "ansi":
            return describe(game)
        picture = np.array(import_extra("spades_env.render.picture", "render").draw(game))
        if self.mode == "rgb_array":
            return picture
        if self._window is None:
            self._window = import_extra("spades_env.render.window", "render").Window(self._fps)
        self._window.show(picture)
        return None

    def close(self) -> None:
        """Closes the window, if one was opened."""
        if self._window is not None:
            self._window.close()
            self._window = None
