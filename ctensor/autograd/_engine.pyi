from collections.abc import Callable, Iterable
from typing import Any

from ctensor._core import Tensor
from ctensor._node import Node

watching: Callable[..., Any] | None
check_results: Callable[..., None] | None

class GraphRoot(Node):
    def __init__(self, edges: Iterable[tuple[Node | None, int]], gradients: list[Tensor]) -> None: ...

class BackwardPass:
    captured: dict[Any, Any]
    watcher: Any
    def __init__(
        self,
        root: Node,
        retain_graph: bool,
        create_graph: bool,
        targets: list[tuple[Node | None, int]] | None = ...,
        accumulate: bool = ...,
    ) -> None: ...
    def reaches(self, node: Node | None) -> bool: ...
    def ready_nodes(self) -> list[Node]: ...
    def run(self, limit: int = ...) -> None: ...

def final_callbacks() -> list[Callable[[], None]]: ...
