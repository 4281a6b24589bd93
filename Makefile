PYTHON ?= python3
PORT ?= 8000
TORCH ?= torch==2.13.0
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo install test test-chronos lint

demo: install
	$(BIN)/meltemi demo --port $(PORT)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal

# Not part of `test`: it installs torch, and fetches the model's weights.
test-chronos: .venv/installed-dev
	$(BIN)/pip install --quiet $(TORCH)
	$(INSTALL) ".[chronos]"
	$(BIN)/pytest tests/pretrained/test_chronos.py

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
