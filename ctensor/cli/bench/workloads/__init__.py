"""The suite: ordinary PyTorch code that runs unchanged on PyTorch and on ctensor."""

from ctensor.cli.bench.workloads import calls, kernels, shapes, steps  # noqa: F401
from ctensor.cli.bench.workloads.declare import WORKLOADS

__all__ = ["GROUPS", "WORKLOADS"]

GROUPS = ["ops", "composed", "small", "large", "kernels", "shapes"]
