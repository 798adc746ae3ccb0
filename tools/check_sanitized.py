"""Run pytest, with the arguments given, on a copy of ctensor built with AddressSanitizer and UBSan.

The copy stays in build/sanitize, so a later run compiles only what has changed. It needs GCC.
"""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import setuptools

from ctensor._backends.cpu import available_instruction_sets

ROOT = Path(__file__).parent.parent
COPY = ROOT / "build/sanitize"
SANITIZERS = "-fsanitize=address,undefined"
FLAGS = [
    SANITIZERS,
    # These checks of every access make the kernels five times slower to compile.
    "-fno-sanitize=null,alignment,vptr,pointer-overflow,object-size",
    "-fno-sanitize-address-use-after-scope",
    "--param=asan-instrumentation-with-call-threshold=0",
    "-g1",
    "-w",
    "-DCYTHON_USE_FREELISTS=0",
]
SETTINGS = {
    # Python frees little at its exit. Some tests ask for more memory than there is, on purpose.
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:abort_on_error=1"
    ":max_allocation_size_mb=3072:soft_rss_limit_mb=4096",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1:abort_on_error=1",
    "PYTHONMALLOC": "malloc",
    "PYTHONPATH": str(COPY),
}


def refresh_copy():
    """The files keep their times, so the objects of the last build stay valid."""
    for folder in COPY.glob("*/"):
        if folder.is_dir() and folder.name != "build":
            shutil.rmtree(folder)
    ignored = shutil.ignore_patterns(".*", "build", "dist", "wheelhouse", "*.so", "__pycache__")
    shutil.copytree(ROOT, COPY, ignore=ignored, dirs_exist_ok=True)


def build():
    recipe = runpy.run_path("setup.py")
    runnable = tuple(available_instruction_sets())
    kernels = [module for module in recipe["kernel_modules"]() if module.name.endswith(runnable)]
    glue = recipe["cython_modules"]()
    for module in kernels + glue:
        module.extra_compile_args += [*FLAGS, "-O1" if module in kernels else "-O0"]
    os.environ["LDFLAGS"] = SANITIZERS
    setuptools.setup(
        ext_modules=kernels + glue,
        cmdclass={"build_ext": recipe["ParallelBuild"]},
        script_args=["-q", "build_ext", "--inplace"],
    )


def path_of(library):
    return subprocess.check_output(["g++", f"-print-file-name={library}"], text=True).strip()


def main():
    refresh_copy()
    os.chdir(COPY)
    build()
    # Python links neither, and the sanitizer must be there first to see C++ exceptions.
    preloaded = {"LD_PRELOAD": f"{path_of('libasan.so')} {path_of('libstdc++.so')}"}
    # Capturing file descriptors would swallow a sanitizer's last words.
    command = [sys.executable, "-m", "pytest", "--capture=sys", *sys.argv[1:]]
    os.execve(sys.executable, command, os.environ | SETTINGS | preloaded)


if __name__ == "__main__":
    main()
