"""The public functions that make a trace."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ctensor import _trees
from ctensor._core import Tensor
from ctensor.autograd._levels import levels
from ctensor.jit._tracing.checking import check
from ctensor.jit._tracing.mode import refuse, tracing_with, untraced
from ctensor.jit._tracing.stand_ins import STAND_INS
from ctensor.jit._tracing.traced import Trace, TracedModule
from ctensor.jit._tracing.tracer import Tracer
from ctensor.nn.modules.module import Module

Call = tuple[tuple[Any, ...], dict[str, Any]]

_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def trace(
    func: Callable[..., Any],
    example_inputs: Any = None,
    optimize: bool | None = None,
    check_trace: bool = True,
    check_inputs: Sequence[Any] | None = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    *,
    example_kwarg_inputs: Mapping[str, Any] | None = None,
) -> TracedModule:
    """Run a function or module on an example, and return a module that repeats its ops.

    `example_inputs` is a tuple of arguments, or a single one. Arguments and results may be nested
    in tuples, lists and dicts, whatever `strict` is. A module's parameters and buffers are shared.
    `check_trace` runs both again on the example, or on each of `check_inputs`, and warns if they
    differ by more than `check_tolerance`. `optimize` is a hint that changes nothing.
    """
    if not callable(func):
        raise TypeError(f"trace() takes a function or a module, not a {type(func).__name__}")
    by_keyword = example_kwarg_inputs is not None
    if by_keyword == (example_inputs is not None):
        raise TypeError("trace() needs either example_inputs or example_kwarg_inputs")
    example = example_kwarg_inputs if by_keyword else example_inputs
    owner = func if isinstance(func, Module) else getattr(func, "__self__", None)
    module = owner if isinstance(owner, Module) else None
    name = getattr(func, "__name__", type(func).__name__)
    checks = [] if not check_trace else check_inputs or [example]
    methods = {"forward": (func, [_as_call(x, by_keyword) for x in (example, *checks)])}
    return _trace_methods(module, name, methods, check_tolerance)


def trace_module(
    mod: Module,
    inputs: Mapping[str, Any],
    optimize: bool | None = None,
    check_trace: bool = True,
    check_inputs: Sequence[Mapping[str, Any]] | None = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    *,
    example_inputs_is_kwarg: bool = False,
) -> TracedModule:
    """`trace` for several methods of a module. `inputs` has an example under each one's name."""
    if not isinstance(mod, Module) or not isinstance(inputs, Mapping):
        raise TypeError("trace_module() takes a module, and a dict of examples by method name")
    examples = [inputs, *([] if not check_trace else check_inputs or [inputs])]
    methods = {
        name: (
            mod if name == "forward" else getattr(mod, name),
            [_as_call(x[name], example_inputs_is_kwarg) for x in examples if name in x],
        )
        for name in inputs
    }
    return _trace_methods(mod, type(mod).__name__, methods, check_tolerance)


def _as_call(example: Any, by_keyword: bool) -> Call:
    if by_keyword:
        if not isinstance(example, Mapping):
            raise TypeError(f"an example by keyword is a dict, not a {type(example).__name__}")
        return (), dict(example)
    return tuple(example) if type(example) in (tuple, list) else (example,), {}


@untraced()
def _trace_methods(
    module: Module | None,
    name: str,
    methods: Mapping[str, tuple[Callable[..., Any], list[Call]]],
    tolerance: float,
) -> TracedModule:
    """Each method comes with its example, and then the calls on which to check it."""
    traced = TracedModule(name) if module is None else TracedModule._mirroring(module)
    for method, (function, (example, *checks)) in methods.items():
        recorded = _record(function, traced if module is None else module, *example)
        traced._add_trace(method, recorded)
        state = [*_members(traced).values(), *(x for x in recorded.held if isinstance(x, Tensor))]
        for args, kwargs in checks:
            check(function, getattr(traced, method), args, kwargs, state, tolerance)
    return traced


def _members(module: Module) -> dict[str, Tensor]:
    return dict((*module.named_parameters(), *module.named_buffers()))


def _record(
    function: Callable[..., Any], module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Trace:
    if levels.active:
        refuse("runs under forward-mode differentiation")
    named = _by_parameter(function, args, kwargs)
    inputs = {name: _trees.map_leaves(_outline, tree) for name, tree in named.items()}
    members = _members(module)
    tracer = Tracer(members)
    given = {
        name: _trees.map_leaves(functools.partial(tracer.add_input, name), tree)
        for name, tree in named.items()
    }
    with STAND_INS.in_force(), tracing_with(tracer):
        result = function(*list(given.values())[: len(args)], **{key: given[key] for key in kwargs})
        tracer.builder.finish(tracer.inputs_for(_trees.leaves(result), {}))
    outputs = _trees.map_leaves(lambda _: None, result)
    for name, tensor in _members(module).items():
        if members.get(name) is not tensor:
            refuse(f"assigns a new tensor to '{name}': write into the old one with copy_()")
    return Trace(tracer.builder.graph, inputs, outputs, tracer.held, sorted(tracer.training))


def _by_parameter(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """The arguments under their names, in the order in which they can be given by position."""
    try:
        signature = inspect.signature(
            function.forward if isinstance(function, Module) else function
        )
        names = [name for name, x in signature.parameters.items() if x.kind in _BY_POSITION]
    except ValueError:  # It is compiled, and does not say.
        names = []
    names += [f"args.{place}" for place in range(len(names), len(args))]
    in_order = {name: kwargs[name] for name in names if name in kwargs}
    return dict(zip(names, args, strict=False)) | in_order | kwargs


def _outline(leaf: Any) -> Any:
    if isinstance(leaf, Tensor):
        return leaf.shape
    if leaf is not None and type(leaf) not in (bool, int, float, str):
        raise TypeError(
            "an example holds tensors, None, numbers and strings, in tuples, lists and dicts, "
            f"but not a {type(leaf).__name__}"
        )
    return leaf
