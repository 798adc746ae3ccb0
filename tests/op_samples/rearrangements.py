"""The rarer ways to rearrange, cut, join, read and write."""

import itertools

import numpy as np

from op_samples.arguments import FLOATS, Index, Mask, X
from op_samples.table import entry, unary

CUBE, GRID, SCALAR, EMPTY = X(2, 3, 2), X(2, 3), X(), X(2, 0, 3)


def same(x):
    return x


for rank in (1, 2, 3):
    entry(f"atleast_{rank}d", getattr(np, f"atleast_{rank}d"), SCALAR, (X(2), X(0), GRID))
entry("ravel", np.ravel, *unary())
entry("swapaxes", np.swapaxes, (CUBE, 0, -2))
entry("Tensor.H", np.transpose, GRID)
entry("Tensor.mH", lambda x: x.swapaxes(-1, -2), CUBE)
entry("adjoint", np.transpose, GRID)
entry("conj", same, GRID)
entry("real", same, GRID)
entry("isreal", np.isreal, GRID)
entry("flipud", np.flipud, GRID, X(0))
entry("fliplr", np.fliplr, GRID, EMPTY)
entry("rot90", np.rot90, GRID, (GRID, 2), (CUBE, -1, (2, 1)), (EMPTY, 4))
entry("tile", np.tile, (GRID, (2,)), (X(2), (2, 1)), (SCALAR, ()))


def unfold(x, dim, size, step):
    windows = np.lib.stride_tricks.sliding_window_view(x, size, dim)
    return windows.take(range(0, x.shape[dim] - size + 1, step), dim % x.ndim)


entry("Tensor.unfold", unfold, (X(6), 0, 3, 2), (CUBE, -2, 2, 1), (X(5), 0, 1, 3), (EMPTY, 1, 0, 1))
entry("Tensor.unfold", lambda x, *args: x.reshape(1), (SCALAR, 0, 1, 1))
entry("repeat_interleave", np.repeat, (GRID, 2), (GRID, 2, -2), (GRID, 0, 1), (SCALAR, 2))
entry(
    "repeat_interleave", np.repeat, (GRID, Index([2, 0, 1]), 1), (X(2), Index([2])),
    runs="repeat_each",
)  # fmt: skip
entry(
    "repeat_interleave", lambda counts: np.repeat(np.arange(len(counts), dtype=counts.dtype), counts),
    Index([0, 2, 0, 1, 0]), Index([3], "int32"), Index([]), dtypes=("int64",),
    runs="repeat_positions",
)  # fmt: skip
entry("meshgrid", np.meshgrid, *[(X(2), X(3), SCALAR, {"indexing": way}) for way in ("ij", "xy")])

entry("tensor_split", np.array_split, (X(5), 3), (GRID, 4, -1))
entry("tensor_split", np.array_split, (X(5), [1, -1, 2, 9]), (GRID, []), runs="tensor_split_at")
entry("tensor_split", np.array_split, (X(5), Index([1, 3])), runs="tensor_split_by")
entry("split_with_sizes", lambda x, sizes: np.split(x, sizes[:1]), (X(3), [1, 2]))
entry("hsplit", np.hsplit, (X(4), 2), (GRID, [1]))
entry("vsplit", np.vsplit, (GRID, 2))
entry("dsplit", np.dsplit, (CUBE, 2))
entry("column_stack", np.column_stack, [X(2), GRID], [SCALAR, X(1)])
entry("dstack", np.dstack, [X(2), X(1, 2), X(1, 2, 2)])


def block_diag(a, b):
    a, b = np.atleast_2d(a, b)
    right, below = np.zeros((len(a), b.shape[1]), a.dtype), np.zeros((len(b), a.shape[1]), a.dtype)
    return np.block([[a, right], [below, b]])


def combinations(x, r=2, with_replacement=False):
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return np.array(list(choose(x, r)), x.dtype).reshape(-1, r)


