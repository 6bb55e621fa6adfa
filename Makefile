PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
export PATH := $(BIN):$(PATH)

.PHONY: run test lint install imports types source-tree

run: $(INSTALLED)  ## the whole pipeline; on the sample while data/ has nothing else
	test -d data || $(BIN)/fewword init .
	$(BIN)/fewword run

test: $(INSTALLED)
	$(BIN)/pytest

lint: imports types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python scripts/install_torch.py
	$(BIN)/pip install --quiet --editable '.[dev]'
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
