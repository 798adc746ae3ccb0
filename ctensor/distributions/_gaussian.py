"""What the full and the low-rank multivariate normal distributions share."""

from ctensor import linalg, ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.normal import HALF_LOG_TWO_PI
from ctensor.distributions.utils import alias


class Gaussian(Distribution):
    """A normal vector around `loc`. Subclasses differ in how they hold the covariance."""

    support = constraints.real_vector
    has_rsample = True
    loc: Tensor

    mean = mode = alias("loc")

    def _mahalanobis(self, offset: Tensor) -> Tensor:
        """`offset @ precision_matrix @ offset`, for vectors that have every batch dimension."""
        raise NotImplementedError

    def _half_log_det(self) -> Tensor:
        """Half the logarithm of the determinant of the covariance."""
        raise NotImplementedError

    def _precision_diagonal(self) -> Tensor:
        raise NotImplementedError

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        log_normalizer = self._half_log_det() + self.event_shape[0] * HALF_LOG_TWO_PI
        return -0.5 * self._mahalanobis(value - self.loc) - log_normalizer

    def entropy(self) -> Tensor:
        entropy = self._half_log_det() + self.event_shape[0] * (0.5 + HALF_LOG_TWO_PI)
        return entropy.expand(self.batch_shape)

    def _over_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, *matrix.shape[-2:])


def times(matrix: Tensor, vectors: Tensor) -> Tensor:
    """Each vector times its matrix. As rows, those that share a matrix make one product."""
    return (vectors.unsqueeze(-2) @ matrix.mT).squeeze(-2)


def identity_like(matrix: Tensor) -> Tensor:
    return ops.eye(matrix.size(-1), dtype=matrix.dtype, device=matrix.device)


def log_det_of_triangle(triangle: Tensor) -> Tensor:
    return triangle.diagonal(0, -2, -1).log().sum(-1)


def solved_square_norm(triangle: Tensor, vectors: Tensor) -> Tensor:
    """`|inverse(triangle) @ v|**2`. The vectors that share a triangle are solved as its columns."""
    sharing = vectors.shape[: max(vectors.ndim + 1 - triangle.ndim, 0)]
    columns = vectors.reshape(sharing.numel(), *vectors.shape[len(sharing) :]).movedim(0, -1)
    norms = linalg.solve_triangular(triangle, columns, upper=False).square().sum(-2)
    return norms.movedim(-1, 0).reshape((*sharing, *norms.shape[:-1]))
