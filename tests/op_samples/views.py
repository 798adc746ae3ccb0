"""Views, rearrangements, copies and joins."""

import numpy as np

from op_samples.arguments import FLOATS, Named, X
from op_samples.table import entry, unary

CUBE, SCALAR, EMPTY = X(2, 3, 4), X(), X(2, 0, 3)
CONTIGUOUS = ("contiguous",)


def same(x, *args, **kwargs):
    return x


def loose(answer):
    """Sizes may come one by one."""
    return lambda x, *size: answer(x, size if isinstance(size[0], int) else size[0])


def expand(x, size):
    own = (1,) * (len(size) - x.ndim) + x.shape
    return np.broadcast_to(
        x, [old if new == -1 else new for old, new in zip(own, size, strict=True)]
    )


def squeeze(x, dim=None):
    dims = range(x.ndim) if dim is None or x.ndim == 0 else np.atleast_1d(dim)
    return x.squeeze(tuple(d for d in dims if x.shape[d] == 1))


def spread(x, shape, dim, keepdim):
    return np.broadcast_to(x if keepdim or dim is None else np.expand_dims(x, dim), shape)


def flatten(x, start_dim=0, end_dim=-1):
    before, after = x.shape[:start_dim], x.shape[end_dim:][1:]
    return x.reshape(*before, int(np.prod(x.shape[len(before) : x.ndim - len(after)])), *after)


def unflatten(x, dim, sizes):
    return x.reshape(*x.shape[:dim], *sizes, *x.shape[dim:][1:])


def narrow(x, dim, start, length):
    return x.take(np.arange(start, start + length), dim)


def split(x, size, dim=0):
    cuts = range(size, x.shape[dim], size) if isinstance(size, int) else np.cumsum(size)[:-1]
    return np.split(x, list(cuts), dim)


