"""A window for the `human` render mode."""

import os

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # SDL would turn SIGTERM into an event.
import pygame


class Window:
    """A pygame window that shows up to `fps` pictures a second.

    With no screen it draws off-screen, and does not slow the game down for nobody to watch. Once the person closes it,
    it stays closed and the game goes on.
    """

    def __init__(self, fps: float) -> None:
        try:
            pygame.display.init()
        except pygame.error:
            os.environ["SDL_VIDEODRIVER"] = "dummy"
            pygame.display.init()
        pygame.display.set_caption("Spades")
        self._fps = 0 if pygame.display.get_driver() in ("dummy", "offscreen") else fps
        self._clock = pygame.time.Clock()
        self._dismissed = False

    def show(self, picture: np.ndarray) -> None:
        """Shows an RGB picture, shaped (height, width, 3), and waits until the next is due."""
        if self._dismissed:
            return
        pygame.display.init()  # Another environment may have closed the one display that pygame has.
        frame = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        screen = pygame.display.get_surface() or pygame.display.set_mode(frame.get_size())
        screen.blit(frame, (0, 0))
        pygame.display.flip()
        self._clock.tick(self._fps)
        if any(event.type in (pygame.QUIT, pygame.WINDOWCLOSE) for event in pygame.event.get()):
            self._dismissed = True
            self.close()

    def close(self) -> None:
        """Closes pygame's display."""
        pygame.display.quit()
