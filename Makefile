PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: test lint demo bench dist docs

$(READY): setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	touch $@

test: $(READY)
	$(BIN)/python -m tests.support.programs
	$(BIN)/pytest -n 3 --dist loadfile --durations=15 $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(READY)
	$(BIN)/python -m tests.support.demo

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

dist: $(READY)
	$(BIN)/python packaging/freeze.py
	$(BIN)/python packaging/manifests.py

docs: $(READY)
	$(BIN)/python -m tests.support.reference > docs/commands.md
