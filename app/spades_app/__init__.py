"""The `spades` command, and the table in the browser."""
