# Each target installs what it needs into .venv. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
ifndef RUN
RUN := runs/$(shell date +%Y%m%d-%H%M%S)
endif

.PHONY: install train test lint docs browser lowest lowest-without-torch bench soak

install: .venv/installed

train: .venv/installed
	$(BIN)/spades train --out "$(RUN)" $(ARGS)
	$(BIN)/spades arena "$(RUN)" hard-scripted normal easy --games 2000 --rules "$(RUN)"
	@echo 'hard is as it was. To make this policy hard: $(BIN)/spades export "$(RUN)" --as-hard'

test:
	$(MAKE) --jobs 4 lint docs browser lowest .venv-pinned/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -rs -n 2 --dist worksteal

lint: .venv/developing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Builds the manual into site/. Any warning, such as a broken link, fails the build.
docs: .venv/developing
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Needs no root. With no browser, the tests of the table's page are skipped, and say so.
browser: .venv/developing
	@[ -n "$$SPADES_BROWSER$$(command -v chromium || command -v chromium-browser || command -v google-chrome)" ] \
		|| $(BIN)/playwright install --no-shell chromium \
		|| echo "NO BROWSER: the table's page will not be tested. Install Chromium, or set SPADES_BROWSER" >&2

# Imports and plays on the lowest version of every dependency that pyproject.toml allows.
lowest: lowest-without-torch .venv-lowest-torch/installed
	.venv-lowest-torch/bin/python tests/lowest/with_torch.py

lowest-without-torch: .venv-lowest/played

bench: .venv/developing
	$(BIN)/python benchmarks/run.py

soak: .venv/installed
	$(BIN)/python tests/soak.py 1000000

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) -c constraints.txt -e '.[all]'
	touch $@

.venv/developing: .venv/installed requirements-dev.txt
	$(BIN)/python $(PIP) -c constraints.txt -r requirements-dev.txt
	touch $@

# Lets the environment in the target's folder use whatever it lacks from some others, so that torch is installed once.
lay_over = for venv in $(1); do echo "import site; site.addsitedir('$$(cd $$venv/lib/python*/site-packages && pwd)')"; done \
	> "$$(echo $(@D)/lib/python*/site-packages)/shared.pth"

# The older PettingZoo and Gymnasium that RLlib and AgileRL pin.
.venv-pinned/installed: .venv/developing requirements-pinned.txt
	$(PYTHON) -m venv .venv-pinned
	$(call lay_over,.venv)
	.venv-pinned/bin/python $(PIP) -r requirements-pinned.txt
	touch $@

# Installed as the manual says for a server that only plays. It needs nothing from .venv, so both can install at once.
.venv-lowest/installed: pyproject.toml tests/lowest/pins.py app/spades_app/without_training.py
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) tests/lowest/pins.py > .venv-lowest/pins.txt
	.venv-lowest/bin/python $(PIP) --no-deps -e .
	.venv-lowest/bin/python -m spades_app.without_training all open-spiel > .venv-lowest/playing.txt
	.venv-lowest/bin/python $(PIP) --no-compile --no-warn-conflicts -c .venv-lowest/pins.txt -r .venv-lowest/playing.txt
	touch $@

.venv-lowest/played: .venv-lowest/installed $(shell find spades_env agents train app tests/lowest -name '*.py')
	.venv-lowest/bin/python tests/lowest/without_torch.py
	touch $@

# The same packages with the trainer's. They go in a second environment, so that the first never has torch.
.venv-lowest-torch/installed: .venv-lowest/installed .venv/developing
	$(PYTHON) -m venv --clear --without-pip .venv-lowest-torch
	$(call lay_over,.venv-lowest .venv)
	.venv-lowest-torch/bin/python $(PIP) --no-compile -r .venv-lowest/pins.txt
	touch $@
