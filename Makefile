PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow test-install lint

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
	$(BIN)/python -m tests.isolated -m "not slow" $(TESTS)

test-slow: .venv/installed-dev
	$(BIN)/python -m tests.isolated -m slow $(TESTS)

test-install: .venv/installed-dev
	$(BIN)/python -m tests.installs
	$(BIN)/python -m pytest -q tests/results/with_datumaro.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
