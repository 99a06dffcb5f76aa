PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
# A GPU machine may have only the compute libraries, in its own Python.
GPU_PYTHON ?= $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))

.PHONY: demo test lowest lint bench validate gpu-check

demo: .venv/.installed  ## Serve the example study; ARGS="--no-browser --port 9000" passes options
	$(BIN)/visfa demo $(ARGS)

# One thread a worker: the workers already fill the cores.
test: .venv/.installed-dev  ## Run the tests; ARGS="tests/study -x" narrows them
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

# Old libraries use each other in ways that are now deprecated, which is no fault of ours.
LOWEST ?= build/lowest
LOWEST_TESTS ?= tests/blocks tests/cli tests/data tests/summary tests/widgets tests/study/test_store.py \
	tests/study/test_on_a_cluster.py tests/cluster/test_sampling.py tests/gng/test_files.py tests/plot/test_export.py \
	tests/browser/test_start.py tests/browser/test_extension.py tests/browser/test_serving.py
lowest:  ## Run a broad set of tests with each dependency but torch at its lower bound
	$(PYTHON) -m venv $(LOWEST)
	$(PYTHON) tests/packaging/declared.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet $$(grep ^torch== constraints.txt)
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/pins.txt --editable ".[cluster,lab]" \
		array-api-strict hypothesis openpyxl playwright psutil pytest
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest -W ignore::DeprecationWarning $(LOWEST_TESTS)

lint: .venv/.installed-dev  ## ruff on all code; mypy and import-linter on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-dev  ## Print the speed table; ARGS="grid linkage" picks rows
	$(BIN)/python -m benchmarks $(ARGS)

validate: .venv/.installed-dev  ## Score the methods on cohorts with a planted truth
	$(BIN)/python -m benchmarks.validation $(ARGS)

gpu-check:  ## On a GPU: parity with the CPU, the tests and the GPU timings, written to gpu-check.md
	$(GPU_PYTHON) -m benchmarks.gpu_check $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Even an editable install holds a copy of the JupyterLab extension.
INSTALLED_FROM := pyproject.toml constraints.txt js/labextension/static/remoteEntry.js

.venv/.installed: $(INSTALLED_FROM) | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: $(INSTALLED_FROM) | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/.installed
