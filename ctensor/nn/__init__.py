"""Layers, losses and the `Module` class from which models are built."""

from ctensor.nn import functional, init, modules, parallel, parameter
from ctensor.nn.modules import *
from ctensor.nn.parallel import DataParallel
from ctensor.nn.parameter import Parameter

__all__ = ["DataParallel", "Parameter", "functional", "init", "modules", "parallel", "parameter"]
__all__ += modules.__all__
