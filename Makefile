# Every target sets itself up: uv goes into .tools/, the project into .venv/.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo test lint setup

demo: $(UV)
	$(UV) sync --inexact --no-dev --python .tools/bin/python
	@$(BIN)/ibl run demo

test: setup
	$(BIN)/pytest -n 2

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(UV)
	$(UV) sync --inexact --python .tools/bin/python

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet --disable-pip-version-check uv
