"""The ways to call an entry's op: as a function, a method or an operator, in place or with `out=`."""

import operator

import pytest

import ctensor as ct
from ctensor._callables import Function
from ctensor.ops._declare import FUNCTIONS, METHODS
from op_samples import ENTRIES
from op_samples.table import outputs_of

OPERATORS = {
    "add": "add", "sub": "sub", "mul": "mul", "div": "truediv", "floor_divide": "floordiv",
    "remainder": "mod", "pow": "pow", "neg": "neg", "positive": "pos", "abs": "abs", "eq": "eq",
    "ne": "ne", "lt": "lt", "le": "le", "gt": "gt", "ge": "ge", "bitwise_and": "and",
    "bitwise_or": "or", "bitwise_xor": "xor", "bitwise_not": "invert", "matmul": "matmul",
    "bitwise_left_shift": "lshift", "bitwise_right_shift": "rshift",
}  # fmt: skip
TAKE_INPLACE = ("nn.functional.relu", "nn.functional.leaky_relu", "nn.functional.silu")


def each(wanted=lambda entry: True):
    return pytest.mark.parametrize("entry", list(filter(wanted, ENTRIES)), ids=str)


def op_of(entry):
    return getattr(operator.attrgetter(entry.name)(ct), "op", None)


def takes_out(entry):
    return entry.name in FUNCTIONS and op_of(entry) and entry.name not in ("equal", "allclose")


def spellings(entry, table, in_place=False):
    return [
        spelling
        for name, spelling in table.items()
        if isinstance(spelling, Function) and not name.startswith("__")
        if spelling.op is op_of(entry) and spelling.in_place == in_place
    ]


def in_place_forms(sample):
    """Those that can take this call, whose result must fit its first argument."""
    entry, (args, kwargs) = sample.entry, sample.arguments(ct)
    forms = spellings(entry, METHODS, in_place=True)
    if entry.name in OPERATORS and not kwargs and f"__i{OPERATORS[entry.name]}__" in METHODS:
        forms.append(getattr(operator, f"__i{OPERATORS[entry.name]}__"))
    if entry.name in TAKE_INPLACE:
        forms.append(lambda *args: entry.function(ct)(*args, inplace=True))
    if not forms or not isinstance(args[0], ct.Tensor):
        return []
    result = sample.run(ct)
    fits = result.shape == args[0].shape and ct.can_cast(result.dtype, args[0].dtype)
    return forms if fits else []


def as_function(sample, form=None):
    def function(inputs):
        return [y for y in outputs_of(sample.run(ct, inputs, form)) if y.is_floating_point()]

    return function
