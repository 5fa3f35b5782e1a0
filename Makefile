# Each target sets up what it needs in .venv. Choose the interpreter with `make PYTHON=python3.11 …`.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PACKAGES := api apps data estimators exported layers metrics models runner

.PHONY: demo test test-newest test-slow test-all test-exhaustive lint reference benchmark rescore

demo: $(VENV)/.installed
	$(BIN)/objectwise demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=loadfile

# What a newcomer's `pip install` gets: the newest Python that TensorFlow supports, and no constraints.
# It installs the last commit, from git.
NEWEST_PYTHON ?= python3.14
test-newest:
	$(NEWEST_PYTHON) -m venv --clear build/newest
	build/newest/bin/python -m pip install --quiet --no-compile 'git+file://$(CURDIR)' pytest hypothesis
	TFDS_DATA_DIR=build/newest/tfds build/newest/bin/objectwise rc train --run_dir=build/newest/run --steps=20 \
		--config.train_examples=256 --config.validation_examples=8
	build/newest/bin/objectwise rc export --run_dir=build/newest/run --output=build/newest/export
	build/newest/bin/objectwise rc evaluate --model=build/newest/export --examples=8
	build/newest/bin/python -m pytest -q $(patsubst %,tests/data/readers/test_%.py,download playback scientific_images)

# These two need git, gcc and Bazel 7 as well. They install the last commit, not uncommitted changes.
test-slow: $(VENV)/.installed-jax
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=worksteal -m 'slow and not exhaustive'

# `test` and `test-slow` in one session, which share their trained models.
test-all: $(VENV)/.installed-jax
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=worksteal -m 'not exhaustive' --durations=20

# Every app on two devices, on two workers, resumed, and on a user's data. Each case compiles anew.
test-exhaustive: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=worksteal -m exhaustive --optimise-graphs

# mypy finds the package through a link.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing && ln -sfn ../.. build/typing/objectwise
	cd build/typing && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --explicit-package-bases \
		$(PACKAGES:%=-p objectwise.%) -p objectwise.benchmarks -m objectwise -m objectwise.docs.reference

# Writes docs/reference/ from the docstrings.
reference: $(VENV)/.installed
	$(BIN)/python -m docs.reference

# For these two, add MNIST_DIR=FOLDER where TFDS cannot download MNIST.
benchmark: $(VENV)/.installed
	$(BIN)/python -m benchmarks.speed $(MNIST_DIR:%=--mnist_dir=%)
	$(BIN)/python -m benchmarks.streaming
	$(BIN)/python -m benchmarks.start_up
	$(BIN)/python -m benchmarks.slot_search
	$(BIN)/python -m benchmarks.iodine_step
	$(BIN)/python -m benchmarks.large_picture

rescore: $(VENV)/.installed
	$(BIN)/python -m benchmarks.rescore $(MNIST_DIR:%=--mnist_dir=%)

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Objectwise needs Python 3.11 or later.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.py constraints.txt | $(BIN)/python
	@echo "Installing Objectwise and TensorFlow into $(VENV). This takes a few minutes."
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: setup.py constraints.txt | $(BIN)/python
	@echo "Installing Objectwise, TensorFlow and the tools for development into $(VENV). This takes a few minutes."
	$(INSTALL) --editable '.[dev]'
	touch $(VENV)/.installed $@

$(VENV)/.installed-jax: $(VENV)/.installed-dev
	$(INSTALL) jax
	touch $@
