"""The PettingZoo, batch and OpenSpiel interfaces to the game."""
