"""The `torch` that workloads use: PyTorch in a process that has imported it, and else ctensor."""

import sys
from typing import TYPE_CHECKING

from ctensor import compat

__all__ = ["F", "nn", "torch"]

if TYPE_CHECKING:
    import ctensor as torch
    from ctensor import nn
    from ctensor.nn import functional as F
else:
    torch = sys.modules.get("torch", compat.torch)
    nn, F = torch.nn, torch.nn.functional
