"""Mapping a function over a dim of its arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ctensor import ops
from ctensor._core import Tensor
from ctensor._generator import logging_draws
from ctensor._trees import leaves, leaves_matching, rebuild
from ctensor.func._arguments import Function
from ctensor.ops._requirements import require_now

Item = TypeVar("Item")
Result = TypeVar("Result")


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """Turn a function of one example into a function of a batch.

    This is a Python loop: it calls `func` on each example and stacks the results, so it is no quicker
    than that loop, and holds one example at a time whatever the `chunk_size`. Side effects, such as a
    write to a tensor that is not mapped, happen once for each example.

    `in_dims` says along which dim each argument holds its examples, or None to pass it whole, as
    keyword arguments are. `out_dims` says where each result gets that dim, or None for one that is
    the same for every example. Either may be a single value, or nested like what it describes.

    `randomness` is for a function that draws random numbers: "error" refuses it, and
    otherwise the examples get the "same" numbers or "different" ones.
    """
    check_randomness(randomness)
    check_chunk_size(chunk_size)

    @functools.wraps(func)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        values = leaves(args)
        dims = leaves_matching(in_dims, args, "in_dims", broadcast=True)
        count = _batch_size(values, dims)

        def call(index: int) -> Any:
            example = [_example(x, dim, index) for x, dim in zip(values, dims, strict=True)]
            return func(*rebuild(args, example), **kwargs)

        # Even an empty batch needs one call, to learn the shapes of the results.
        results = run_each(call, range(max(count, 1)), randomness)
        first = results[0]
        by_leaf = zip(*(leaves_matching(r, first, "every result") for r in results), strict=True)
        wanted = out_dims
        if isinstance(first, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1:
            wanted = out_dims[0]
        places = leaves_matching(wanted, first, "out_dims", broadcast=True)
        return rebuild(first, [_batch(*pair, count) for pair in zip(by_leaf, places, strict=True)])

    return mapped


def check_randomness(randomness: str) -> None:
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(f"randomness must be 'error', 'same' or 'different', not {randomness!r}")


def check_chunk_size(chunk_size: int | None) -> None:
    if chunk_size is not None and not (isinstance(chunk_size, int) and chunk_size > 0):
        raise ValueError(f"chunk_size must be None or an int greater than 0, not {chunk_size!r}")


def run_each(
    function: Callable[[Item], Result], items: Iterable[Item], randomness: str
) -> list[Result]:
    """`map`, with `vmap`'s rules for random numbers."""
    if randomness == "different":
        return [function(item) for item in items]
    results = []
    with logging_draws() as first_states:
        for item in items:
            if randomness == "same":
                for generator, state in first_states.items():
                    generator._replace(state)
            results.append(function(item))
            if randomness == "error" and first_states:
                raise RuntimeError(
                    "vmap: called random operation while in randomness error mode. Say whether each "
                    "example should get the same numbers, with randomness='same' or 'different'."
                )
    return results


def _batch_size(values: list[Any], dims: list[Any]) -> int:
    sizes = []
    for value, dim in zip(values, dims, strict=True):
        if dim is None:
            continue
        if not isinstance(dim, int):
            raise ValueError(f"vmap: in_dims must hold only ints and None, but holds {dim!r}")
        if not isinstance(value, Tensor):
            raise ValueError(f"vmap cannot map over a {type(value).__name__}: give it in_dims None")
        if not -value.ndim <= dim < value.ndim:
            raise ValueError(f"vmap: in_dims has {dim} for a tensor of shape {list(value.shape)}")
        sizes.append(value.shape[dim])
    if not sizes:
        raise ValueError("vmap needs at least one Tensor to map over")
    if len(set(sizes)) > 1:
        raise ValueError(
            f"vmap: Expected all tensors to have the same size in the mapped dimension, got {sizes}"
        )
    return sizes[0]


def _example(value: Any, dim: int | None, index: int) -> Any:
    if dim is None:
        return value
    if value.shape[dim] == 0:
        # Zeros of an example's shape, with the history of the batch.
        return value.sum(dim).to(value.dtype)
    return value.select(dim, index)


def _batch(parts: tuple[Any, ...], dim: Any, count: int) -> Any:
    first = parts[0]
    if dim is None:
        for part in parts:
            _require_same(part, first)
        return first
    if not isinstance(dim, int):
        raise ValueError(f"vmap: out_dims must hold only ints and None, but holds {dim!r}")
    if not isinstance(first, Tensor):
        raise ValueError(f"vmap cannot stack a {type(first).__name__}: give it out_dims None")
    batch = ops.stack(parts, dim)
    return batch if count else batch.narrow(dim, 0, 0)


def _require_same(a: Any, b: Any) -> None:
    message = "vmap: a result with out_dims None differs between the examples"
    are_tensors = isinstance(a, Tensor) and isinstance(b, Tensor)
    if are_tensors and a.shape == b.shape:
        require_now((a == b) | (a.isnan() & b.isnan()), message, ValueError)
    elif are_tensors or not (a is b or a == b):
        raise ValueError(message)
