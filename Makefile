# Each target installs what it needs into .venv. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
ifndef RUN
RUN := runs/$(shell date +%Y%m%d-%H%M%S)
endif

.PHONY: install train test lint browser bench soak

install: .venv/installed

train: .venv/installed
	$(BIN)/spades train --out "$(RUN)" $(ARGS)
	$(BIN)/spades arena "$(RUN)" hard-scripted normal easy --games 2000 --rules "$(RUN)"
	@echo 'hard is as it was. To make this policy hard: $(BIN)/spades export "$(RUN)" --as-hard'

test:
	$(MAKE) --jobs 3 lint browser .venv-pinned/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -rs -n 2 --dist worksteal

lint: .venv/developing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Needs no root. With no browser, the tests of the table's page are skipped, and say so.
browser: .venv/developing
	@[ -n "$$SPADES_BROWSER$$(command -v chromium || command -v chromium-browser || command -v google-chrome)" ] \
		|| $(BIN)/playwright install --no-shell chromium \
		|| echo "NO BROWSER: the table's page will not be tested. Install Chromium, or set SPADES_BROWSER" >&2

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

# The older PettingZoo and Gymnasium that RLlib and AgileRL pin, laid over .venv.
.venv-pinned/installed: .venv/developing requirements-pinned.txt
	$(PYTHON) -m venv .venv-pinned
	echo "import site; site.addsitedir('$$(cd .venv/lib/python*/site-packages && pwd)')" \
		> "$$(echo .venv-pinned/lib/python*/site-packages)/shared.pth"
	.venv-pinned/bin/python $(PIP) -r requirements-pinned.txt
	touch $@
