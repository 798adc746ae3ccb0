"""The decorators that turn a signature, a docstring and some rules into an op.

    @pointwise(
        input=lambda grad, other: grad * other,
        other=lambda grad, input: grad * input,
        operator="mul",
    )
    def mul(input: Operand, other: Operand) -> Tensor:
        '''Multiply elementwise.'''

gives `mul(a, b)`, `mul(a, b, out=c)`, `a.mul(b)`, `a.mul_(b)`, `a * b`, `2 * a` and `a *= b`. A keyword
named after a parameter is the rule for that parameter's gradient: see _derivative.pyx.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Protocol, TypeVar, cast

from ctensor._callables import Function, Method, Operator
from ctensor._core import Tensor
from ctensor._derivative import Derivative
from ctensor._dispatch import Composite, Fill, Op, Step, Update, View
from ctensor._fused import Fused
from ctensor._pointwise import Pointwise, Promotion

Declaration = TypeVar("Declaration", bound=Callable[..., Any])
Forward = Callable[..., Any]


class Decorator(Protocol):
    def __call__(self, declaration: Declaration, /) -> Declaration: ...


class Forms(enum.Flag):
    """The public spellings of an op."""

    INTERNAL = 0
    FUNCTION = enum.auto()
    METHOD = enum.auto()
    IN_PLACE = enum.auto()


INTERNAL: Forms = Forms.INTERNAL
FUNCTION: Forms = Forms.FUNCTION
METHOD: Forms = Forms.METHOD
IN_PLACE: Forms = Forms.IN_PLACE
OUT_OF_PLACE: Forms = FUNCTION | METHOD
EVERY_FORM: Forms = OUT_OF_PLACE | IN_PLACE


class Tangent(enum.Enum):
    """How an op's forward-mode derivative follows from what is already declared."""

    ELEMENTWISE = "its Jacobian is diagonal, so its rules serve both modes"
    LINEAR = "it is linear in its arguments taken together, so it is its own derivative"
    BILINEAR = "it is linear in each argument while the others are fixed"
    REDUCING = "each element feeds one element of the result, by the slope that its rule gives"


ELEMENTWISE: Tangent = Tangent.ELEMENTWISE
LINEAR: Tangent = Tangent.LINEAR
BILINEAR: Tangent = Tangent.BILINEAR
REDUCING: Tangent = Tangent.REDUCING

OPS: list[Op] = []
FUNCTIONS: dict[str, Callable[..., Any]] = {}
METHODS: dict[str, Any] = {}
RENAMED_NODES: dict[Op, str] = {}  # for `explain.rule`: each `node=` that is a fixed name
_CLAIMANTS: set[str] = set()


def zero(grad: Tensor) -> Tensor:
    """The rule for an argument that is overwritten, or on which the result depends only in steps."""
    return grad.new_zeros(grad.shape)


def unchanged(grad: Tensor) -> Tensor:
    return grad


def op_of(function: Callable[..., Any]) -> Op:
    """The record behind a declared op."""
    return cast(Function, function).op


def claim_functions(namespace: dict[str, Any]) -> None:
    """Have the functions that a module exports pickle by its name, and not by their file's.

    One that several modules export stays with the first.
    """
    for name in namespace["__all__"]:
        member = namespace[name]
        if callable(member) and not isinstance(member, type):
            is_alias = name != member.__name__ and namespace.get(member.__name__) is member
            if not is_alias and member.__module__ not in _CLAIMANTS:
                member.__module__, member.__qualname__ = namespace["__name__"], name
    _CLAIMANTS.add(namespace["__name__"])


def attach(name: str, member: Any) -> None:
    if isinstance(member, (Method, FunctionType)) and member.__module__ != "ctensor":
        member.__module__, member.__qualname__ = "ctensor", f"Tensor.{name}"
    METHODS[name] = member
    setattr(Tensor, name, member)


def method(function: Declaration) -> Declaration:
    """Make a plain function a method of Tensor."""
    attach(function.__name__, function)
    return function


def attribute(function: Declaration) -> Declaration:
    """Make a plain function a read-only attribute of Tensor."""
    attach(function.__name__, property(function))
    return function


def export(function: Declaration) -> Declaration:
    """Make a plain function part of the `ctensor` namespace."""
    FUNCTIONS[function.__name__] = function
    return function


def _spelled(spelling: Function, name: str) -> Function:
    # There are a thousand spellings, and `functools.update_wrapper` would slow the import.
    declaration = spelling.__wrapped__ = spelling.op.declaration
    spelling.__module__, spelling.__doc__ = declaration.__module__, declaration.__doc__
    spelling.__annotations__ = declaration.__annotations__
    spelling.__name__ = spelling.__qualname__ = name
    if isinstance(spelling, Method):
        attach(name, spelling)
    return spelling


def _publish(op: Op, forms: Forms, aliases: Sequence[str], operator: str | None) -> Function:
    function = _spelled(Function(op), op.name)
    for name in (op.name, *aliases):
        if FUNCTION in forms:
            FUNCTIONS[name] = function
        if METHOD in forms:
            _spelled(Method(op), name)
        if IN_PLACE in forms:
            _spelled(Method(op, True), f"{name}_")
    if operator and len(op.signature.parameters) == 1:
        _spelled(Method(op), f"__{operator}__")
    elif operator:
        _spelled(Operator(op, False, False), f"__{operator}__")
        # Python reflects a comparison by itself, and it has no in-place form.
        if operator not in ("eq", "ne", "lt", "le", "gt", "ge"):
            _spelled(Operator(op, False, True), f"__r{operator}__")
            if IN_PLACE in forms:
                _spelled(Operator(op, True, False), f"__i{operator}__")
    return function


