"""Running a function and its trace side by side, without leaving a mark."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ctensor import _trees
from ctensor._core import Tensor
from ctensor._generator import logging_draws
from ctensor.jit._tracing.mode import warn
from ctensor.testing import assert_close


@contextlib.contextmanager
def undoing_effects(tensors: Iterable[Tensor]) -> Iterator[None]:
    """Afterwards these tensors, and the random generators, are as they were."""
    before = [(tensor.data, tensor.data.to("cpu", copy=True)) for tensor in tensors]
    try:
        with logging_draws() as generators:
            yield
    finally:
        for generator, engine in generators.items():
            generator._replace(engine)
        for tensor, old in before:
            if not tensor.cpu().allclose(old, 0, 0, equal_nan=True):
                tensor.copy_(old)


def check(
    function: Callable[..., Any],
    traced: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    state: list[Tensor],
    tolerance: float,
) -> None:
    """Warn unless the two agree. `state` has the other tensors that they may write to."""
    inputs = [leaf for leaf in _trees.leaves((args, kwargs)) if isinstance(leaf, Tensor)]

    def result_of(run: Callable[..., Any]) -> list[Any]:
        with undoing_effects(state + inputs):
            positional, keywords = _trees.map_leaves(_apart, (args, kwargs))
            result = _trees.leaves(run(*positional, **keywords))
            return list(_trees.map_tensors(lambda tensor: tensor.detach().clone(), result))

    actual, expected = result_of(traced), result_of(function)
    try:
        assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    except AssertionError as difference:
        warn(
            "the trace and the function give different results, so the function depends on "
            f"something that the trace has fixed, such as a Python value that changes.\n{difference}"
        )


def _apart(leaf: Any) -> Any:
    """A tensor whose shape and history the function can change without harm."""
    if not isinstance(leaf, Tensor):
        return leaf
    return leaf.detach().requires_grad_(leaf.requires_grad) if leaf.is_leaf else leaf.clone()
