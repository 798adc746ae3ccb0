PYTHON ?= python3
BIN := .venv/bin
# NumPy's idle threads would spin on the cores of the other test processes.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal
SANITIZED_PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python tools/check_sanitized.py -q -n auto --dist worksteal
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
PARITY_DTYPES := float64 float32 int64
COMPILED := $(shell find ctensor -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]pp')
KERNEL_TESTS := $(wildcard tests/test_*_kernels.py) tests/test_gemm.py tests/test_random.py \
	tests/test_ops.py tests/test_optim.py tests/test_sparse.py
TOOLCHAIN_TESTS := $(KERNEL_TESTS) $(patsubst %,tests/test_%.py,attention convolution norms pooling special_functions)
built_with = PYTHONPATH=$(CURDIR)/build/$(1)/lib PYTHONSAFEPATH=1 OPENBLAS_NUM_THREADS=1
LAYER_TESTS := $(patsubst %,tests/test_%.py,attention convolution norms pooling)
# What an extra requires, to be installed without building ctensor again.
extra = $$($(BIN)/python -c \
	'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["$(1)"])')

.PHONY: demo test test-instruction-sets test-pytorch test-parity test-cuda test-distributed test-browser test-sanitize test-large test-long fuzz test-wheel test-arm test-clang test-release lint stubs bench clean chromium

demo: .venv/built
	$(BIN)/ctensor demo

test: .venv/built
	$(PYTEST)

# `make test` has covered the best set.
test-instruction-sets: .venv/built
	for set in $$($(BIN)/python -c \
		'from ctensor._backends import cpu; print(*cpu.available_instruction_sets()[:-1])'); \
	do CTENSOR_CPU=$$set $(PYTEST) $(KERNEL_TESTS) || exit 1; done

test-pytorch: .venv/pytorch
	$(PYTEST) tests/pytorch

# PyTorch's own samples of the ops that real programs need most.
test-parity: .venv/pytorch
	printf '%s\n' $(PARITY_DTYPES) | \
		xargs -P 3 -n 1 $(BIN)/python tests/pytorch/parity.py --tier 1 --least 0.99 --dtype

# On a GPU if there is one, and otherwise on the stand-in driver. ALL=1 tests every dtype.
test-cuda: .venv/cuda .venv/mpi
	PYTHON=$(BIN)/python tools/test_cuda.sh $(if $(ALL),--all-dtypes)

# One process, since the tests share their jobs.
test-distributed: .venv/mpi
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q tests/distributed

# The page that `ctensor explain` writes. One process, since the tests share a browser.
test-browser: .venv/selenium chromium
	$(BIN)/pytest -q tests/browser

chromium:
	command -v chromium && command -v chromedriver || { $(SUDO) apt-get update -qq && \
		$(SUDO) apt-get install -qq --no-install-recommends chromium chromium-driver >/dev/null; }

# TESTS replaces the whole suite. The sanitizer cannot see AVX's masked loads, and the baseline has none.
test-sanitize: .venv/built
	$(SANITIZED_PYTEST) $(TESTS)
	CTENSOR_CPU=baseline $(SANITIZED_PYTEST) $(or $(TESTS),$(KERNEL_TESTS) $(LAYER_TESTS))

# One process, since each test takes gigabytes.
test-large: .venv/built
	$(BIN)/pytest -q tests/large

# 100,000 training steps, eager and compiled, with and without errors.
test-long: .venv/built
	$(BIN)/python tests/long_runs.py

# Ten minutes for each parser, or as in `make fuzz ARGS="ir --seconds 60"`.
fuzz: .venv/atheris
	$(BIN)/python tests/fuzz/fuzz.py $(ARGS)

test-wheel: .venv/built
	$(BIN)/python tools/check_wheel.py

# docs/platforms.md says what these three need.
test-arm: .venv/built build/aarch64/env/python
	$(BIN)/python tools/build_with.py aarch64
	$(call built_with,aarch64) build/aarch64/env/python -m pytest -q -n auto $(TOOLCHAIN_TESTS)

test-clang: .venv/built
	$(BIN)/python tools/build_with.py clang
	$(call built_with,clang) CTENSOR_CPU=avx2 $(BIN)/pytest -q -n auto $(TOOLCHAIN_TESTS)

test-release: .venv/release
	PATH=$(CURDIR)/$(BIN):$$PATH python tools/check_release.py $(or $(FOR),$(PYTHON)) $(if $(GIT),--git)

lint: .venv/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH=$(BIN):$$PATH cython-lint $(filter %.pyx %.pxd,$(COMPILED))
	$(BIN)/mypy

stubs: .venv/built
	$(BIN)/python tools/generate_stubs.py
	$(BIN)/python tools/generate_coverage.py
	$(BIN)/python tools/generate_reference.py
	$(BIN)/python tools/pin_kinds.py

# Every benchmark runs, even after one has missed its bound.
bench: .venv/pytorch .venv/mpi .venv/jax
	status=0; $(BIN)/ctensor bench || status=1; \
	for script in limits gemm memory scaling contention sparse startup data_parallel compiled; \
	do echo; $(BIN)/python benchmarks/$$script.py || status=1; done; exit $$status

clean:
	rm -rf .venv build dist *.egg-info
	find ctensor -name '*.so' -delete

# The build tools stay in the environment, so that a rebuild after an edit starts at once.
.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' > $@.txt
	$(BIN)/pip install -q -r $@.txt
	touch $@

.venv/built: .venv/tools setup.py $(COMPILED)
	@echo "Compiling ctensor. The first build takes a few minutes."
	$(BIN)/pip install -q --no-build-isolation -e '.[test]'
	touch $@

.venv/pytorch: | .venv/built
	$(BIN)/pip install -q torch==2.13.0 expecttest huggingface_hub matplotlib 'tokenizers==1.*'
	touch $@

.venv/mpi: .venv/built
	$(BIN)/pip install -q 'mpich==5.*' $(call extra,distributed)
	touch $@

.venv/pycuda: tools/build_pycuda.sh | .venv/tools
	tools/build_pycuda.sh $(BIN)/python .venv/wheels
	touch $@

.venv/cuda: .venv/pycuda .venv/built
	$(BIN)/pip install -q --find-links .venv/wheels $(call extra,cuda)
	touch $@

.venv/atheris: | .venv/built
	$(BIN)/pip install -q 'atheris==3.0.*'
	touch $@

.venv/jax: | .venv/built
	$(BIN)/pip install -q 'jax==0.10.*'
	touch $@

.venv/selenium: | .venv/built
	$(BIN)/pip install -q 'selenium==4.*'
	touch $@

.venv/linters: | .venv/built
	$(BIN)/pip install -q 'ruff==0.17.*' 'cython-lint==0.22.*' 'mypy==2.5.*' types-tqdm
	touch $@

.venv/release: | .venv/linters
	$(BIN)/pip install -q 'auditwheel==6.*' build patchelf
	touch $@

build/aarch64/env/python: tools/make_arm_python.sh | .venv/tools
	tools/make_arm_python.sh $(BIN)/python $(@D)
