"""Naming what the figures were measured on."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import ctensor
from ctensor._backends import cpu


def processor() -> str:
    if sys.platform == "darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    name = facts.get("model name", platform.machine())
    # A virtual machine often gives only a brand, and then the family tells the generation.
    if "cpu family" in facts:
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return name


def describe(device: str = "cpu", threads: int | None = None) -> str:
    if device != "cpu":
        return f"{ctensor.cuda.get_device_name(device)}, beside {processor()}"
    count = threads or ctensor.get_num_threads()
    return f"{processor()}, {cpu.instruction_set()} kernels, {count} thread{'s' * (count > 1)}"


def warn_if_busy() -> None:
    """A thread pool that must wait for a core can be a hundred times slower than it is alone."""
    load, cores = os.getloadavg()[0], os.cpu_count() or 1
    if load > cores / 2:
        print(
            f"The load average is {load:.1f} on {cores} cores. "
            "If other programs are still busy, these times will mean little.",
            file=sys.stderr,
        )
