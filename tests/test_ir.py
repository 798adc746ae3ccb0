"""The graph IR: building, reading, printing and checking."""

import math
import pickle
import random
import re
import struct

import numpy as np
import pytest

import ctensor as ct
from ctensor.jit import Graph, IRError, _checker, _limits, parse_ir
from ctensor.jit._text import parser
from ctensor.jit.ir import Opaque
from ctensor.jit.types import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    GenericType,
    ListType,
    NamedType,
    OptionalType,
    TensorType,
    TupleType,
)

SAMPLE = """\
graph(%x : Float(2, *, strides=[*, 1], requires_grad=0, device=cpu),
      %n : int):
  %yes : bool = prim::Constant[value=1]()
  %half : float = prim::Constant[value=0.5]()
  %text : str = prim::Constant[value="a # \\"b\\"\\n"]()
  %dims : int[] = prim::Constant[value=[0, -1]]()
  %w : Long(2) = prim::Constant[value=tensor(Long(2, strides=[1], requires_grad=0, device=cpu), [1, 2])]()
  %y : Tensor = prim::Loop(%n, %yes, %x)
    block0(%i : int, %carried : Tensor):
      %even : bool = aten::eq(%i, %n)
      %next : Tensor = prim::If(%even)
        block0():
          %halved : Tensor = aten::mul(%carried, %half)
          -> (%halved)
        block1():
           = prim::Print(%text)
          -> (%carried)
      -> (%yes, %next)
  %a : Tensor, %b : Tensor = prim::ConstantChunk[chunks=2, dim=0](%y)
  %c : Float(2, 2), %ok : bool = prim::TypeCheck[types=[Float(2, 2)]](%a)
  %pair : (Tensor, int[]) = prim::TupleConstruct(%b, %dims)
  return (%pair, %ok)
"""


def graph_with(body, returned=""):
    return f"graph(%x : Tensor, %n : int, %p : bool):\n{body}\n  return ({returned})"


def parsed_type(text):
    return parse_ir(f"graph(%x : {text}):\n  return (%x)").inputs[0].type


def parsed_constant(type, text):
    graph = parse_ir(graph_with(f"%c : {type} = prim::Constant[value={text}]()"))
    return graph.nodes[0].attributes["value"]


def reread(value):
    graph = Graph()
    graph.append("test::hold", [], [], {"held": value})
    again = parse_ir(str(graph))
    assert str(again) == str(graph)
    return again.nodes[0].attributes["held"]


class TestBuilding:
    def test_names_are_made_unique_across_blocks(self):
        graph = Graph()
        x = graph.add_input(TENSOR, "x")
        node = graph.append("test::two", [x], [INT, INT], names=["x", "1"])
        node.add_block().add_input(INT, "x")
        graph.append("aten::neg", [x], [TENSOR])
        assert list(graph.value_map) == ["x", "x.1", "1", "x.2", "2"]
        assert x.node is None and graph.value_map["1"].node is node

    def test_value_map_follows_edits(self):
        graph = parse_ir(graph_with("%y : Tensor = aten::neg(%x)"))
        graph.nodes.clear()
        assert set(graph.value_map) == {"x", "n", "p"}

    def test_a_built_graph_is_checked_without_positions(self):
        graph = Graph()
        graph.append("aten::neg", [Graph().add_input(TENSOR, "foreign")], [TENSOR], names=["y"])
        with pytest.raises(IRError, match=r"(?s)%foreign is not defined.*%y = aten::neg") as caught:
            graph.check()
        assert caught.value.line is None

    def test_a_renamed_value_must_stay_unique(self):
        graph = parse_ir(SAMPLE)
        graph.value_map["halved"].name = "x"
        with pytest.raises(IRError, match="%x is defined twice"):
            graph.check()

    def test_inputs_must_be_values(self):
        graph = Graph()
        graph.append("aten::neg", [3], [TENSOR])
        with pytest.raises(IRError, match="must be Values, not int"):
            graph.check()

    def test_the_type_of_a_tensor_states_everything(self):
        type = TensorType.of(ct.zeros(2, 3, requires_grad=True).t())
        assert str(type) == "Float(3, 2, strides=[1, 3], requires_grad=1, device=cpu)"
        assert {type} == {TensorType(ct.float32, [3, 2], [1, 3], "cpu", True)}


