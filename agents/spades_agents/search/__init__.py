"""Bots that think by playing out deals of the hidden cards."""
