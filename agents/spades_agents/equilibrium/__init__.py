"""The exact distance of a bot from equilibrium, in a game that is small enough to walk through."""
