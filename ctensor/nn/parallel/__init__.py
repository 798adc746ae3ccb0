"""PyTorch's wrappers for training on several devices."""

from typing import TYPE_CHECKING

from ctensor._lazy import lazy_attributes
from ctensor.nn.parallel.data_parallel import DataParallel, data_parallel

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]

if TYPE_CHECKING:
    from ctensor.nn.parallel.distributed import DistributedDataParallel
else:
    __getattr__ = lazy_attributes(
        globals(), ["distributed"], {"distributed": ["DistributedDataParallel"]}
    )
