"""The parts of torchvision that tutorials use. The real package needs PyTorch's compiled core."""

from importlib.util import find_spec

if find_spec("PIL") is None:
    raise ModuleNotFoundError("ctensor's torchvision needs Pillow: pip install pillow", name="PIL")

from ctensor.compat.torchvision import datasets, transforms, utils

__all__ = ["datasets", "transforms", "utils"]
