PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := outputs/demo-$(shell date +%Y-%m-%d-%H%M%S)

.PHONY: demo test test-all lint

demo: $(VENV)/installed
	$(BIN)/thyroid-dl train experiment=demo output=$(DEMO)/run
	$(BIN)/thyroid-dl evaluate run=$(DEMO)/run output=$(DEMO)/scores
	@echo "Open $(DEMO)/scores/report.html in a browser."

# Tests run a process to a core, so each keeps to one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

test: lint
	$(PYTEST) -m 'not slow'

test-all: lint
	$(PYTEST)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --no-compile --editable '.[dev]'
	touch $@
