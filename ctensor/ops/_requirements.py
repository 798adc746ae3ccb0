"""Refusing bad values in a tensor, without making the host wait for a GPU."""

from ctensor._backends import requirements
from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor

_REQUIRE = Kernel("require", writes=0)


def require(holds: Tensor, message: str) -> None:
    """Raise a RuntimeError unless all of `holds` is true: on a GPU, before any result is next read.

    `message` is kept for ever, so it must not vary from call to call.
    """
    verdict = holds.all() if holds.numel() != 1 else holds
    _REQUIRE(verdict.dtype, (verdict,), (requirements.number_of(message),))
