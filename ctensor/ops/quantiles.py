"""The values below which given fractions of the elements lie."""

from __future__ import annotations

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops._declare import composite
from ctensor.ops._requirements import require
from ctensor.ops._types import Operand
from ctensor.ops.copies import HALVES

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def _fractions(input: Tensor, q: Operand) -> Tensor:
    # Rounded to 16 bits, a number would miss its rank in a long line.
    dtype = dtypes.float64 if input.dtype in HALVES and not isinstance(q, Tensor) else input.dtype
    fractions = q if isinstance(q, Tensor) else input.new_full((), float(q), dtype=dtype)
    if not input.is_floating_point() or fractions.dtype is not dtype or fractions.ndim > 1:
        raise RuntimeError(
            "a quantile needs a floating-point input, and for q a number or a vector of its dtype, "
            f"but got {input.dtype} and a {fractions.ndim}-D q of {fractions.dtype}"
        )
    require((fractions >= 0) & (fractions <= 1), "q must be in the range [0, 1]")
    return fractions


def _between(lines: Tensor, ranks: Tensor, interpolation: str) -> Tensor:
    def at(whole_ranks: Tensor) -> Tensor:
        return lines.gather(-1, whole_ranks.long().clamp(0, lines.size(-1) - 1))

    if interpolation == "lower":
        return at(ranks.floor())
    if interpolation == "higher":
        return at(ranks.ceil())
    if interpolation == "nearest":
        return at(ranks.round())
    weight = 0.5 if interpolation == "midpoint" else (ranks - ranks.floor()).to(lines.dtype)
    return at(ranks.floor()).lerp(at(ranks.ceil()), weight)


def _quantile(
    input: Tensor, q: Operand, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool
) -> Tensor:
    if interpolation not in _INTERPOLATIONS:
        raise RuntimeError(f"interpolation must be one of {_INTERPOLATIONS}, not {interpolation!r}")
    if input.numel() == 0:
        raise RuntimeError("a quantile's input tensor must be non-empty")
    fractions = _fractions(input, q)
    nans = input.isnan().sum(dim, keepdim)
    lines = input.reshape(-1) if dim is None or input.ndim == 0 else input.movedim(dim, -1)
    lines = lines.sort().values.reshape(*nans.shape, -1)
    last, nans = lines.size(-1) - 1, nans.unsqueeze(-1)
    # A rank must be exact in its dtype.
    is_exact = input.dtype is dtypes.float32 and last <= 2**24
    steps = fractions.view(-1).to(dtypes.float32 if is_exact else dtypes.float64)
    # NaN is sorted last.
    ranks = (
        steps * (last - nans).clamp(min=0) if skip_nan else (steps * last).where(nans == 0, last)
    )
    result = _between(lines, ranks, interpolation)
    return result.movedim(-1, 0).contiguous() if fractions.ndim else result.squeeze(-1)


@composite()
def quantile(
    input: Tensor,
    q: Operand,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value at the fraction `q` of the way through the sorted elements, or NaN if one is.

    A vector of fractions adds a first dim. `interpolation` says what to give between two elements:
    "linear", "lower", "higher", "midpoint" or "nearest".
    """
    return _quantile(input, q, dim, keepdim, interpolation, False)


@composite()
def nanquantile(
    input: Tensor,
    q: Operand,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """`quantile`, leaving out NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, True)
