"""`ctensor info`: what a bug report or a timing should come with."""

import platform

import numpy

import ctensor
from ctensor._backends import cpu, cuda


def print_info() -> None:
    available = ", ".join(cpu.available_instruction_sets())
    print(f"ctensor: {ctensor.__version__}")
    print(f"Python: {platform.python_version()}")
    print(f"NumPy: {numpy.__version__}")
    print(f"platform: {platform.system()} {platform.machine()}")
    print(f"instruction set: {cpu.instruction_set()} (available: {available})")
    print(f"threads: {ctensor.get_num_threads()}")
    if reason := cuda.unavailable_because():
        print(f"CUDA: not available, because {reason}")
    for index in range(cuda.device_count()):
        print(f"cuda:{index}: {ctensor.cuda.get_device_name(index)}")
