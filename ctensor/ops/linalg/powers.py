"""Powers of a square matrix, and its exponential."""

from __future__ import annotations

import math

from ctensor._capturing import opaque
from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops.copies import cat
from ctensor.ops.linalg._checks import check_square, check_square_shape
from ctensor.ops.linalg._matrices import identity
from ctensor.ops.linalg.systems import linalg_inv

# For a norm of at most 1, the rest of the exponential's series is below float64's precision.
_TERMS, _TERMS_IN_A_GROUP = 20, 4


@composite(forms=INTERNAL)
def linalg_matrix_power(A: Tensor, n: int) -> Tensor:
    """The product of `n` copies of `A`, or for a negative `n`, of its inverse."""
    check_square_shape("linalg.matrix_power", A)
    if n < 0:
        return linalg_matrix_power(linalg_inv(A), -n)
    if n == 0:
        # This keeps the result in the graph, with a gradient of zero.
        return A.clone().copy_(identity(A, A.size(-1)))
    power = A if n > 1 else A.clone()
    for bit in f"{n:b}"[1:]:
        power = power @ power @ A if bit == "1" else power @ power
    return power


def _exponential_series(A: Tensor) -> Tensor:
    """Horner's rule over groups of terms, which share their powers (Paterson and Stockmeyer)."""
    powers = [identity(A, A.size(-1)), A]
    while len(powers) <= _TERMS_IN_A_GROUP:
        powers.append(powers[-1] @ A)
    stride, total = powers.pop(), A.new_zeros(A.shape)
    for first in reversed(range(0, _TERMS, _TERMS_IN_A_GROUP)):
        for degree, power in enumerate(powers, first):
            total.add_(power, alpha=1 / math.factorial(degree))
        total = total @ stride if first else total
    return total


def _squared(A: Tensor, times: Tensor) -> list[Tensor]:
    power = A.clone()
    for done in range(int(times.max())):
        power = (power @ power).where(times > done, power)
    return [power]


def _tangent(tangent: Tensor, A: Tensor) -> Tensor:
    """The exponential of `[[A, tangent], [0, A]]` has the derivative in its upper right block."""
    size = A.size(-1)
    if size == 0:
        return tangent
    # A large tangent would call for more squarings than `A` does, and each loses accuracy.
    scale = tangent.detach().abs().amax((-2, -1), True).clamp_min(1)
    blocks = cat([cat([A, tangent / scale], -1), cat([A.new_zeros(A.shape), A], -1)], -2)
    return linalg_matrix_exp(blocks)[..., :size, size:] * scale


@primitive(A=lambda grad, A: _tangent(grad, A.mT), tangent={"A": _tangent}, forms=INTERNAL)
def linalg_matrix_exp(A: Tensor) -> Tensor:
    """The sum of `A**n / n!` over all matrix powers. A matrix that is not finite gives NaN."""
    check_square("linalg.matrix_exp", A)
    if A.numel() == 0:
        return A.clone()
    # Halve each matrix until the series converges quickly, and then square its sum as often.
    wide = A.double()
    norms = wide.abs().sum(-2, True).amax(-1, True)
    spoiled = ~norms.isfinite()
    halvings = norms.masked_fill(spoiled, 1).clamp_min(1).log2().ceil()
    (result,) = opaque(_squared, _exponential_series(wide * 0.5**halvings), halvings)
    return result.masked_fill(spoiled, math.nan).to(A.dtype)
