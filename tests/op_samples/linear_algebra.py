"""Linear algebra. test_linalg.py has what needs symmetric directions, or factors as arguments."""

import math

import numpy as np

import ctensor.linalg  # noqa: F401  Its ops are declared when it is first imported.
from op_samples.arguments import FLOATS, Drawn, Given, Index, Positive, Small, X, rounded
from op_samples.table import entry, having

WIDE_FLOATS = ("float32", "float64")
LAST = (-2, -1)


class Regular(Small):
    """Matrices that are far from singular, with singular values that are far apart."""

    def draw(self, rng, dtype):
        drawn = super().draw(rng, dtype)
        rows, columns = self.shape[-2:]
        values = self.arrange(drawn.values / 2 + np.eye(rows, columns) * (2 + np.arange(columns)))
        return Drawn(rounded(values, dtype), dtype, True)

    def arrange(self, values):
        return values


class Unsorted(Regular):
    """Elimination has to swap their rows."""

    def arrange(self, values):
        return np.roll(values, 1, -2)


class Definite(Regular):
    def arrange(self, values):
        return values + t(values)


class Lower(Regular):
    def arrange(self, values):
        return np.tril(values)


def t(a):
    return a.swapaxes(-2, -1)


def matrix_entry(name, answer, *calls, **fields):
    entry(name, answer, *calls, dtypes=WIDE_FLOATS, **fields)


def both_spellings(name, old_name, answer, *calls, **fields):
    matrix_entry(f"linalg.{name}", answer, *calls, **fields)
    matrix_entry(old_name, answer, calls[0], **fields)


def with_info(answer):
    return lambda a, *rest, **keywords: (
        answer(a, *rest, **keywords),
        np.zeros(a.shape[:-2], np.int32),
    )


SQUARES = [Unsorted(2, 3, 3), Regular(0, 0), Regular(0, 2, 2)]
RECTANGLES = [Unsorted(2, 3, 2), Unsorted(2, 3), Unsorted(3, 3), Regular(0, 2)]


def solve(a, b, left=True):
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        return np.linalg.solve(a, b[..., None])[..., 0]
    return np.linalg.solve(a, b) if left else t(np.linalg.solve(t(a), t(b)))


def solve_triangular(a, b, upper, left=True, unitriangular=False):
    triangle = np.triu(a) if upper else np.tril(a)
    return solve(np.where(np.eye(a.shape[-1]) * unitriangular, 1, triangle), b, left)


def triangular_solve(b, a, upper=True, transpose=False):
    x = solve_triangular(t(a) if transpose else a, b, upper != transpose)
    return x, np.broadcast_to(a, (*x.shape[:-2], *a.shape[-2:]))


SYSTEMS = [
    (Unsorted(3, 3), X(2, 3, 2)),
    (Unsorted(2, 3, 3), X(2, 3)),
    (Unsorted(2, 3, 3), X(1, 3), {"left": False}),
    (Regular(2, 2), X(2, 0)),
]
matrix_entry("linalg.solve", solve, *SYSTEMS)
matrix_entry("linalg.solve_ex", with_info(solve), (Unsorted(3, 3), X(3)))
matrix_entry(
    "linalg.solve_triangular", solve_triangular,
    (Regular(3, 3), X(2, 3, 2), {"upper": True}),
    (Regular(2, 3, 3), X(3, 1), {"upper": False, "unitriangular": True}),
    (Regular(3, 3), X(2, 3), {"upper": False, "left": False}),
)  # fmt: skip
matrix_entry("triangular_solve", triangular_solve, (X(2, 3, 1), Regular(3, 3), False, True))
both_spellings("inv", "inverse", np.linalg.inv, *SQUARES)
matrix_entry("linalg.inv_ex", with_info(np.linalg.inv), SQUARES[0])
matrix_entry("linalg.tensorinv", np.linalg.tensorinv, (Regular(3, 3), 1), Regular(1, 3, 3))
matrix_entry("linalg.tensorsolve", np.linalg.tensorsolve, (Regular(1, 3, 3), X(3), (0,)))

both_spellings("det", "det", np.linalg.det, *SQUARES)
both_spellings("slogdet", "slogdet", np.linalg.slogdet, Unsorted(2, 2, 2), *SQUARES[1:])
matrix_entry("logdet", lambda a: np.log(np.linalg.det(a)), SQUARES[0])


