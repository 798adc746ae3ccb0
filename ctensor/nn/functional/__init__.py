"""The layers and losses as plain functions."""

from ctensor.nn.functional import (
    activations,
    attention,
    convolution,
    distances,
    divergences,
    dropouts,
    grids,
    layers,
    losses,
    margins,
    normalization,
    pooling,
    upsampling,
)
from ctensor.nn.functional.activations import *
from ctensor.nn.functional.attention import *
from ctensor.nn.functional.convolution import *
from ctensor.nn.functional.distances import *
from ctensor.nn.functional.divergences import *
from ctensor.nn.functional.dropouts import *
from ctensor.nn.functional.grids import *
from ctensor.nn.functional.layers import *
from ctensor.nn.functional.losses import *
from ctensor.nn.functional.margins import *
from ctensor.nn.functional.normalization import *
from ctensor.nn.functional.pooling import *
from ctensor.nn.functional.upsampling import *
from ctensor.ops._declare import claim_functions as _claim_functions

__all__: list[str] = []
__all__ += activations.__all__
__all__ += attention.__all__
__all__ += convolution.__all__
__all__ += distances.__all__
__all__ += divergences.__all__
__all__ += dropouts.__all__
__all__ += grids.__all__
__all__ += layers.__all__
__all__ += losses.__all__
__all__ += margins.__all__
__all__ += normalization.__all__
__all__ += pooling.__all__
__all__ += upsampling.__all__
_claim_functions(globals())
