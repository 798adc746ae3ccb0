#!/usr/bin/env bash
# Usage: tools/build_pycuda.sh PYTHON FOLDER
# Builds PyCUDA for that interpreter, and leaves its wheel and those of its dependencies in FOLDER:
#
#     tools/build_pycuda.sh python3 wheelhouse
#     python3 -m pip install --find-links wheelhouse '.[cuda]'
#
# PyPI has only PyCUDA's source. This needs Linux and g++, but no GPU, driver or CUDA toolkit.
set -euo pipefail
[ $# = 2 ] || { echo "Usage: $0 PYTHON FOLDER" >&2; exit 2; }
python=$1 folder=$2 version=2026.1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo "Compiling PyCUDA $version. This takes a minute or two."

"$python" -m pip install -q --no-deps --target "$work" \
    'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-profiler-api==13.0.*'
toolkit=$work/nvidia/cu13

# The linker drops a library that supplies nothing, so this stub of the driver defines every function.
printf '#include <%s>\n' cuda.h cudaProfiler.h | gcc -E -P -I"$toolkit/include" - |
    grep -oP '\bcu[A-Z]\w+(?=\s*\()' | sort -u | sed 's/.*/void &(void) {}/' |
    gcc -shared -fPIC -xc - -Wl,-soname,libcuda.so.1 -o "$work/libcuda.so"

"$python" -m pip download -q --no-deps --no-binary pycuda -d "$work" "pycuda==$version"
tar -xf "$work/pycuda-$version.tar.gz" -C "$work"
source=$work/pycuda-$version
cat > "$source/siteconf.py" <<END
CUDA_ROOT = "$toolkit"
CUDA_ENABLE_CURAND = False
CUDADRV_LIB_DIR = ["$work"]
CXXFLAGS = ["-O1", "-g0", "-w"]
LDFLAGS = ["-s"]
END

# PyCUDA has some thirty files, which setuptools would compile one at a time.
cat >> "$source/aksetup_helper.py" <<'END'

from concurrent.futures import ThreadPoolExecutor
from distutils.ccompiler import CCompiler

def compile_side_by_side(self, sources, compile=CCompiler.compile, **options):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return sum(pool.map(lambda source: compile(self, [source], **options), sources), [])

CCompiler.compile = compile_side_by_side
END
"$python" -m pip wheel -q -w "$folder" "$source"
