"""Einstein sums and the other products, the composite reductions, and calculus on samples."""

import numpy as np

from op_samples.arguments import FLOATS, NUMBERS, Given, Small, X
from op_samples.table import entry

GRID, SCALAR = X(2, 3), X()
WIDE = ("int64", "float32", "float64")
WIDE_FLOATS = ("float32", "float64")

entry(
    "einsum", np.einsum, ("ij,jk->ik", GRID, X(3, 2)), ("iij->j", X(2, 2, 3)), ("ba", GRID),
    ("...qd,...kd", X(2, 1, 2, 2), X(2, 1, 2)), ("i,ij,j", X(2), GRID, X(3)), ("i,j", X(2), X(0)),
    ("ij,ij->i", GRID, X(2, 1)), dtypes=WIDE,
)  # fmt: skip
entry(
    "tensordot", np.tensordot, (X(2, 2, 3), GRID), (GRID, X(2), 0), (GRID, X(2, 2), ([0], [-1])),
    (X(2, 0), X(0), 1), dtypes=NUMBERS,
)  # fmt: skip
entry("inner", np.inner, (GRID, X(2, 3)), (SCALAR, X(2)), dtypes=NUMBERS)
entry("vdot", np.vdot, (X(3), X(3)), dtypes=NUMBERS)
entry("kron", np.kron, (GRID, X(2)), (SCALAR, SCALAR), (X(0), X(2, 1)))
entry(
    "cross", lambda a, b, dim: np.cross(a, b, axis=dim), (GRID, X(1, 3), -1), (X(3, 2), X(3, 2), 0),
    dtypes=WIDE,
)  # fmt: skip
entry(
    "vander", np.vander, X(3), (X(2), 4, True), dtypes=WIDE,
    gradient_differs="PyTorch's backward pass fails",
)  # fmt: skip


def added(product):
    return lambda x, a, b, beta=1, alpha=1: alpha * product(a, b) + (beta * x if beta else 0)


for name, product, shape, a, b in [
    ("addmv", np.matmul, (2,), GRID, X(3)),
    ("addr", np.outer, (2, 3), X(2), X(3)),
    ("baddbmm", np.matmul, (2, 1, 2), X(2, 1, 3), X(2, 3, 2)),
    ("addbmm", lambda a, b: (a @ b).sum(0, a.dtype), (1, 2), X(2, 1, 3), X(2, 3, 2)),
]:
    scaled = SCALAR, a, b, {"beta": 2, "alpha": 3}
    entry(name, added(product), (X(*shape), a, b), scaled, dtypes=("int32", *WIDE))
    entry(name, added(product), (Given(np.nan), a, b, {"beta": 0}), dtypes=FLOATS)

entry(
    "Tensor.add", lambda x, k, y: x + k * y, (GRID, 2, X(3)), runs="add_factor_first", dtypes=WIDE
)
entry(
    "Tensor.sub", lambda x, k, y: x - k * y, (GRID, 2, X(3)), runs="sub_factor_first", dtypes=WIDE
)
for name, combine in ("addcmul", np.multiply), ("addcdiv", np.divide):
    entry(
        name, lambda x, k, a, b, combine=combine: x + k * combine(a, b), (GRID, 0.5, X(3), GRID),
        runs=f"{name}_factor_first", dtypes=WIDE_FLOATS,
    )  # fmt: skip
entry(
    "Tensor.addmm", lambda x, beta, alpha, a, b: beta * x + alpha * a @ b,
    (X(2, 2), 2, -3, GRID, X(3, 2)), runs="addmm_factors_first", dtypes=WIDE,
)  # fmt: skip
entry(
    "rsub", lambda x, y, alpha=1: y - alpha * x, (GRID, 7), (GRID, X(3), {"alpha": 2}), dtypes=WIDE
)


def with_mean(spread):
    def answer(x, dim=None, unbiased=True, keepdim=False):
        return spread(x, dim, ddof=unbiased, keepdims=keepdim), x.mean(dim, keepdims=keepdim)

    return answer


def aminmax(x, dim=None, keepdim=False):
    return x.min(dim, keepdims=keepdim), x.max(dim, keepdims=keepdim)


def renorm(x, p, dim, maxnorm):
    norms = np.linalg.norm(x, p, 1 - dim, keepdims=True)
    return x * np.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)


for name, spread in ("var_mean", np.var), ("std_mean", np.std):
    answer = with_mean(spread)
    entry(name, answer, GRID, (GRID, 1, False, True), dtypes=FLOATS)
    entry(
        name, lambda x, unbiased, answer=answer: answer(x, None, unbiased), (GRID, False),
        dtypes=FLOATS, runs=f"{name}_of_all",
    )  # fmt: skip
entry(
    "aminmax",
    aminmax,
    GRID,
    (GRID, {"dim": -1, "keepdim": True}),
    layouts=("contiguous", "stepped"),
)
GAPS = Given([[1, np.nan, 2], [np.nan, -4, 0.5]])
entry("nansum", np.nansum, GAPS, (GAPS, 0), dtypes=FLOATS, smooth=False)
entry("nansum", np.nansum, GRID, (GRID, -1), dtypes=WIDE)
entry("nanmean", np.nanmean, GAPS, (GAPS, 0), dtypes=FLOATS, smooth=False)
entry("nanmean", np.nanmean, (GRID, 1), dtypes=FLOATS)
entry(
    "dist", lambda a, b, p=2: np.linalg.norm((a - b).ravel(), p), (GRID, X(3)), (X(3), X(3), 3),
    dtypes=WIDE_FLOATS,
)  # fmt: skip
entry("renorm", renorm, (GRID, 2, 0, 1), (Small(2, 3), 1, 1, 1), dtypes=FLOATS)


def trapezoid(y, x=None, dx=1, dim=-1):
    return np.trapezoid(y, x, dx, dim)


def cumulative_trapezoid(y, x):
    return np.stack([trapezoid(y[..., :end], x[:end]) for end in range(2, len(x) + 1)], -1)


def gradient(x, spacing=(), dim=None, edge_order=1):
    return np.gradient(x, *spacing, axis=dim, edge_order=edge_order)


entry("diff", np.diff, GRID, (X(4), 2), (GRID, 1, 0, X(1, 3), GRID), (X(2), 5))
entry(
    "trapezoid", trapezoid, GRID, (GRID, X(3)), (GRID, X(2, 1), {"dim": 0}), (GRID, {"dx": 0.5}),
    dtypes=WIDE,
)  # fmt: skip
entry("cumulative_trapezoid", cumulative_trapezoid, (GRID, X(3)), dtypes=WIDE)
UNEVEN = {"spacing": [Given([0, 1, 3, 7])], "dim": 1}
entry(
    "gradient", gradient, GRID, (X(4), {"spacing": [0.5], "edge_order": 2}), (X(2, 4), UNEVEN),
    (X(2, 4), UNEVEN | {"edge_order": 2}), dtypes=WIDE,
)  # fmt: skip
