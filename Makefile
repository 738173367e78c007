# Each target sets up what it needs: .venv for Python, and .tools for other programs.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test format docs bench test-lowest test-live test-interop clean

demo: .venv/installed
	@$(BIN)/reach-manifest demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n auto

format: .venv/installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

docs: .venv/installed-dev
	$(BIN)/python docs/generate.py
	$(BIN)/python -m reach_manifest.authoring.lint.reference docs/rules.md

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ONLY)

# The oldest version of each dependency that pyproject.toml allows, with today's test tools.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/lowest
	$(BIN)/uv pip compile --quiet --python .tools/lowest --resolution lowest-direct --no-deps \
		--extra all pyproject.toml >.tools/lowest.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python .tools/lowest \
		--constraint .tools/lowest.txt --editable ".[dev]"
	.tools/lowest/bin/pytest -q -n auto

test-live: .venv/installed-dev
	sh tests/live/setup.sh .tools/live
	PATH="$$PATH:$(CURDIR)/.tools/live/llama/bin" REACH_LIVE_MODEL=$(CURDIR)/.tools/live/smol.gguf \
		$(BIN)/pytest -q -m live

test-interop: .venv/installed-dev
	bash tests/interop/run.sh .tools/interop

clean:
	rm -rf .venv .tools

# uv installs in seconds what takes pip minutes.
.venv/bin/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/installed: pyproject.toml | .venv/bin/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | .venv/bin/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	@touch $@ .venv/installed
