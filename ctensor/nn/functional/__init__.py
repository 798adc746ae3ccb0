"""The layers and losses as plain functions."""

from ctensor.nn.functional import activations, convolution, layers, losses
from ctensor.nn.functional.activations import *
from ctensor.nn.functional.convolution import *
from ctensor.nn.functional.layers import *
from ctensor.nn.functional.losses import *

__all__: list[str] = []
__all__ += activations.__all__
__all__ += convolution.__all__
__all__ += layers.__all__
__all__ += losses.__all__
