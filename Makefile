PYTHON ?= python3
BIN := .venv/bin
BUILD_INPUTS := constraints.txt pyproject.toml setup.py $(wildcard $(addprefix src/fourfold/kernels/*.,pyx pxd h))

.PHONY: demo test test-quick lint docs wheels test-windows test-sanitized test-clang test-arm test-installs test-oldest test-newest benchmark simulate clean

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

docs: .venv/has-docs
	$(BIN)/mkdocs build --strict --site-dir build/site

# PLATFORMS="linux-64 win-64" builds only those.
wheels: .venv/has-wheels
	$(BIN)/python .ci/wheels.py $(PLATFORMS)

test-windows: PLATFORMS = win-64
test-windows: wheels
	bash .ci/windows.sh $(BIN)/python

test-sanitized: .venv/has-dev
	sh .ci/sanitized.sh $(BIN)/python

test-clang: .venv/has-dev
	sh .ci/clang.sh $(BIN)/python

test-arm: PLATFORMS = linux-aarch64
test-arm: wheels
	sh .ci/arm.sh $(BIN)/python

test-installs: wheels
	sh .ci/installs.sh $(BIN)/python

test-oldest test-newest:
	sh .ci/versions.sh $(PYTHON) $(@:test-%=%)

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks.speed

simulate: .venv/has-base
	$(BIN)/python -m benchmarks.simulate

clean:
	rm -rf .venv build dist src/*.egg-info src/fourfold/kernels/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

# As variables, the constraints reach the build's own environment too: the first in an old pip, the second in a new one.
.venv/has-%: $(BUILD_INPUTS) | $(BIN)/python
	PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt \
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@ $(if $(filter dev,$*),.venv/has-test)

# These extras are tools, and need no build of the package.
.venv/has-docs .venv/has-wheels: .venv/has-%: constraints.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["$*"], sep="\n")' >$@.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --requirement $@.txt
	@touch $@
