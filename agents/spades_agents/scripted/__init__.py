"""The bots that follow written rules."""
