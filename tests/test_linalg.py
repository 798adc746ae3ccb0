"""Linear algebra beyond the table of samples: block sizes, hard matrices, factors and failures."""

import math
import pickle

import numpy as np
import pytest
from fresh_process import run_code
from op_samples.derivatives import backward_pass, check_forward, check_reverse

import ctensor as ct
from ctensor import linalg


def normal(*shape, seed=0):
    return ct.from_numpy(np.random.default_rng(seed).normal(size=shape))


def eye(size):
    return ct.eye(size, dtype=ct.float64)


def definite(*shape):
    A = normal(*shape)
    return A @ A.mT + eye(shape[-1])


def assert_near(found, expected, tolerance=1e-10):
    found, expected = (np.asarray(x.detach() if ct.is_tensor(x) else x) for x in (found, expected))
    np.testing.assert_allclose(found, expected, tolerance, tolerance)


def gradient(function, A):
    A = A.clone().requires_grad_()
    return ct.autograd.grad(function(A).sum(), A)[0]


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64])
@pytest.mark.parametrize(("size", "sides"), [(5, 1), (64, 3), (65, 100), (150, 21)])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_substitution_is_backward_stable(dtype, size, sides, upper, unit):
    A, B = (normal(size, size) / (4 if unit else 1)).to(dtype), normal(2, size, sides).to(dtype)
    read = ct.ones(size, size).triu(int(unit)).bool()
    read = read if upper else read.mT
    A = A + 2 * ct.eye(size) * A.sign()
    triangle = A.where(read, 0).double() + eye(size) * unit
    options = {"upper": upper, "unitriangular": unit}
    X = linalg.solve_triangular(A.where(read, math.nan), B, **options).double()
    Y = linalg.solve_triangular(A.where(read, math.nan), B.mT, left=False, **options).double()
    allowed = size * ct.finfo(dtype).eps
    assert ((triangle @ X - B).abs() <= allowed * (triangle.abs() @ X.abs())).all()
    assert ((Y @ triangle - B.mT).abs() <= allowed * (Y.abs() @ triangle.abs())).all()


@pytest.mark.parametrize(
    "shape", [(32, 32), (2, 33, 33), (150, 150), (140, 70), (70, 140), (900, 3, 3)]
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(ct.float32, 1e-4), (ct.float64, 1e-12)])
def test_lu_on_both_sides_of_the_panel_width(shape, dtype, tolerance):
    A = normal(*shape).to(dtype)
    P, L, U = linalg.lu(A)
    assert_near(P @ L @ U, A, tolerance)
    assert L.abs().max() == 1


