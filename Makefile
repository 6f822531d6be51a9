PYTHON ?= python3
BIN := .venv/bin
# Extras that the tests exercise.
EXTRAS := deep,cluster,onnx,tensorboard,minatar,atari,minari

.PHONY: run test lint clean

run: .venv/.run
	$(BIN)/qlearn train --figures figures

test: lint
	$(BIN)/pytest -q -n auto

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf .venv .mypy_cache .ruff_cache .pytest_cache .hypothesis

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# Dependency groups need pip 25.1.
.venv/.test: pyproject.toml Makefile | $(BIN)/python
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e ".[$(EXTRAS)]" --group dev
	touch $@
