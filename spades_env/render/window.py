"""A window for the `human` render mode."""

import os

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame


class Window:
    """With no screen it draws off-screen, and does not slow the game down for nobody to watch."""

    def __init__(self, fps: float) -> None:
        try:
            pygame.display.init()
        except pygame.error:
            os.environ["SDL_VIDEODRIVER"] = "dummy"
            pygame.display.init()
        pygame.display.set_caption("Spades")
        self._fps = 0 if pygame.display.get_driver() in ("dummy", "offscreen") else fps
        self._clock = pygame.time.Clock()

    def show(self, picture: np.ndarray) -> None:
        pygame.display.init()  # Another environment may have closed the one display that pygame has.
        frame = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        (pygame.display.get_surface() or pygame.display.set_mode(frame.get_size())).blit(frame, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(self._fps)

    def close(self) -> None:
        pygame.display.quit()
