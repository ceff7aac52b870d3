"""The PettingZoo and batch faces of the game."""
