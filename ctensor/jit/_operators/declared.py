"""The kinds that come straight from the ops' declarations."""

import functools
import importlib
from collections.abc import Iterator

from ctensor import linalg, special
from ctensor._callables import Function
from ctensor._dispatch import Op, Step, View
from ctensor.jit._operators.forms import Form, form_of
from ctensor.nn import functional
from ctensor.ops._declare import FUNCTIONS, METHODS, OPS

Spelling = tuple[Op, bool]  # an op, and whether it is in place

# It declares ops of its own, and is otherwise loaded with the first sparse tensor.
importlib.import_module("ctensor.sparse")

_TENSOR_OPS = ("ctensor.ops.", "ctensor.nn.functional.")
_BITWISE = ("and", "or", "xor", "lshift", "rshift")
_OPERATORS = {f"__{prefix}{name}__" for name in _BITWISE for prefix in ("", "i")}


def _public_spellings() -> Iterator[tuple[str, object]]:
    for module, prefix in (functional, ""), (linalg, "linalg_"), (special, "special_"):
        yield from ((prefix + name, getattr(module, name)) for name in module.__all__)
    yield from METHODS.items()
    yield from FUNCTIONS.items()


# Of two spellings with one name, such as `unfold`, PyTorch's op is the later.
PUBLIC: dict[str, Spelling] = {
    f"aten::{name}": (spelling.op, spelling.in_place)
    for name, spelling in _public_spellings()
    if isinstance(spelling, Function) and (name in _OPERATORS or not name.startswith("_"))
}


def own_kind(op: Op, in_place: bool) -> str:
    return f"ctensor::{op.in_place_name if in_place else op.name}"


def _own_spellings() -> dict[str, list[Spelling]]:
    spellings: dict[str, list[Spelling]] = {}
    for op in OPS:
        if not op.declaration.__module__.startswith(_TENSOR_OPS):
            continue
        for in_place in (False,) if isinstance(op, Step | View) else (False, True):
            spellings.setdefault(own_kind(op, in_place), []).append((op, in_place))
    return spellings


OWN = _own_spellings()


def overloads(op: Op | None) -> Iterator[Op]:
    while op is not None:
        yield op
        op = op.next_overload


@functools.cache
def callable_of(op: Op, in_place: bool) -> Function:
    function = functools.update_wrapper(Function(op, in_place), op.declaration)
    function.__name__ = function.__qualname__ = op.in_place_name if in_place else op.name
    return function  # type: ignore[return-value]


def declared_forms(kind: str) -> list[Form]:
    if kind in PUBLIC:
        first, in_place = PUBLIC[kind]
        return [_aten_form(op, in_place) for op in overloads(first)]
    return [form_of(callable_of(op, in_place)) for op, in_place in OWN.get(kind, ())]


def _aten_form(op: Op, in_place: bool) -> Form:
    """A loss's node lacks the flags that `reduction` replaced, and a `weight` added after it."""
    names, absent = op.signature.parameters, []
    if "reduction" in names:
        absent = [name for name in names if name in ("size_average", "reduce")]
        absent += [name for name in names[names.index("reduction") :] if name == "weight"]
    return form_of(callable_of(op, in_place), **dict.fromkeys(absent))
