"""How a node's kind and inputs choose an op, and what a graph cannot reach."""

import math
from pathlib import Path

import pytest
from interpreted_graphs import interpreter, run

import ctensor as ct
from ctensor.jit._operators import kind_of
from ctensor.jit._operators.binding import forms_of
from ctensor.jit._operators.declared import OWN, callable_of
from ctensor.ops._declare import op_of

X = ct.arange(6.0).view(2, 3)


def one_node(kind, inputs, output="Tensor"):
    """A graph of a single node. `inputs` are the types of its inputs."""
    names = [f"%{place}" for place in range(len(inputs))]
    listed = ", ".join(f"{name} : {type}" for name, type in zip(names, inputs, strict=True))
    return f"graph({listed}):\n  %y : {output} = {kind}({', '.join(names)})\n  return (%y)"


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("aten::sigmiod", ["Tensor"], r"unknown kind aten::sigmiod\. Did you mean aten::sigmoid\?"),
        ("aten::mm", ["Tensor"], r"no form of aten::mm takes 1 input\.(.|\n)*mat2: Tensor"),
        ("aten::mm", ["Tensor", "int"], r"no form of aten::mm takes \(Tensor, int\)"),
        ("aten::add[alpha=2]", ["Tensor", "Tensor"], "has no attribute 'alpha'"),
        ("ctensor::add", ["Tensor", "Tensor", "int"], "takes 3 inputs"),
        ('prim::CallMethod[name="forward"]', ["Net"], "inlined_graph"),
        ("prim::GetAttr", ["Net"], "needs the attribute 'name'"),
        ("prim::Constant[value=<Tensor>]", [], "make it an input of the graph"),
        ("prim::Constant", [], "needs a value"),
    ],
)
def test_a_bad_node_is_refused_with_its_place(kind, inputs, message):
    with pytest.raises(ct.jit.IRError, match=message) as caught:
        interpreter(one_node(kind, inputs))
    assert (caught.value.line, caught.value.column) == (2, 17)


NOT_OPS = (
    "from_blob", "data_ptr", "apply_", "register_hook", "backward", "numpy", "save", "load",
    "__class__", "__reduce__", "untyped_storage", "share_memory_", "manual_seed", "frombuffer",
)  # fmt: skip


@pytest.mark.parametrize("name", NOT_OPS)
def test_only_ops_are_kinds(name):
    assert not any(forms_of(f"{namespace}::{name}") for namespace in ("aten", "prim", "ctensor"))


def member(owner, name, wanted):
    return run(one_node(f'prim::GetAttr[name="{name}"]', ["Net"], wanted), owner)[0]


def test_get_attribute_reads_members_and_plain_values():
    layer = ct.nn.BatchNorm1d(2)
    assert member(layer, "weight", "Tensor") is layer.weight
    assert member(layer, "running_var", "Tensor?") is layer.running_var
    assert member(layer, "eps", "float") == layer.eps
    assert member(layer, "training", "bool") is True
    assert member({"sizes": (1, 2)}, "sizes", "int[]") == [1, 2]


def test_get_attribute_reaches_nothing_else():
    layer = ct.nn.Linear(2, 2)
    layer.callback = print
    for name in "forward", "__class__", "__dict__", "missing":
        with pytest.raises(AttributeError, match=f"has no member '{name}'"):
            member(layer, name, "Any")
    for wanted in "Any", "Tensor", "Function":
        with pytest.raises(TypeError, match="the member 'callback' must be"):
            member(layer, "callback", wanted)
    with pytest.raises(TypeError, match="reads a module or a mapping"):
        run(one_node('prim::GetAttr[name="grad"]', ["Tensor"]), X)


