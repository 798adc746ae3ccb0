"""A kind of node has forms. Each is a function, and the parameters that a node's inputs bind to."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ctensor.jit._operators.annotations import takes
from ctensor.jit.ir import Node
from ctensor.jit.types import Type

Function = TypeVar("Function", bound=Callable[..., Any])

# These names mean the same in every op, also where they arrive through `**options`.
_ANNOTATIONS_BY_NAME = {
    "device": "Device | None",
    "dtype": "DType | None",
    "generator": "Generator | None",
    "layout": "Layout | None",
    "memory_format": "MemoryFormat | None",
    "pin_memory": "bool | None",
    "reduction": "Reduction",
    "requires_grad": "bool",
    "size": "Ints",
}
# Parameters of PyTorch's that cannot change a result, and so are passed to nothing.
HINTS = {
    "allow_tf32", "benchmark", "cudnn_enabled", "deterministic", "implicit", "non_blocking", "path",
    "pin_memory", "stacklevel",
}  # fmt: skip


class Parameter(NamedTuple):
    name: str
    annotation: str


@dataclass(frozen=True)
class Form:
    function: Callable[..., Any]
    parameters: Sequence[Parameter]
    required: int
    # The parameters that the function takes by position, in its own order.
    positional: Sequence[str]
    returns: str = "Any"
    fixed: Mapping[str, Any] = field(default_factory=dict)
    last_repeats: bool = False

    def parameters_for(self, count: int) -> list[Parameter] | None:
        """One for each of `count` inputs, or None if that is too many or too few."""
        extra = count - len(self.parameters)
        if count < self.required or (extra > 0 and not self.last_repeats):
            return None
        return [*self.parameters[:count], *list(self.parameters[-1:]) * extra]

    def takes(self, types: Sequence[Type]) -> bool:
        parameters = self.parameters_for(len(types))
        return parameters is not None and all(
            takes(parameter.annotation, type)
            for parameter, type in zip(parameters, types, strict=True)
        )

    def fits(self, node: Node) -> bool:
        outputs = [value.type for value in node.outputs]
        if len(outputs) == 1 and not takes(self.returns, outputs[0]):
            return False
        if len(outputs) > 1 and self.returns == "Tensor":
            return False
        return self.takes([value.type for value in node.inputs])

    def __str__(self) -> str:
        listed = [f"{name}: {annotation}" for name, annotation in self.parameters]
        listed[self.required :] = [f"[{text}]" for text in listed[self.required :]]
        return f"({', '.join(listed + ['...'] * self.last_repeats)}) -> {self.returns}"


def form_of(function: Callable[..., Any], order: str | None = None, **fixed: Any) -> Form:
    """Read an annotated function. `order` names what the inputs are, if not its own parameters."""
    signature = inspect.signature(function)
    own = {name: p for name, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
    names = [name for name in own if name not in fixed] if order is None else order.split()
    last_repeats = order is None and any(p.kind is p.VAR_POSITIONAL for p in own.values())

    def annotation(name: str) -> str:
        if name in own and own[name].kind is not inspect.Parameter.VAR_POSITIONAL:
            return "Reduction" if name == "reduction" else str(own[name].annotation)
        return _ANNOTATIONS_BY_NAME.get(name, "Any")

    required = len(names)
    while order is None and required and _may_be_left_out(own[names[required - 1]]):
        required -= 1
    positional = [name for name, p in own.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return Form(
        function,
        [Parameter(name, annotation(name)) for name in names],
        required,
        names if last_repeats else positional,
        str(signature.return_annotation),
        fixed,
        last_repeats,
    )


def _may_be_left_out(parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty or parameter.kind is parameter.VAR_POSITIONAL


# The forms that do not come straight from a declaration, by kind, in the order in which to try them.
ADAPTED: dict[str, list[Form]] = {}


def _register(kinds: str, form: Form) -> None:
    for kind in kinds.split():
        ADAPTED.setdefault(kind if "::" in kind else f"aten::{kind}", []).append(form)


def adapt(kinds: str, function: Callable[..., Any], *orders: str, **fixed: Any) -> None:
    """Give each of `kinds` a form for each order of inputs. A kind is `aten::` unless it says."""
    for order in orders or (None,):
        _register(kinds, form_of(function, order, **fixed))


def adapter(kinds: str, *orders: str, **fixed: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        adapt(kinds, function, *orders, **fixed)
        return function

    return decorate


def builtin(kinds: str, function: Callable[..., Any], *schemas: str) -> None:
    """`adapt` for a function that has no annotations. A schema is as "int, int -> bool"."""
    for schema in schemas:
        inputs, returns = schema.split("-> ")
        annotations = [text.strip() for text in inputs.split(",") if text.strip()]
        names = "abcde"[: len(annotations)]
        parameters = list(map(Parameter, names, annotations))
        _register(kinds, Form(function, parameters, len(names), names, returns))
