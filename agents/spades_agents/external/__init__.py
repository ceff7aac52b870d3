"""Bots that are not ours: Python objects and other programs."""
