"""Every op, one file a family. Importing this attaches the methods to Tensor."""

from ctensor.ops import (  # noqa: F401
    activations,
    arithmetic,
    arrangements,
    calculus,
    channel_norms,
    classification,
    construction,
    contractions,
    convolution,
    copies,
    diagonals,
    duplication,
    einstein_sums,
    elementary,
    exchange,
    factories,
    indexing,
    layer_norms,
    legacy,
    linear_algebra,
    logarithms,
    logic,
    old_forms,
    optimizers,
    padding,
    patches,
    pieces,
    placement,
    pooling,
    products,
    protocols,
    random,
    ranges,
    raw_memory,
    real_numbers,
    reductions,
    regression,
    representation,
    restriding,
    selection,
    shapes,
    special_functions,
    statistics,
    summaries,
    views,
    windows,
)
from ctensor.ops._declare import FUNCTIONS
from ctensor.ops.construction import tensor_as_pytorch as tensor_as_pytorch
from ctensor.ops.copies import parse_to as parse_to
from ctensor.ops.optimizers import adam_step as adam_step
from ctensor.ops.optimizers import sgd_step as sgd_step
from ctensor.ops.sparse import construction as _sparse_construction  # noqa: F401

globals().update(FUNCTIONS)
__all__ = sorted(FUNCTIONS)
