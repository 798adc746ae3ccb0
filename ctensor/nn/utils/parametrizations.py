"""Ready-made parametrizations: see `parametrize`."""

from __future__ import annotations

from functools import partial
from typing import Any

from ctensor import linalg, ops
from ctensor._core import Tensor
from ctensor.nn.modules.module import Module
from ctensor.nn.utils import _weights
from ctensor.nn.utils._weights import M
from ctensor.nn.utils.parametrize import register_parametrization

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_FIRST_ITERATIONS = 15


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _weights.with_lengths(weight_v, weight_g, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _weights.lengths(weight, self.dim), weight


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Learn the norm of each slice of a weight along `dim` apart from its direction.

    With `dim=None` there is one norm. Checkpoints made with `utils.weight_norm` load too.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(partial(_rename_hook_keys, name))
    return module


def _rename_hook_keys(name: str, state: dict[str, Any], prefix: str, *rest: object) -> None:
    old_keys = f"{prefix}{name}_g", f"{prefix}{name}_v"
    if all(key in state for key in old_keys):
        for number, key in enumerate(old_keys):
            state[f"{prefix}parametrizations.{name}.original{number}"] = state.pop(key)


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        _weights.check_iterations(n_power_iterations)
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            matrix = _weights.as_matrix(weight, dim)
            u, v = _weights.random_vectors(matrix, eps)
            _weights.iterate(matrix, u, v, _FIRST_ITERATIONS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return _weights.unit(weight, self.eps)
        matrix = _weights.as_matrix(weight, self.dim)
        if self.training:
            _weights.iterate(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / _weights.singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Divide a weight by an estimate of its largest singular value.

    Each read in training improves the estimate. `dim` is that of the layer's outputs.
    """
    dim = _weights.output_dim(module, dim)
    function = _SpectralNorm(_tensor(module, name), n_power_iterations, dim, eps)
    return register_parametrization(module, name, function)


class _Orthogonal(Module):
    """Reads a matrix below its diagonal, as a skew-symmetric one or as Householder reflections."""

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape = weight.shape
        self.orthogonal_map = orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def forward(self, free: Tensor) -> Tensor:
        tall = self._upright(free)
        rows, columns = tall.shape[-2:]
        if self.orthogonal_map == "householder":
            vectors = tall.tril(-1)
            result = linalg.householder_product(vectors, 2 / (1 + vectors.square().sum(-2)))
            # The diagonal holds each column's sign, which is not learned.
            result = result * tall.detach().diagonal(0, -2, -1).trunc().unsqueeze(-2)
        else:
            lower = ops.cat([tall.tril(), tall.new_zeros(*tall.shape[:-1], rows - columns)], -1)
            result = self._rotation(lower - lower.mT)[..., :columns]
        return self._upright(self.base @ result if hasattr(self, "base") else result)

    def right_inverse(self, value: Tensor) -> Tensor:
        if value.shape != self.shape:
            raise ValueError(f"expected a matrix of shape {self.shape}, got {value.shape}")
        tall = self._upright(value)
        if hasattr(self, "base"):
            self.base = _completed(tall)
            return -_identity_like(value)
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"It is not possible to assign to the {self.orthogonal_map} parametrization "
                "when use_trivialization=False"
            )
        reflections, factors = ops.geqrf(tall)
        signs = reflections.diagonal(0, -2, -1)
        # A factor of 0 means no reflection, whereas `forward` always makes one.
        signs.copy_(ops.where(factors == 0, -signs, signs).sign())
        return self._upright(reflections)

    def _upright(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def _rotation(self, skew: Tensor) -> Tensor:
        if self.orthogonal_map == "matrix_exp":
            return linalg.matrix_exp(skew)
        identity = _identity_like(skew)
        return linalg.solve(identity - skew / 2, identity + skew / 2)


def _identity_like(matrix: Tensor) -> Tensor:
    identity = ops.zeros_like(matrix)
    identity.diagonal(0, -2, -1).fill_(1)
    return identity


def _completed(tall: Tensor) -> Tensor:
    """A square orthogonal matrix whose first columns are those of `tall`, made orthonormal."""
    rows, columns = tall.shape[-2:]
    extra = tall.new_empty(*tall.shape[:-1], rows - columns).normal_()
    q, r = linalg.qr(ops.cat([tall, extra], -1))
    return ops.where(r.diagonal(0, -2, -1).unsqueeze(-2) < 0, -q, q)


def orthogonal(
    module: M,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> M:
    """Keep the rows of a matrix orthonormal, or its columns if they are fewer.

    The map is "matrix_exp" (the default for a square matrix), "cayley" or "householder". With
    `use_trivialization`, it gives only the turn away from a stored matrix, `base`.
    """
    weight = _tensor(module, name)
    if weight.ndim < 2:
        raise ValueError(f"expected a matrix or a batch of them, got {weight.ndim} dimensions")
    if orthogonal_map is None:
        orthogonal_map = "matrix_exp" if weight.size(-2) == weight.size(-1) else "householder"
    if orthogonal_map not in ("matrix_exp", "cayley", "householder"):
        raise ValueError(
            f'orthogonal_map must be "matrix_exp", "cayley" or "householder", not {orthogonal_map!r}'
        )
    function = _Orthogonal(weight, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, function, unsafe=True)


def _tensor(module: Module, name: str) -> Tensor:
    tensor = getattr(module, name, None)
    if not isinstance(tensor, Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer '{name}'")
    return tensor
