"""Compiled methods do not crash on an object of another class, or on one that was never filled in."""

import importlib
import inspect
from pathlib import Path

import pytest

import ctensor as ct
from ctensor.autograd import Node

PACKAGE = Path(ct.__file__).parent
IMMUTABLE_TYPE = 1 << 8  # a flag that a `cdef class` has, and a class of Python's kind has not

# These use only the Python attributes of `self`.
TAKE_ANY_SELF = {"name", "apply", "_describe_saved", "register_hook", "register_prehook"}
CHECK_SELF = {
    ct.Tensor.__base__: "a method of Tensor was called on",
    ct.jit.InterpreterState: "a method of InterpreterState was called on",
}
ARGUMENTS = {"set_data": [ct.ones(1)], "run": [[]]}


def compiled_classes():
    for path in sorted(PACKAGE.rglob("*.pyx")):
        if path.parent.name != "cuda":  # whose modules need a driver
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            for _, cls in inspect.getmembers(importlib.import_module(name), inspect.isclass):
                if cls.__module__ == name and cls.__flags__ & IMMUTABLE_TYPE:
                    yield cls


def unchecked_methods(cls):
    """Those whose first argument Python does not check."""
    return {name for name, member in vars(cls).items() if hasattr(member, "func_code")}


def test_python_checks_self_for_all_but_the_listed_methods():
    unchecked = {cls: unchecked_methods(cls) for cls in compiled_classes() if cls not in CHECK_SELF}
    assert len(unchecked) > 30
    assert {cls: names for cls, names in unchecked.items() if names} == {Node: TAKE_ANY_SELF}


@pytest.mark.parametrize("other", [None, 1.5])
def test_the_methods_that_check_for_themselves(other):
    for cls, message in CHECK_SELF.items():
        assert unchecked_methods(cls)
        for name in unchecked_methods(cls):
            with pytest.raises(TypeError, match=message):
                getattr(cls, name)(other, *ARGUMENTS.get(name, []))


@pytest.mark.parametrize("other", [None, 1.5])
def test_the_methods_of_nodes(other):
    node = ct.ones(1, requires_grad=True).exp().grad_fn
    for method in Node._own_hooks, type(node).name:
        with pytest.raises(TypeError, match="doesn't apply to"):
            method(other)
    for method in Node.apply, Node._describe_saved, Node.register_hook, Node.register_prehook:
        with pytest.raises(AttributeError):
            method(other, 0)


def test_nodes_that_no_op_made():
    weight = ct.ones(2, requires_grad=True)
    fused = ct.nn.functional.layer_norm(weight, [2]).grad_fn
    accumulator = ct.autograd.graph.get_gradient_edge(weight).node
    with pytest.raises(AttributeError):
        fused.__new__(type(fused)).name()
    with pytest.raises(AttributeError):
        accumulator.__new__(type(accumulator)).register_hook(print)