class TestTypes:
    @pytest.mark.parametrize(
        ("text", "type"),
        [
            ("Float(2:3, 3:1, device=cpu)", TensorType(ct.float32, (2, 3), (3, 1), "cpu")),
            ("Float(2, 3, strides=[3, 1])", TensorType(ct.float32, (2, 3), (3, 1))),
            ("Half(*, SS(-2), 4)", TensorType(ct.float16, (None, None, 4))),
            ("Long()", TensorType(ct.int64, ())),
            ("Long(device=cuda:1)", TensorType(ct.int64, (), device="cuda:1")),
            ("BFloat16Tensor(requires_grad=1)", TensorType(ct.bfloat16, requires_grad=True)),
            ("Tensor(requires_grad=0)", TensorType(requires_grad=False)),
            ("Tensor?[]", ListType(OptionalType(TENSOR))),
            ("(Tensor, (int), ())", TupleType([TENSOR, TupleType([INT]), TupleType([])])),
            ("NamedTuple(a : Tensor, b : int)", TupleType([TENSOR, INT])),
            ("Dict(str, Tensor)", GenericType("Dict", [STR, TENSOR])),
            ("Future[int[]]", GenericType("Future", [ListType(INT)])),
            ("__torch__.Net", NamedType("__torch__.Net")),
            ("ComplexFloat(2, device=cpu)", NamedType("ComplexFloatTensor")),
            ("None", NONE),
        ],
    )
    def test_spellings(self, text, type):
        assert parsed_type(text) == type
        assert parsed_type(str(type)) == type

    def test_every_mix_of_known_fields_reads_back(self):
        shapes = [(None, None), ((), None), ((2, None), None), (None, (None, 1)), ((2,), (None,))]
        for sizes, strides in shapes:
            for dtype in (None, ct.bool):
                for options in ({}, {"device": "cpu"}, {"requires_grad": False}):
                    type = TensorType(dtype, sizes, strides, **options)
                    assert parsed_type(str(type)) == type


