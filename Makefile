PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --build-constraint constraints.txt
UPGRADE := --upgrade

.PHONY: demo test test-fast lint install constraints peers wheel-check

demo: .venv/.local
	$(BIN)/llmrank rerank examples/questions.jsonl --effort high

# Only two workers, since each holds models and starts threads. Idle OpenMP threads must not spin.
test: test-fast
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -m 'model or slow' --numprocesses 2 --dist worksteal

test-fast: install
	$(BIN)/pytest -m 'not model and not slow' --numprocesses auto --maxprocesses 8 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/.all

# Moves every pin to its newest release. With `UPGRADE=`, only pins that pyproject.toml rules out move.
constraints: .venv/.pip
	$(INSTALL) uv
	$(BIN)/python .ci/update_constraints.py $(UPGRADE)

# EXTRAS="serve ltr" tries those extras instead, each alone.
wheel-check: install
	rm -rf dist
	$(BIN)/python -m build --quiet --dependency-constraints-txt constraints.txt
	$(BIN)/python .ci/check_install.py dist/*.whl $(EXTRAS)

.venv/.pip: constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt pip
	touch $@

.venv/.local: .venv/.pip pyproject.toml
	$(INSTALL) --editable '.[local]'
	touch $@

.venv/.all: .venv/.pip pyproject.toml
	$(INSTALL) --editable '.[all]' --group dev
	touch $@ .venv/.local

# The rerankers that the benchmarks compare with. Their requirements conflict with llmrank's.
peers: .venv-peers/.ready

.venv-peers/.ready: eval/peers/requirements.txt eval/peers/constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --constraint eval/peers/constraints.txt --requirement $<
	.venv-peers/bin/pip install --quiet --no-deps blitzrank==0.1.0 llm-rankers==0.0.2 rank-llm==0.25.7
	touch $@
