PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
export PATH := $(BIN):$(PATH)

.PHONY: run test test-all lint install imports types source-tree

run: $(INSTALLED)  ## the whole pipeline; on the sample while data/ has nothing else
	test -d data || $(BIN)/fewword init .
	$(BIN)/fewword run

PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test: $(INSTALLED)
	$(PYTEST) -m "not slow"

test-all: $(INSTALLED)  ## also schedules, faults, Ray and the team set-up, which needs PostgreSQL installed
	$(PYTEST)

lint: imports types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

install: $(INSTALLED)

# Nearly a third of the libraries' source, of which fewword imports next to nothing.
UNUSED := /(tests|transformers/models|ray/(rllib|data|serve|tune|train|llm)|torch/testing/_internal)/

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python scripts/install_torch.py
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 -x '$(UNUSED)' $(VENV)/lib || true  # a few libraries ship files that do not compile
	touch $@

# flows/ and tasks/ install as fewword.flows and fewword.tasks. The checkers read folders, so they get that layout.
source-tree: $(INSTALLED)
	rm -rf build/check && mkdir -p build/check
	cp -Rp src/fewword benchmarks scripts build/check/
	cp -Rp flows tasks build/check/fewword/

imports: source-tree
	cd build/check && $(BIN)/lint-imports ../../pyproject.toml --no-cache --no-logo

MYPY_CACHE ?= $(abspath .mypy_cache)
types: source-tree
	cd build/check && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir $(MYPY_CACHE) fewword benchmarks scripts
