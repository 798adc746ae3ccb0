"""A failed allocation raises, and the same work then succeeds."""

import os
import subprocess
import sys
from pathlib import Path

from scarce_memory import needs_cap


@needs_cap
def test_kernels_backward_passes_optimizers_and_compiled_steps():
    # glibc then gives each freed block back, rather than keep it out of the cap's sight.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "16384", "OPENBLAS_NUM_THREADS": "1"}
    script = Path(__file__).with_name("failed_allocations.py")
    subprocess.run([sys.executable, script], env=environment, check=True)
