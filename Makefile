PYTHON ?= python3
BIN := .venv/bin

KERNEL_TESTS := tests/kernels tests/decode/encodings tests/format/writers/test_corpus.py tests/cli/test_lines.py
KERNEL_TEST_TOOLS := hypothesis pandas pyarrow pytest
# Most tests need the newest of these, to write their files and to say what is right. So the floors are proved
# in two environments: "core" has them at their newest, and in "all" only the hand-over is tested.
NEIGHBOURS := dask pandas polars pyarrow
# These need a newer pyarrow than our floor, so neither environment has them.
TABLE_LIBRARIES := deltalake pyiceberg pyroaring
OLDEST_TESTS_core := $(KERNEL_TESTS) tests/cli/test_commands.py tests/encryption tests/decode/pages/test_odd_pages.py \
	tests/format tests/files tests/storage tests/training tests/vectors
OLDEST_TESTS_all := tests/interop tests/filters/test_arrow_expressions.py tests/test_dask.py \
	tests/read/stream/test_polars_scan.py tests/test_pyarrow_programs.py tests/test_table.py
OLDEST_ENV ?= .venv-oldest
TORCH_ENV ?= .venv-torch
X86_ENV ?= .venv-x86
X86_CPUS ?= avx2 sse4

.PHONY: demo test test-checked test-oldest test-swap test-torch test-x86 lint wheel fuzz bench

demo: .venv/with-bench
	$(BIN)/python -m bench.demo

test: lint
	$(BIN)/pytest -n 2
	$(MAKE) test-checked
	$(MAKE) wheel

test-checked: .venv/with-test
	PARQUET_VEC_CHECKED=1 $(BIN)/pytest $(or $(ARGS),tests/kernels tests/decode/encodings tests/decode/test_tasks.py)

test-oldest: test-oldest-core test-oldest-all

test-oldest-%: $(OLDEST_ENV)/%/installed
	NUMBA_CACHE_DIR=$(abspath $(OLDEST_ENV))/kernels $(OLDEST_ENV)/$*/bin/python -m pytest $(or $(ARGS),$(OLDEST_TESTS_$*))

# pyarrow's and pandas' own tests, where they are installed, and so without this project's pytest settings.
test-swap: .venv/with-test
	$(BIN)/python -m pytest -c /dev/null --rootdir . -p no:cacheprovider -p tests.swap.their_suites -q -rfEs \
		--disable-warnings --pyargs pyarrow.tests.parquet pandas.tests.io.test_parquet $(ARGS)

test-torch: $(TORCH_ENV)/installed
	$(TORCH_ENV)/bin/python -m pytest $(wildcard tests/pytorch/test_*.py) $(ARGS)

test-x86: $(X86_CPUS:%=test-x86-%)

# The checked mode uses none of the wheel's kernels, and its test starts a process, which QEMU cannot follow.
test-x86-%: $(X86_ENV)/wheel
	.ci/x86 test $(X86_ENV) $* $(or $(ARGS),$(KERNEL_TESTS) --ignore tests/kernels/test_checked_mode.py)

lint: .venv/with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/with-test
	$(BIN)/pytest -m slow tests/test_package.py

fuzz: .venv/with-test
	$(BIN)/python -m tests.fuzz --cases 200000

bench: .venv/with-datasets
	$(BIN)/python -m bench $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each of these empty files records an install, which a newer pyproject.toml repeats.
.venv/with-bench: EXTRAS := bench
.venv/with-datasets: EXTRAS := bench,bench-datasets
.venv/with-test: EXTRAS := bench,test
.venv/with-test: .venv/with-s3
.venv/with-bench .venv/with-datasets .venv/with-test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$(EXTRAS)]"
	touch $@

# s3fs needs an older boto3 than the latest, which pip finds minutes sooner with nothing else to resolve.
.venv/with-s3: | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check "s3fs>=2026.1" boto3
	touch $@

$(OLDEST_ENV)/core/installed: AT_NEWEST := $(NEIGHBOURS)
$(OLDEST_ENV)/core/installed: FOR_TESTS := dask geopandas
$(OLDEST_ENV)/all/installed: FOR_TESTS := "dask[distributed]"
$(OLDEST_ENV)/core/installed $(OLDEST_ENV)/all/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(PYTHON) .ci/floors $(AT_NEWEST) $(TABLE_LIBRARIES) > $(@D)/floors.txt
	$(@D)/bin/pip install --quiet --disable-pip-version-check --prefer-binary --requirement $(@D)/floors.txt \
		--editable ".[encryption,pandas,polars,pyarrow,remote]" $(KERNEL_TEST_TOOLS) $(FOR_TESTS) duckdb fastparquet
	touch $@

$(TORCH_ENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(TORCH_ENV)
	$(TORCH_ENV)/bin/pip install --quiet --disable-pip-version-check torch==2.13.0
	$(TORCH_ENV)/bin/pip install --quiet --disable-pip-version-check --editable ".[test-torch]" $(KERNEL_TEST_TOOLS)
	touch $@

$(X86_ENV)/installed: pyproject.toml
	PYTHON=$(PYTHON) .ci/x86 install $(X86_ENV) hatchling $(KERNEL_TEST_TOOLS)
	touch $@

$(X86_ENV)/wheel: $(X86_ENV)/installed .ci/hatch_build.py $(shell find parquet_vec -name '*.py')
	.ci/x86 build $(X86_ENV)
