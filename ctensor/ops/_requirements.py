"""Refusing bad values in a tensor, without making the host wait for a GPU."""

from ctensor._backends import requirements
from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor

_REQUIRE = Kernel("require")


def require(holds: Tensor, message: str) -> None:
    """Raise a RuntimeError unless all of `holds` is true: on a GPU, before any result is next read.

    `message` is kept for ever, so it must not vary from call to call.
    """
    verdict = holds.all() if holds.numel() != 1 else holds
    if not verdict.is_cpu:
        _REQUIRE(verdict.dtype, (verdict,), (requirements.number_of(message),))
    elif not verdict:
        raise RuntimeError(message)
