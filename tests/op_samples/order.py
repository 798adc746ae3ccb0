"""Scans, sorting, searching, histograms, and scatters that reduce."""

import numpy as np

from op_samples.arguments import EDGES, FLOATS, INTEGERS, NUMBERS, Given, Index, Named, X
from op_samples.indexing import places
from op_samples.table import entry

GRID, SCALAR = X(3, 4), X()
WIDE = ("float32", "float64")
LINES = (GRID, 0), (X(2, 5), -1), (SCALAR, 0), (X(0, 2), 0)
ZEROS = Given([[2, 0, 3, 1], [0, 2, 0, 3]])
TIES = Given([[3, 1, 3, 0, 1, 3], [2, 2, 0, 0, 5, 4]])
# With no two alike in any dtype but bool, so that there is one right answer.
DISTINCT = Given([[3, 9, 1, 7], [8, 2, 6, 4], [5, 0, 11, 10]])
NANS = Given([[1, np.nan, 3, 2], [4, 0, 5, 6], [np.nan] * 4])


def along(function):
    """Lets an answer for arrays with dims serve a scalar too."""

    def answer(x, *args, **kwargs):
        results = function(np.atleast_1d(x), *args, **kwargs)
        shaped = (lambda y: y) if x.ndim else (lambda y: y.reshape(()))
        return tuple(map(shaped, results)) if isinstance(results, tuple) else shaped(results)

    return answer


def recurrence(x, factors, dim, reverse=False):
    steps, factors = (np.moveaxis(y, dim, 0)[:: -1 if reverse else 1] for y in (x, factors))
    for i in range(1, len(steps)):
        steps[i] += factors[i] * steps[i - 1]
    return x


def running_extreme(x, dim, largest):
    best = (np.maximum if largest else np.minimum).accumulate(x, dim)
    counted = np.where((x == best) | (x != x), np.indices(x.shape)[dim], 0)
    return best, np.maximum.accumulate(counted, dim)


entry("cumsum", along(np.cumsum), *LINES)
entry(
    "cumsum", lambda x, dim, dtype: x.cumsum(dim, float), (GRID, 1, {"dtype": Named("float64")}),
    result="float64",
)  # fmt: skip
entry("ops.scans.cumsum_from_end", lambda x, dim: x[:, ::-1].cumsum(dim)[:, ::-1], (GRID, 1))
entry("cumprod", along(np.cumprod), *LINES, (ZEROS, 1))
entry(
    "ops.scans.recurrence", recurrence, (X(3, 2), X(3, 2), 0), (X(4), X(4), 0, True), dtypes=FLOATS
)
entry("logcumsumexp", along(np.logaddexp.accumulate), *LINES, dtypes=FLOATS)
entry(
    "logcumsumexp", np.logaddexp.accumulate, (Given([-np.inf, -np.inf, 0, 900, np.inf, np.inf]), 0),
    dtypes=WIDE, smooth=False, gradient_differs="an empty sum gives zero, where PyTorch has NaN",
)  # fmt: skip
for name, largest in ("cummax", True), ("cummin", False):
    answer = along(lambda x, dim, largest=largest: running_extreme(x, dim, largest))
    entry(name, answer, (DISTINCT, 0), (DISTINCT, 1), (SCALAR, 0), (X(0, 2), 0))
    entry(name, answer, (TIES, 1), (EDGES, 0), dtypes=FLOATS, smooth=False)
entry("ops.scans.running_extreme", lambda *args: running_extreme(*args)[1], (TIES, 1, True))


def sort(x, dim=-1, descending=False, stable=True):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if descending else ranks, dim, kind="stable")
    return np.take_along_axis(x, order, dim), order


def at_ranks(x, dim, ranks, keepdim=True, descending=False):
    picked = [y.take(ranks, dim) for y in sort(x, dim, descending)]
    return tuple(y if keepdim else y.squeeze(dim) for y in picked)