@pytest.mark.parametrize("shape", [(64, 64), (2, 65, 65), (150, 150), (900, 3, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(ct.float32, 1e-3), (ct.float64, 1e-11)])
def test_cholesky_on_both_sides_of_the_block_size(shape, dtype, tolerance):
    A = definite(*shape).to(dtype)
    lower = A.tril() + ct.full_like(A, math.nan).triu(1)
    assert_near(linalg.cholesky(lower), np.linalg.cholesky(A.numpy()), tolerance)


def test_large_systems_agree_with_numpy():
    A, B = normal(2, 130, 130), normal(130, 7, seed=1)
    assert_near(linalg.solve(A, B), np.linalg.solve(A.numpy(), B.numpy()[None]))
    assert_near(linalg.inv(A.mT), np.linalg.inv(A.mT.numpy()))
    assert_near(ct.stack(linalg.slogdet(A)), np.linalg.slogdet(A.numpy()))


@pytest.mark.parametrize("shape", [(2, 4, 3), (3, 5), (0, 3), (3, 0), (0, 2, 2)])
@pytest.mark.parametrize("full", [False, True])
def test_svd_and_qr_rebuild_the_matrix(shape, full):
    A, count = normal(*shape), min(shape[-2:])
    U, S, Vh = linalg.svd(A, full)
    Q, R = linalg.qr(A, "complete" if full else "reduced")
    assert_near((U[..., :count] * S.unsqueeze(-2)) @ Vh[..., :count, :], A)
    assert_near(Q @ R, A)
    assert_near(linalg.qr(A, "r").R, R[..., :count, :])
    assert_near(A.svd(not full).V, Vh.mT)
    for vectors in U, Vh.mT, Q:
        size = vectors.size(-2) if full else count
        assert_near(vectors.mT @ vectors, eye(size).expand(*shape[:-2], size, size))


def test_eigh_reads_one_triangle():
    A = definite(2, 4, 4)
    for UPLO, half in ("L", A.tril()), ("U", A.triu()):
        values, V = linalg.eigh(half.where(half != 0, math.nan), UPLO)
        assert_near((V * values.unsqueeze(-2)) @ V.mT, A)


def test_reflections_make_up_q():
    A = normal(2, 5, 3)
    a, tau = A.geqrf()
    assert_near(linalg.householder_product(a, tau), linalg.qr(A).Q)
    assert_near(ct.ormqr(a, tau, A, transpose=True), a.triu())


def squared(factors):
    """The signs of singular vectors and eigenvectors are arbitrary."""
    return [factor.square() for factor in factors]


def paired_vectors(A):
    U, S, Vh = linalg.svd(A)
    return squared([U[:, : len(S)], S, Vh[: len(S)]])


FUNCTIONS_AT_POINTS = {
    "cholesky": (lambda A: [linalg.cholesky(A + A.mT)], definite(2, 3, 3)),
    "cholesky_solve": (lambda L, B: [B.cholesky_solve(L.tril())], definite(3, 3), normal(2, 3, 2)),
    "cholesky_inverse": (lambda U: [U.triu().cholesky_inverse(upper=True)], definite(3, 3)),
    "eigh": (lambda A: squared(linalg.eigh(A + A.mT)), normal(2, 3, 3)),
    "eigvalsh": (lambda A: [linalg.eigvalsh(A + A.mT)], normal(2, 3, 3)),
    "tall svd": (lambda A: squared(linalg.svd(A, False)), normal(2, 4, 2)),
    "wide svd": (paired_vectors, normal(2, 4)),
    "square svd": (paired_vectors, normal(3, 3)),
    "symmetric pinv": (lambda A: [linalg.pinv(A + A.mT, hermitian=True)], definite(3, 3)),
    "pinv of low rank": (lambda a, b: [linalg.pinv(a @ b, rtol=1e-8)], normal(4, 2), normal(2, 3)),
    "lstsq": (
        lambda A, B: linalg.lstsq(A, B, driver="gels")[:2],
        normal(5, 2),
        normal(5, 3, seed=1),
    ),
    "large matrix_exp": (lambda A: [linalg.matrix_exp(A - A.mT)], 5 * normal(2, 3, 3)),
}


@pytest.mark.parametrize("name", FUNCTIONS_AT_POINTS)
def test_derivatives_up_to_the_third(name):
    function, *point = FUNCTIONS_AT_POINTS[name]
    problem = (lambda inputs: function(*inputs)), point
    for _ in range(3):
        check_reverse(*problem)
        check_forward(*problem)
        problem = backward_pass(*problem)


def test_a_singular_determinant_has_the_derivatives_of_its_polynomial():
    singular = ct.tensor([[1.0, 2.0, 4.0], [2.0, 4.0, 8.0], [3.0, 1.0, 1.0]])
    A = ct.stack([singular, definite(3, 3)]).requires_grad_()
    found, expected = linalg.det(A), linalg.vecdot(A[:, 0], linalg.cross(A[:, 1], A[:, 2]))
    for order in range(3):
        weights = normal(*found.shape, seed=order)
        found, expected = (
            ct.autograd.grad(y, A, weights, create_graph=True)[0] for y in (found, expected)
        )
        assert_near(found, expected)


def test_repeated_values_spoil_only_the_gradients_of_their_own_vectors():
    A = ct.tensor([1.0, 1.0, 3.0]).diag()
    assert_near(gradient(lambda A: linalg.eigh(A).eigenvalues, A), eye(3))
    assert_near(gradient(lambda A: linalg.svd(A).S, A), eye(3))
    assert gradient(lambda A: linalg.eigh(A).eigenvectors[:, 2], A).isfinite().all()
    assert gradient(lambda A: linalg.svd(A, False).S, ct.zeros(3, 2)).isfinite().all()
    assert not gradient(lambda A: linalg.eigh(A).eigenvectors[:, 0], A).isfinite().all()


def test_matrix_exp_scales_each_matrix_by_itself():
    angles = ct.tensor([1e-9, 0.5, 300.0])
    A = angles[:, None, None] * ct.tensor([[0.0, -1.0], [1.0, 0.0]])
    rotations = ct.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1)
    assert_near(linalg.matrix_exp(A).flatten(1), rotations, 1e-12)


