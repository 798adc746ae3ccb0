"""Transforms of vectors and of matrices."""

from collections.abc import Sequence

from ctensor import dtypes, linalg, ops
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.distributions import constraints
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.transforms._base import Comparable
from ctensor.distributions.transforms._numbers import inside_unit_interval
from ctensor.ops.activations import log_sigmoid


def _split_shape(shape: Sequence[int], event_dim: int) -> tuple[Size, Size]:
    if len(shape) < event_dim:
        raise ValueError(
            f"the shape {tuple(shape)} has too few dimensions for events of {event_dim}"
        )
    cut = len(shape) - event_dim
    return Size(shape[:cut]), Size(shape[cut:])


class SoftmaxTransform(Comparable):
    """`y = softmax(x)`, which many inputs share."""

    domain = constraints.real_vector
    codomain = constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(Comparable):
    """From n numbers to n + 1 shares: each number breaks its part off what is left of a stick."""

    bijective = True
    domain = constraints.real_vector
    codomain = constraints.simplex

    @staticmethod
    def _bias(x: Tensor) -> Tensor:
        """The log odds against each break that make all the shares equal."""
        return ops.arange(x.size(-1), 0, -1, dtype=x.dtype, device=x.device).log()

    def _call(self, x: Tensor) -> Tensor:
        parts = inside_unit_interval((x - self._bias(x)).sigmoid())
        one = x.new_ones((*x.shape[:-1], 1))
        return ops.cat([parts, one], -1) * ops.cat([one, (1 - parts).cumprod(-1)], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        broken, left = y[..., :-1], y[..., 1:].flip(-1).cumsum(-1).flip(-1)
        return broken.log() - left.clamp(min=dtypes.finfo(y.dtype).tiny).log() + self._bias(broken)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y[..., :-1].log() + log_sigmoid(self._bias(x) - x)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        batch, (length,) = _split_shape(shape, 1)
        return Size((*batch, length + 1))

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        batch, (length,) = _split_shape(shape, 1)
        return Size((*batch, length - 1))


class LowerCholeskyTransform(Comparable):
    """The lower triangle of a matrix, with the exponential of its diagonal."""

    domain = constraints.independent(constraints.real, 2)
    codomain: Constraint = constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Comparable):
    """The matrix whose Cholesky factor is the `LowerCholeskyTransform` of the input."""

    domain = LowerCholeskyTransform.domain
    codomain = constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(linalg.cholesky(y))


class ReshapeTransform(Comparable):
    """Gives events of `in_shape` the shape `out_shape`."""

    bijective = True
    _arguments = ("in_shape", "out_shape")

    def __init__(
        self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0
    ) -> None:
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if self.in_shape.numel() != self.out_shape.numel():
            raise ValueError(f"{in_shape} and {out_shape} have different numbers of elements")
        super().__init__(cache_size)

    @constraints.dependent_property
    def domain(self) -> Constraint:
        return constraints.independent(constraints.real, len(self.in_shape))

    @constraints.dependent_property
    def codomain(self) -> Constraint:
        return constraints.independent(constraints.real, len(self.out_shape))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_batch_before(self.in_shape, x.shape))

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _batch_before(self.in_shape, shape) + self.out_shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _batch_before(self.out_shape, shape) + self.in_shape


def _batch_before(event_shape: Size, shape: Sequence[int]) -> Size:
    batch, event = _split_shape(shape, len(event_shape))
    if event != event_shape:
        raise ValueError(f"the shape {tuple(shape)} does not end in {tuple(event_shape)}")
    return batch
