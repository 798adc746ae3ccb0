"""Adding borders to a tensor, or cutting them off.

A `pad` holds two amounts for each of the last dims, before and after, starting from the very last.
"""

from __future__ import annotations

from collections.abc import Callable

from ctensor._core import Tensor
from ctensor.ops._declare import FUNCTION, INTERNAL, composite, primitive
from ctensor.ops._types import Number, Shape
from ctensor.ops.copies import cat


def _amounts(input: Tensor, pad: Shape) -> list[tuple[int, int, int]]:
    """Each padded dim, with what comes before and after it."""
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise RuntimeError(
            f"Padding length must be divisible by 2, and at most twice the input's {input.ndim} "
            f"dims, but pad is {list(pad)}"
        )
    return [(input.ndim - 1 - i, pad[2 * i], pad[2 * i + 1]) for i in range(len(pad) // 2)]


def negated(pad: Shape) -> Shape:
    return [-amount for amount in pad]


@primitive(
    input=lambda grad, pad: constant_pad_nd(grad, negated(pad)),
    forms=FUNCTION,
    tangent={"input": lambda tangent, pad: constant_pad_nd(tangent, pad)},
)
def constant_pad_nd(input: Tensor, pad: Shape, value: Number = 0) -> Tensor:
    """A copy with borders of `value` along the last dims. A negative amount cuts elements off."""
    amounts, shape = _amounts(input, pad), list(input.shape)
    for dim, before, after in amounts:
        start, end = max(-before, 0), shape[dim] + min(after, 0)
        if start > end:
            raise RuntimeError(
                f"the padding ({before}, {after}) cuts more than all {shape[dim]} elements "
                f"off dim {dim}"
            )
        input = input._slice(dim, start, end, 1)
        shape[dim] += before + after
    interior = result = input.new_full(shape, value)
    for dim, before, after in amounts:
        interior = interior._slice(dim, max(before, 0), shape[dim] - max(after, 0), 1)
    interior.copy_(input)
    return result


def _reflected(input: Tensor, dim: int, before: int, after: int) -> tuple[Tensor, Tensor]:
    size = input.size(dim)
    if max(before, after) >= size:
        raise RuntimeError(
            "Padding size should be less than the corresponding input dimension, but got "
            f"padding ({before}, {after}) at dimension {dim} of size {size}"
        )
    return input.narrow(dim, 1, before).flip(dim), input.narrow(dim, -1 - after, after).flip(dim)


def _replicated(input: Tensor, dim: int, before: int, after: int) -> tuple[Tensor, Tensor]:
    def copies(edge: int, count: int) -> Tensor:
        return input.narrow(dim, edge, 1).expand(*input.shape[:dim], count, *input.shape[dim + 1 :])

    return copies(0, before), copies(-1, after)


def _wrapped(input: Tensor, dim: int, before: int, after: int) -> tuple[Tensor, Tensor]:
    size = input.size(dim)
    if max(before, after) > size:
        raise RuntimeError(
            f"Padding value causes wrapping around more than once: ({before}, {after}) at "
            f"dimension {dim} of size {size}"
        )
    return input.narrow(dim, size - before, before), input.narrow(dim, 0, after)


_BORDERS: dict[str, Callable[[Tensor, int, int, int], tuple[Tensor, Tensor]]] = {
    "reflect": _reflected,
    "replicate": _replicated,
    "circular": _wrapped,
}


def _pad_with_own_elements(input: Tensor, pad: Shape, mode: str) -> Tensor:
    amounts = _amounts(input, pad)
    if not 1 <= len(amounts) <= 3 or input.ndim - len(amounts) not in (1, 2):
        raise NotImplementedError(
            f"Padding size {len(pad)} is not supported for {input.ndim}D input tensor: mode "
            f'"{mode}" pads one to three dims, which follow the channels'
        )
    if 0 in input.shape[-len(amounts) - 1 :]:
        raise RuntimeError(
            f'with mode "{mode}" only the batch may be empty, but the shape is {list(input.shape)}'
        )
    for dim, before, after in amounts:
        if input.size(dim) + before + after < 1:
            raise RuntimeError(
                f"dim {dim} of size {input.size(dim)} is too small for padding ({before}, {after})"
            )
    # A circle closes over what the cuts leave, but the other borders come from the whole input.
    cuts = [min(amount, 0) for amount in pad]
    if any(cuts) and mode == "circular":
        input = constant_pad_nd(input, cuts)
    for dim, before, after in amounts:
        first, last = _BORDERS[mode](input, dim, max(before, 0), max(after, 0))
        input = cat([first, input, last], dim)
    return constant_pad_nd(input, cuts) if any(cuts) and mode != "circular" else input


@composite(forms=INTERNAL)
def pad(input: Tensor, pad: Shape, mode: str = "constant", value: Number | None = None) -> Tensor:
    """A copy with borders: `pad` is (left, right), then (top, bottom), and so on for earlier dims.

    They hold `value`, or by `mode` the input's mirror image ("reflect"), its edge ("replicate") or
    its other end ("circular"). A negative amount cuts elements off.
    """
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if mode not in tuple(_BORDERS):
        raise NotImplementedError(
            f"Unrecognised padding mode {mode!r}: use constant, reflect, replicate or circular"
        )
    if value:
        raise RuntimeError(f'Padding mode "{mode}" doesn\'t take in value argument')
    return _pad_with_own_elements(input, pad, mode)
