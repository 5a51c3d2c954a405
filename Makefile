PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/app.stamp
	$(BIN)/python app.py

test: .venv/dev.stamp
	$(BIN)/pytest

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/app.stamp: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e .
	touch $@

.venv/dev.stamp: .venv/app.stamp
	$(BIN)/pip install -e ".[dev]"
	touch $@
