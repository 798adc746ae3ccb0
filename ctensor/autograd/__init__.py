"""Automatic differentiation."""

from typing import TYPE_CHECKING

from ctensor._history import CreationMeta, creation_meta
from ctensor._lazy import lazy_attributes
from ctensor._node import Node
from ctensor.autograd import _definitions, _methods  # noqa: F401
from ctensor.autograd.reverse import backward, grad
from ctensor.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "CreationMeta", "Function", "GradcheckError", "Node", "Variable", "backward", "creation_meta",
    "detect_anomaly", "enable_grad", "grad", "gradcheck", "gradgradcheck", "inference_mode",
    "no_grad", "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip

if TYPE_CHECKING:
    from ctensor.autograd import anomaly_mode as anomaly_mode
    from ctensor.autograd import forward_ad as forward_ad
    from ctensor.autograd import function as function
    from ctensor.autograd import functional as functional
    from ctensor.autograd import graph as graph
    from ctensor.autograd import profiler as profiler
    from ctensor.autograd import utils as utils
    from ctensor.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck
    from ctensor.autograd.anomaly_mode import detect_anomaly, set_detect_anomaly
    from ctensor.autograd.function import Function
    from ctensor.autograd.variable import Variable
else:
    __getattr__ = lazy_attributes(
        globals(),
        ["anomaly_mode", "forward_ad", "function", "functional", "graph", "profiler", "utils"],
        {
            "_gradcheck": ["GradcheckError", "gradcheck", "gradgradcheck"],
            "anomaly_mode": ["detect_anomaly", "set_detect_anomaly"],
            "function": ["Function"],
            "variable": ["Variable"],
        },
    )
