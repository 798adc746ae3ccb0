"""NVIDIA GPUs: which there are, which is current, their memory, and waiting for their work."""

from ctensor._storage import OutOfMemoryError
from ctensor.cuda import amp, devices, memory, random, streams
from ctensor.cuda.devices import *
from ctensor.cuda.memory import *
from ctensor.cuda.random import *
from ctensor.cuda.streams import *
from ctensor.ops.legacy import CUDA_TENSOR_TYPES as _TENSOR_TYPES

globals().update(_TENSOR_TYPES)

__all__ = ["OutOfMemoryError", "amp"]
__all__ += devices.__all__
__all__ += memory.__all__
__all__ += random.__all__
__all__ += streams.__all__