def _usual_node_name(declaration: Forward) -> str:
    return f"{declaration.__name__.title().replace('_', '')}Backward0"


def _declare(
    make: Callable[[Any, Derivative | None], Op],
    *,
    forms: Forms,
    aliases: Sequence[str] = (),
    operator: str | None = None,
    overload_of: Callable[..., Any] | None = None,
    node: str | Callable[..., str] | None = None,
    tangent: Tangent | dict[str, Callable[..., Tensor]] | None = None,
    **rules: Callable[..., Any],
) -> Decorator:
    """`overload_of` is an op whose spellings try this signature when a call does not fit their own.

    `node` is the name of the recorded node, where PyTorch's is not the op's name plus "Backward0".
    `tangent` is for forward mode: a `Tangent`, or for each argument a rule that takes its tangent
    and gives its share of the result's.
    """

    def decorate(declaration: Declaration) -> Declaration:
        code = declaration.__code__
        name = declaration.__name__.strip("_")
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        node_name = node or _usual_node_name(declaration)
        op = make(declaration, Derivative(name, node_name, parameters, rules) if rules else None)
        if not rules and (IN_PLACE in forms or overload_of) and not isinstance(op, Composite):
            overwritten = {parameter: zero for parameter in parameters[:2]}
            op.in_place_derivative = Derivative(name, node_name, parameters, overwritten)
        op.declaration, op.tangent = declaration, tangent
        OPS.append(op)
        if isinstance(node, str):
            RENAMED_NODES[op] = node
        if overload_of is None:
            return cast(Declaration, _publish(op, forms, aliases, operator))
        last = op_of(overload_of)
        while last.next_overload:
            last = last.next_overload
        last.next_overload = op
        return cast(Declaration, _publish(op, INTERNAL, (), None))

    return decorate


def pointwise(
    promotion: Promotion = Promotion.COMMON,
    *,
    kernel: str | None = None,
    forms: Forms = EVERY_FORM,
    check_integers: Callable[..., None] | None = None,
    **options: Any,
) -> Decorator:
    """An elementwise op, computed by the kernel of the same name."""

    def make(declaration: Forward, derivative: Derivative | None) -> Op:
        op = Pointwise(declaration, kernel or declaration.__name__, derivative, promotion)
        op.check_integers = check_integers
        return op

    return _declare(make, forms=forms, tangent=ELEMENTWISE, **options)


def _with_forward(kind: type[Op], forward: Forward | None, **options: Any) -> Decorator:
    return _declare(lambda body, derivative: kind(body, forward or body, derivative), **options)


def primitive(
    forward: Forward | None = None, *, forms: Forms = OUT_OF_PLACE, **options: Any
) -> Decorator:
    """An op that makes a new tensor, with a compiled `forward` or else the declaration's body."""
    return _with_forward(Op, forward, forms=forms, **options)


def view(forward: Forward, *, forms: Forms = OUT_OF_PLACE, **options: Any) -> Decorator:
    """An op whose result shares the memory of its first argument."""
    return _with_forward(View, forward, forms=forms, tangent=LINEAR, **options)


def update(
    forward: Forward | None = None, *, forms: Forms = EVERY_FORM, **options: Any
) -> Decorator:
    """An op that is defined by how it writes into its first argument."""
    return _with_forward(Update, forward, forms=forms, **options)


def filling(forward: Forward, **options: Any) -> Decorator:
    """An in-place op that writes one value to every element."""
    return _with_forward(Fill, forward, forms=IN_PLACE, tangent=LINEAR, **options)


def composite(*, forms: Forms = OUT_OF_PLACE, **options: Any) -> Decorator:
    """A function of other ops, which needs no kernel and no rules."""
    return _with_forward(Composite, None, forms=forms, **options)


def fused(
    forward: Forward,
    gradients: Callable[..., Sequence[Tensor | None]],
    of: Sequence[str],
    *,
    node: str | None = None,
    forms: Forms = INTERNAL,
    **options: Any,
) -> Decorator:
    """A composite with kernels for its value and its first-order gradients. Its body defines it.

    `forward` takes the arguments and returns `(result, memo)`, where the memo is None or a tensor
    that spares the backward pass some work. `gradients(grad, wanted, ...)` then names any argument,
    the `memo` or the `result`. It returns one gradient for each parameter in `of`, and may give None
    where `wanted` is false. Every argument is saved, so none may be written before the backward pass.
    """

    def make(declaration: Forward, derivative: Derivative | None) -> Op:
        name = node or _usual_node_name(declaration)
        return Fused(declaration, forward, gradients, of, name)

    return _declare(make, forms=forms, node=node, **options)


def step(*written: str) -> Decorator:
    """An op that is never recorded, and writes into the named arguments."""

    def make(declaration: Forward, derivative: Derivative | None) -> Op:
        op = Step(declaration, declaration, derivative)
        op.written = tuple(map(op.signature.parameters.index, written))
        return op

    return _declare(make, forms=INTERNAL)
