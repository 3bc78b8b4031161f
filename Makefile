PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: run test lint openapi bench

run: .venv/.runs
	$(BIN)/shrinkage serve $(ARGS)

test: .venv/.tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/.runs
	$(BIN)/python -c "from service.api.app import print_document; print_document()" > openapi/openapi.json

bench: .venv/.tests
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.runs: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/.tests: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[dev,s3]"
	touch $@ .venv/.runs
