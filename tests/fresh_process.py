"""Running Python in a process of its own, where a crash or a deadlock fails one test and no more."""

import subprocess
import sys
import textwrap


def output_of(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_code(*parts):
    """The output of the parts as one program. Each may have its own indentation."""
    return output_of("-c", "".join(map(textwrap.dedent, parts)))
