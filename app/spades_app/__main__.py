"""`python -m spades_app` is the `spades` command."""

from spades_app.cli import main

main()
