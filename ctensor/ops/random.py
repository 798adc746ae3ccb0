"""Random numbers. On the CPU, after `manual_seed`, they are the numbers that PyTorch draws."""

from __future__ import annotations

import math
import operator
from typing import Any, Unpack

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor._generator import Generator, draw
from ctensor.ops._declare import IN_PLACE, export, update
from ctensor.ops._requirements import require
from ctensor.ops._types import Ints, Operand
from ctensor.ops.copies import widened
from ctensor.ops.factories import Options, empty_like, factory

_UNIFORM, _NORMAL, _INTEGERS, _BERNOULLI, _EXPONENTIAL, _PERMUTATION = (
    Kernel(name, needs_contiguous=True)
    for name in ("uniform", "normal", "random_integers", "bernoulli", "exponential", "randperm")
)


@update(forms=IN_PLACE)
def uniform(
    input: Tensor, from_: float = 0, to: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers spread evenly from `from` up to but not including `to`."""
    limit = dtypes.finfo(input.dtype).max if input.is_floating_point() else math.inf
    if not (-limit <= from_ <= to <= limit and to - from_ <= limit):
        raise RuntimeError(
            f"uniform_ expects a range [from, to) that fits {input.dtype}, not [{from_}, {to})"
        )
    return draw(_UNIFORM, input, generator, float(from_), float(to))


@update(forms=IN_PLACE)
def normal(
    input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers from a normal distribution."""
    if not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    return draw(_NORMAL, input, generator, float(mean), float(std), input.is_contiguous())


def _whole_numbers(dtype: dtypes.DType) -> range:
    """Those that the dtype holds with no gaps."""
    if dtype.is_floating_point:
        limit = round(2 / dtypes.finfo(dtype).eps)
        return range(-limit, limit + 1)
    if dtype is dtypes.bool:
        return range(2)
    return range(dtypes.iinfo(dtype).min, dtypes.iinfo(dtype).max + 1)


def _nearest_float(value: int, digits: int) -> int:
    """Ties go to the even neighbour."""
    spacing = _spacing(value, digits)
    below, rest = divmod(value, spacing)
    return (below + (2 * rest + below % 2 > spacing)) * spacing


def _spacing(near: int, digits: int) -> int:
    return 1 << max(near.bit_length() - digits, 0)


def _shrunk(low: int, high: int, digits: int) -> tuple[int, int]:
    """An end whose neighbour would round to a float outside moves inwards, if that leaves anything."""
    # The 16-bit floats are converted by way of float32.
    first, last = (
        _nearest_float(_nearest_float(end, max(digits, 24)), digits) for end in (low + 1, high - 1)
    )
    new_low = first + _spacing(low + 1, digits) if first < low else low
    new_high = last - _spacing(high - 1, digits) if last >= high else high
    return (new_low, new_high) if new_low < new_high else (low, high)


def _draw_integers(
    input: Tensor, low: int, high: int | None, generator: Generator | None
) -> Tensor:
    possible = gapless = _whole_numbers(input.dtype)
    if high is None:
        high = 2**63 if low == -(2**63) else possible.stop
    if input.is_floating_point():
        limit = int(dtypes.finfo(input.dtype).max)
        possible = range(max(-limit, -(2**63)), min(limit + 1, 2**63))
    if low >= high:
        raise RuntimeError(
            f"random_ expects 'from' to be less than 'to', but got from={low} >= to={high}"
        )
    if low < possible.start or high > possible.stop:
        raise RuntimeError(
            f"the whole numbers from {low} to {high - 1} do not all fit {input.dtype}"
        )
    if (low < gapless.start or high > gapless.stop) and high < 2**63:
        low, high = _shrunk(low, high, gapless.stop.bit_length() - 1)
    # The kernel takes its upper bound modulo 2**64.
    return draw(_INTEGERS, input, generator, low, -high if high == 2**63 else high, False)


@update(forms=IN_PLACE)
def random(input: Tensor, to: int | None = None, *, generator: Generator | None = None) -> Tensor:
    """Fill with whole numbers from 0, or from a first bound, up to but not including `to`.

    If `to` is None, they go as far as the dtype holds every whole number.
    """
    if to is None and input.dtype is dtypes.int32:
        # The one wide span for which PyTorch draws 32 bits.
        return draw(_INTEGERS, input, generator, 0, 2**31, True)
    return _draw_integers(input, 0, to, generator)


@update(overload_of=random)
def random_from(
    input: Tensor, from_: int, to: int | None, *, generator: Generator | None = None
) -> Tensor:
    """Fill with whole numbers from `from` up to but not including `to`."""
    return _draw_integers(input, from_, to, generator)


def _fractions(
    like: Tensor, generator: Generator | None, dtype: dtypes.DType = dtypes.float64
) -> Tensor:
    return empty_like(like, dtype=dtype).uniform_(generator=generator)


@update(forms=IN_PLACE)
def bernoulli_(input: Tensor, p: Operand = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones, each with probability `p`, and zeros. A tensor `p` broadcasts."""
    if isinstance(p, Tensor):
        if not p.is_floating_point():
            raise RuntimeError(f"bernoulli needs floating-point probabilities, not {p.dtype}")
        require((p >= 0) & (p <= 1), "bernoulli expects all probabilities to be in [0, 1]")
        chances = widened(p).to(input.device).expand(input.shape)
        return input.copy_(_fractions(input, generator, chances.dtype) < chances)
    if not 0 <= float(p) <= 1:
        raise RuntimeError(f"bernoulli_ expects p to be in [0, 1], but got p={p}")
    return draw(_BERNOULLI, input, generator, float(p))


@update(forms=IN_PLACE)
def exponential(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with numbers from the exponential distribution of rate `lambd`."""
    if not lambd > 0:
        raise RuntimeError(f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    return draw(_EXPONENTIAL, input, generator, float(lambd))


def check_one_float_dtype(op: str, *tensors: Tensor) -> None:
    if not all(x.is_floating_point() and x.dtype is tensors[0].dtype for x in tensors):
        found = " and ".join(str(x.dtype) for x in tensors)
        raise RuntimeError(f"{op} needs one floating-point dtype, but got {found}")


@update(forms=IN_PLACE)
def cauchy(
    input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with Cauchy numbers, half of which lie within `sigma` of `median`."""
    check_one_float_dtype("cauchy_", input)
    if not sigma > 0:
        raise RuntimeError(f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")
    angles = _fractions(input, generator).sub_(0.5).mul_(math.pi)
    return input.copy_(angles.tan_().mul_(sigma).add_(median))


@update(forms=IN_PLACE)
def geometric(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to and including the first success, of probability `p`."""
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_ expects p to be in (0, 1), but got p={p}")
    return input.copy_(_fractions(input, generator).log_().div_(math.log1p(-p)).ceil_())


@update(forms=IN_PLACE)
def log_normal(
    input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers whose logarithms are normal, with this `mean` and `std`."""
    check_one_float_dtype("log_normal_", input)
    if not std > 0:
        raise RuntimeError(f"log_normal_ expects std > 0.0, but found std={std}")
    logarithms = empty_like(input, dtype=dtypes.float64)
    return input.copy_(draw(_NORMAL, logarithms, generator, float(mean), float(std), False).exp_())


@export
def rand(*size: Ints, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    return factory(size, lambda x: x.uniform_(generator=generator), **options)


@export
def randn(*size: Ints, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """Numbers from the standard normal distribution."""
    return factory(size, lambda x: x.normal_(generator=generator), **options)


@export
def rand_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`rand`, with the shape, dtype and device of `input`."""
    return factory(None, lambda x: x.uniform_(generator=generator), None, input, **options)


@export
def randn_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randn`, with the shape, dtype and device of `input`."""
    return factory(None, lambda x: x.normal_(generator=generator), None, input, **options)


def _bounds(op: str, given: list[Any]) -> list[int]:
    bounds = [operator.index(bound) for bound in given if bound is not None]
    if len(bounds) not in (1, 2):
        raise TypeError(f"{op}() needs `high`, or `low` and `high`")
    return [0, *bounds][-2:]


@export
def randint(
    low: int | None = None,
    high: Ints | None = None,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Whole numbers from `low`, which may be left out, up to but not including `high`."""
    if size is None:
        high, size = None, high
    if not isinstance(size, (tuple, list)):
        raise TypeError(f"randint() needs a tuple of ints for its size, not {size!r}")
    bounds = _bounds("randint", [low, high])
    return factory(
        (size,), lambda x: x.random_(*bounds, generator=generator), dtypes.int64, **options
    )


@export
def randint_like(
    input: Tensor,
    low: int | None = None,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`randint`, with the shape, dtype and device of `input`."""
    bounds = _bounds("randint_like", [low, high])
    return factory(None, lambda x: x.random_(*bounds, generator=generator), None, input, **options)


@export
def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The numbers from 0 to `n - 1` in random order."""
    n = operator.index(n)

    def fill(tensor: Tensor) -> None:
        if n > _whole_numbers(tensor.dtype).stop:
            raise RuntimeError(f"the whole numbers from 0 to {n - 1} do not all fit {tensor.dtype}")
        tensor.copy_(draw(_PERMUTATION, tensor.new_empty(n, dtype=dtypes.int64), generator))

    return factory((n,), fill, dtypes.int64, **options)
