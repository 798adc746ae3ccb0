"""What the functions for complex numbers do to real ones, which are all that a tensor can hold."""

from __future__ import annotations

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops._declare import FUNCTION, attach, attribute, composite, export, method


@composite(aliases=["conj_physical", "resolve_conj", "resolve_neg"])
def conj(input: Tensor) -> Tensor:
    """The tensor itself."""
    return input


@composite(forms=FUNCTION)
def real(input: Tensor) -> Tensor:
    """The tensor itself."""
    return input


attach("real", property(real))


@export
@method
def is_complex(input: Tensor) -> bool:
    """False."""
    return False


@composite()
def isreal(input: Tensor) -> Tensor:
    """True for every element."""
    return input.new_ones(input.shape, dtype=dtypes.bool)


@attribute
def H(self: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if self.ndim not in (0, 2):
        raise RuntimeError(
            f"tensor.H is only supported on matrices, not {self.ndim}-D tensors: use mH"
        )
    return self.t()


@composite()
def adjoint(input: Tensor) -> Tensor:
    """`mT`."""
    return input.mT


attach("mH", property(adjoint))
