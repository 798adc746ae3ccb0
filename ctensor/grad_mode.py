"""Turning the recording of ops off and on. Each thread has its own mode."""

from __future__ import annotations

from ctensor._guard import BareDecorator, BitGuard, ImmediateGuard
from ctensor._mode import Mode, is_on

__all__ = [
    "AutoGradMode", "enable_grad", "inference_mode", "is_grad_enabled",
    "is_inference_mode_enabled", "no_grad", "set_grad_enabled",
]  # fmt: skip

_NO_GRAD, _INFERENCE = int(Mode.NO_GRAD), int(Mode.INFERENCE)


def is_grad_enabled() -> bool:
    """Whether this thread records ops for a backward pass."""
    return not is_on(_NO_GRAD)


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return is_on(_INFERENCE)


def _checked(mode: bool) -> bool:
    if not isinstance(mode, bool):
        raise TypeError(f"the mode must be True or False, not {mode!r}")
    return mode


class AutoGradMode(BitGuard):
    """Record ops, or do not, inside a `with` block or a decorated function."""

    def __init__(self, mode: bool) -> None:
        self.mode = _checked(mode)
        BitGuard.__init__(self, _NO_GRAD, not mode)


class no_grad(BareDecorator, AutoGradMode):
    """Record nothing: results do not require grad, whatever their inputs."""

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(BareDecorator, AutoGradMode):
    """Record again inside `no_grad`."""

    def __init__(self) -> None:
        super().__init__(True)


class set_grad_enabled(ImmediateGuard[int], AutoGradMode):
    """Switch the mode at once. Used with `with` or as a decorator, it also switches it back."""

    def __init__(self, mode: bool) -> None:
        AutoGradMode.__init__(self, mode)
        self._apply_now()


class inference_mode(BareDecorator, BitGuard):
    """A stricter `no_grad`, whose new tensors can never be saved for a backward pass."""

    def __init__(self, mode: bool = True) -> None:
        self.mode = _checked(mode)
        BitGuard.__init__(self, _INFERENCE | _NO_GRAD, mode)
