"""Where each part of the raw observation lies."""

from spades_env.views.raw import layout

__all__ = ["layout"]
