"""Importing this registers the OpenSpiel game `python_spades_env`. It needs the `open-spiel` extra."""

from spades_env.errors import import_extra

load_game = import_extra("spades_env.envs.open_spiel", "open-spiel").load_game
