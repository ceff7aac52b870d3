"""Deals of the hidden cards, and what a move is worth on them."""
