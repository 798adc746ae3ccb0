#!/usr/bin/env bash
# Usage: [PYTHON=python3] tools/test_cuda.sh [PYTEST_OPTION...]
# Runs all of tests/cuda. `make test-cuda` installs what it needs and then calls it.
set -euo pipefail
cd "$(dirname "$0")/.."
export CTENSOR_CUDA_CACHE=$PWD/build/cubins
pytest=(tests/cuda/run "${PYTHON:-python3}" -m pytest -q -n "$(nproc)" --dist worksteal "$@")
status=0

# Rounded sizes would hide a kernel's overruns from the stand-in. A GPU sees none either way, and the exact
# allocator would make it wait after every op, which hides faults in the order of the work.
allocator=caching
if tests/cuda/run printenv STAND_IN &>/dev/null; then allocator=exact; fi

"${pytest[@]}" tests/cuda/test_cuda_runtime.py || status=$?
CTENSOR_CUDA_ALLOCATOR=$allocator "${pytest[@]}" tests/cuda --ignore tests/cuda/test_cuda_runtime.py \
    --every-kernel || status=$?
exit $status
