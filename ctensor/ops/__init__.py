"""Every op, one file a family. Importing this attaches the methods to Tensor."""

from ctensor.ops import (  # noqa: F401
    activations,
    arithmetic,
    classification,
    construction,
    copies,
    duplication,
    elementary,
    exchange,
    factories,
    indexing,
    legacy,
    logic,
    optimizers,
    products,
    protocols,
    random,
    raw_memory,
    ranges,
    reductions,
    regression,
    selection,
    shapes,
    statistics,
    views,
)
from ctensor.ops._declare import FUNCTIONS
from ctensor.ops.construction import tensor_as_pytorch as tensor_as_pytorch
from ctensor.ops.copies import parse_to as parse_to
from ctensor.ops.optimizers import adam_step as adam_step
from ctensor.ops.optimizers import sgd_step as sgd_step
from ctensor.ops.sparse import construction as _sparse_construction  # noqa: F401

globals().update(FUNCTIONS)
__all__ = sorted(FUNCTIONS)
