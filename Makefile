PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt
# The tests of the shared lab fill one process, and all the others about as much again.
PYTEST_PROCESSES ?= 2
PYTEST := $(BIN)/pytest --numprocesses $(PYTEST_PROCESSES) --dist loadgroup
# djlint reads its settings from pyproject.toml. js-beautify reads .editorconfig, which has no key for braces.
DJLINT := $(BIN)/python -m djlint webapp/templates
JS_BEAUTIFY := $(BIN)/js-beautify --editorconfig --brace-style collapse,preserve-inline

.PHONY: run test check-ruff check-pages check-types check-imports check-pytest
.PHONY: format-pages test-quick test-slow test-compose fuzz bench

run: .venv/installed
	$(BIN)/humor up --demo

# The checks run side by side. Each runs to its end, and any failure fails the whole.
test: .venv/installed-test
	@$(MAKE) --no-print-directory --jobs --keep-going check-ruff check-pages check-types check-imports check-pytest

check-ruff: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

check-pages: .venv/installed-test
	$(DJLINT) --check
	for script in webapp/static/*.js; do $(JS_BEAUTIFY) $$script | diff -u $$script - || exit; done
	@! grep -nE '.{201}' webapp/templates/*.html || { echo 'Break up these lines of over 200 characters.'; exit 1; }

check-types: .venv/installed-test
	$(BIN)/mypy

check-imports: .venv/installed-test
	$(BIN)/lint-imports --no-logo

check-pytest: .venv/installed-test
	$(PYTEST)

# djlint ends with status 1 when it has changed a file.
format-pages: .venv/installed-test
	$(DJLINT) --reformat --quiet || $(DJLINT) --check
	$(JS_BEAUTIFY) --replace webapp/static/*.js

test-quick: .venv/installed-test
	$(PYTEST) -m 'not slow and not servers'

test-slow: .venv/installed-test
	$(BIN)/pytest -m slow --capture=no

test-compose: .venv/installed-test
	$(BIN)/pytest tests/e2e --compose

# FUZZ names the targets, and each runs for FUZZ_SECONDS. An input that breaks one is left in .fuzz.
FUZZ ?= readers xml cells classes pairing settings spec
FUZZ_SECONDS ?= 600
fuzz: .venv/installed-fuzz
	for target in $(FUZZ); do $(BIN)/python -m tests.fuzz $$target -max_total_time=$(FUZZ_SECONDS) || exit; done

# BENCH names the benchmarks to run. Without it, all run.
bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(BENCH)

# TORCH_INDEX_URL chooses torch's build. Its dependencies still come from pip's usual index.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX_URL),$(INSTALL) --no-deps --index-url '$(TORCH_INDEX_URL)' torch)
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@
