PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/installed
	$(BIN)/emotorch train output=outputs/demo overwrite=true
	$(BIN)/python -c "import pathlib, emotorch.data.synthetic as s; s.write_corpus(pathlib.Path('outputs/new-voice'), speakers=1, takes=1, seed=1)"
	$(BIN)/emotorch extract outputs/new-voice --features utterance59 -o outputs/features.csv
	$(BIN)/emotorch predict outputs/demo outputs/new-voice

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadgroup

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/installed