def cholesky(a, upper=False):
    return t(np.linalg.cholesky(t(a))) if upper else np.linalg.cholesky(a)


def cholesky_inverse(factor):
    return np.linalg.inv(np.tril(factor) @ t(np.tril(factor)))


DEFINITE = [Definite(2, 3, 3), Definite(0, 0)]
both_spellings(
    "cholesky", "cholesky", cholesky, *DEFINITE, (Definite(3, 3), {"upper": True}), smooth=False
)
matrix_entry("linalg.cholesky_ex", with_info(cholesky), *DEFINITE, smooth=False)
matrix_entry("cholesky_inverse", cholesky_inverse, Lower(3, 3), smooth=False)
matrix_entry(
    "cholesky_solve", lambda b, factor: cholesky_inverse(factor) @ b, (X(2, 3, 2), Lower(3, 3)),
    smooth=False,
)  # fmt: skip
matrix_entry("linalg.eigvalsh", np.linalg.eigvalsh, *DEFINITE, (Regular(3, 3), "U"), smooth=False)


def lu_factor(a):
    a, pivots = a.copy(), np.zeros((*a.shape[:-2], min(a.shape[-2:])), np.int32)
    for *place, step in np.ndindex(pivots.shape):
        matrix = a[*place]
        best = step + np.abs(matrix[step:, step]).argmax()
        matrix[[step, best]], pivots[*place, step] = matrix[[best, step]], best + 1
        matrix[step + 1 :, step] /= matrix[step, step]
        matrix[step + 1 :, step + 1 :] -= np.outer(
            matrix[step + 1 :, step], matrix[step, step + 1 :]
        )
    return a, pivots


def lu_unpack(packed, pivots):
    (rows, _), steps = packed.shape, len(pivots)
    permutation = np.eye(rows)
    for step, other in enumerate(pivots - 1):
        permutation[:, [step, other]] = permutation[:, [other, step]]
    return (
        permutation,
        np.tril(packed[:, :steps], -1) + np.eye(rows, steps),
        np.triu(packed[:steps]),
    )


def lu_solve(packed, pivots, b, left=True, adjoint=False):
    a = np.linalg.multi_dot(lu_unpack(packed, pivots))
    return solve(a.T if adjoint else a, b, left)


FACTORED = (Regular(3, 3), Index([2, 3, 3], "int32"))
matrix_entry("linalg.lu_factor", lu_factor, *RECTANGLES)
matrix_entry("linalg.lu_factor_ex", lambda a: (*lu_factor(a), np.int32(0)), Unsorted(3, 3))
matrix_entry("linalg.lu", lambda a: lu_unpack(*lu_factor(a)), Unsorted(3, 2))
matrix_entry("lu_unpack", lu_unpack, FACTORED)
matrix_entry("lu_solve", lambda b, *factored: lu_solve(*factored, b), (X(3, 2), *FACTORED))
matrix_entry(
    "linalg.lu_solve", lu_solve,
    (*FACTORED, X(2, 3, 2), {"adjoint": True}), (*FACTORED, X(2, 3), {"left": False}),
)  # fmt: skip


def reflections(a, tau):
    vectors, identity = np.tril(a, -1) + np.eye(*a.shape), np.eye(len(a))
    product = identity
    for v, factor in zip(vectors.T, tau, strict=False):
        product = product @ (identity - factor * np.outer(v, v))
    return product


def ormqr(a, tau, b, left=True, transpose=False):
    q = reflections(a, tau).T if transpose else reflections(a, tau)
    return q @ b if left else b @ q


REFLECTIONS = (Small(4, 3), Small(3))
both_spellings("qr", "qr", np.linalg.qr, *RECTANGLES)
both_spellings(
    "householder_product", "orgqr", lambda a, tau: reflections(a, tau)[:, : a.shape[1]], REFLECTIONS
)
matrix_entry("ormqr", ormqr, (*REFLECTIONS, X(4, 2)), (*REFLECTIONS, X(2, 4), False, False))


def lstsq(a, b, driver):
    x, residuals, rank, values = np.linalg.lstsq(a, b, rcond=None)
    return x, residuals, np.int64(rank), values


