from collections.abc import Callable
from typing import Any

from ctensor._core import Tensor
from ctensor._node import Node

class Deposit:
    def __init__(self, add_to: Callable[[Tensor], object]) -> None: ...

class Factors:
    def __init__(
        self, multiply: Callable[[Tensor, Tensor], Tensor], left: Tensor, right: Tensor
    ) -> None: ...

class Rule:
    function: Callable[..., Any]
    argument: int

class Derivative:
    op_name: str
    parameters: tuple[str, ...]
    rules: list[Rule]
    slot_names: list[str]
    def __init__(
        self,
        op_name: str,
        node_name: str | Callable[..., str],
        parameters: tuple[str, ...],
        rules: dict[str, Any],
    ) -> None: ...

class OpNode(Node):
    derivative: Derivative
