PYTHON ?= python3
# For another build of torch, set TORCH, or install it into .venv first.
TORCH ?= torch==2.13.0
TESTS ?= tests
JOBS ?= auto
PYTHONS ?= $(PYTHON)
# A folder with the published robots that docs/speed.md names. Without it, only the bundled one is timed.
ROBOTS ?= $(wildcard ../shared/data/robots)
BIN := .venv/bin

.PHONY: demo test test-all test-install lint reference bench hunt clean

demo: .venv/.demo
	@mkdir -p runs/demo
	$(BIN)/situated demo >runs/demo/experiments.txt & \
	  $(BIN)/situated scan quadruped -o runs/demo/scan --overwrite && wait $$!
	@echo; sed -n '/^published and measured/,$$p' runs/demo/experiments.txt

# Each core has a worker of its own, so further threads would only spin.
test test-all: export OPENBLAS_NUM_THREADS = 1
test test-all: export POLARS_MAX_THREADS = 1

test: .venv/.dev
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal --ignore tests/extras -m "not slow"

test-all: .venv/.extras
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal $(TESTS)

test-install:
	tools/test-install.sh $(PYTHONS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports --no-cache

reference: .venv/.dev
	$(BIN)/python tools/study_reference.py

bench: .venv/.product .venv/.peers
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[logs,onnx,mujoco]' control mcap-ros2-support
	$(BIN)/python benchmarks/throughput.py .venv/peers/bin/python
	$(BIN)/python benchmarks/plants.py
	$(BIN)/python benchmarks/robots.py $(ROBOTS)
	$(BIN)/python benchmarks/scan.py $(ROBOTS)
	$(BIN)/python benchmarks/decisions.py
	$(BIN)/python benchmarks/logs.py
	$(BIN)/python benchmarks/intervals.py
	$(BIN)/python benchmarks/scale.py

hunt: .venv/.hunt
	.venv/hunt/bin/python -W ignore tools/hunt/hunt.py

clean:
	rm -rf .venv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "situated needs Python 3.11 or newer: make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[mujoco,onnx]'
	@touch $@ .venv/.product

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dask,dev,learn,logs,onnx,openpi]'
	@touch $@ .venv/.product

.venv/.extras: .venv/.dev
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[sb3,mujoco,video]' box2d control envpool
	@touch $@ .venv/.demo

.venv/.hunt: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv .venv/hunt
	.venv/hunt/bin/pip install --quiet --editable '.[mujoco]' gym-pusht 'pymunk<7' gymnasium-robotics highway-env dm_control shimmy box2d
	@touch $@

.venv/.peers: | $(BIN)/pip
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet envpool jax 'gymnasium[mujoco]' onnxruntime
	@touch $@
