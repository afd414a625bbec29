PYTHON ?= python3
BIN := .venv/bin
BUILD_INPUTS := pyproject.toml setup.py $(wildcard $(addprefix src/fourfold/kernels/*.,pyx pxd h))

.PHONY: demo test test-quick lint test-sanitized test-clang test-arm test-installs test-oldest benchmark simulate clean

demo: .venv/has-base
	$(BIN)/fourfold evaluate examples/breast_cancer.csv --label malignant --score full

test: .venv/has-test
	$(BIN)/pytest

test-quick: .venv/has-test
	$(BIN)/pytest -n auto -m "not (spark or browser or simulation or slow)"

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-sanitized: .venv/has-dev
	sh .ci/sanitized.sh $(BIN)/python

test-clang: .venv/has-dev
	sh .ci/clang.sh $(BIN)/python

test-arm: .venv/has-dev
	sh .ci/arm.sh $(BIN)/python

test-installs: .venv/has-dev
	sh .ci/installs.sh $(BIN)/python

test-oldest:
	sh .ci/versions.sh $(PYTHON) oldest

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks.speed

simulate: .venv/has-base
	$(BIN)/python -m benchmarks.simulate

clean:
	rm -rf .venv build dist src/*.egg-info src/fourfold/kernels/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
