PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: help demo test chaos lint up bench lock

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-6s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/installed ## Stream a real year of receipts, with no servers
	$(VENV)/bin/streamminer demo

test: lint ## Check the code, then test it against real Kafka and Redis
	$(VENV)/bin/pytest -q -n 2 --dist loadfile

chaos: $(VENV)/installed ## Put real servers and processes through every fault, under load
	CHAOS=1 $(VENV)/bin/pytest -q tests/chaos

lint: $(VENV)/installed ## Check style, types and the direction of imports
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

up: $(VENV)/installed ## Start Kafka, Redis and the pipeline, and feed it
	services/up

bench: $(VENV)/installed ## Time streamminer beside its peers
	benchmarks/run $(ARGS)

lock: $(VENV)/installed ## Pin the dependencies in requirements.txt again
	$(VENV)/bin/python -m pip install -q uv
	$(VENV)/bin/uv pip compile -q pyproject.toml --extra test --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make lock' -o requirements.txt

$(VENV)/installed: requirements.txt pyproject.toml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q -c requirements.txt -e '.[test]'
	touch $@
