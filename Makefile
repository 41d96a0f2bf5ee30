PYTHON ?= python3
# For another build of torch, set TORCH, or install it into .venv first.
TORCH ?= torch==2.13.0
TESTS ?= tests
JOBS ?= auto
BIN := .venv/bin

.PHONY: demo test test-all lint bench clean

demo: .venv/.product
	$(BIN)/situated demo

test: .venv/.dev
	$(BIN)/pytest -q -n $(JOBS) --ignore tests/extras

test-all: .venv/.extras
	$(BIN)/pytest -q -n $(JOBS) $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports --no-cache

bench: .venv/.product
	$(BIN)/pip install --quiet --editable '.[onnx,mujoco]'
	$(BIN)/python benchmarks/cartpole.py
	$(BIN)/python benchmarks/onnx_loop.py

clean:
	rm -rf .venv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "situated needs Python 3.11 or newer: make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dask,dev,learn,onnx,openpi]'
	@touch $@ .venv/.product

.venv/.extras: .venv/.dev
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[sb3,mujoco,video]' control
	@touch $@
