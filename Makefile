PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
FREEZER := .tools/freezer

.PHONY: test unit e2e test-dist golden lint demo bench trials soak dist docs

$(READY): setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

test: $(READY)
	$(BIN)/python -m tests.support.programs
	$(BIN)/pytest -n 3 --dist loadfile --durations=15 --ignore tests/integration/test_dist.py $(ARGS)

unit: $(READY)
	$(BIN)/pytest -n 2 tests/unit $(ARGS)

e2e: $(READY)
	$(BIN)/python -m tests.support.programs
	tests/node/with-cluster $(BIN)/pytest -n 3 --dist loadgroup --durations=15 tests/e2e $(ARGS)

golden: $(READY)
	KUBECTL_OP_TEST_UPDATE=1 $(BIN)/pytest tests/unit/test_transcripts.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(READY)
	$(BIN)/python -m tests.support.demo

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

trials: $(READY)
	$(BIN)/python -m benchmarks.trials $(ARGS)

soak: $(READY)
	$(BIN)/python -m benchmarks.soak_exporter $(ARGS)

$(FREEZER)/.installed: setup.cfg packaging/environment.yml packaging/install.sh
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix $(abspath $(FREEZER)) --file packaging/environment.yml
	packaging/install.sh $(abspath $(FREEZER))/bin/python
	touch $@

dist: $(FREEZER)/.installed
	$(FREEZER)/bin/python packaging/freeze.py
	$(FREEZER)/bin/python packaging/manifests.py

test-dist: $(READY) dist
	$(BIN)/pytest -n 2 tests/integration/test_dist.py $(ARGS)

docs: $(READY)
	$(BIN)/python -m tests.support.reference > docs/reference/commands.md
	$(BIN)/python -m tests.support.picture > docs/live-view.svg
