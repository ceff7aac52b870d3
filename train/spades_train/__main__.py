"""`python -m spades_train` is the `spades` command, in the form that torchrun takes."""

import runpy

runpy.run_module("spades_app")