class TestText:
    def test_the_printer_gives_the_sample_back(self):
        assert str(parse_ir(SAMPLE)) == SAMPLE

    def test_structure(self):
        values = parse_ir(SAMPLE).value_map
        loop = values["y"].node
        assert (loop.kind, loop.position) == ("prim::Loop", (8, 17))
        assert loop.inputs == [values["n"], values["yes"], values["x"]]
        assert loop.blocks[0].outputs == [values["yes"], values["next"]]
        assert values["a"].node.attributes == {"chunks": 2, "dim": 0}

    @pytest.mark.parametrize(
        "vary",
        [
            lambda text: "\ufeff" + text,
            lambda text: text.replace("\n", "\r\n"),
            lambda text: text.replace("\n", " # a comment\r"),
            lambda text: text.replace("\n", "  \n\n"),
            lambda text: text.replace("  ", "\t"),
            lambda text: re.sub(r"(?m)^ +", "", text).rstrip(),
            lambda text: text.replace(" : ", ":").replace(" = ", "=").replace(", ", ","),
            lambda text: text.replace("(%y)", "(%y), scope: __module.a/__module.a.0 # f.py:3:4"),
        ],
    )
    def test_layout_carries_no_meaning(self, vary):
        assert str(parse_ir(vary(SAMPLE))) == SAMPLE

    @pytest.mark.parametrize(
        ("type", "text", "value"),
        [
            ("bool", "0", False),
            ("bool?", "1", True),
            ("float", "10000000000", 1e10),
            ("float", "-0.", -0.0),
            ("float", "1.0000000000000001e-05", 1e-5),
            ("float[]", "[1, -inf]", [1.0, -math.inf]),
            ("int[]", "annotate(List[int], [])", []),
            ("Device", '"cuda:0"', ct.device("cuda:0")),
            ("(int, (float), str?)", "(1, (2,), None)", (1, (2.0,), None)),
            ("Dict(str, float)", '{"a": 1}', {"a": 1.0}),
            ("str", r'"\t\001\303\251\0)+\/.)"', "\t\x01éé"),
            ("Tensor", "<Tensor>", Opaque("Tensor")),
            ("(int, Tensor[])", "(1, [<Tensors>])", Opaque("Tensors")),
            ("Long(2)", "1.23457e+08 3 [ CPULongType{2} ]", Opaque("Tensor of rounded integers")),
        ],
    )
    def test_a_constant_is_read_by_its_type(self, type, text, value):
        assert repr(parsed_constant(type, text)) == repr(value)

    @pytest.mark.parametrize(
        ("type", "text", "dtype", "elements"),
        [
            ("Int(1, 1)", "{3}", ct.int32, [[3]]),
            ("Tensor", "{3}", ct.int64, 3),
            ("Tensor", "{0.5}", ct.float64, 0.5),
            ("Tensor", " 1\n 2\n[ CPUFloatType{2} ]", ct.float32, [1, 2]),
            ("Tensor", "100 *\n 1.5 2\n[ CPUHalfType{1,2} ]", ct.float16, [[150, 200]]),
        ],
    )
    def test_pytorchs_small_tensors(self, type, text, dtype, elements):
        tensor = parsed_constant(type, text)
        assert (tensor.dtype, tensor.tolist()) == (dtype, elements)

    def test_floats_read_back_bit_for_bit(self):
        patterns = np.random.default_rng(0).integers(0, 2**64, 500, dtype=np.uint64).tolist()
        patterns += [0, 1, 1 << 63, 0x7FF << 52, 0xFFF8 << 48, 0x7FF8 << 48, 0x7FFC << 48 | 5]
        data = struct.pack(f"{len(patterns)}Q", *patterns)
        floats = [*struct.unpack(f"{len(patterns)}d", data), 3.0, 1e16, -1e17]
        assert np.array(reread(floats)).tobytes() == np.array(floats).tobytes()

    def test_other_attributes_read_back(self):
        value = [True, 1, 2**64, None, (), (1,), {1: "a"}, ct.int8, ct.device("cpu"), TENSOR]
        value += [INT, TupleType([INT]), ListType(TupleType([FLOAT, BOOL])), (TENSOR,)]
        assert repr(reread(value)) == repr(value)
        assert reread(len) == Opaque("builtin_function_or_method")

    @pytest.mark.parametrize(
        "text", ["a b", '"', "\\", "x\n  return ()", "# %y", "é😀", "\x00\ud800\u2028\r", "Tensor"]
    )
    def test_any_string_or_name_reads_back(self, text):
        graph = Graph()
        graph.outputs = graph.append(text, [], [NamedType(text)], {text: text}, [text]).outputs
        (value,) = parse_ir(str(graph)).outputs
        assert (value.name, value.type.name, value.node.kind) == (text, text, text)
        assert value.node.attributes == {text: text}

    @pytest.mark.parametrize("dtype", ct.dtypes.ALL, ids=str)
    @pytest.mark.parametrize("sizes", [(), (0, 3), (2, 3), (9, 40)])
    def test_tensors_read_back_bit_for_bit(self, dtype, sizes):
        high = 2 if dtype is ct.bool else 256
        data = np.random.default_rng(1).integers(0, high, 360 * dtype.itemsize, dtype=np.uint8)
        tensor = ct.from_numpy(data).view(dtype)[: math.prod(sizes)].view(sizes).t()
        again = reread(tensor)
        assert TensorType.of(again) == TensorType.of(tensor)
        assert ct.equal(*(x.t().reshape(-1).view(ct.uint8) for x in (again, tensor)))

    def test_a_lone_nan_keeps_its_sign_and_stride(self):
        again = reread(ct.tensor([1.0, -math.nan, 2.0])[1::2])
        assert (again.stride(), math.copysign(1, again.item())) == ((2,), -1)

    def test_a_view_with_gaps_or_repeats_reads_back_contiguous(self):
        base = ct.arange(6.0, requires_grad=True)
        for view in (base[::2], base.expand(2, 6)):
            again = reread(view)
            assert ct.equal(again, view) and again.is_contiguous() and again.requires_grad


def blocks(*bodies):
    return "".join(f"\n block{number}{body}" for number, body in enumerate(bodies))


def constant(type, text):
    return f"%c : {type} = prim::Constant[value={text}]()"


