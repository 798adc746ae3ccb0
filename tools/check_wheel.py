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
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def require_data_files(archive: Path, names: list[str]) -> None:
    wanted = {str(x.relative_to(ROOT)) for pattern in DATA_FILES for x in ROOT.glob(pattern)}
    if missing := wanted - set(names):
        sys.exit(f"{archive.name} lacks {', '.join(sorted(missing))}")


def check_sdist(folder: Path) -> None:
    build = "import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", build, folder, cwd=ROOT)
    (sdist,) = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        require_data_files(sdist, [name.partition("/")[2] for name in archive.getnames()])


def main(folder: Path) -> None:
    pip_wheel = sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"
    run(*pip_wheel, "-w", folder, ROOT, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        require_data_files(wheel, archive.namelist())
    check_sdist(folder)
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    run(folder / "env/bin/pip", "install", wheel, cwd=folder)
    last_line = run(folder / "env/bin/ctensor", "demo", cwd=folder).splitlines()[-1]
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, {last_line}")
    if wheel.stat().st_size > MOST_BYTES:
        sys.exit(f"the wheel is over {MOST_BYTES} bytes")
    accuracy = re.fullmatch(r"test accuracy: ([\d.]+)%", last_line)
    if not accuracy or float(accuracy[1]) < LEAST_ACCURACY:
        sys.exit(f"the demo did not reach {LEAST_ACCURACY}%")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
