"""`parse_ir` gives a graph that prints and reads back, or raises `IRError`. So does `Code`."""

import re
from contextlib import suppress
from pathlib import Path

from ctensor.jit import Code, IRError, parse_ir

TESTS = Path(__file__).parents[1]
TOKEN = re.compile(rb"%?[\w.]+(?:::\w+)?|\s+|.")
CONSTANTS = [
    ("Tensor", "tensor(Float(2, 2, strides=[1, 2], requires_grad=1, device=cpu), [1., -2e9, inf, 0])"),
    ("Tensor", 'tensor(Bool(3), "AAEA")'),
    ("Long(1, device=cpu)", "{3}"),
    ("Float(1:2, 2:1)", " 0.3385  0.1207 [ CPUFloatType{1,2} ]"),
    ("Tensor", "(1,.,.) = 0.01 * 1 2 (2,.,.) = Columns 1 to 2 3 4 [ CPUFloatType{2,1,2} ]"),
    ("Dict(str, float[])", '{"a\\n\\000": [1, 2.5], "b": annotate(List[float], [])}'),
    ("(bool, Device, int?)", '(1, "cuda:0", None)'),
    ("Device", 'torch.device("cpu")'),
    ("complex", "1.+2.j"),
    ("__torch__.A", "<Tensor>"),
    ("NamedTuple(a : int, b : Tensor[])", "(1, [])"),
]  # fmt: skip
ODD_TOKENS = [
    b"", b"-1", b"0", b"*", b"65", b"2147483648", b"9223372036854775808", b"1e999", b"nan", b'""',
    b"(" * 40, b"[]" * 40, b"9" * 101, "٣".encode(), "²".encode(), b'"\\ud800"',
]  # fmt: skip


def seeds():
    texts = [
        f"graph():\n  %x : {type} = prim::Constant[value={value}]()\n  return (%x)"
        for type, value in CONSTANTS
    ]
    for path in [*TESTS.glob("*.py"), TESTS.parent / "docs/jit.md"]:
        texts += re.findall(r'graph\(%[^"{\\]*?return \(.*?\)', path.read_text(), re.DOTALL)
    trace = (TESTS / "stored/tagger-1.trace").read_bytes()
    (traced, *_) = re.findall(rb"graph\(.*?return \(.*?\)", trace)
    return [text.encode() for text in [*texts, traced.decode("unicode_escape")]]


def check(data):
    try:
        graph = parse_ir(data.decode(errors="surrogateescape"))
    except IRError as error:
        assert str(error) and error.line >= 1
        return
    printed = str(graph)
    assert str(parse_ir(printed)) == printed
    with suppress(IRError):
        str(Code(graph))


def mutate(data, random):
    pieces = data.splitlines(keepends=True) if random.random() < 0.2 else TOKEN.findall(data)
    place = random.randint(0, len(pieces))
    new = random.choice(pieces if pieces and random.random() < 0.6 else ODD_TOKENS)
    return b"".join([*pieces[:place], new, *pieces[place + random.randint(0, 1) :]])
