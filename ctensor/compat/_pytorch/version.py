"""What PyTorch says about its build. `cuda` is None wherever CUDA cannot be used."""

from ctensor.compat._version import PYTORCH_VERSION
from ctensor.cuda import is_available

__all__ = ["__version__", "cuda", "hip", "xpu"]

__version__ = PYTORCH_VERSION
cuda: str | None = None
hip = xpu = None

if is_available():
    from ctensor._backends.cuda import compiler

    cuda = ".".join(map(str, compiler.version()))
