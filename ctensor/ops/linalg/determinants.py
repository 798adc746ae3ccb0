"""Determinants and their logarithms, from the diagonal of an LU factorisation."""

from __future__ import annotations

import math
from typing import NamedTuple

from ctensor._capturing import current_capture, opaque
from ctensor._core import Tensor
from ctensor._mode import Mode, is_on
from ctensor.grad_mode import is_grad_enabled
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops.linalg._checks import check_square
from ctensor.ops.linalg._matrices import diagonal_of, identity
from ctensor.ops.linalg.lu import elimination
from ctensor.ops.linalg.svd import linalg_svd
from ctensor.ops.linalg.systems import solution
from ctensor.ops.ranges import positions


class SignAndLog(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def _factors_of_determinant(LU: Tensor, pivots: Tensor) -> Tensor:
    """The diagonal of `U`, negated at each step that swapped two rows."""
    diagonal = diagonal_of(LU)
    return diagonal.where(pivots == positions(pivots.size(-1), pivots) + 1, -diagonal)


def _inverse_transpose(A: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    return solution(A.mT, identity(A, A.size(-1)), LU, pivots, True)


def _cofactors_without_inverse(A: Tensor) -> Tensor:
    U, S, Vh = linalg_svd(A)
    products_of_others = S.unsqueeze(-2).where(identity(S, S.size(-1)) == 0, 1).prod(-1)
    orientation = linalg_det((U @ Vh).detach()).sign()
    return (U * (orientation.unsqueeze(-1) * products_of_others).unsqueeze(-2)) @ Vh


def _cofactors(A: Tensor, LU: Tensor, pivots: Tensor, result: Tensor) -> Tensor:
    """The slopes of the determinant, which a singular matrix has too."""
    if current_capture() is not None and not is_grad_enabled() and not is_on(Mode.DUAL):
        # Nothing differentiates them, so a replay can choose its formula afresh.
        found: list[Tensor] = opaque(lambda *args: [_cofactors(*args)], A, LU, pivots, result)
        return found[0]
    singular = result == 0
    if not singular.any():
        return result[..., None, None] * _inverse_transpose(A, LU, pivots)
    regular, cofactors = ~singular, A.new_zeros(A.shape)
    cofactors[singular] = _cofactors_without_inverse(A[singular])
    cofactors[regular] = _cofactors(A[regular], LU[regular], pivots[regular], result[regular])
    return cofactors


@primitive(
    A=lambda grad, A, LU, pivots, result: grad[..., None, None] * _cofactors(A, LU, pivots, result),
    tangent={
        "A": lambda tangent, A, LU, pivots, result: (
            tangent * _cofactors(A, LU, pivots, result)
        ).sum((-2, -1))
    },
    forms=INTERNAL,
    node="LinalgDetBackward0",
)
def determinant(A: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    """The determinant of `A`, given its factors as constants."""
    # Adding zero turns -0 into 0.
    return _factors_of_determinant(LU, pivots).prod(-1) + 0


@primitive(
    A=lambda grad, A, LU, pivots: grad[..., None, None] * _inverse_transpose(A, LU, pivots),
    tangent={
        "A": lambda tangent, A, LU, pivots: (tangent * _inverse_transpose(A, LU, pivots)).sum(
            (-2, -1)
        )
    },
    forms=INTERNAL,
    node="LinalgSlogdetBackward0",
)
def log_abs_determinant(A: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    """The logarithm of the size of `determinant`, which does not overflow where that would."""
    return diagonal_of(LU).abs().log().sum(-1)


@composite(forms=INTERNAL)
def linalg_det(A: Tensor) -> Tensor:
    """The determinant of each matrix."""
    check_square("linalg.det", A)
    return determinant(A, *elimination(A)[:2])


@composite(forms=INTERNAL)
def linalg_slogdet(A: Tensor) -> SignAndLog:
    """The sign of each determinant, and the logarithm of its size: 0 and -inf if it is zero."""
    check_square("linalg.slogdet", A)
    LU, pivots, _ = elimination(A)
    sign = _factors_of_determinant(LU, pivots).sign().prod(-1) + 0
    # As in PyTorch, the sign belongs to the graph, with a gradient of zero.
    return SignAndLog(A.sum((-2, -1)).copy_(sign), log_abs_determinant(A, LU, pivots))


def logdet(A: Tensor) -> Tensor:
    check_square("logdet", A)
    sign, logabsdet = linalg_slogdet(A)
    return logabsdet.masked_fill(sign < 0, math.nan)
