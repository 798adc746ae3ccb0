"""Build the last commit as a user's pip would, repair the wheel, and try it in a new environment.

It runs the demo, type-checks the examples, and runs the tests that rely on CPython's internals.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from check_wheel import ROOT, check_sdist, check_wheel, run

TESTS = ("test_compile*.py", "test_trace*.py", "test_interpreter.py", "test_stored_formats.py")
# The examples' other libraries are not installed. ctensor must be found, with its stubs.
MYPY_SETTINGS = """
[mypy]
check_untyped_defs = True
disallow_untyped_calls = True
[mypy-huggingface_hub.*,matplotlib.*,safetensors.*,tokenizers.*]
ignore_missing_imports = True
"""


def make_sdist(clone: Path, folder: Path) -> Path:
    run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, clone, cwd=folder)
    (sdist,) = folder.glob("*.tar.gz")
    check_sdist(sdist)
    return sdist


def make_wheel(python: str, source: str | Path, folder: Path) -> Path:
    """`pip install source` builds this same wheel, but does not keep it."""
    run(python, "-m", "pip", "wheel", "--no-deps", "-w", "built", source, cwd=folder)
    (built,) = folder.glob("built/*.whl")
    run(sys.executable, "-m", "auditwheel", "repair", "-w", "repaired", built, cwd=folder)
    (repaired,) = folder.glob("repaired/*.whl")
    return repaired


def check_examples(clone: Path, python: Path, folder: Path) -> None:
    """mypy cannot follow `ctensor run`, so it reads copies whose imports name ctensor."""
    copies = folder / "examples"
    copies.mkdir()
    (copies / "mypy.ini").write_text(MYPY_SETTINGS)
    for example in clone.glob("examples/*.py"):
        text = re.sub(r"(?m)^import torch$", "import ctensor as torch", example.read_text())
        (copies / example.name).write_text(
            re.sub(r"(?m)^(from|import) torch\b", r"\1 ctensor", text)
        )
    print(run(sys.executable, "-m", "mypy", "--python-executable", python, ".", cwd=copies), end="")


def run_tests(clone: Path, python: Path) -> None:
    run(python, "-m", "pip", "install", "pytest", "safetensors", cwd=clone)
    files = [path for pattern in TESTS for path in sorted(clone.glob(f"tests/{pattern}"))]
    print(run(python, "-m", "pytest", "-q", *files, cwd=clone).splitlines()[-1])


def main(options: argparse.Namespace, folder: Path) -> None:
    clone, installed = folder / "clone", folder / "env/bin/python"
    run("git", "clone", "--quiet", ROOT, clone, cwd=folder)
    source = f"git+{clone.as_uri()}" if options.git else make_sdist(clone, folder)
    wheel = make_wheel(options.python, source, folder)
    (ROOT / "dist").mkdir(exist_ok=True)
    shutil.copy(wheel, ROOT / "dist")
    # Nothing below may find ctensor anywhere but in the environment.
    shutil.rmtree(clone / "ctensor")
    check_wheel(wheel, options.python, folder)
    check_examples(clone, installed, folder)
    run_tests(clone, installed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter to build for: a command or a full path")
    parser.add_argument("--git", action="store_true", help="build from a git URL, not the sdist")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
