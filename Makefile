# Needs only Python 3.14 and make: uv goes into .tools, and the locked dependencies into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked

.PHONY: demo test lint

demo: $(UV)
	$(RUN) --no-dev wenda demo

test: $(UV)
	$(RUN) pytest -n 2

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.8"
