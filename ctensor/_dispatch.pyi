from collections.abc import Callable
from typing import Any

from ctensor._core import Tensor
from ctensor._derivative import Derivative
from ctensor._signature import Signature

interceptors: dict[int, Callable[[Op, tuple[Any, ...], bool], Any]]
autocast_names: set[str]

class Op:
    name: str
    in_place_name: str
    signature: Signature
    derivative: Any
    in_place_derivative: Derivative | None
    next_overload: Op | None
    declaration: Callable[..., Any]
    tangent: Any
    def __init__(
        self,
        declaration: Callable[..., Any],
        forward: Callable[..., Any] | None,
        derivative: Derivative | None,
    ) -> None: ...
    def call(self, args: tuple[Any, ...], in_place: bool = ...) -> Any: ...

class View(Op): ...
class Update(Op): ...
class Fill(Update): ...
class Composite(Op): ...

class Step(Op):
    written: tuple[int, ...]

def require_result_fits(target: Tensor, result: Tensor) -> None: ...
def admit_write(target: Tensor, writer: str) -> None: ...
def write_out(target: Tensor, result: Tensor, name: str) -> Tensor: ...
