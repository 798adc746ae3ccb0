"""The way back, from an op to the kind of node that runs it."""

import functools

from ctensor._dispatch import Op
from ctensor.jit._operators.annotations import takes
from ctensor.jit._operators.binding import forms_of
from ctensor.jit._operators.declared import OWN, PUBLIC, callable_of, overloads, own_kind
from ctensor.jit._operators.forms import Form
from ctensor.jit.types import BOOL, FLOAT, INT, NONE, STR, TENSOR, ListType

_USUAL_TYPES = (TENSOR, INT, FLOAT, BOOL, STR, NONE, ListType(INT), ListType(TENSOR))


@functools.cache
def kind_of(op: Op, in_place: bool = False) -> str:
    """The kind of a node that runs exactly this op, given one input for each of its parameters."""
    own = own_kind(op, in_place)
    if (op, in_place) not in OWN.get(own, ()):
        raise ValueError(f"no kind of node runs {own.removeprefix('ctensor::')}")
    for first, is_in_place in PUBLIC.values():
        if is_in_place == in_place and op in overloads(first):
            kind = f"aten::{first.in_place_name if in_place else first.name}"
            return kind if _always_chooses(kind, op, in_place) else own
    return own


def _always_chooses(kind: str, op: Op, in_place: bool) -> bool:
    forms = forms_of(kind)
    for place, form in enumerate(forms):
        names = tuple(parameter.name for parameter in form.parameters)
        if form.function is callable_of(op, in_place) and names == op.signature.parameters:
            return not any(_may_take_over(earlier, form) for earlier in forms[:place])
    return False


def _may_take_over(earlier: Form, form: Form) -> bool:
    parameters = earlier.parameters_for(len(form.parameters))
    if parameters is None or (form.returns == "Tensor" and not takes(earlier.returns, TENSOR)):
        return False
    return all(
        any(takes(one.annotation, type) and takes(other.annotation, type) for type in _USUAL_TYPES)
        for one, other in zip(parameters, form.parameters, strict=True)
    )
