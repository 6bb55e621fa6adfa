PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
UV_VERSION := 0.13.15
export PATH := $(BIN):$(PATH)
# Python compiles a module when it is first imported, and must keep the result: fewword starts many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all lint install lock

run: $(INSTALLED)  ## the whole pipeline; on the sample while data/ has nothing else
	test -d data || $(BIN)/fewword init .
	$(BIN)/fewword run

# Left in their own order, the long tests of the pipeline start early, and both workers end at about the same time.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test: $(INSTALLED)
	$(PYTEST) -m "not slow"

test-all: $(INSTALLED)  ## also the whole sample, schedules, faults, Ray and the team set-up, which needs PostgreSQL installed
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

install: $(INSTALLED)  ## the versions that uv.lock names

lock: $(BIN)/uv  ## bring uv.lock up to pyproject.toml; `make lock OPTIONS=--upgrade` also takes newer releases
	$(BIN)/uv lock $(OPTIONS)

$(INSTALLED): pyproject.toml uv.lock $(BIN)/uv
	$(BIN)/python scripts/install.py
	$(BIN)/python -c "import dvc.repo, gensim, mlflow, prefect, sklearn, torch"  # compiles the large libraries
	touch $@

$(BIN)/uv:
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv==$(UV_VERSION)
