from typing import Any

from ctensor._dispatch import Op

class Function:
    op: Op
    in_place: bool
    __name__: str
    __qualname__: str
    __wrapped__: Any
    def __init__(self, op: Op, in_place: bool = ...) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Method(Function): ...

class Operator(Method):
    def __init__(self, op: Op, in_place: bool, reflected: bool) -> None: ...