def median(x, dim, keepdim=False):
    return at_ranks(x, dim, [(x.shape[dim] - 1) // 2], keepdim)


def mode(x, dim=-1, keepdim=False):
    def last_of_commonest(line):
        values, counts = np.unique(line, return_counts=True)
        return np.flatnonzero(line == values[counts.argmax()])[-1:]

    indices = np.apply_along_axis(last_of_commonest, dim, x)
    picked = np.take_along_axis(x, indices, dim), indices
    return tuple(y if keepdim else y.squeeze(dim) for y in picked)


STABLE = {"stable": True}
entry("sort", along(sort), DISTINCT, (DISTINCT, 0, True), SCALAR, X(2, 0))
entry(
    "sort", sort, (EDGES, STABLE), (EDGES, {"descending": True, **STABLE}), dtypes=FLOATS,
    smooth=False,
)  # fmt: skip
entry("argsort", along(lambda *args: sort(*args)[1]), TIES, (TIES, 0, True), SCALAR)
entry("ops.sorting.sorted_positions", lambda x, *_: sort(x)[1], (TIES, 1, False, None))
entry("ops.sorting.ranked_position", lambda x, dim, k: at_ranks(x, dim, [k - 1])[1], (TIES, 1, 3))
entry("msort", lambda x: np.sort(x, 0), DISTINCT, dtypes=NUMBERS)
entry(
    "topk", along(lambda x, k, dim=-1, largest=True: at_ranks(x, dim, range(k), True, largest)),
    (DISTINCT, 2), (DISTINCT, 3, 0, False), (DISTINCT, 0), (SCALAR, 1), dtypes=NUMBERS,
)  # fmt: skip
entry(
    "kthvalue", along(lambda x, k, dim=-1, keepdim=False: at_ranks(x, dim, [k - 1], keepdim)),
    (DISTINCT, 2), (DISTINCT, 3, 0, True), (SCALAR, 1), dtypes=NUMBERS,
)  # fmt: skip
for name, skips in ("median", False), ("nanmedian", True):
    middle = np.nanquantile if skips else np.quantile
    entry(name, lambda x: median(x.ravel(), 0)[0], DISTINCT, SCALAR, dtypes=NUMBERS)
    entry(
        name, lambda x, middle=middle: middle(x, 0.5, method="lower"), NANS, TIES, dtypes=FLOATS,
        smooth=False,
    )  # fmt: skip
    entry(
        name, along(median), (DISTINCT, 1), (DISTINCT, 0, True), (SCALAR, 0), dtypes=NUMBERS,
        runs=f"{name}_along",
    )  # fmt: skip
entry("mode", along(mode), TIES, (TIES, 0, True), SCALAR, dtypes=NUMBERS, smooth=False)

ROUNDINGS = "lower", "higher", "midpoint", "nearest"
for name in "quantile", "nanquantile":

    def quantile(x, q, dim=None, keepdim=False, interpolation="linear", name=name):
        return getattr(np, name)(x, q, dim, method=interpolation, keepdims=keepdim)

    entry(
        name, quantile, (DISTINCT, 0.3), (DISTINCT, Given([0.2, 0.9]), 1, True), (SCALAR, 0.5),
        dtypes=WIDE,
    )  # fmt: skip
    entry(
        name, quantile, (NANS, 0.4, 1), dtypes=WIDE, smooth=False,
        gradient_differs="a line of NaN has no gradient worth matching",
    )  # fmt: skip
    entry(
        name, quantile,
        *[(DISTINCT, 0.3, 0, {"interpolation": x}) for x in ROUNDINGS],
        dtypes=WIDE, smooth=False,
    )  # fmt: skip


def searchsorted(bounds, x, right=False, side=None, sorter=None, out_int32=False):
    bounds = bounds if sorter is None else bounds[sorter]
    bounds = bounds[..., None, :] if bounds.ndim > 1 else bounds
    x = np.asarray(x)[..., None]
    below = bounds <= x if right or side == "right" else bounds < x
    return below.sum(-1, dtype=np.int32 if out_int32 else np.int64)


def unique(x, return_inverse=False, return_counts=False, dim=None):
    return np.unique(x, False, return_inverse, return_counts, dim)


def unique_consecutive(x, return_inverse, return_counts, dim=None):
    slices = x.ravel() if dim is None else np.moveaxis(x, dim, 0)
    starts = np.array([i == 0 or (slices[i] != slices[i - 1]).any() for i in range(len(slices))])
    runs = starts.cumsum() - 1
    inverse = runs.reshape(x.shape) if dim is None else runs
    return np.moveaxis(slices[starts], 0, dim or 0), inverse, np.bincount(runs)


BOUNDS, RIGHT = Given([1, 3, 3, 5]), {"right": True}
entry(
    "searchsorted", searchsorted, (BOUNDS, TIES), (BOUNDS, TIES, {"side": "right"}), (BOUNDS, 3.5),
    (Given([[0, 1, 3], [2, 2, 4]]), TIES, RIGHT), (X(0), TIES, {"out_int32": True}),
    (Given([5, 1, 3]), TIES, {"sorter": Index([1, 2, 0])}), dtypes=NUMBERS,
)  # fmt: skip
entry("ops.searching.places_among", searchsorted, (BOUNDS, TIES, True))
entry(
    "bucketize", lambda x, bounds, **options: searchsorted(bounds, x, **options), (TIES, BOUNDS),
    (TIES, BOUNDS, RIGHT), (3, BOUNDS), dtypes=NUMBERS,
)  # fmt: skip
entry(
    "isin", np.isin, (TIES, BOUNDS), (TIES, 2), (3, TIES), (TIES, X(0), {"invert": True}),
    (SCALAR, TIES, {"invert": True}), dtypes=NUMBERS,
)  # fmt: skip

BOTH = {"return_inverse": True, "return_counts": True}
ROWS = Given([[1, 2, 0], [1, 2, 0], [0, 5, 0], [1, 0, 3], [0, 5, 0]])
NO_GRADIENT = {"smooth": False, "gradient_differs": "PyTorch has none"}
entry(
    "unique", unique, TIES, X(0), (TIES, BOTH), (SCALAR, BOTH), (ROWS, {"dim": 0, **BOTH}),
    (ROWS, {"dim": 1, "return_counts": True}), **NO_GRADIENT,
)  # fmt: skip
entry(
    "unique_consecutive", unique_consecutive, (TIES, BOTH), (ROWS, {"dim": 0, **BOTH}),
    **NO_GRADIENT,
)  # fmt: skip

COUNTED = Given([3, 0, 3, 1])
entry("bincount", np.bincount, COUNTED, (COUNTED, {"minlength": 6}), X(0), dtypes=INTEGERS)
entry("bincount", np.bincount, (Index([3, 0, 3, 1]), X(4)), dtypes=WIDE, **NO_GRADIENT)
entry(
    "histc", lambda x, bins, *ends: 1.0 * np.histogram(x, bins, ends or None)[0],
    (TIES, 4), (TIES, 2, 1, 3), (X(0), 2), dtypes=FLOATS, **NO_GRADIENT,
)  # fmt: skip


def histogram(x, bins, range=None, weight=None, density=False):
    counts, edges = np.histogram(x, bins, range, density, weight)
    return 1.0 * counts, edges


entry(
    "histogram", histogram, (TIES, Given([1, 2, 4])),
    (TIES, Given([0, 3, 4]), {"weight": X(2, 6), "density": True}), dtypes=WIDE, **NO_GRADIENT,
)  # fmt: skip
entry(
    "histogram", histogram, (TIES, 4), (TIES, 2, {"range": (1, 3)}), (SCALAR, 2), (X(0), 2),
    dtypes=WIDE, runs="histogram_even", **NO_GRADIENT,
)  # fmt: skip

JOINS = {"sum": np.sum, "add": np.sum, "prod": np.prod, "multiply": np.prod}
JOINS |= {"amax": np.max, "amin": np.min}


def scatter_reduce(x, dim, index, src, reduce, include_self=True):
    target, landed = np.atleast_1d(x), {}
    src = np.atleast_1d(src if isinstance(src, np.ndarray) else np.full(index.shape, src))
    for position in np.ndindex(np.atleast_1d(index).shape):
        place = tuple(axis[position] for axis in places(index, dim))
        landed.setdefault(place, [target[place]] * include_self).append(src[position])
    for place, values in landed.items():
        mean = np.mean(values) if x.dtype.kind == "f" else np.floor(np.mean(values))
        target[place] = mean if reduce == "mean" else JOINS[reduce](values).astype(x.dtype)
    return x


def index_reduce(x, dim, index, source, *args, **kwargs):
    return scatter_reduce(x, dim, index[np.indices(source.shape)[dim]], source, *args, **kwargs)


REDUCTIONS = "sum", "prod", "mean", "amax", "amin"
CROWDED, SOURCE, FRESH = Index([[2, 0, 2], [1, 1, 1]]), X(2, 3), {"include_self": False}
entry(
    "scatter_reduce", scatter_reduce,
    *[(X(2, 3), 1, CROWDED, SOURCE, name, FRESH) for name in REDUCTIONS],
    (X(3), 0, Index([2, 0, 2]), X(3), "mean"), (SCALAR, 0, Index(0), SCALAR, "prod"),
    (X(3), 0, Index([]), X(0), "amax"), dtypes=NUMBERS, layouts=("contiguous", "stepped"),
)  # fmt: skip
entry(
    "scatter_reduce", scatter_reduce, (X(3), 0, Index([2, 2]), X(3), "prod"), dtypes=WIDE,
    gradient_differs="PyTorch has no gradient for a source of another shape than the index",
)  # fmt: skip
entry(
    "scatter_reduce", scatter_reduce,
    (Given([3, 0, 2]), 0, Index([0, 0, 2]), Given([3, 3, 1]), "amax"), smooth=False,
)  # fmt: skip
entry(
    "ops.scatter_reductions.scatter_combining", scatter_reduce,
    (X(3), 0, Index([2, 2]), X(2), "amin"),
    (Given([2, 3, 0]), 0, Index([0, 0, 1, 1, 1, 2]), Given([0, 3, 0, 2, 0, 3]), "prod"),
    layouts=("contiguous",),
)  # fmt: skip
entry(
    "index_reduce", index_reduce, (X(3, 2), 0, Index([2, 0, 2]), X(3, 2), "prod"),
    (X(2, 3), -1, Index([1, 1]), X(2, 2), "mean", FRESH), dtypes=NUMBERS,
)  # fmt: skip
entry(
    "scatter", scatter_reduce, (X(2, 3), 1, CROWDED, SOURCE, {"reduce": "add"}),
    runs="scatter_joining", gradient_differs="PyTorch has none",
)  # fmt: skip
entry(
    "scatter", scatter_reduce, (X(2, 3), 1, CROWDED, 2, {"reduce": "multiply"}), dtypes=NUMBERS,
    runs="scatter_joining_value", gradient_differs="PyTorch has none",
)  # fmt: skip
