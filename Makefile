PYTHON ?= python3
PORT ?= 8000
TORCH ?= torch==2.13.0
TESTS ?= --numprocesses 3 --dist worksteal
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo install test test-chronos test-lowest lint

demo: install
	$(BIN)/meltemi demo --port $(PORT)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest $(TESTS)

# Not part of `test`: it installs torch, and fetches the model's weights.
test-chronos: .venv/installed-dev
	$(BIN)/pip install --quiet $(TORCH)
	$(INSTALL) ".[chronos]"
	$(BIN)/pytest tests/pretrained/test_chronos.py

# Not part of `test`: it runs the suite on the lowest release that pyproject.toml allows of each dependency.
test-lowest:
	$(PYTHON) -m venv --clear .venv/lowest
	$(PYTHON) -c 'import tomllib; needs = tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]; \
		print(*(need.replace(">=", "==") for need in needs), sep="\n")' > .venv/lowest/bounds.txt
	.venv/lowest/bin/pip install --quiet --requirement .venv/lowest/bounds.txt --editable ".[dev]"
	.venv/lowest/bin/pytest $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
