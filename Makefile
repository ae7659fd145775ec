PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install teacher

demo: install
	$(BIN)/catflow demo

test: .venv/.dev
	$(BIN)/catflow setup
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

teacher: .venv/.teacher

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# nequix requires CUDA JAX, which labelling on a CPU does not need.
.venv/.teacher: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[teacher]"
	$(BIN)/python -m pip install --quiet --no-deps "nequix>=0.4.5,<0.5"
	touch $@

.venv/.dev: .venv/.teacher
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
