"""What `trace` and `load` return: a module whose methods are graphs."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ctensor import _trees
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.grad_mode import is_grad_enabled
from ctensor.jit._interpreter import Code, InterpreterState
from ctensor.jit._operators.calls import BrokenAssumption, set_grad_enabled
from ctensor.jit._text.parser import parse_ir
from ctensor.jit._tracing.mode import active_tracer, warn
from ctensor.jit.ir import Graph
from ctensor.nn.modules.module import Module
from ctensor.serialization._files import File


@dataclass
class Trace:
    """One traced method. The graph takes the leaves of `inputs` that are shapes, and then `held`."""

    graph: Graph
    inputs: dict[str, Any]  # the examples by parameter, with each tensor's shape in its place
    outputs: Any  # the result, with None in the place of each leaf
    held: list[str | Tensor]  # the name of a parameter or buffer, or else the tensor itself
    training: list[bool]  # the values of `module.training` that the method read

    def __post_init__(self) -> None:
        self._interpreter = InterpreterState(Code(self.graph))
        self._leaves = [
            (name, leaf) for name, tree in self.inputs.items() for leaf in _trees.leaves(tree)
        ]
        self._takes_only_tensors = all(isinstance(tree, Size) for tree in self.inputs.values())
        self._members = [operator.attrgetter(x) if isinstance(x, str) else x for x in self.held]

    def __getstate__(self) -> tuple[Any, ...]:
        return str(self.graph), self.inputs, self.outputs, self.held, self.training

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        text, self.inputs, self.outputs, self.held, self.training = state
        self.graph = parse_ir(text)
        self.__post_init__()

    def __call__(self, module: Module, /, *args: Any, **kwargs: Any) -> Any:
        tensors = self._tensors_among(args, kwargs)
        stack = tensors + [x if isinstance(x, Tensor) else x(module) for x in self._members]
        tracer = active_tracer()
        try:
            results = tracer.inline(self.graph, stack, self._run) if tracer else self._run(stack)
        except BrokenAssumption as broken:
            raise RuntimeError(self._explain(broken, tensors)) from None
        return results[0] if self.outputs is None else _trees.rebuild(self.outputs, results)

    def _run(self, stack: list[Any]) -> list[Any]:
        was_enabled = is_grad_enabled()
        try:
            self._interpreter.run(stack)
        except BaseException:
            # It may have failed inside what was a `no_grad` block.
            set_grad_enabled(was_enabled)
            raise
        return stack

    def _tensors_among(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        if self._takes_only_tensors and not kwargs and len(args) == len(self.inputs):
            return list(args)  # The interpreter checks that they are tensors.
        given = dict(zip(self.inputs, args, strict=False)) | kwargs
        if len(given) != len(args) + len(kwargs) or given.keys() != self.inputs.keys():
            raise TypeError(
                f"the trace takes the arguments ({', '.join(self.inputs)}), as its example did, "
                f"but was given {len(args)} by position and {list(kwargs)} by keyword"
            )
        found = [
            leaf
            for name, like in self.inputs.items()
            for leaf in _trees.leaves_matching(given[name], like, f"the argument '{name}'")
        ]
        for leaf, (name, example) in zip(found, self._leaves, strict=True):
            is_tensor = isinstance(example, Size)
            if not (isinstance(leaf, Tensor) if is_tensor else _is_same(leaf, example)):
                traced = "a Tensor" if is_tensor else repr(example)
                shown = "a Tensor" if isinstance(leaf, Tensor) else repr(leaf)
                raise TypeError(
                    f"the argument '{name}' was traced with {traced} where it now has {shown}. "
                    "Only its tensors can vary"
                )
        return [leaf for leaf in found if isinstance(leaf, Tensor)]

    def _explain(self, broken: BrokenAssumption, tensors: list[Tensor]) -> str:
        examples = [(name, leaf) for name, leaf in self._leaves if isinstance(leaf, Size)]
        changes = [
            f"'{name}' has the shape {list(tensor.shape)}, and was traced with {list(shape)}. "
            for (name, shape), tensor in zip(examples, tensors, strict=True)
            if tensor.shape != shape
        ]
        return (
            f"the trace does not hold for these inputs: {broken}. {''.join(changes)}Trace again with "
            "inputs like these. To allow any size, pass x.size(dim) straight to ops: a comparison, "
            "len(), range() or int() fixes it."
        )


def _is_same(value: object, example: object) -> bool:
    return isinstance(value, type(example)) and value == example


class TracedModule(Module):
    """The parameters and buffers of a module, and its traced methods. A traced function has none.

    A submodule of this is one too, but only holds tensors.
    """

    def __init__(self, original_name: str) -> None:
        super().__init__()
        self._original_name = original_name
        self._traces: dict[str, Trace] = {}

    @classmethod
    def _mirroring(cls, module: Module) -> TracedModule:
        mirror = cls(module._get_name())
        mirror.training = module.training
        mirror._parameters.update(module._parameters)
        mirror._buffers.update(module._buffers)
        mirror._non_persistent_buffers_set.update(module._non_persistent_buffers_set)
        for name, child in module._modules.items():
            mirror._modules[name] = None if child is None else cls._mirroring(child)
        return mirror

    def _add_trace(self, name: str, trace: Trace) -> None:
        if name != "forward":
            if hasattr(self, name):
                raise ValueError(f"a traced method cannot be named '{name}', which is in use")
            setattr(self, name, functools.partial(trace, self))
        self._traces[name] = trace

    def _forward_trace(self) -> Trace:
        if "forward" not in self._traces:
            raise RuntimeError(
                f"the forward of this {self._original_name} was not traced by itself: "
                "call one of the methods that were given to trace() or trace_module()"
            )
        return self._traces["forward"]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._forward_trace()(self, *args, **kwargs)

    # Unlike a property, this leaves the name free for a parameter or a submodule.
    @functools.cached_property
    def graph(self) -> Graph:
        """The graph of `forward`. Its types are those that the example gave."""
        return self._forward_trace().graph

    def save(self, f: File, _extra_files: Mapping[str, str | bytes] | None = None) -> None:
        """See `jit.save`."""
        from ctensor.jit._tracing.files import save

        save(self, f, _extra_files)

    def train(self, mode: bool = True) -> Self:
        if mode != self.training and any((not mode) in x.training for x in self._traces.values()):
            wanted = "train()" if mode else "eval()"
            warn(
                f"{wanted} does not change a trace, whose dropout and batch norms go on as they were "
                f"traced. Call {wanted} on the {self._original_name} itself, and trace it again"
            )
        return super().train(mode)

    def _get_name(self) -> str:
        return self._original_name
