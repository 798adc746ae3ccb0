"""A small, fast and readable tensor library with autograd and PyTorch's API."""

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from ctensor import autograd, devices, dtypes, grad_mode, layouts, ops, options, return_types
from ctensor._backends.cpu import get_num_threads, set_num_threads
from ctensor._container import TensorDataContainer
from ctensor._core import Tensor
from ctensor._generator import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from ctensor._lazy import lazy_attributes as _lazy_attributes
from ctensor._printing import set_printoptions
from ctensor._size import Size
from ctensor._storage import OutOfMemoryError
from ctensor.devices import *
from ctensor.dtypes import *
from ctensor.grad_mode import *
from ctensor.layouts import *
from ctensor.ops import *
from ctensor.ops._declare import claim_functions as _claim_functions
from ctensor.ops.legacy import *
from ctensor.ops.raw_memory import UntypedStorage
from ctensor.options import *

__version__ = "0.1.0"

newaxis = None

__all__ = [
    "Generator", "OutOfMemoryError", "Size", "Tensor", "TensorDataContainer", "UntypedStorage",
    "autograd", "default_generator", "e", "get_num_threads", "get_rng_state", "inf", "initial_seed",
    "manual_seed", "nan", "newaxis", "pi", "return_types", "seed", "set_num_threads",
    "set_printoptions", "set_rng_state",
]  # fmt: skip
__all__ += devices.__all__
__all__ += dtypes.__all__
__all__ += grad_mode.__all__
__all__ += layouts.__all__
__all__ += ops.__all__
__all__ += ops.legacy.__all__
__all__ += options.__all__
_claim_functions(globals())

_LAZY_MODULES = (
    "amp",
    "aten",
    "compat",
    "cuda",
    "distributed",
    "distributions",
    "explain",
    "func",
    "jit",
    "linalg",
    "nn",
    "optim",
    "serialization",
    "sparse",
    "special",
    "testing",
    "utils",
)

if TYPE_CHECKING:
    from ctensor import amp as amp
    from ctensor import aten as aten
    from ctensor import compat as compat
    from ctensor import cuda as cuda
    from ctensor import distributed as distributed
    from ctensor import distributions as distributions
    from ctensor import explain as explain
    from ctensor import func as func
    from ctensor import jit as jit
    from ctensor import linalg as linalg
    from ctensor import nn as nn
    from ctensor import optim as optim
    from ctensor import serialization as serialization
    from ctensor import sparse as sparse
    from ctensor import special as special
    from ctensor import testing as testing
    from ctensor import utils as utils
    from ctensor.amp import GradScaler as GradScaler
    from ctensor.amp.autocast_mode import autocast as autocast
    from ctensor.amp.autocast_mode import get_autocast_dtype as get_autocast_dtype
    from ctensor.amp.autocast_mode import is_autocast_enabled as is_autocast_enabled
    from ctensor.autograd.anomaly_mode import is_anomaly_enabled as is_anomaly_enabled
    from ctensor.func import vmap as vmap
    from ctensor.serialization import load as load
    from ctensor.serialization import save as save
else:
    __getattr__ = _lazy_attributes(
        globals(),
        _LAZY_MODULES,
        {
            "amp": ["GradScaler"],
            "amp.autocast_mode": ["autocast", "get_autocast_dtype", "is_autocast_enabled"],
            "autograd.anomaly_mode": ["is_anomaly_enabled"],
            "func": ["vmap"],
            "serialization": ["load", "save"],
        },
    )
