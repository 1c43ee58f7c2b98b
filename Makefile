PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench-throughput

demo: .venv/.installed
	@$(BIN)/sickbay demo

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench-throughput: .venv/bench/.installed
	@.venv/bench/bin/python benchmarks/throughput.py $(ARGS)

.venv/bench/.installed: pyproject.toml
	$(PYTHON) -m venv .venv/bench
	.venv/bench/bin/pip install --quiet --editable '.[bench-streams]'
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/.installed
