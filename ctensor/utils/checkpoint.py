"""Saving memory by running part of the forward pass again during the backward pass."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from ctensor._generator import DefaultStates
from ctensor.amp.autocast_mode import AutocastState
from ctensor.grad_mode import enable_grad, is_grad_enabled
from ctensor.utils._recompute import CheckpointError, Region
from ctensor.utils._reentrant import run_as_one_node

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential", "noop_context_fn"]

Context = AbstractContextManager[Any]


def noop_context_fn() -> tuple[Context, Context]:
    """The default `context_fn`: nothing is put around either run."""
    return contextlib.nullcontext(), contextlib.nullcontext()


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[Context, Context]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, keeping only its inputs. Backward calls it again for the rest.

    It must do the same thing both times. `preserve_rng_state` sees to that for default generators.

    `use_reentrant=False` records the graph as usual, less the tensors that its nodes would save.
    The second run raises `CheckpointError` if they differ in shape, dtype or device, unless
    `determinism_check="none"`, and with `early_stop` it ends as soon as it has them all.
    `context_fn()` gives a context manager for each of the two runs.

    `use_reentrant=True` records one node, which runs a backward pass of its own. It takes no
    keyword arguments, needs an argument that requires grad, and works only with a plain `backward()`.
    """
    if debug:
        raise ValueError(
            "debug=True is not supported: CheckpointError names the tensor that differs"
        )
    if determinism_check not in ("default", "none"):
        raise ValueError(
            f"determinism_check must be 'default' or 'none', not {determinism_check!r}"
        )
    if use_reentrant is None:
        warnings.warn(
            "use_reentrant should be passed explicitly. True is the default, but False is better.",
            stacklevel=2,
        )
        use_reentrant = True
    if use_reentrant and kwargs:
        raise ValueError(
            f"Unexpected keyword arguments with use_reentrant=True: {', '.join(kwargs)}"
        )
    if use_reentrant and context_fn is not noop_context_fn:
        raise ValueError("context_fn is only supported when use_reentrant=False")

    first_context, second_context = context_fn()
    if not is_grad_enabled():
        with first_context:
            return function(*args, **kwargs)
    rng_state = DefaultStates() if preserve_rng_state else None
    autocast_state = AutocastState()

    def again(*args: Any, **kwargs: Any) -> Any:
        with _drawing_from(rng_state), enable_grad(), autocast_state, second_context:
            return function(*args, **kwargs)

    if not use_reentrant:
        with first_context, Region(again, args, kwargs, early_stop, determinism_check).hooks():
            return function(*args, **kwargs)
    return run_as_one_node(function, again, args)


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Run a `Sequential`, or a list of functions, in `segments` parts, each a `checkpoint`.

    The last part is run normally, since the backward pass would need it again at once.
    """
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"cannot divide {len(steps)} functions into {segments} segments")
    length = len(steps) // segments
    last = length * (segments - 1)
    for start in range(0, last, length):
        segment = functools.partial(_in_turn, steps[start : start + length])
        input = checkpoint(
            segment, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state
        )
    return _in_turn(steps[last:], input)


def _in_turn(steps: list[Callable[[Any], Any]], input: Any) -> Any:
    for step in steps:
        input = step(input)
    return input


@contextlib.contextmanager
def _drawing_from(rng_state: DefaultStates | None) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if rng_state is not None:
            undo.callback(DefaultStates().restore)
            rng_state.restore()
        yield