entry("block_diag", block_diag, (GRID, X(2)), (SCALAR, X(0, 2)))
entry("cartesian_prod", lambda *xs: np.array(list(itertools.product(*xs))), (X(2), X(3)))
entry("combinations", combinations, X(3), (X(4), 3), (X(2), 3, True), (X(2), 3))


def diag_embed(x, offset=0, dim1=-2, dim2=-1):
    return np.moveaxis(np.apply_along_axis(np.diag, -1, x, offset), (-2, -1), (dim1, dim2))


entry("diag_embed", diag_embed, X(2), (X(2, 2), -1), (X(3, 2), 1, 2, 0))
entry("diagflat", np.diagflat, SCALAR, (X(2, 2), 1))
entry("trace", np.trace, GRID, X(0, 2), dtypes=("int32", "float32", "float64"))


def written(x, places, values):
    x[places] = values
    return x


def along(x, dim, index):
    return (slice(None),) * (dim % x.ndim) + (index,)


def put(x, index, source, accumulate=False):
    (np.add.at if accumulate else np.put)(x.reshape(-1), index.ravel(), source.ravel())
    return x


def masked_scatter(x, mask, source):
    x, mask = map(np.array, np.broadcast_arrays(x, mask))
    return written(x, mask, source.ravel()[: mask.sum()])


entry("Tensor.copy_", np.full_like, (GRID, 1), runs="copy_number")
entry(
    "gather", lambda x, dim, index, sparse_grad: np.take_along_axis(x, index, dim),
    (GRID, 1, Index([[2], [0]]), {"sparse_grad": False}), runs="gather_densely",
)  # fmt: skip
entry("take", np.take, (GRID, Index([[5, -1], [0, 2]])), (SCALAR, Index(0)), (GRID, Index([])))
entry("put", put, (GRID, Index([[4], [-1]]), X(2)), (GRID, Index([1, 1]), X(2), True))
entry(
    "take_along_dim", lambda x, index, dim=None: np.take_along_axis(x, index, dim),
    (GRID, Index([[2, 0]]), 1), (X(1, 3), Index([[2], [-2]]), -1), (GRID, Index([4, 0])),
)  # fmt: skip
entry(
    "index_fill", lambda x, dim, index, value: written(x, along(x, dim, index), value),
    (GRID, 1, Index([-1, 0]), 1), (GRID, -2, Index([1, 1]), SCALAR), (GRID, 0, Index([]), 1),
)  # fmt: skip
entry(
    "index_copy", lambda x, dim, index, source: written(x, along(x, dim, index), source),
    (GRID, 1, Index([2, 0]), X(2, 2)), (X(2), 0, Index(1), SCALAR), (GRID, 0, Index([]), X(0, 3)),
)  # fmt: skip
entry("masked_scatter", masked_scatter, (GRID, Mask(2, 3), X(6)), (X(3), Mask(2, 1), GRID))
entry("argwhere", np.argwhere, Mask(2, 3), dtypes=("bool",))
entry("unravel_index", np.unravel_index, (Index([[5], [22]]), (2, 3, 4)), dtypes=("int64",))
entry(
    "select_scatter", lambda x, src, dim, index: written(x, along(x, dim, index), src),
    (GRID, X(2), 1, -1),
)  # fmt: skip
entry(
    "slice_scatter", lambda x, src, dim, *cut: written(x, along(x, dim, slice(*cut)), src),
    (GRID, X(2, 2), 1, None, None, 2), (GRID, X(1, 3), 0, 1, 9),
)  # fmt: skip
entry(
    "diagonal_scatter", lambda x, src, offset: written(x, ([0, 1], [offset, offset + 1]), src),
    (GRID, X(2), 1),
)  # fmt: skip
entry(
    "as_strided_scatter", lambda x, src, size, stride, offset: put(x, np.array([1, 4]), src),
    (GRID, X(2), (2,), (3,), 1), dtypes=FLOATS, layouts=("contiguous",),
    gradient_differs="PyTorch gives `input` the gradient of the elements that were overwritten",
)  # fmt: skip
