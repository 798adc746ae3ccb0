from collections.abc import Callable, Sequence
from typing import Any

from ctensor._core import Tensor
from ctensor._dispatch import Op
from ctensor._node import Node

differentiate_definition: Callable[..., Sequence[Tensor | None]]

class Fused(Op):
    node_name: str
    gradients: Callable[..., Any]
    differentiable: tuple[int, ...]
    slot_names: tuple[str, ...]
    def __init__(
        self,
        declaration: Callable[..., Any],
        forward: Callable[..., Any],
        gradients: Callable[..., Any],
        differentiable: Sequence[str],
        node_name: str,
    ) -> None: ...
    def by_definition(self, args: tuple[Any, ...]) -> Tensor: ...

class FusedNode(Node):
    op: Fused
