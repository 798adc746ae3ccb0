"""The multivariate normal distribution."""

from collections.abc import Sequence

from ctensor import linalg, ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._gaussian import (
    Gaussian,
    identity_like,
    log_det_of_triangle,
    solved_square_norm,
    times,
)
from ctensor.distributions._parameters import common_batch_shape
from ctensor.distributions.utils import lazy_property

__all__ = ["MultivariateNormal"]


def _inverse_of_triangle(triangle: Tensor) -> Tensor:
    return linalg.solve_triangular(triangle, identity_like(triangle), upper=False)


def _scale_tril_from_precision(precision: Tensor) -> Tensor:
    """With rows and columns reversed, Cholesky's method gives the inverse of the factor sought."""
    return _inverse_of_triangle(linalg.cholesky(precision.flip(-2, -1)).flip(-2, -1).mT)


class MultivariateNormal(Gaussian):
    """A normal vector, given one of its covariance, the inverse of that, or its Cholesky factor."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    _batched = tuple(arg_constraints)
    _unbatched = ("_unbroadcasted_scale_tril",)

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = {
            "covariance_matrix": covariance_matrix,
            "precision_matrix": precision_matrix,
            "scale_tril": scale_tril,
        }
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError(f"Exactly one of {', '.join(forms)} must be specified.")
        [(name, matrix)] = given
        # One mean may stand for all of them.
        if (
            loc.ndim < 1
            or matrix.ndim < 2
            or matrix.size(-1) != matrix.size(-2)
            or loc.size(-1) not in (1, matrix.size(-1))
        ):
            raise ValueError(
                f"loc and {name} must have the shapes (..., n) and (..., n, n), "
                f"but have {tuple(loc.shape)} and {tuple(matrix.shape)}"
            )
        batch_shape = common_batch_shape(loc=loc.shape[:-1], **{name: matrix.shape[:-2]})
        self.loc = loc.expand(*batch_shape, matrix.size(-1))
        setattr(self, name, matrix.expand(*batch_shape, *matrix.shape[-2:]))
        super().__init__(batch_shape, matrix.shape[-1:], validate_args)
        if covariance_matrix is not None:
            matrix = linalg.cholesky(matrix)
        elif precision_matrix is not None:
            matrix = _scale_tril_from_precision(matrix)
        self._unbroadcasted_scale_tril = matrix

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._over_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._over_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._over_batch(ops.cholesky_inverse(self._unbroadcasted_scale_tril))

    @property
    def variance(self) -> Tensor:
        return self._unbroadcasted_scale_tril.square().sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + times(self._unbroadcasted_scale_tril, noise)

    def _mahalanobis(self, offset: Tensor) -> Tensor:
        return solved_square_norm(self._unbroadcasted_scale_tril, offset)

    def _half_log_det(self) -> Tensor:
        return log_det_of_triangle(self._unbroadcasted_scale_tril)

    def _precision_diagonal(self) -> Tensor:
        return _inverse_of_triangle(self._unbroadcasted_scale_tril).square().sum(-2)
