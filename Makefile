# `make demo` and `make test` set up all that they need in .venv, given Python 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
# Container images often set it, and then every worker process compiles all our source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint clean

# With mediump off, the only f16 arithmetic is what the shaders themselves declare.
demo: .venv/installed
	@$(BIN)/fossil-db compare "builtin mediump=off mad16=off" "builtin mediump=off"

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal $(PYTEST_ARGS)

quick: .venv/installed-dev
	$(BIN)/pytest --quick --quiet -rfEs --numprocesses auto --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf .venv .deps dist

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	@touch $@ .venv/installed
