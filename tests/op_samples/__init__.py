"""The one table of samples that every op test reads, on ctensor and on PyTorch.

An entry names an op, gives its answer in NumPy, and lists calls: see `table.Entry`.
"""

from op_samples import (  # noqa: F401
    activations,
    arithmetic,
    contractions,
    convolution,
    indexing,
    linear_algebra,
    logic,
    losses,
    more_losses,
    norms,
    order,
    pooling,
    products,
    rearrangements,
    rectifiers,
    reductions,
    sequences,
    special,
    views,
)
from op_samples.table import ENTRIES

__all__ = ["ENTRIES"]
