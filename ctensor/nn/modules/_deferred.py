"""What the lazy layers share."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor
from ctensor.nn.modules.module import Module


class Deferred(Module):
    """Learns one size from its first input or checkpoint, then becomes its other base class.

    Until then its tensors are empty. They stay the same objects, so an optimizer may be made first.
    """

    _size_name: str

    def _size_in_input(self, input: Tensor) -> int:
        raise NotImplementedError

    def _size_in_state(self, name: str, tensor: Tensor) -> int:
        """The size that one entry of a checkpoint tells, or 0."""
        raise NotImplementedError

    def _shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        """The shape of each tensor that the layer may have."""
        raise NotImplementedError

    def has_uninitialized_params(self) -> bool:
        return not getattr(self, self._size_name)

    def forward(self, input: Tensor, *args: Any, **kwargs: Any) -> Any:
        # Bound now, because `super()` fails once the class has changed.
        forward = super().forward
        self._initialize(self._size_in_input(input))
        return forward(input, *args, **kwargs)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        load = super()._load_from_state_dict
        saved = {name: state_dict.get(prefix + name) for name in self._shapes(0)}
        sizes = [self._size_in_state(name, x) for name, x in saved.items() if isinstance(x, Tensor)]
        if any(sizes):
            self._initialize(max(sizes))
        load(state_dict, prefix, *rest)

    def _initialize(self, size: int) -> None:
        if not self.has_uninitialized_params():
            return
        for name, shape in self._shapes(size).items():
            if (tensor := getattr(self, name)) is not None:
                tensor.data = tensor.new_empty(shape)
        setattr(self, self._size_name, size)
        self.reset_parameters()
        if self.__module__.startswith(__package__):  # A user's subclass keeps its class.
            self.__class__ = type(self).__bases__[-1]
