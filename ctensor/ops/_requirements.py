"""Refusing bad values in a tensor, in ways that `jit.compile` can replay."""

from collections.abc import Callable

from ctensor._backends import requirements
from ctensor._backends.kernel import Kernel
from ctensor._capturing import current_capture, refuse_capture, unheard
from ctensor._core import Tensor

_REQUIRE = Kernel("require", writes=0)


def require(holds: Tensor, message: str, error: type[Exception] = RuntimeError) -> None:
    """Raise unless all of `holds` is true: on a GPU, before any result is next read.

    `message` is kept for ever, so it must not vary from call to call.
    """
    verdict = holds.all() if holds.numel() != 1 else holds
    _REQUIRE(verdict.dtype, (verdict,), (requirements.number_of(error, message),))


def require_now(
    holds: Tensor,
    message: str,
    error: type[Exception] = RuntimeError,
    in_full: Callable[[], str] | None = None,
) -> None:
    """`require`, but it waits for a GPU, and so `in_full` can give a message that quotes values.

    A replay does neither.
    """
    if current_capture() is not None:
        with unheard():
            is_met = bool(holds.all())
        if is_met:
            return require(holds, message, error)
        refuse_capture("catches an error")
    elif holds.all().item():
        return None
    raise error(message if in_full is None else in_full())


def may_fail(holds: Tensor) -> bool:
    """Whether to go on to a costlier check. A capture always does, for its replays' sake."""
    return current_capture() is not None or not holds.all().item()


def may_be_any(mask: Tensor) -> bool:
    """Whether to do work that matters only where `mask` is true. A capture always does."""
    return current_capture() is not None or bool((mask.any() if mask.ndim else mask).item())