def chunk(x, chunks, dim=0):
    return split(x, -(-x.shape[dim] // chunks) or [0] * chunks, dim)


def as_strided(x, size, stride, storage_offset=0):
    places = sum(
        (i * step for i, step in zip(np.indices(size), stride, strict=True)), storage_offset
    )
    return x.ravel()[places]


def cat(tensors, dim=0):
    return np.concatenate([x for x in tensors if x.shape != (0,)] or tensors, dim)


entry("detach", same, *unary(), smooth=False)
entry("Tensor._alias", same, *unary())
RESHAPES = (CUBE, (4, 6)), (CUBE, (-1,)), (SCALAR, (1, 1)), (X(1), ()), (EMPTY, (0, 5))
entry("Tensor.view", loose(np.reshape), *RESHAPES, (CUBE, 3, -1), layouts=CONTIGUOUS)
entry("Tensor.view", np.reshape, (CUBE, (2, 1, 3, 2, 2)))
entry("reshape", np.reshape, *RESHAPES)
entry("ops.shapes.reshaped_copy", np.reshape, *RESHAPES)
entry("Tensor.view_as", lambda x, other: x.reshape(other.shape), (X(4), X(2, 2, constant=True)))
entry("Tensor.reshape_as", lambda x, other: x.reshape(other.shape), (CUBE, X(6, 4, constant=True)))
entry("flatten", flatten, CUBE, (CUBE, 1), (CUBE, 0, -2), (CUBE, 1, 1), SCALAR, (EMPTY, 1))
entry("unflatten", unflatten, (CUBE, 2, (2, 2)), (CUBE, -1, (-1, 1, 2)), (EMPTY, 1, (0, 2)))
entry("unsqueeze", np.expand_dims, (CUBE, 0), (CUBE, -1), (CUBE, -3), (SCALAR, 0), (EMPTY, 3))
THIN = X(1, 3, 1)
entry(
    "squeeze", squeeze, THIN, (THIN, 0), (THIN, 1), (THIN, (0, -1)), (THIN, ()), (SCALAR, 0), EMPTY
)

entry("transpose", np.swapaxes, (CUBE, 0, 2), (CUBE, -1, 1), (CUBE, 1, 1), (EMPTY, 0, 1))
entry("transpose", same, (SCALAR, 0, -1))
entry("t", np.transpose, *unary(), X(3))
entry("Tensor.T", np.transpose, X(2, 3))
entry("Tensor.mT", lambda x: x.swapaxes(-1, -2), CUBE)
entry(
    "permute", np.transpose, (CUBE, (1, 2, 0)), (CUBE, (-1, 0, 1)), (SCALAR, ()), (EMPTY, (2, 0, 1))
)
entry("movedim", np.moveaxis, (CUBE, 0, -1), (CUBE, (0, 1), (2, 0)), (EMPTY, 2, 0), (CUBE, (), ()))
entry("movedim", same, (SCALAR, 0, -1))

EXPANSIONS = (THIN, (2, 3, 4)), (X(3, 1), (2, -1, 2)), (SCALAR, (2,)), (SCALAR, ()), (X(1), (0,))
entry("Tensor.expand", loose(expand), *EXPANSIONS, (X(3), 2, 3))
entry("broadcast_to", expand, *EXPANSIONS)
entry(
    "Tensor.expand_as", lambda x, other: expand(x, other.shape), (THIN, X(2, 3, 2, constant=True))
)
entry("broadcast_tensors", np.broadcast_arrays, (THIN, X(2), SCALAR))
entry(
    "ops.views.spread", spread, (X(3), (2, 3, 4), (0, -1), False), (THIN, (2, 3, 4), (0, 2), True),
    (SCALAR, (2, 3), None, False), (X(2), (2, 0), (1,), False),
)  # fmt: skip

entry(
    "select",
    lambda x, dim, i: x.take(i, dim),
    (CUBE, 1, 2),
    (CUBE, -1, -3),
    (X(3), 0, 1),
    (EMPTY, 0, 1),
)
entry("narrow", narrow, (CUBE, 2, 1, 2), (CUBE, -2, -2, 2), (CUBE, 0, 2, 0), (EMPTY, 2, 1, 1))
entry(
    "Tensor._slice", lambda x, dim, *bounds: x.take(np.arange(x.shape[dim])[slice(*bounds)], dim),
    (CUBE, 2, 1, 9, 2), (CUBE, -2, -9, -1, 1), (CUBE, 0, 1, 0, 1),
)  # fmt: skip
entry(
    "diagonal", np.diagonal, X(3, 4), (CUBE, 1, 1, 2), (CUBE, -1, -1, 0), (X(2, 2), 5), (EMPTY, -1)
)
entry(
    "split", split, (CUBE, 3, 2), (CUBE, 1), (CUBE, 9, -2), (EMPTY, 2, 1), (EMPTY, 2, 2), (X(0), 1)
)
entry(
    "split", split, (CUBE, [1, 0, 3], -1), (CUBE, [2]), (X(3), [0, 3, 0]), (EMPTY, [0, 0], 1),
    runs="split_unevenly",
)  # fmt: skip
entry("chunk", chunk, (CUBE, 2, 1), (CUBE, 3, -1), (CUBE, 1), (CUBE, 5), (EMPTY, 2, 1))
entry(
    "unbind", lambda x, dim=0: list(np.moveaxis(x, dim, 0)),
    CUBE, (CUBE, -1), X(3), THIN, (EMPTY, 1), (EMPTY, 2),
)  # fmt: skip
entry(
    "as_strided", as_strided, (CUBE, (2, 3), (1, 4)), (CUBE, (3, 3), (1, 1), 2),
    (CUBE, (2, 2), (0, 5)), (CUBE, (), (), 7), (CUBE, (0, 2), (1, 1)), layouts=CONTIGUOUS,
)  # fmt: skip

entry(
    "Tensor.repeat", loose(np.tile), (X(2, 3), (2, 2)), (X(2, 3), 2, 1, 3), (SCALAR, (2,)),
    (SCALAR, ()), (X(2), (0,)), (EMPTY, (1, 2, 1)),
)  # fmt: skip
entry("flip", np.flip, (CUBE, (0,)), (CUBE, (-1, 1)), (CUBE, ()), (EMPTY, (1, 2)), (SCALAR, ()))
entry("roll", np.roll, (CUBE, 5), (CUBE, -1, 1), (CUBE, (9, 1), (2, 0)), (SCALAR, 1), (EMPTY, 1, 1))
for name in ("tril", "triu"):
    entry(name, getattr(np, name), X(3, 4), (CUBE, 1), (CUBE, -1), (X(2, 2), 9), EMPTY)
entry("diag", np.diag, X(3), (X(2), -1), X(3, 4), (X(3, 4), 2), (X(0), 1))

entry("clone", same, *unary(), (CUBE, {"memory_format": Named("contiguous_format")}))
entry("Tensor.contiguous", same, *unary())
entry(
    "Tensor.to", lambda x, dtype: x.astype(float), (CUBE, Named("float64")),
    (SCALAR, Named("float64")), result="float64", runs="to_copy",
)  # fmt: skip
entry(
    "Tensor.to",
    lambda x, dtype: x.astype(dtype.name),
    (CUBE, Named("int16")),
    (CUBE, Named("bool")),
)
entry(
    "Tensor.copy_", lambda x, src: np.broadcast_to(src, x.shape).astype(x.dtype),
    (CUBE, CUBE), (CUBE, X(3, 1)), (SCALAR, SCALAR), (EMPTY, X(3)), (X(3), X(3, dtype="uint8")),
)  # fmt: skip
entry("Tensor.fill_", np.full_like, (CUBE, 2), (CUBE, SCALAR), (SCALAR, 2.5), (EMPTY, SCALAR))
entry("Tensor.zero_", np.zeros_like, *unary())

entry(
    "cat", cat, [X(2, 3), X(1, 3)], ([CUBE, X(2, 1, 4), CUBE], -2), [X(2)], [X(0), X(0)],
    ([X(0), X(2, 3), X(0), X(2, 1)], 1), ([X(2, 0), X(2, 3)], 1), [X(2, 0), X(1, 0)],
    ([X(2, 0), X(0), X(2, 0)], -1),
)  # fmt: skip
entry("cat", cat, [X(2, dtype="int32"), X(3), X(1, dtype="bool")], dtypes=FLOATS)
entry("stack", np.stack, [CUBE, CUBE], ([X(2), X(2), X(2)], -1), [SCALAR], ([EMPTY, EMPTY], 2))
entry("hstack", np.hstack, [X(2), SCALAR], [X(2, 1), X(2, 3)], [X(0), X(0)])
entry("vstack", np.vstack, [X(2), X(3, 2)], [SCALAR, SCALAR], [X(0), X(0)])
