"""Build ctensor with another toolchain into build/NAME/lib, leaving the checkout's own build alone.

usage: build_with.py (clang | aarch64)
"""

import os
import runpy
import sys
import sysconfig

import setuptools

# Each one's compiler, and the kernel module to be tested. The rest is not optimised, to save time.
TOOLCHAINS = {"clang": ("clang++", "_avx2"), "aarch64": ("aarch64-linux-gnu-g++", "_baseline")}


def main(toolchain: str) -> None:
    compiler, tested = TOOLCHAINS[toolchain]
    os.environ.update(CXX=compiler, LDCXXSHARED=f"{compiler} -shared")
    recipe, headers = runpy.run_path("setup.py"), []
    kernels = recipe["kernel_modules"]()
    if toolchain == "aarch64":
        kernels = [module for module in kernels if module.name.endswith(tested)]
        headers = [f"build/aarch64/env/include/python{sysconfig.get_python_version()}"]
        # The usual suffix names this machine's processor.
        os.environ["SETUPTOOLS_EXT_SUFFIX"] = ".so"
    modules = kernels + recipe["cython_modules"]()
    for module in modules:
        if not module.name.endswith(tested):
            module.extra_compile_args.append("-O0")

    class Build(recipe["ParallelBuild"]):
        def object_folder(self, module):
            return f"build/{toolchain}/objects/{module.name}"

    setuptools.setup(
        ext_modules=modules,
        include_dirs=headers,
        cmdclass={"build_ext": Build},
        script_args=["--quiet", "build", "--build-lib", f"build/{toolchain}/lib"],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