def matrix_exp(a):
    return sum(np.linalg.matrix_power(a, n) / float(math.factorial(n)) for n in range(40))


def matrix_rank(a, tol=None):
    return np.linalg.matrix_rank(a, tol).astype(np.int64)


LOW_RANK = Given([[1, 2, 3], [2, 4, 6], [0, 0, 0.5]])
matrix_entry("linalg.svdvals", lambda a: np.linalg.svd(a, compute_uv=False), *RECTANGLES)
both_spellings("pinv", "pinverse", np.linalg.pinv, *RECTANGLES)
matrix_entry("linalg.pinv", np.linalg.pinv, (Regular(3, 2), 0.01), runs="linalg_pinv_with_rcond")
matrix_entry("linalg.matrix_rank", matrix_rank, LOW_RANK, Regular(2, 3, 2))
matrix_entry("linalg.matrix_rank", matrix_rank, (LOW_RANK, 1.0), runs="linalg_matrix_rank_with_tol")
matrix_entry("linalg.lstsq", lstsq, (Regular(4, 2), X(4, 2), {"driver": "gelsd"}), smooth=False)
both_spellings("matrix_exp", "matrix_exp", matrix_exp, Small(2, 3, 3), Small(0, 0))
both_spellings(
    "matrix_power", "matrix_power", np.linalg.matrix_power,
    (Small(2, 2, 2), 5), *[(Regular(2, 2), n) for n in (0, 1, -2)],
)  # fmt: skip


def norm(a, ord=None, dim=None, keepdim=False):
    return np.linalg.norm(a, ord, dim, keepdim)


entry(
    "linalg.norm", norm, X(2, 3, 2), (X(4), 3), (X(2, 3), 1), (X(2, 3), -np.inf, 0), dtypes=FLOATS
)
entry("linalg.vector_norm", norm, X(2, 3), (X(2, 3), 1, -1, True), dtypes=FLOATS)
matrix_entry(
    "linalg.matrix_norm", lambda a, ord="fro", dim=LAST, keepdim=False: norm(a, ord, dim, keepdim),
    X(2, 2, 3), (X(3, 2, 2), np.inf, (2, 0), True), (Regular(3, 2), "nuc"), (Regular(2, 3), -2),
)  # fmt: skip
matrix_entry("norm", norm, (Regular(3, 2), "nuc"))
matrix_entry(
    "linalg.cond", np.linalg.cond, Regular(3, 2), (Regular(2, 2, 2), "fro"),
    gradient_differs="PyTorch raises for the orders that need an inverse",
)  # fmt: skip

matrix_entry(
    "linalg.multi_dot", np.linalg.multi_dot,
    ([X(2, 4), X(4, 1), X(1, 3), X(3, 2)],), ([X(3), X(3, 2), X(2)],),
)  # fmt: skip
matrix_entry("linalg.vecdot", lambda x, y: (x * y).sum(-1), (X(2, 3), X(3)))
matrix_entry("linalg.cross", np.cross, (X(3, 3), X(1, 3)))
matrix_entry("linalg.diagonal", lambda a: a.diagonal(0, *LAST), X(2, 2, 3))
entry("linalg.vander", lambda x: np.vander(x, increasing=True), X(3), dtypes=("int64", "float64"))


def cdist(a, b, p=2, compute_mode=None):
    return np.linalg.norm(a[..., None, :] - b[..., None, :, :], p, -1)


POINTS = [(X(2, 3, 2), X(4, 2))]
matrix_entry("cdist", cdist, *POINTS, *having(POINTS, 3), (X(0, 2), X(3, 2)))
matrix_entry(
    "cdist", cdist, (Positive(3, 2), Given([[-1, -2], [0, -3]]), 2, "use_mm_for_euclid_dist")
)
matrix_entry(
    "cov", lambda a, correction=1, **weights: np.cov(a, ddof=correction, **weights),
    X(2, 4), (X(3), {"correction": 0}),
    (X(2, 3), {"fweights": Index([1, 3, 2]), "aweights": Positive(3)}),
)  # fmt: skip
matrix_entry("corrcoef", np.corrcoef, X(2, 4))
