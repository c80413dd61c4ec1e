PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt

.PHONY: run test test-slow test-compose bench

run: .venv/installed
	$(BIN)/humor up --demo

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

test-slow: .venv/installed-test
	$(BIN)/pytest -m slow --capture=no

test-compose: .venv/installed-test
	$(BIN)/pytest tests/e2e --compose

# BENCH names the benchmarks to run. Without it, all run.
bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(BENCH)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@
