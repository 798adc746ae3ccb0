"""NumPy's names for what shapes.py does, and `repeat_interleave` and `meshgrid`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor._core import Tensor
from ctensor.layouts import contiguous_format
from ctensor.ops import _views
from ctensor.ops._declare import composite, export
from ctensor.ops._requirements import require_now
from ctensor.ops._types import Ints, Shape
from ctensor.ops.shapes import distinct_dims, flatten, flip, repeat


def tensors_among(name: str, args: Sequence[Any]) -> Sequence[Tensor]:
    """The arguments of a function that takes its tensors loose, or in one list."""
    tensors = args[0] if len(args) == 1 and isinstance(args[0], (tuple, list)) else args
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name}() takes Tensors, not {type(tensor).__name__}")
    return tensors


def _with_rank(rank: int, args: Sequence[Any], grow: Callable[[Tensor], Tensor]) -> Any:
    tensors = tensors_among(f"atleast_{rank}d", args)
    grown = tuple(x if x.ndim >= rank else grow(x) for x in tensors)
    return grown[0] if len(args) == 1 and isinstance(args[0], Tensor) else grown


@export
def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with a 0-d one viewed as a vector."""
    return _with_rank(1, tensors, lambda x: x.view(1))


@export
def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with one of fewer than two dims viewed as a row."""
    return _with_rank(2, tensors, lambda x: x.view(1, x.numel()))


@export
def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with one of fewer than three dims viewed as `atleast_2d` with a last dim of 1."""
    return _with_rank(3, tensors, lambda x: atleast_2d(x).unsqueeze(2))


@composite()
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector."""
    return input.contiguous().view(input.numel())


@composite()
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose`, as NumPy calls it."""
    return input.transpose(axis0, axis1)


@composite()
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    if input.ndim < 1:
        raise RuntimeError("flipud() needs a tensor of at least 1 dim")
    return flip(input, (0,))


@composite()
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    if input.ndim < 2:
        raise RuntimeError("fliplr() needs a tensor of at least 2 dims")
    return flip(input, (1,))


@composite()
def rot90(input: Tensor, k: int = 1, dims: Ints = (0, 1)) -> Tensor:
    """A copy turned by `k` right angles, from the first of `dims` towards the second."""
    plane = distinct_dims(input, dims)
    if len(plane) != 2:
        raise RuntimeError(f"rot90() turns in a plane of 2 dims, but was given {dims}")
    first, second = plane
    flipped = flip(input, [(), (second,), (first, second), (first,)][k % 4])
    return flipped.transpose(first, second) if k % 2 else flipped


@composite()
def tile(input: Tensor, dims: Shape) -> Tensor:
    """`repeat`, where the counts that are missing at the front are 1."""
    return repeat(input, (1,) * (input.ndim - len(dims)) + tuple(dims))


def _wrong_output_size(total: int, output_size: int | None) -> str:
    return f"output_size is {output_size}, but the repeats add up to {total}"


def _total_of(repeats: Tensor, output_size: int | None) -> int:
    total = repeats.sum()
    if output_size is None:
        return int(total)
    require_now(
        total == output_size,
        "output_size is not what the repeats add up to",
        in_full=lambda: _wrong_output_size(int(total), output_size),
    )
    return output_size


@composite()
def repeat_interleave(
    input: Tensor, repeats: int, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Each slice along `dim`, or each element, several times in a row.

    `repeats` is one count for all, or a tensor with a count for each.
    """
    if dim is None:
        input, dim = flatten(input), 0
    if repeats < 0:
        raise RuntimeError(f"repeats can not be negative, but is {repeats}")
    if output_size not in (None, total := input.size(dim) * repeats):
        raise RuntimeError(_wrong_output_size(total, output_size))
    dim = _views.wrapped_dim(input, dim)
    shape = *input.shape[: dim + 1], repeats, *input.shape[dim + 1 :]
    copies = input.unsqueeze(dim + 1).expand(shape).clone(memory_format=contiguous_format)
    return flatten(copies, dim, dim + 1)


@composite(overload_of=repeat_interleave)
def repeat_each(
    input: Tensor, repeats: Tensor, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Each slice as many times as its own count says."""
    if dim is None:
        input, dim = flatten(input), 0
    if repeats.ndim > 1 or repeats.numel() not in (1, input.size(dim)):
        raise RuntimeError(
            f"repeats must be one count or a vector of {input.size(dim)}, "
            f"but has shape {list(repeats.shape)}"
        )
    counts = repeats.expand(input.size(dim))
    return input.index_select(dim, repeat_positions(counts, output_size=output_size))


@composite(overload_of=repeat_interleave)
def repeat_positions(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    """Each position in a vector of counts, as many times as the count there."""
    if repeats.ndim != 1 or repeats.dtype.name not in ("int32", "int64"):
        raise RuntimeError(
            f"repeats must be a vector of int32 or int64, but has {repeats.ndim} dims and {repeats.dtype}"
        )
    ends = repeats.cumsum(0)
    require_now(
        (repeats >= 0) & (ends >= 0),
        "repeats can not be negative, nor add up to more than an int64 holds",
    )
    total = _total_of(repeats, output_size)
    # The position at each place is the number of runs that have ended by then.
    endings = repeats.new_zeros(total + 1).index_put_([ends], repeats.new_ones(()), True)
    return endings[:total].cumsum(0, dtype=repeats.dtype)


@export
def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    """Each vector, expanded over the grid that they span. With "xy", the first two dims swap."""
    axes = tensors_among("meshgrid", tensors)
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f'meshgrid: indexing must be one of "xy" or "ij", not {indexing!r}')
    if any(x.ndim > 1 for x in axes) or len({(x.dtype, x.device) for x in axes}) != 1:
        raise RuntimeError(
            "meshgrid expects one or more 0-D or 1-D tensors, all of the same dtype and device"
        )
    shape = [x.numel() for x in axes]
    grids = [
        x.view(x.numel(), *[1] * (len(axes) - 1 - dim)).expand(shape) for dim, x in enumerate(axes)
    ]
    swaps = indexing == "xy" and len(axes) > 1
    return tuple(grid.transpose(0, 1) if swaps else grid for grid in grids)