def test_a_module_that_is_cast_to_a_tensor_has_no_methods():
    layer = ct.nn.Linear(2, 2)
    with pytest.raises(AttributeError):
        run(
            """graph(%self : Net, %dtype : int, %no : bool):
              %x : Tensor = prim::unchecked_cast(%self)
              %y = aten::to(%x, %dtype, %no, %no)
              return (%y)""",
            *(layer, 7, False),
        )
    assert layer.weight.dtype is ct.float32


def test_format_has_no_fields():
    text = one_node("aten::format", ["str", "Tensor", "int"], "str")
    assert run(text, "{0.__class__} {1}", X, 1) == ["{0.__class__} {1}"]


@pytest.mark.parametrize(
    ("name", "exception"),
    [("builtins.ValueError", ValueError), ("builtins.SystemExit", RuntimeError)],
)
def test_a_graph_raises_only_ordinary_exceptions(name, exception):
    with pytest.raises(exception, match="why"):
        run(one_node("prim::RaiseException", ["str", "str"]), "why", name)


@pytest.mark.parametrize(
    ("kind", "arguments", "expected"),
    [
        ("aten::add", (2**63 - 1, 1), -(2**63)),
        ("aten::mul", (3, 0.5), 1.5),
        ("aten::div", (1, 0), math.inf),
        ("aten::floordiv", (-7, 2), -4),
        ("aten::remainder", (-7.0, 2), 1.0),
        ("aten::pow", (2, -1), 0.5),
        ("aten::pow", (3, 2), 9),
        ("aten::log", (0.0,), -math.inf),
        ("aten::__range_length", (9, 0, -2), 5),
        ("prim::max", (2, 1.0), 2.0),
    ],
)
def test_numbers(kind, arguments, expected):
    text = one_node(kind, [type(x).__name__ for x in arguments], type(expected).__name__)
    assert repr(run(text, *arguments)) == repr([expected])


def test_dtypes_devices_and_formats_arrive_as_ints_and_strings():
    text = one_node("ctensor::to_copy", ["Tensor", "int", "int", "str"])
    (y,) = run(text, ct.ones(2, 3, 4, 5), 15, 2, "cpu")
    assert y.dtype is ct.bfloat16 and y.is_contiguous(memory_format=ct.channels_last)
    with pytest.raises(ValueError, match="no dtype number 9"):
        run(text, X, 9, 0, "cpu")


def test_types_choose_the_overload():
    assert run(one_node("aten::max", ["Tensor", "Tensor"]), X, -X)[0].tolist() == X.tolist()
    assert run(one_node("aten::sum", ["Tensor", "int"]), X, 7)[0].dtype is ct.float64
    assert run(one_node("aten::sum", ["Tensor", "int[]"]), X, [0])[0].tolist() == [3, 5, 7]
    assert run(one_node("aten::view", ["Tensor", "int"]), X, 3)[0].dtype is ct.int32
    assert run(one_node("aten::add", ["int", "int"]), 1, 2)[0].tolist() == 3


def test_kind_of():
    assert kind_of(op_of(ct.mul), False) == "aten::mul"
    assert kind_of(op_of(ct.mul), True) == "aten::mul_"
    assert kind_of(op_of(ct.max).next_overload, False) == "aten::max"
    assert kind_of(op_of(ct.nn.functional.mse_loss), False) == "ctensor::mse_loss"
    with pytest.raises(ValueError, match="no kind of node runs view_"):
        kind_of(op_of(ct.Tensor.view), True)
    for spellings in OWN.values():
        for spelling in spellings:
            assert callable_of(*spelling) in [
                form.function for form in forms_of(kind_of(*spelling))
            ]


def test_the_kinds_of_saved_graphs_keep_their_inputs():
    """A line may be added to the file, but never changed. An op may only gain optional parameters."""
    lines = (Path(__file__).parent / "stored/kinds.txt").read_text().splitlines()
    for kind, *names in map(str.split, lines):
        taken = [form.parameters_for(len(names)) or [] for form in forms_of(kind)]
        assert names in [[name for name, _ in parameters] for parameters in taken], kind