class TestMistakes:
    def test_the_message_points_at_the_mistake(self):
        with pytest.raises(IRError) as caught:
            parse_ir(graph_with("  %y : Tensor = aten::add(%x, %z)"))
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.line, error.column) == (2, 31)
        assert str(error).splitlines() == [
            "line 2, column 31: %z is not defined before this use",
            "    %y : Tensor = aten::add(%x, %z)",
            "                                ^",
        ]

    @pytest.mark.parametrize(
        ("body", "at", "cause"),
        [
            ("%y Tensor = aten::neg(%x)", "Tensor", "expected ',' or '='"),
            ("%y : Tensor = neg(%x)", "neg", "expected an operation"),
            ("%y : Tensor = aten::neg(x)", "x)", "expected a value such as %x"),
            ("%y : Tensor = aten::neg(%y)", "%y)", "%y is not defined"),
            ("%x : Tensor = aten::neg(%x)", "%x", "%x is defined twice"),
            ("%y : Flaot(2) = aten::neg(%x)", "Flaot", "not a dtype"),
            ("%y : Float(-2) = aten::neg(%x)", "-2", "a size or stride"),
            ("%y : Float(2:1, 3) = aten::neg(%x)", "(2", "2 sizes but 1 strides"),
            ("%y : Float(2, pinned=1) = aten::neg(%x)", "pinned", "no 'pinned'"),
            ("%y : Float(2, device=tpu) = aten::neg(%x)", "tpu", "device type"),
            ("= a::b[k=1, k=2]()", "k=2", "given twice"),
            (constant("str", '"open'), '"', "no closing quote"),
            (constant("str", r'"\q"'), '"', r"unknown escape \q"),
            (constant("float", "1e999"), "1e999", "too large"),
            (constant("Byte()", "{256}"), "{", "256 is not a Byte"),
            (constant("Tensor", "tensor(Float(3), [1])"), "Float", "need 3 elements, not 1"),
            (constant("Tensor", "tensor(Float(*), [1])"), "Float", "all its sizes"),
            (constant("Tensor", 'tensor(Bool(1), "Ag==")'), "Bool", "0 or 1"),
            (constant("int", "1.5"), "prim", "type int cannot have the value 1.5"),
            (constant("bool", "2"), "prim", "cannot have the value 2"),
            (constant("int[]", '["a"]'), "prim", "cannot have the value ['a']"),
            (constant("Float(2)", "tensor(Float(1), [1])"), "prim", "value Float(1, "),
            ("%c : int = prim::Constant()", "prim", "needs a value"),
            ("%c : Device = prim::Constant()", "prim", "needs a value"),
            ("%c : int = prim::Constant[value=1](%x)", "prim", "needs 0 inputs, not 1"),
            ("= prim::If(%p)" + blocks("(): -> ()"), "prim", "needs 2 blocks, not 1"),
            ("= prim::If(%x)" + blocks("(): -> ()", "(): -> ()"), "prim", "%x to be a bool"),
            ("%y = prim::If(%p)" + blocks("(): -> (%x)", "(): -> ()"), "prim", "from block1"),
            ("%y = prim::Loop(%n, %p)", "prim", "needs 3 inputs, not 2"),
            ("= prim::Loop(%n, %p)" + blocks("(): -> (%p)"), "prim", "1 input to its block"),
            ("= prim::Loop(%n, %p)" + blocks("(%i : int): -> (%i)"), "prim", "%i to be a bool"),
            ("%a = prim::ConstantChunk[chunks=2, dim=0](%x)", "prim", "2 outputs, not 1"),
            ("%a = prim::ConstantChunk[chunks=1](%x)", "prim", "needs integers"),
            ("%t : (int) = prim::TupleConstruct(%n, %n)", "prim", "a tuple of 2"),
            ("%a = prim::TupleUnpack(%x)", "prim", "a tuple of 1"),
            ("%a = prim::TupleIndex(%x, %n)", "prim", "%x to be a tuple"),
            ("%l : int = prim::ListConstruct(%n)", "prim", "%l to be a list"),
            ("%a = prim::ListUnpack(%x)", "prim", "%x to be a list"),
            ("%ok : bool = prim::TypeCheck()", "prim", "TypeCheck needs at least one input"),
            ("%ok : bool = prim::TypeCheck(%x)", "prim", "TypeCheck needs 2 outputs, not 1"),
            ("%y : int, %ok : bool = prim::TypeCheck(%x)", "prim", "%y to be a tensor"),
        ],
    )
    def test_line_column_and_cause(self, body, at, cause):
        with pytest.raises(IRError) as caught:
            parse_ir(graph_with(body))
        assert cause in caught.value.cause
        assert (caught.value.line, caught.value.column) == (2, body.index(at) + 1)

    @pytest.mark.parametrize(
        ("old", "new", "line", "cause"),
        [
            ("-> (%carried)", "-> (%halved)", 17, "%halved is out of scope"),
            ("(%b, %dims)", "(%b, %i)", 21, "%i is out of scope"),
            ("eq(%i, %n)", "eq(%i, %y)", 10, "%y is not defined"),
            ("  return (%pair, %ok)\n", "\n", 21, "the text ends"),
            ("%ok)\n", "%ok)\nwith prim::fork_0 = graph():", 23, "subgraphs"),
            ("%ok)\n", "%ok)\n" + SAMPLE, 23, "nothing after"),
            (SAMPLE, "", 1, "expected 'graph'"),
        ],
    )
    def test_mistakes_of_structure(self, old, new, line, cause):
        with pytest.raises(IRError, match=cause) as caught:
            parse_ir(SAMPLE.replace(old, new))
        assert caught.value.line == line

    def test_bytes_are_refused(self):
        with pytest.raises(TypeError, match="not bytes"):
            parse_ir(SAMPLE.encode())

    def test_a_mutated_text_reads_back_or_is_refused(self):
        rng = random.Random(0)
        extra = constant("Tensor", "(1,.,.) = 10 * 1 2 [ CPUFloatType{1,1,2} ]").replace("%c", "%d")
        extra += '\n= a::b[k={"a": (nan, {3})}, l=annotate(List[int], []), m=<T>]()\n  return'
        tokens = re.findall(r"\w+|\s+|.", SAMPLE.replace("return", extra))
        accepted = 0
        for _ in range(1500):
            mutated = list(tokens)
            for _ in range(rng.randint(1, 2)):
                at = rng.randrange(len(mutated))
                mutated[at : at + rng.randint(0, 2)] = rng.choices(tokens, k=rng.randint(0, 1))
            text = "".join(mutated)
            try:
                printed = str(parse_ir(text))
            except IRError as error:
                assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1
            else:
                accepted += 1
                assert str(parse_ir(printed)) == printed
        assert 100 < accepted < 1000


