PYTHON ?= python3
BIN := .venv/bin

# What test-oldest and test-x86 run, unless ARGS names other tests.
KERNEL_TESTS := $(or $(ARGS),tests/kernels tests/encodings tests/files/test_corpus.py)
KERNEL_TEST_TOOLS := hypothesis pyarrow pytest
OLDEST := numba==0.61.0 llvmlite==0.44.0 numpy==2.0.0
OLDEST_ENV ?= .venv-oldest
X86_ENV ?= .venv-x86
X86_CPUS ?= avx2 sse4

.PHONY: demo test test-oldest test-x86 lint wheel fuzz bench

demo: .venv/with-bench
	$(BIN)/python -m bench.demo

test: lint
	$(BIN)/pytest -n 2
	$(MAKE) wheel

test-oldest: $(OLDEST_ENV)/installed
	NUMBA_CACHE_DIR=$(OLDEST_ENV)/kernels $(OLDEST_ENV)/bin/python -m pytest $(KERNEL_TESTS)

test-x86: $(X86_CPUS:%=test-x86-%)

test-x86-%: $(X86_ENV)/installed
	NUMBA_CACHE_DIR=$(X86_ENV)/kernels .ci/x86 run $(X86_ENV) $* -m pytest $(KERNEL_TESTS)

lint: .venv/with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/with-test
	$(BIN)/pytest -m slow tests/test_package.py

fuzz: .venv/with-test
	$(BIN)/python -m tests.fuzz --cases 200000

bench: .venv/with-bench
	$(BIN)/python -m bench $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each of these empty files records an install, which a newer pyproject.toml repeats.
.venv/with-bench: EXTRAS := bench
.venv/with-test: EXTRAS := bench,test
.venv/with-test: .venv/with-s3
.venv/with-bench .venv/with-test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$(EXTRAS)]"
	touch $@

# s3fs needs an older boto3 than the latest, which pip finds minutes sooner with nothing else to resolve.
.venv/with-s3: | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check "s3fs>=2026.1" boto3
	touch $@

$(OLDEST_ENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(OLDEST_ENV)
	$(OLDEST_ENV)/bin/pip install --quiet --disable-pip-version-check . $(OLDEST) $(KERNEL_TEST_TOOLS) \
		duckdb fastparquet pandas polars
	touch $@

$(X86_ENV)/installed: pyproject.toml
	PYTHON=$(PYTHON) .ci/x86 install $(X86_ENV) . $(KERNEL_TEST_TOOLS)
	touch $@
