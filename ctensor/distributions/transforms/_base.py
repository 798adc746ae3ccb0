"""What a transform is, and its inverse."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Sequence
from typing import Any, ClassVar, cast

from ctensor._core import Tensor
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.utils import alias


class Transform:
    """A function from `domain` to `codomain`, with its inverse and its change of volume.

    A subclass defines `_call`, `_inverse` and `log_abs_det_jacobian`. With `cache_size=1` the last
    input and output are kept, so that inverting that very output is exact and costs nothing.
    """

    bijective = False
    domain: Constraint
    codomain: Constraint

    def __init__(self, cache_size: int = 0) -> None:
        self._set_cache_size(cache_size)
        # Weak, since the inverse holds on to this transform and a cycle would keep tensors alive.
        self._inv: Any = None
        super().__init__()

    def _set_cache_size(self, cache_size: int) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"cache_size must be 0 or 1, not {cache_size!r}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = None, None

    def __getstate__(self) -> dict[str, Any]:
        inverse = None if isinstance(self._inv, weakref.ref) else self._inv
        return vars(self) | {"_inv": inverse, "_cached_x_y": (None, None)}

    @property
    def event_dim(self) -> int:
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("this transform changes event_dim: read it from domain or codomain")
        return self.domain.event_dim

    @property
    def sign(self) -> Any:
        """1 where a transform of single numbers increases, and -1 where it decreases."""
        raise NotImplementedError(f"{type(self).__name__} does not implement sign")

    @property
    def inv(self) -> Transform:
        """The inverse transform, which shares this one's cache."""
        inverse: Transform | None = None if self._inv is None else self._inv()
        if inverse is None:
            inverse = self._new_inverse()
            self._inv = weakref.ref(inverse)
        return inverse

    def _new_inverse(self) -> Transform:
        return _InverseTransform(self)

    def with_cache(self, cache_size: int = 1) -> Transform:
        """This transform, or a copy that shares its parameters and has the `cache_size` asked for."""
        if cache_size == self._cache_size:
            return self
        twin = copy.copy(self)
        twin._set_cache_size(cache_size)
        return twin

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        if x is not self._cached_x_y[0]:
            self._cached_x_y = x, self._call(x)
        return cast(Tensor, self._cached_x_y[1])

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        if y is not self._cached_x_y[1]:
            self._cached_x_y = self._inverse(y), y
        return cast(Tensor, self._cached_x_y[0])

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not implement _call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not implement _inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """`log |det(dy/dx)|` for each event, where `y` is the transform of `x`."""
        raise NotImplementedError(f"{type(self).__name__} does not implement log_abs_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of the output for an input of this shape."""
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of the input for an output of this shape."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Comparable(Transform):
    """A transform that equals any other of its class with the same `_arguments`."""

    _arguments: ClassVar[tuple[str, ...]] = ()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _same(getattr(self, name), getattr(other, name)) for name in self._arguments
        )

    def __hash__(self) -> int:
        return hash(type(self))


def _same(ours: Any, theirs: Any) -> bool:
    equal = ours == theirs
    return bool(equal.all() if isinstance(equal, Tensor) else equal)


class _InverseTransform(Comparable):
    """The transform `_inv`, run backwards."""

    _arguments = ("_inv",)
    _inv: Transform

    domain = alias("_inv.codomain")
    codomain = alias("_inv.domain")
    bijective = alias("_inv.bijective")
    sign = alias("_inv.sign")
    inv = alias("_inv")

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv = transform

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._inv})"
