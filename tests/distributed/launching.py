"""Starting jobs under real mpiexec, on this machine alone and always with a time-out."""

import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from typing import NamedTuple

SECONDS = 90
CTENSOR_RUN = sys.executable, "-m", "ctensor", "run"
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"


class Job(NamedTuple):
    status: int
    output: str


def run(*command, cwd=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=cwd, env=inherited | variables, text=True, **pipes) as job:
        try:
            output, _ = job.communicate(timeout=SECONDS)
        except subprocess.TimeoutExpired:
            # Unlike a kill, this lets mpiexec take its ranks with it.
            job.terminate()
            raise AssertionError(f"the job hung:\n{job.communicate()[0]}") from None
    return Job(job.returncode, output)


def mpiexec(ranks, *command, **options):
    return run(MPIEXEC, "-n", str(ranks), *command, **options)


def script(folder, *parts):
    path = folder / "train.py"
    path.write_text("".join(map(textwrap.dedent, parts)))
    return path
