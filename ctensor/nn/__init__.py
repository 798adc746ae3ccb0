"""Layers, losses and the `Module` class from which models are built."""

from typing import TYPE_CHECKING

from ctensor._lazy import lazy_attributes
from ctensor.nn import functional, init, modules, parallel, parameter
from ctensor.nn.modules import *
from ctensor.nn.parallel import DataParallel
from ctensor.nn.parameter import Buffer, Parameter

__all__ = [
    "Buffer",
    "DataParallel",
    "Parameter",
    "functional",
    "init",
    "modules",
    "parallel",
    "parameter",
]
__all__ += modules.__all__

if TYPE_CHECKING:
    from ctensor.nn import attention as attention
    from ctensor.nn import utils as utils
else:
    __getattr__ = lazy_attributes(globals(), ["attention", "utils"], {})
