"""Layers, losses and the `Module` class from which models are built."""

from typing import TYPE_CHECKING

from ctensor._lazy import keep_dict_whole, lazy_attributes
from ctensor.nn import modules as modules
from ctensor.nn import parameter as parameter
from ctensor.nn.parameter import Buffer as Buffer
from ctensor.nn.parameter import Parameter as Parameter

if TYPE_CHECKING:
    from ctensor.nn import attention as attention
    from ctensor.nn import functional as functional
    from ctensor.nn import init as init
    from ctensor.nn import parallel as parallel
    from ctensor.nn import utils as utils
    from ctensor.nn.modules import *
    from ctensor.nn.parallel import DataParallel as DataParallel
else:
    __all__ = [
        "Buffer", "DataParallel", "Parameter", "functional", "init", "modules", "parallel",
        "parameter", *modules.__all__,
    ]  # fmt: skip
    __getattr__ = lazy_attributes(
        globals(),
        ["attention", "functional", "init", "parallel", "utils"],
        {"modules": modules.__all__, "parallel": ["DataParallel"]},
    )
    keep_dict_whole(__name__)
