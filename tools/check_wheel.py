"""Build the wheel, check its size and files, and train on the digits from it outside the checkout."""

import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_BYTES = 10_000_000
LEAST_ACCURACY = 96
# Read at run time: NVRTC compiles the kernels, and `ctensor explain` puts its page together.
DATA_FILES = (
    "ctensor/_backends/*.hpp",
    "ctensor/_backends/cuda/kernels/*",
    *(f"ctensor/explain/page/*.{suffix}" for suffix in ("html", "css", "js")),
)


def run(*command: str | Path, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}failed: {' '.join(map(str, command))}")
    return done.stdout


def require_data_files(archive: Path, names: list[str]) -> None:
    wanted = {str(x.relative_to(ROOT)) for pattern in DATA_FILES for x in ROOT.glob(pattern)}
    if missing := wanted - set(names):
        sys.exit(f"{archive.name} lacks {', '.join(sorted(missing))}")


def check_sdist(sdist: Path) -> None:
    with tarfile.open(sdist) as archive:
        require_data_files(sdist, [name.partition("/")[2] for name in archive.getnames()])


def check_wheel(wheel: Path, python: str | Path, folder: Path) -> None:
    """Leaves the wheel installed in a new environment, `folder`/env."""
    with zipfile.ZipFile(wheel) as archive:
        require_data_files(wheel, archive.namelist())
    run(python, "-m", "venv", "env", cwd=folder)
    run(folder / "env/bin/pip", "install", wheel, cwd=folder)
    last_line = run(folder / "env/bin/ctensor", "demo", cwd=folder).splitlines()[-1]
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, {last_line}", flush=True)
    if wheel.stat().st_size > MOST_BYTES:
        sys.exit(f"the wheel is over {MOST_BYTES} bytes")
    accuracy = re.fullmatch(r"test accuracy: ([\d.]+)%", last_line)
    if not accuracy or float(accuracy[1]) < LEAST_ACCURACY:
        sys.exit(f"the demo did not reach {LEAST_ACCURACY}%")


def main(folder: Path) -> None:
    pip_wheel = sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"
    run(*pip_wheel, "-w", folder, ROOT, cwd=folder)
    build = "import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", build, folder, cwd=ROOT)
    (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*.whl")
    check_sdist(sdist)
    check_wheel(wheel, sys.executable, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
