#!/usr/bin/env bash
# Usage: [PYTHON=python3] tools/test_cuda.sh [PYTEST_OPTION...]
# Runs all of tests/cuda. `make test-cuda` installs what it needs and then calls it.
set -euo pipefail
cd "$(dirname "$0")/.."
export CTENSOR_CUDA_CACHE=$PWD/build/cubins
pytest=(tests/cuda/run "${PYTHON:-python3}" -m pytest -q -n "$(nproc)" --dist worksteal "$@")

"${pytest[@]}" tests/cuda/test_cuda_runtime.py
# The caching allocator rounds sizes up, which would hide a kernel's overruns from the driver.
CTENSOR_CUDA_ALLOCATOR=exact "${pytest[@]}" tests/cuda --ignore tests/cuda/test_cuda_runtime.py --every-kernel
