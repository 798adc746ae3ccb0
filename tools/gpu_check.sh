#!/usr/bin/env bash
# Usage: [PYTHON=python3] tools/gpu_check.sh PART [OPTION...]
# Checks ctensor on a machine that has a GPU but no network.
#
#   prepare          Run this first, online, with the Python version of the GPU machine. It fills
#                    wheelhouse/ (about 10 MB), which must travel with the checkout.
#   build            Compile ctensor, and train on the digits. The parts below also build if need be.
#   test             tests/cuda. Options such as --all-dtypes go to pytest.
#   sanitize [TOOL]  The kernels' tests under compute-sanitizer: memcheck (the default), racecheck,
#                    synccheck or initcheck. Options after TOOL go to pytest.
#   parity           PyTorch's own op samples in float32. Options such as --tier go to parity.py.
#   bench [GROUP...] Memory bandwidth, then `ctensor bench` against PyTorch.
#
# The GPU machine needs g++ and a Python with pip, NumPy, tqdm, pytest, pytest-xdist, cuda-bindings,
# NVRTC and PyTorch. Nothing is installed outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHON=${PYTHON:-python3}
packages=build/gpu-packages

prepare() {
    rm -rf wheelhouse
    tools/build_pycuda.sh "$PYTHON" wheelhouse
    "$PYTHON" -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' |
        "$PYTHON" -m pip download -q --no-deps -d wheelhouse -r /dev/stdin expecttest
    du -sh wheelhouse
}

compile() {
    [ -d wheelhouse ] || { echo "wheelhouse/ is missing: run '$0 prepare' online first." >&2; exit 1; }
    if [ ! "$packages" -nt wheelhouse ]; then
        rm -rf "$packages"
        "$PYTHON" -m pip install -q --no-index --no-deps --target "$packages" wheelhouse/*.whl
    fi
    export PYTHONPATH=$PWD:$PWD/$packages CTENSOR_CUDA_CACHE=$PWD/build/cubins
    "$PYTHON" setup.py -q build_ext --inplace
}

sanitize() {
    # Tests make the driver refuse calls on purpose, so only errors in kernels count. The files left out
    # would take far longer than the rest.
    CTENSOR_CUDA_ALLOCATOR=exact compute-sanitizer --tool "${1:-memcheck}" --target-processes all \
        --report-api-errors no --error-exitcode 1 \
        "$PYTHON" -m pytest -q -n "$(nproc)" --dist worksteal \
        tests/cuda --ignore=tests/cuda/test_cuda_{runtime,ops,hardware,training}.py "${@:2}"
}

# Every benchmark runs, even after one has missed its bound.
bench() {
    local status=0
    local -A least_mean=([ops]=1.5 [small]=2)
    [ $# -gt 0 ] || set -- ops composed small large kernels
    tests/cuda/run "$PYTHON" benchmarks/cuda_bandwidth.py --each 0.85 || status=1
    for group; do
        tests/cuda/run "$PYTHON" -m ctensor bench "$group" --against torch --device cuda \
            --mean "${least_mean[$group]:-0}" || status=1
    done
    return $status
}

case ${1:-} in
    prepare) prepare ;;
    build) compile; tests/cuda/run "$PYTHON" -m ctensor demo --device cuda "${@:2}" ;;
    test) compile; tools/test_cuda.sh "${@:2}" ;;
    sanitize) compile; sanitize "${@:2}" ;;
    parity) compile; tests/cuda/run "$PYTHON" tests/pytorch/parity.py --device cuda --dtype float32 "${@:2}" ;;
    bench) compile; bench "${@:2}" ;;
    *) sed -n '2,/^set /s/^# \?//p' tools/gpu_check.sh >&2; exit 2 ;;
esac
