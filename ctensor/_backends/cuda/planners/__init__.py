"""One module of planners for each family of kernels. Importing this registers them all."""

from ctensor._backends.cuda.planners import (  # noqa: F401
    concatenate,
    convolution,
    copy,
    cross_entropy,
    formulas,
    gemm,
    indexing,
    nonzero,
    norms,
    optimizers,
    pooling,
    random,
    ranges,
    reduce,
    requirement,
    sample,
    scan,
    softmax,
    sort,
)
