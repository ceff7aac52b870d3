"""The bots that are not scripted, and the names of all."""
