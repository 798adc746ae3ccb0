"""The graphs that PyTorch prints parse, and print again in PyTorch's layout."""

import enum
import math
import re
from typing import NamedTuple

import pytest
import torch
from torch import nn

import ctensor as ct
from ctensor.jit.ir import Opaque
from ctensor.jit.types import TensorType

pytestmark = pytest.mark.filterwarnings("ignore")


def parsed(graph):
    ours = ct.jit.parse_ir(str(graph))
    assert str(ct.jit.parse_ir(str(ours))) == str(ours)
    return ours


def constants(graph):
    return [node.attributes["value"] for node in graph.walk() if "value" in node.attributes]


def control_flow(x, n: int, bias: torch.Tensor | None, table: dict[str, torch.Tensor]):
    rows = []
    while n > 0:
        n -= 1
        if n == 3:
            break
        for row in x.unbind(0):
            rows.append(row * 1e-5 + table["a\t'b'"])
    if bias is None:
        raise ValueError('no "bias"')
    first, second = torch.stack(rows).to("cpu").chunk(2)
    return first.clamp(-math.inf, 3.0), (second.sum([0, 1]).item(), -0.0, 1e30, 0.1, math.nan)


def straight(x, index):
    y = x.half()[1:, None].to(torch.bfloat16).float()
    return y.sum(), torch.cat([x, x.t()])[:, index].argmax(0).bool(), x.view(x.size(0), -1)


def network():
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(2, 3)
    return nn.Sequential(*layers).eval()


GRAPHS = {
    "scripted": lambda: torch.jit.script(control_flow).graph,
    "traced": lambda: torch.jit.trace(straight, (torch.ones(2, 2), torch.tensor([0]))).graph,
    "module": lambda: torch.jit.script(network()).graph,
    "inlined": lambda: torch.jit.trace(network(), torch.ones(1, 1, 4, 4)).inlined_graph,
    "recurrent": lambda: torch.jit.script(nn.GRUCell(2, 2)).inlined_graph,
}


@pytest.mark.parametrize("name", GRAPHS)
def test_the_layout_is_pytorchs(name):
    graph = GRAPHS[name]()
    assert str(parsed(graph)) == re.sub(r"(, scope: | # ).*", "", str(graph))


class Pair(NamedTuple):
    tensor: torch.Tensor
    count: int


class Colour(enum.Enum):
    RED = 1


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        return x * factor


def test_what_cannot_be_run_still_parses():
    def scripted(pair: Pair, either: int | str):
        with torch.no_grad():
            print(pair.count, either, Colour.RED, 1.5 - 2j, "é😀\x01")

    def traced(x):
        return Twice.apply(x, 2).to(torch.complex64), torch.rand(2, generator=torch.Generator())

    values = constants(parsed(torch.jit.script(scripted).graph))
    assert "é😀\x01" in values and Opaque("complex") in values
    graph = parsed(torch.jit.trace(traced, torch.ones(2), check_trace=False).graph)
    assert Opaque("torch.Generator") in constants(graph)
    assert [n.attributes["name"] for n in graph.nodes if n.kind == "prim::PythonOp"] == ["Twice"]


class Holder(nn.Module):
    def __init__(self, held):
        super().__init__()
        self.held = held

    def forward(self):
        print(self.held)


def frozen_constant(held):
    # A class of its own, since PyTorch keeps what it compiled for each class.
    module = type("Holder", (Holder,), {})(held).eval()
    return constants(parsed(torch.jit.freeze(torch.jit.script(module)).graph))[0]


@pytest.mark.parametrize(
    "tensor",
    [
        torch.tensor(2**40 + 1),
        torch.tensor([[2.5]], dtype=torch.float64),
        torch.tensor([True, False]),
        torch.tensor([1.5, -2], dtype=torch.bfloat16),
        torch.tensor([math.nan, math.inf, -1e10]),
        torch.tensor([[1e-9, 1.5, 3, 4, 5, 6, 7, 8, 9, 10]]),
        torch.tensor([[[1e-5, 2e-5]], [[3e5 + 0.5, 4e5]]]),
        torch.arange(8).view(2, 2, 1, 2),
        torch.arange(6.0).view(2, 3).t(),
        torch.zeros(0, 3),
    ],
    ids=lambda tensor: f"{tensor.dtype}{list(tensor.shape)}",
)
def test_small_tensors_are_read(tensor):
    ours = frozen_constant(tensor)
    assert TensorType.of(ours) == TensorType.of(ct.from_dlpack(tensor))
    torch.testing.assert_close(torch.from_dlpack(ours), tensor, rtol=1e-5, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    "value",
    [[[1], [2, 3]], [True, False], [1e10, -0.0], {"a": 1.5}, (1, "a", None, (2.5,), True), ()],
    ids=str,
)
def test_containers_are_read(value):
    assert repr(frozen_constant(value)) == repr(value)


@pytest.mark.parametrize("held", [torch.ones(11), [torch.ones(1)], torch.tensor([123456789, 1])])
def test_tensors_that_the_text_omits_or_cannot_give_exactly_are_opaque(held):
    assert isinstance(frozen_constant(held), Opaque)


def test_any_key_of_a_submodule_may_be_in_a_name():
    net = nn.Sequential()
    for key in ("first layer", "f(2)", "a-b/c"):
        net.add_module(key, nn.Linear(1, 1))
    graph = parsed(torch.jit.freeze(torch.jit.script(net.eval())).graph)
    assert {"self.first layer.bias", "self.f(2).bias", "self.a-b/c.bias"} <= set(graph.value_map)


def test_the_profiling_executors_graph():
    @torch.jit.script
    def product(x, y):
        return x * y

    product(torch.ones(2), torch.ones(2))
    graph = parsed(torch.jit.last_executed_optimized_graph())
    assert graph.nodes[0].attributes["profiled_type"] == TensorType.of(ct.ones(2))