def test_least_squares_leaves_a_small_residual_when_ill_conditioned():
    A = linalg.vander(ct.linspace(0, 1, 40, dtype=ct.float64), N=14)
    b = A @ normal(14)
    assert (A @ linalg.lstsq(A, b).solution - b).abs().max() < 1e-12


def test_tolerances_decide_the_rank():
    A = ct.tensor([8.0, 1.0, 1e-20]).diag()
    assert linalg.matrix_rank(A) == 2
    assert linalg.matrix_rank(A, atol=1e-30) == 3
    assert linalg.matrix_rank(-A, rtol=0.5, hermitian=True) == 1
    assert linalg.matrix_rank(A.expand(2, 3, 3), atol=ct.tensor([0.5, 2.0])).tolist() == [2, 1]
    assert_near(linalg.pinv(-A, atol=2, hermitian=True).diagonal(), [-1 / 8, 0, 0])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_random_projections_recover_a_low_rank(shape, sparse):
    ct.manual_seed(0)
    A = normal(shape[0], 3) @ normal(3, shape[1], seed=1)
    given = A.to_sparse() if sparse else A
    for (U, S, V), expected in (
        (ct.svd_lowrank(given, 4), A),
        (ct.pca_lowrank(given), A - A.mean(0)),
    ):
        assert_near(U * S @ V.mT, expected)


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, math.inf])
def test_cdist_of_many_points(p):
    a, b = normal(150, 40), normal(200, 40, seed=1)
    assert_near(ct.cdist(a, b, p), np.linalg.norm((a[:, None] - b).numpy(), p, -1))


@pytest.mark.parametrize("count", [3, 30])
def test_a_distance_of_zero_has_a_finite_gradient(count):
    points = (4 * normal(count, 2)).round()
    assert gradient(lambda x: ct.cdist(x, x), points).isfinite().all()


def test_info_names_the_step_that_failed():
    A = definite(3, 70, 70)
    A[1, 40, 40], A[2, 0, 0] = -1, math.nan
    L, info = linalg.cholesky_ex(A)
    assert (info.tolist(), info.dtype) == ([0, 41, 1], ct.int32)
    assert_near(L[1, :40, :40], linalg.cholesky(A[1, :40, :40]))
    A = normal(2, 70, 70)
    A[1, :, 50] = 0
    for result in linalg.inv_ex(A), linalg.solve_ex(A, normal(70)), linalg.lu_factor_ex(A):
        assert result.info.tolist() == [0, 51]
    assert [x[1].item() for x in linalg.slogdet(A)] == [0, -math.inf]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (linalg.cholesky, r"cholesky: \(Batch element 1\): .* leading minor of order 2 is not"),
        (linalg.inv, r"inv: \(Batch element 1\): The diagonal element 2 is zero"),
        (
            lambda A: linalg.solve(A[1], A),
            "solve: The solver failed because the input matrix is singular",
        ),
        (linalg.lu_factor, r"U\[2,2\] is zero"),
        (lambda A: linalg.inv_ex(A, check_errors=True), "inv_ex: .* singular"),
        (
            lambda A: ct.cholesky_inverse(A - 1),
            r"\(Batch element 0\): The diagonal element 1 is zero",
        ),
        (lambda A: linalg.svd(1 / A), r"\(Batch element 0\): .* non-finite"),
    ],
)
def test_failures_name_the_matrix(function, message):
    with pytest.raises(linalg.LinAlgError, match=message):
        function(ct.stack([ct.eye(2), ct.ones(2, 2)]))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize(
    "function",
    [
        linalg.det, linalg.eigvalsh, linalg.matrix_exp, lambda A: linalg.eigh(A).eigenvectors,
        lambda A: linalg.qr(A).R, lambda A: linalg.cholesky_ex(A).L.diagonal(0, -2, -1).log(),
    ],
)  # fmt: skip
def test_a_matrix_that_is_not_finite_spoils_only_its_own_result(function, bad):
    A = definite(2, 4, 4)
    A[0, 2, 1] = bad
    result = function(A)
    assert not result[0].isfinite().all()
    assert_near(result[1], function(A[1]))


