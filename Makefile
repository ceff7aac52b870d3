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
lowest: lowest-without-torch .venv-lowest/installed
	.venv-lowest/bin/python tests/lowest/with_torch.py

lowest-without-torch: .venv-lowest/without-torch
	.venv-lowest/bin/python tests/lowest/without_torch.py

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

# Lets the environment in the target's folder use whatever it lacks from .venv, so that torch is installed once.
LAY_OVER_VENV = echo "import site; site.addsitedir('$$(cd .venv/lib/python*/site-packages && pwd)')" \
	> "$$(echo $(@D)/lib/python*/site-packages)/shared.pth"

# The older PettingZoo and Gymnasium that RLlib and AgileRL pin.
.venv-pinned/installed: .venv/developing requirements-pinned.txt
	$(PYTHON) -m venv .venv-pinned
	$(LAY_OVER_VENV)
	.venv-pinned/bin/python $(PIP) -r requirements-pinned.txt
	touch $@

# This much needs nothing from .venv, so the two can be installed at the same time.
.venv-lowest/without-torch: pyproject.toml tests/lowest/pins.py
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) tests/lowest/pins.py > .venv-lowest/pins.txt
	.venv-lowest/bin/python $(PIP) --no-compile $$(grep -v -e '^torch=' -e '^sb3-contrib=' .venv-lowest/pins.txt)
	.venv-lowest/bin/python $(PIP) --no-deps -e .
	touch $@

.venv-lowest/installed: .venv-lowest/without-torch .venv/developing | lowest-without-torch
	$(LAY_OVER_VENV)
	.venv-lowest/bin/python $(PIP) --no-compile -r .venv-lowest/pins.txt
	touch $@
