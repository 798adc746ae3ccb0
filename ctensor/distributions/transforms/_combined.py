"""Transforms that are made of others."""

import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import add
from typing import Any, ClassVar, cast

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.constraints._base import _require_dims, with_event_dim
from ctensor.distributions.transforms._base import Comparable, Transform
from ctensor.distributions.utils import _sum_rightmost, alias


def _cached(parts: Sequence[Transform], cache_size: int) -> list[Transform]:
    return [part.with_cache(cache_size) if cache_size else part for part in parts]


class ComposeTransform(Comparable):
    """Applies each of `parts` in turn."""

    _arguments = ("parts",)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = _cached(parts, cache_size)

    def _event_dims(self) -> list[int]:
        """The event_dim before each part and after the last: the least that suits all of them."""
        changes = (part.codomain.event_dim - part.domain.event_dim for part in self.parts)
        offsets = list(accumulate(changes, initial=0))
        needs = zip(self.parts, offsets, strict=False)
        start = max((part.domain.event_dim - offset for part, offset in needs), default=0)
        return [start + offset for offset in offsets]

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        first = self.parts[0].domain if self.parts else constraints.real
        return with_event_dim(first, self._event_dims()[0])

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        last = self.parts[-1].codomain if self.parts else constraints.real
        return with_event_dim(last, self._event_dims()[-1])

    bijective: Any = property(lambda self: all(part.bijective for part in self.parts))

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    def _new_inverse(self) -> Transform:
        inverse = ComposeTransform([part.inv for part in reversed(self.parts)])
        inverse._inv = weakref.ref(self)
        return inverse

    def with_cache(self, cache_size: int = 1) -> Transform:
        if cache_size == self._cache_size:
            return self
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts], cache_size)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.parts:
            return ops.zeros_like(x)
        stages = [*accumulate(self.parts[:-1], lambda value, part: part(value), initial=x), y]
        steps = zip(self.parts, pairwise(stages), self._event_dims(), strict=False)
        terms = (
            _sum_rightmost(part.log_abs_det_jacobian(*ends), event_dim - part.domain.event_dim)
            for part, ends, event_dim in steps
        )
        return reduce(add, terms)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    def __repr__(self) -> str:
        lines = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {lines}\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(Comparable):
    """`base_transform`, with `reinterpreted_batch_ndims` more dimensions in each event."""

    _arguments = ("base_transform", "reinterpreted_batch_ndims")

    bijective = alias("base_transform.bijective")
    sign = alias("base_transform.sign")

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        (self.base_transform,) = _cached([base_transform], cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        return constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        return constraints.independent(self.base_transform.codomain, self.reinterpreted_batch_ndims)

    def with_cache(self, cache_size: int = 1) -> Transform:
        twin = cast(IndependentTransform, super().with_cache(cache_size))
        if twin is not self:
            twin.base_transform = self.base_transform.with_cache(cache_size)
        return twin

    def _call(self, x: Tensor) -> Tensor:
        _require_dims(x, self.domain.event_dim)
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        _require_dims(y, self.codomain.event_dim)
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms = self.base_transform.log_abs_det_jacobian(x, y)
        return _sum_rightmost(terms, self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform}, {self.reinterpreted_batch_ndims})"


class _SideBySide(Transform):
    """One of `transforms` for each piece of a tensor along `dim`."""

    _join: ClassVar[Callable[[list[Tensor], int], Tensor]]

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = _cached(tseq, cache_size), dim

    bijective: Any = property(lambda self: all(part.bijective for part in self.transforms))

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def _joined(self, parts: list[Constraint]) -> Constraint:
        raise NotImplementedError

    @constraints.dependent_property
    def domain(self) -> Constraint:
        return self._joined([part.domain for part in self.transforms])

    @constraints.dependent_property
    def codomain(self) -> Constraint:
        return self._joined([part.codomain for part in self.transforms])

    def _with_pieces(self, *values: Tensor) -> Iterable[Any]:
        return zip(self.transforms, *map(self._pieces, values), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return type(self)._join([part(piece) for part, piece in self._with_pieces(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return type(self)._join([part.inv(piece) for part, piece in self._with_pieces(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        event_dim = max(part.event_dim for part in self.transforms)
        terms = [
            _sum_rightmost(part.log_abs_det_jacobian(*ends), event_dim - part.event_dim)
            for part, *ends in self._with_pieces(x, y)
        ]
        dim = self.dim % x.ndim
        # Pieces of one event multiply its volume, and pieces of a batch stay apart.
        return reduce(add, terms) if dim >= x.ndim - event_dim else type(self)._join(terms, dim)


class CatTransform(_SideBySide):
    """One transform for each run of `lengths` along `dim`."""

    _join = ops.cat

    def __init__(
        self,
        tseq: Sequence[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(tseq) if lengths is None else list(lengths)
        if len(self.lengths) != len(tseq):
            raise ValueError(f"there are {len(tseq)} transforms, but {len(self.lengths)} lengths")
        self.length = sum(self.lengths)

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        return value.split(self.lengths, self.dim)

    def _joined(self, parts: list[Constraint]) -> Constraint:
        return constraints.cat(parts, self.dim, self.lengths)


class StackTransform(_SideBySide):
    """One transform for each position along `dim`."""

    _join = ops.stack

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        if value.size(self.dim) != len(self.transforms):
            raise ValueError(
                f"there are {len(self.transforms)} transforms, "
                f"but dimension {self.dim} has the size {value.size(self.dim)}"
            )
        return value.unbind(self.dim)

    def _joined(self, parts: list[Constraint]) -> Constraint:
        return constraints.stack(parts, self.dim)
