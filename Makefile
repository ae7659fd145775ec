PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install teacher sevennet starter

demo: install
	$(BIN)/catflow demo

test: .venv/.dev
	$(BIN)/catflow setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

teacher: .venv/.teacher

sevennet: .venv/.sevennet

starter: teacher
	PATH="$(CURDIR)/$(BIN):$$PATH" tools/build_starter.sh build/starter

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# nequix requires CUDA JAX, which labelling on a CPU does not need.
.venv/.teacher: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[teacher]"
	$(BIN)/python -m pip install --quiet --no-deps "nequix>=0.4.5,<0.5"
	touch $@

# For the tests with a real outside model, which are skipped without it. torch is the tested release.
.venv/.sevennet: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[sevennet]" "torch==2.13.0"
	touch $@

.venv/.dev: .venv/.teacher
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
