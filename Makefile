BIN := .venv/bin
VERSION := $(shell cat .python-version)
IS_VERSION := -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))' 2>/dev/null
PYTHON ?= $(shell for python in python$(VERSION) python3; do $$python $(IS_VERSION) && echo $$python && break; done)
NO_PYTHON := scanpath3d needs Python $(VERSION), the newest that projectaria-tools is built for. \
	Run 'uv python install $(VERSION)' or 'pyenv install $(VERSION)', or name yours: make PYTHON=/path/to/python$(VERSION)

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

.venv/installed: pyproject.toml constraints.txt .python-version
	@test -x $(BIN)/python || test -n "$(PYTHON)" || { echo "$(NO_PYTHON)"; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/python $(IS_VERSION) || { echo ".venv does not hold Python $(VERSION). Delete it, and run make again."; exit 1; }
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
