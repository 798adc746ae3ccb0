"""Builds the Cython modules, and the C++ kernels once for each instruction set."""

import importlib.util
import os
import platform
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CPU = Path("ctensor/_backends/cpu")
JOBS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

# No contraction: a result must not depend on whether the compiler chose to fuse a multiply and an add.
COMMON_FLAGS = ["-std=c++17", "-g0", "-fvisibility=hidden", "-fwrapv", "-ffp-contract=off"]
KERNEL_FLAGS = ["-O3", "-fno-math-errno", "-fno-trapping-math"]
DIRECTIVES = {"language_level": 3, "cdivision": True, "auto_pickle": False, "infer_types": True}
LIBRARY_HEADERS = ["algorithm", "atomic", "cmath", "vector", "xsimd/xsimd.hpp"]
INSTRUCTION_SETS = {"baseline": ["-DCTENSOR_BASELINE"]}
if platform.machine() in ("x86_64", "AMD64"):
    AVX2 = ["-mavx2", "-mfma", "-mf16c"]
    AVX512 = [f"-mavx512{part}" for part in ("f", "dq", "bw", "vl", "cd")]
    # GCC 12 warns at length about its own AVX-512 headers.
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": [*AVX2, *AVX512, "-w"]}


def kernel_modules():
    xsimd = importlib.util.find_spec("pythran").submodule_search_locations[0]
    return [
        Extension(
            f"ctensor._backends.cpu._{name}",
            sorted(map(str, CPU.glob("kernels/*.cpp"))),
            define_macros=[("CTENSOR_MODULE", f"_{name}")],
            extra_compile_args=[*COMMON_FLAGS, *KERNEL_FLAGS, *flags, "-isystem", xsimd],
        )
        for name, flags in INSTRUCTION_SETS.items()
    ]


def cython_modules():
    return [
        Extension(
            ".".join(path.with_suffix("").parts),
            [str(path), str(CPU / "pool.cpp")] if path == CPU / "_backend.pyx" else [str(path)],
            language="c++",
            include_dirs=["ctensor"],
            extra_compile_args=[*COMMON_FLAGS, "-O2", "-fno-plt"],
        )
        for path in sorted(Path("ctensor").rglob("*.pyx"))
    ]


def is_newer(target, inputs):
    paths = [*inputs, Path(__file__)]
    return target.exists() and all(
        path.exists() and path.stat().st_mtime < target.stat().st_mtime for path in paths
    )


class ParallelBuild(build_ext):
    """Compiles all files side by side, and again only those whose sources or headers changed."""

    def build_extensions(self):
        translated = cythonize(
            self.extensions, build_dir="build/cython", compiler_directives=DIRECTIVES, nthreads=JOBS
        )
        for module, as_cpp in zip(self.extensions, translated, strict=True):
            module.sources = as_cpp.sources
        files = [(module, source) for module in self.extensions for source in module.sources]
        with ThreadPoolExecutor(JOBS) as pool:
            kernels = [module for module in self.extensions if module.define_macros]
            list(pool.map(self.precompile_headers, kernels))
            list(pool.map(lambda file: self.compile_file(*file), files))
        for module in self.extensions:
            self.compiler.link_shared_object(
                [self.object_path(module, source) for source in module.sources],
                self.get_ext_fullpath(module.name),
                extra_postargs=["-pthread"],
                target_lang="c++",
            )

    def object_folder(self, module):
        return f"build/objects/{sysconfig.get_config_var('SOABI')}/{module.name}"

    def object_path(self, module, source):
        return self.compiler.object_filenames([source], output_dir=self.object_folder(module))[0]

    def precompile_headers(self, module):
        """Parsing xsimd takes longer than compiling most kernels, so it is done once for each set."""
        header = Path(self.object_folder(module), "libraries.hpp")
        compiled = header.with_suffix(".hpp.gch")
        if not is_newer(compiled, []):
            header.parent.mkdir(parents=True, exist_ok=True)
            header.write_text("".join(f"#include <{name}>\n" for name in LIBRARY_HEADERS))
            command = [*self.compiler.compiler_so_cxx, *module.extra_compile_args]
            self.compiler.spawn([*command, "-x", "c++-header", str(header), "-o", str(compiled)])
        module.extra_compile_args += ["-include", str(header)]

    def compile_file(self, module, source):
        target = Path(self.object_path(module, source))
        listing = target.with_suffix(".d")
        if listing.exists():
            inputs = [Path(word) for word in listing.read_text().split()[1:] if word != "\\"]
            if is_newer(target, inputs):
                return
        self.compiler.compile(
            [source],
            output_dir=self.object_folder(module),
            macros=module.define_macros,
            include_dirs=module.include_dirs,
            extra_postargs=[*module.extra_compile_args, "-MMD"],
        )


if __name__ == "__main__":
    setup(ext_modules=kernel_modules() + cython_modules(), cmdclass={"build_ext": ParallelBuild})
