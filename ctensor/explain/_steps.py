"""Running the engine one node at a time."""

from __future__ import annotations

import contextlib
import dataclasses
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from ctensor._core import Tensor
from ctensor._node import Node
from ctensor._saved import FREED, Packed
from ctensor.autograd._engine import BackwardPass
from ctensor.autograd.reverse import Gradients, Inputs, Tensors, prepare_backward
from ctensor.explain._description import number_nodes, value_of
from ctensor.explain._names import Namer, Names
from ctensor.explain._nodes import name_of, remark_on, rules_of, saved_by
from ctensor.explain._source import Rule, listing

_MOST_SHOWN = 12  # elements of a tensor, or nodes of the queue, in a step's repr


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Step:
    """What one node did. Its tensors are copies, so nothing that happens later changes them."""

    node: Node
    number: int
    """The node's number in `graph`."""
    name: str | None
    """The user's name for the tensor whose gradient came in."""
    incoming: tuple[Tensor | None, ...]
    """The summed gradient of each of the op's outputs, after their hooks."""
    rules: tuple[Rule, ...]
    """One for each of `node.next_functions`."""
    source: str
    """The text of the rules that ran."""
    outgoing: tuple[Tensor | None, ...]
    """What went along each edge, with any broadcasting undone."""
    saved: dict[str, Any]
    """What the node had kept from the forward pass. What a hook packed is None if no rule read it."""
    freed: tuple[str, ...]
    """The names in `saved` that it has now let go of."""
    ready: tuple[Node, ...]
    """The nodes whose gradients are now complete, next first."""
    _title: Callable[[Node], str]

    def __repr__(self) -> str:
        sent = zip(self.rules, self.outgoing, strict=True)
        queue = [self._title(node) for node in self.ready[:_MOST_SHOWN]]
        sections = {
            "in": [_brief(grad) for grad in self.incoming],
            "saved": [f"{name} = {_brief(value)}" for name, value in self.saved.items()],
            "rule": self.source.splitlines(),
            "out": [f"{rule.parameter}: {_brief(grad)}" for rule, grad in sent if grad is not None],
            "freed": [", ".join(self.freed)],
            "ready": [", ".join(queue + ["..."] * (len(self.ready) > _MOST_SHOWN))],
        }
        lines = [self._title(self.node)]
        for title, entries in sections.items():
            if any(entries):
                lines.append(f"  {title:<7}" + textwrap.indent("\n".join(entries), " " * 9)[9:])
        return "\n".join(lines)


def steps(
    tensor: Tensors,
    gradient: Gradients = None,
    *,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Inputs | None = None,
    names: Names = None,
) -> Iterator[Step]:
    """The backward pass from a tensor or a list of them, which runs one node for each `next`.

    Run to the end, it leaves the same gradients as `backward` with these arguments. A pass that a
    node starts, as a reentrant checkpoint does, is part of that node's step. `names` is as for `graph`.
    """
    roots = list(tensor) if isinstance(tensor, Iterator) else tensor
    backward_pass = prepare_backward(roots, gradient, retain_graph, create_graph, inputs)
    numbers = number_nodes(roots)
    namer = Namer(names, numbers)
    backward_pass.run(1)  # the engine's own root, which hands out the starting gradients
    return drive(backward_pass, numbers, namer, create_graph)


def drive(
    backward_pass: BackwardPass, numbers: dict[Node, int], namer: Namer, create_graph: bool
) -> Iterator[Step]:
    def users_name(node: Node) -> str | None:
        return namer.of_output(node, 0) if len(node.input_metadata) == 1 else None

    def title(node: Node) -> str:
        name = users_name(node)
        return f"#{numbers[node]} {name_of(node)}" + (f" ({name})" if name else "")

    ready = backward_pass.ready_nodes()
    while ready:
        node = ready[0]
        with contextlib.ExitStack() as undo:
            backward_pass.watcher = watcher = _Watcher(undo)
            backward_pass.run(1)
        ready = backward_pass.ready_nodes()
        rules, left = rules_of(node, create_graph), saved_by(node)
        ran = [rules[edge] for edge in watcher.outgoing]
        yield Step(
            node=node,
            number=numbers[node],
            name=users_name(node),
            incoming=watcher.incoming,
            rules=tuple(rules),
            source="\n".join(filter(None, [remark_on(node), listing(ran)])),
            outgoing=tuple(map(watcher.outgoing.get, range(len(rules)))),
            saved=watcher.saved,
            freed=tuple(name for name in watcher.saved if left.get(name) is FREED),
            ready=tuple(ready),
            _title=title,
        )


class _Watcher:
    """The engine calls this as it runs one node."""

    def __init__(self, undo: contextlib.ExitStack) -> None:
        self.undo = undo
        self.incoming: tuple[Tensor | None, ...] = ()
        self.outgoing: dict[int, Tensor | None] = {}
        self.saved: dict[str, Any] = {}

    def receives(self, node: Node, grad: Tensor | list[Tensor | None] | None) -> None:
        self.incoming = tuple(map(_copy, grad if isinstance(grad, list) else [grad]))
        for name, value in saved_by(node).items():
            if isinstance(value, Packed):
                self.overhear(name, value)
            elif value is not FREED:
                self.saved[name] = _copy(value)

    def gives(self, edge: int, grad: Tensor | None) -> None:
        self.outgoing[edge] = _copy(grad)

    def overhear(self, name: str, packed: Packed) -> None:
        """An unpack hook may do real work, such as a checkpoint's, so it must not be called twice."""
        unpack: Callable[[Any], Any] = packed.unpack_hook

        def unpack_and_copy(payload: Any) -> Any:
            tensor = unpack(payload)
            self.saved[name] = _copy(tensor)
            return tensor

        self.saved[name] = None
        packed.unpack_hook = unpack_and_copy
        self.undo.callback(setattr, packed, "unpack_hook", unpack)


def _copy(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_copy, value))
    return value.detach().clone() if isinstance(value, Tensor) else value


def _brief(value: Any) -> str:
    """One line: the elements of a small tensor, and the range of a large one."""
    if type(value) is tuple and any(isinstance(item, Tensor) for item in value):
        return f"({', '.join(map(_brief, value))})"
    if not isinstance(value, Tensor):
        return textwrap.shorten(repr(value), 80, placeholder=" ...")
    summary = str(value_of(value.shape, value.dtype))
    if value.is_sparse:
        return f"sparse {summary}"
    if value.numel() == 0:
        return summary
    if value.numel() <= _MOST_SHOWN:
        return _rounded(value.tolist())
    return f"{summary} from {_rounded(value.min().item())} to {_rounded(value.max().item())}"


def _rounded(elements: Any) -> str:
    if isinstance(elements, list):
        return f"[{', '.join(map(_rounded, elements))}]"
    return f"{elements:.4g}" if isinstance(elements, float) else str(elements)