def nested_blocks(depth):
    return "= a::b() block0(): " * depth + "-> () " * depth


class TestLimits:
    @pytest.mark.parametrize(
        ("body", "limit"),
        [
            (nested_blocks, _limits.MAX_BLOCK_DEPTH),
            (lambda n: f"%y : {'(' * n}int{')' * n} = a::b()", _limits.MAX_NESTING),
            (lambda n: f"%y : (int{'[]' * (n - 2)})? = a::b()", _limits.MAX_NESTING),
            (lambda n: f"= a::b[k={'[' * n}1{']' * n}]()", _limits.MAX_NESTING),
            (lambda n: f"%y : Float({'1, ' * n}) = a::b()", _limits.MAX_RANK),
            (lambda n: f"%y : Tensor(strides=[{'1, ' * n}]) = a::b()", _limits.MAX_RANK),
            (lambda n: f"= a::b[k={'9' * n}]()", _limits.MAX_DIGITS),
        ],
    )
    def test_accepted_up_to_the_limit(self, body, limit):
        printed = str(parse_ir(graph_with(body(limit))))
        assert str(parse_ir(printed)) == printed
        for beyond in (limit + 1, 200_000):
            with pytest.raises(IRError, match=f"limit of {limit} ") as caught:
                parse_ir(graph_with(body(beyond)))
            assert len(str(caught.value)) < 400

    def test_characters(self):
        with pytest.raises(IRError, match="limit of 32,000,000 characters"):
            parse_ir(SAMPLE.ljust(_limits.MAX_CHARACTERS + 1))

    def test_items(self):
        with pytest.raises(IRError, match="limit of 100,000 items"):
            parse_ir(graph_with(f"= a::b({'%x,' * (_limits.MAX_ITEMS + 1)})"))

    @pytest.mark.parametrize("module", [parser, _checker])
    def test_nodes(self, module, monkeypatch):
        monkeypatch.setattr(module, "MAX_NODES", 5)
        assert len(parse_ir(graph_with("= a::b()\n" * 5)).nodes) == 5
        with pytest.raises(IRError, match=_limits.TOO_MANY_NODES):
            parse_ir(graph_with("= a::b()\n" * 6))

    def test_blocks_of_a_built_graph(self):
        graph = block = Graph()
        for _ in range(2000):
            block = block.append("a::b", [], []).add_block()
        with pytest.raises(IRError, match="nested beyond the limit"):
            graph.check()

    def test_a_long_name_is_quoted_briefly(self):
        with pytest.raises(IRError, match="is not defined") as caught:
            parse_ir(graph_with("", returned="%" + "y" * 100_000))
        assert len(str(caught.value)) < 1000
