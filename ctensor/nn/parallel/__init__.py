"""PyTorch's wrappers for training on several devices. ctensor runs a model on one."""

from ctensor.nn.parallel.data_parallel import DataParallel, data_parallel
from ctensor.nn.parallel.distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]
