"""The multivariate normal distribution whose covariance is diagonal but for a few directions."""

from collections.abc import Sequence

from ctensor import linalg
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

__all__ = ["LowRankMultivariateNormal"]


class LowRankMultivariateNormal(Gaussian):
    """A normal vector with the covariance `W @ W.T + D`, for `cov_factor` W and `cov_diag` D.

    By Woodbury's identity, only the small capacitance matrix `I + W.T @ inverse(D) @ W` is factored.
    """

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    _batched = tuple(arg_constraints)
    _unbatched = ("_unbroadcasted_cov_factor", "_unbroadcasted_cov_diag", "_capacitance_tril")

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        event = loc.shape[-1:]
        if not event or cov_factor.shape[-2:-1] != event or cov_diag.shape[-1:] != event:
            raise ValueError(
                "loc, cov_factor and cov_diag must have the shapes (..., n), (..., n, rank) and "
                f"(..., n), but have {[tuple(x.shape) for x in (loc, cov_factor, cov_diag)]}"
            )
        batch = common_batch_shape(
            loc=loc.shape[:-1], cov_factor=cov_factor.shape[:-2], cov_diag=cov_diag.shape[:-1]
        )
        self.loc, self.cov_diag = loc.expand(*batch, *event), cov_diag.expand(*batch, *event)
        self.cov_factor = cov_factor.expand(*batch, *cov_factor.shape[-2:])
        super().__init__(batch, event, validate_args)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        capacitance = self._projection() @ cov_factor + identity_like(cov_factor)
        self._capacitance_tril = linalg.cholesky(capacitance)

    def _projection(self) -> Tensor:
        """`W.T @ inverse(D)`."""
        return self._unbroadcasted_cov_factor.mT / self._unbroadcasted_cov_diag.unsqueeze(-2)

    def _correction(self) -> Tensor:
        """The `A` for which the precision is `inverse(D) - A.T @ A`."""
        return linalg.solve_triangular(self._capacitance_tril, self._projection(), upper=False)

    @lazy_property
    def scale_tril(self) -> Tensor:
        # Scaling D to the identity first leaves no eigenvalue below 1 for the factorization.
        root = self._unbroadcasted_cov_diag.sqrt().unsqueeze(-1)
        factor = self._unbroadcasted_cov_factor / root
        scaled = factor @ factor.mT
        return self._over_batch(root * linalg.cholesky(scaled + identity_like(scaled)))

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        factor = self._unbroadcasted_cov_factor
        return self._over_batch(factor @ factor.mT + self._unbroadcasted_cov_diag.diag_embed())

    @lazy_property
    def precision_matrix(self) -> Tensor:
        correction, inverse = self._correction(), self._unbroadcasted_cov_diag.reciprocal()
        return self._over_batch(inverse.diag_embed() - correction.mT @ correction)

    @property
    def variance(self) -> Tensor:
        return self._unbroadcasted_cov_factor.square().sum(-1) + self.cov_diag

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        shared = self.loc.new_empty((*shape[:-1], self.cov_factor.size(-1))).normal_()
        own = self.loc.new_empty(shape).normal_() * self._unbroadcasted_cov_diag.sqrt()
        return self.loc + times(self._unbroadcasted_cov_factor, shared) + own

    def _mahalanobis(self, offset: Tensor) -> Tensor:
        explained = solved_square_norm(self._capacitance_tril, times(self._projection(), offset))
        return (offset.square() / self._unbroadcasted_cov_diag).sum(-1) - explained

    def _half_log_det(self) -> Tensor:
        of_diagonal = self._unbroadcasted_cov_diag.log().sum(-1) / 2
        return log_det_of_triangle(self._capacitance_tril) + of_diagonal

    def _precision_diagonal(self) -> Tensor:
        return self._unbroadcasted_cov_diag.reciprocal() - self._correction().square().sum(-2)
