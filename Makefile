BIN := .venv/bin
# projectaria-tools has wheels up to Python 3.12, and Zarr 3 needs 3.11.
PYTHON ?= $(shell for python in python3 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null && echo $$python && break; done)

CAFE ?= examples/cafe
EYENAVGS ?= examples/eyenavgs

.PHONY: pretrained report test test-slow lint bench install ui

report: install
	. ./env.sh && scanpath3d run

test: install
	$(BIN)/pytest

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks

pretrained: install
	$(BIN)/python -m benchmarks.pretrained train --cafe $(CAFE) --eyenavgs $(EYENAVGS)
	$(BIN)/python -m benchmarks.pretrained score --cafe $(CAFE) --eyenavgs $(EYENAVGS) $(if $(HOLOLENS),--hololens $(HOLOLENS))

ui: install
	. ./env.sh && dagster-webserver --host 127.0.0.1

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@test -x $(BIN)/python || test -n "$(PYTHON)" || { echo "scanpath3d needs Python 3.11 or 3.12, for which projectaria-tools has wheels. Install one, or run: make PYTHON=/path/to/python3.12"; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