SQUARE, TALL = ct.eye(2), ct.ones(3, 2)
PIVOTS = ct.tensor([1, 3], dtype=ct.int32)
REFUSALS = {
    "linalg.inv: Expected a floating point tensor as input. Got Long": lambda: (
        SQUARE.long().inverse()
    ),
    "linalg.qr: Low precision dtypes not supported. Got Half": lambda: linalg.qr(SQUARE.half()),
    "but they are 3 by 2 matrices": lambda: linalg.det(TALL),
    "at least 2 dimensions": lambda: linalg.svd(ct.ones(2)),
    r"AX = B \(2x2 and 3x2\)": lambda: linalg.solve(SQUARE, TALL),
    "same dtype": lambda: linalg.solve_triangular(SQUARE, SQUARE.double(), upper=True),
    "no sparse form": lambda: linalg.eigh(SQUARE.to_sparse()),
    "unrecognized mode": lambda: linalg.qr(TALL, "raw"),
    "not differentiable when mode='complete'": lambda: gradient(lambda A: A.qr(False).Q, TALL),
    "geqrf has no derivative": lambda: gradient(lambda A: A.geqrf().a, TALL),
    "between 1 and 2": lambda: linalg.lu_solve(SQUARE, PIVOTS, SQUARE),
    "pivots must be int32": lambda: ct.lu_unpack(SQUARE, PIVOTS.long()),
    "pivot=False": lambda: SQUARE.lu(pivot=False),
    "driver": lambda: linalg.svdvals(TALL, driver="gesvdj"),
    "UPLO": lambda: linalg.eigh(SQUARE, "lower"),
    "Order 3 not supported": lambda: linalg.norm(SQUARE, 3),
    "without narrowing": lambda: linalg.vector_norm(TALL.double(), dtype=ct.float32),
    "complex numbers, which ctensor lacks": lambda: linalg.eig(SQUARE),
    "aweights cannot be negative": lambda: TALL.cov(aweights=ct.tensor([1.0, -2.0])),
    "non-negative p": lambda: ct.cdist(TALL, TALL, -1),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises(RuntimeError, match=message):
        REFUSALS[message]()


def test_out_takes_one_tensor_for_each_factor():
    A = normal(3, 2)
    Q, R, length = (A.new_empty(0) for _ in range(3))
    assert linalg.qr(A, out=(Q, R)).R is R
    assert linalg.norm(A, out=length) is length
    assert_near(Q @ R, A)
    assert_near(length, R.norm())


def test_functions_and_results_can_be_pickled():
    solve, pairs = pickle.loads(pickle.dumps((linalg.solve, linalg.eigh(SQUARE))))
    assert solve is linalg.solve
    assert pairs.eigenvalues.tolist() == [1, 1]


def test_a_family_is_loaded_on_first_use():
    run_code("""
        import sys, ctensor as ct
        assert not [name for name in sys.modules if name.startswith("ctensor.ops.linalg.")]
        assert ct.eye(2).det() == 1
    """)
