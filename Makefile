PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 2
PYTEST := $(BIN)/python -m tests.isolated -n $(WORKERS) --dist=loadfile --no-loadscope-reorder

.PHONY: install demo test test-slow test-install test-release lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	@touch $@

demo: install
	$(BIN)/grounding demo -o out/demo

test: .venv/installed-dev
	$(PYTEST) -m "not slow and not release" $(TESTS)

test-slow: .venv/installed-dev
	$(PYTEST) -m "slow and not release" $(TESTS)

test-install: .venv/installed-dev
	$(BIN)/python -m tests.installs wheel
	$(BIN)/python -m pytest tests/results/with_datumaro.py

test-release: .venv/installed-dev
	$(PYTEST) -m release $(TESTS)
	$(BIN)/python -m tests.installs git oldest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
