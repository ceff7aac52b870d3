"""Matches and tournaments on duplicate deals."""
