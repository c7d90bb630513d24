# Every target sets itself up: uv goes into .tools/, the project into .venv/.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo quick test test-oldest lint coverage bench setup

# Two test processes share the cores, so a thread that waits must not spin.
test quick test-oldest coverage: export OMP_WAIT_POLICY = passive
test quick test-oldest coverage: export OPENBLAS_THREAD_TIMEOUT = 4

demo: $(UV)
	$(UV) sync --inexact --no-dev --python .tools/bin/python
	@$(BIN)/ibl run demo

test: setup
	$(BIN)/pytest -n 2 --dist worksteal

quick: setup
	$(BIN)/pytest -n 2 -m "not slow"

# The tests with each dependency at its lower bound. import-linter needs a newer rich than that.
test-oldest: $(UV)
	$(UV) venv --clear --python .tools/bin/python .venv-oldest
	$(UV) pip compile --quiet --python .venv-oldest --resolution lowest-direct --no-deps \
		pyproject.toml -o .venv-oldest/oldest.txt
	echo import-linter | $(UV) pip install --quiet --python .venv-oldest --excludes - \
		--constraints .venv-oldest/oldest.txt --group dev --editable .
	.venv-oldest/bin/pytest -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Compiled loops leave no trace, so the quickest of the core's tests run again as plain Python.
coverage: setup
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -n 2 --dist worksteal
	NUMBA_DISABLE_JIT=1 $(BIN)/coverage run -m pytest -n 2 ibl_core tests/ibl_core/test_small.py
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# A missed floor fails the target, but only after every benchmark has had its turn.
bench: $(UV)
	$(UV) sync --inexact --group bench --python .tools/bin/python
	@missed=0; for name in speed interfaces warehouse ingest learners; do \
		$(BIN)/python -m benchmarks.$$name || missed=1; \
	done; exit $$missed

setup: $(UV)
	$(UV) sync --inexact --python .tools/bin/python

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet --disable-pip-version-check uv
