"""Input beyond the documented limits is refused by name, before it has taken much memory."""

import collections
import gzip
import io
import json
import resource
import struct
import zipfile
import zlib

import pytest
from forged_checkpoints import BAD_FILES, call, plain, program, tensor, zipped
from forged_traces import START, saved, with_manifest
from scarce_memory import address_space, capped, in_child, needs_cap

import ctensor as ct
from ctensor.nn import functional as F
from ctensor.serialization import CheckpointError, load_safetensors
from ctensor.utils._idx import DataError, read_split

pytestmark = needs_cap

ROOM = 256 << 20


def load(content):
    return ct.load(io.BytesIO(content))


def assert_refused(read, error, reason):
    def check():
        with capped(resource.RLIMIT_AS, address_space() + ROOM), pytest.raises(error, match=reason):
            read()

    assert in_child(check) == 0


ONE = ct.ones(1, 1, 1, 1)


@pytest.mark.parametrize(
    ("make", "most", "error", "reason"),
    [
        (lambda n: ct.zeros((1,) * n), 64, ValueError, "at most 64 dim"),
        (lambda n: ONE[(None,) * (n - 4)], 64, ValueError, "at most 64 dim"),
        (lambda n: ONE.expand(1, 1, 1, n), 2**60 - 1, RuntimeError, "overflow"),
        (lambda n: ct.empty(0, n), 2**60 - 1, RuntimeError, "overflow"),
        (lambda n: F.conv2d(ONE, ONE, stride=n), 2**31 - 1, RuntimeError, "stride"),
        (lambda n: F.conv2d(ONE, ONE, dilation=n), 2**31 - 1, RuntimeError, "dilation"),
        (lambda n: F.conv2d(ONE, ONE, None, 2**30, n), 2**31 - 1, RuntimeError, "padding"),
        (lambda n: ct.polygamma(n, ONE), 170, RuntimeError, "0 to 170"),
        (lambda n: load(program(b"]" * n + b"a" * (n - 1))), 500, CheckpointError, "500 deep"),
        (lambda n: load(program(b")" + b"\x85" * (n - 1))), 500, CheckpointError, "500 deep"),
    ],
)
def test_limit_is_where_the_manual_says(make, most, error, reason):
    make(most)
    assert_refused(lambda: make(most + 1), error, reason)


def test_image_too_large_to_max_pool_with_a_gradient():
    image = ct.ones(1, requires_grad=True).expand(1, 1, 2**16, 2**15)
    assert_refused(lambda: F.max_pool2d(image, 1, 2**15), RuntimeError, f"under {2**31} elements")


def test_freed_elements_are_kept_up_to_512_mebibytes():
    before = address_space()
    for size in range(64 << 20, 256 << 20, 16 << 20):  # Each is too large for those freed so far.
        ct.empty(size, dtype=ct.uint8)
        assert address_space() - before < 513 << 20


def called_often(name, arguments):
    """The memo repeats a call for five bytes, and its result stays on the stack."""
    function = call(name, b"").removesuffix(b"(tR")
    return b"(" + arguments + b"tq\x01" + function + b"q\x00" + b"h\x00h\x01R" * 20_000


def shared_indices(count):
    layout = call("torch.serialization._get_layout", plain("torch.sparse_coo"))
    parts = [tensor(0, sizes, (1,) * len(sizes), count, "Long") for sizes in ((1, count), (count,))]
    arguments = layout + b"(" + b"".join(parts) + plain((1,)) + b"t"
    return program(called_often("torch._utils._rebuild_sparse_tensor", arguments), bytes(8 * count))


WIDE_KEY = b")" + b"2\x86" * 19 + b"q\x01"
BOMBS = {
    "empty sets": zipped({"data.pkl": b"\x8f" * 2**22 + b"."}, zipfile.ZIP_DEFLATED),
    "dicts": program(called_often("collections.OrderedDict", plain([(i, 0) for i in range(5000)]))),
    "sizes": program(called_often("torch.Size", plain((1,) * 50_000))),
    "sparse indices": shared_indices(50_000),
    "one key": program(WIDE_KEY + b"}" + b"h\x01Ns" * 20_000),
    "many keys": program(WIDE_KEY + b"}(" + b"h\x01N" * 20_000 + b"u"),
    "set items": program(WIDE_KEY + b"\x8f(" + b"h\x01" * 20_000 + b"\x90"),
    "set of a list": program(WIDE_KEY + call("builtins.set", b"(" + b"h\x01" * 20_000 + b"l")),
    "long key": program(plain(1 << 2_000_000) + b"q\x01}" + b"h\x01Ns" * 20_000),
}


@pytest.mark.parametrize("content", BOMBS.values(), ids=BOMBS)
def test_small_checkpoint_that_asks_for_much(content):
    assert_refused(lambda: load(content), CheckpointError, "bomb")


def test_every_bad_checkpoint_is_refused_in_little_memory():
    def check():
        with capped(resource.RLIMIT_AS, address_space() + ROOM):
            for content, reason in BAD_FILES.values():
                with pytest.raises(CheckpointError, match=reason):
                    load(content)

    assert in_child(check) == 0


def test_real_sharing_is_within_the_limits():
    entries, names = ct.ones(200_000).to_sparse(), tuple(range(1000))
    file = io.BytesIO()
    ct.save([[entries * scale for scale in range(12)], [names] * 30_000], file)
    sparse, repeats = load(file.getvalue())
    assert sparse[2].to_dense().sum() == 400_000 and repeats[-1] == names


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ([0] * 65, "64 dim"),
        ([0, 2**63], "range"),
        ([0, 2**40, 2**40], "range"),
        ([2**40], "damaged"),
    ],
)
def test_safetensors_shape(tmp_path, shape, reason):
    span = [0, 0 if 0 in shape else shape[0]]
    header = json.dumps({"x": {"dtype": "U8", "shape": shape, "data_offsets": span}}).encode()
    (tmp_path / "weights").write_bytes(struct.pack("<Q", len(header)) + header)
    assert_refused(lambda: load_safetensors(tmp_path / "weights"), CheckpointError, reason)


def returning_named_tuple(fields):
    outputs = {"namedtuple": "Result", "fields": fields, "items": [None] * len(fields)}
    return lambda manifest: manifest["methods"]["forward"].update(outputs=outputs)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (returning_named_tuple(["a"] * 300_000), "at most 1000 fields"),
        (returning_named_tuple(["a", "\N{FEMININE ORDINAL INDICATOR}"]), "duplicate"),
        (lambda m: m["module"]["parameters"].update({"__class__.__init__": 0}), "attribute named"),
        (lambda m: m["tensors"][0].update(sizes=[1] * 65, strides=[1] * 65), "64 dim"),
    ],
)
def test_manifest_of_a_trace(change, reason):
    data = with_manifest(saved(ct.jit.trace(ct.nn.Linear(1, 1), ct.ones(1))), change)
    assert_refused(lambda: ct.jit.load(io.BytesIO(data)), CheckpointError, reason)


def test_trace_that_claims_a_huge_record():
    data = saved(ct.jit.trace(ct.relu, ct.ones(1)))[:START] + struct.pack("<Q", 2**32)
    assert_refused(lambda: ct.jit.load(io.BytesIO(data)), CheckpointError, "cut off")


def test_trace_with_a_manifest_nested_without_end():
    text = b"[" * 10**6
    record = struct.pack("<Q", len(text)) + text + struct.pack("<I", zlib.crc32(text))
    data = saved(ct.jit.trace(ct.relu, ct.ones(1)))[:START] + record
    assert_refused(lambda: ct.jit.load(io.BytesIO(data)), CheckpointError, "RecursionError")


def test_trace_that_could_not_be_loaded_is_not_saved():
    wide = collections.namedtuple("Wide", [f"field{number}" for number in range(1001)])
    traced = ct.jit.trace(lambda x: wide(*[x] * 1001), ct.ones(1), check_trace=False)
    with pytest.raises(ValueError, match="at most 1000 fields"):
        saved(traced)


def test_gzip_bomb_of_images(tmp_path):
    header = gzip.compress(struct.pack(">4B3I", 0, 0, 8, 3, 1024, 1024, 1024))
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(
        header + gzip.compress(bytes(2**20)) * 1024
    )
    (tmp_path / "train-labels-idx1-ubyte").touch()
    assert_refused(lambda: read_split(tmp_path, "train"), DataError, "gzip bomb")


@pytest.mark.parametrize(
    "node",
    [
        "%y : " + "(" * 10**6,
        "= a::b[k=" + "[" * 10**6,
        "%y : Float(" + "1, " * 10**6,
        "= a::b() block0():" * 10**5,
        "= a::b[k=" + "9" * 10**6,
        "= a::b(" + "%x, " * 10**6,
        "= a::b()" * 10**6,
    ],
    ids=["type", "attribute", "dims", "blocks", "digits", "items", "nodes"],
)
def test_graph_text(node):
    assert_refused(
        lambda: ct.jit.parse_ir(f"graph(%x : Tensor):\n{node}"), ct.jit.IRError, "limit of"
    )


def test_constant_that_claims_many_elements():
    text = f"graph():\n%y = prim::Constant[value=tensor(Float({2**40}), [1])]()\nreturn (%y)"
    assert_refused(lambda: ct.jit.parse_ir(text), ct.jit.IRError, "elements, not 1")


@pytest.mark.parametrize(
    ("depth", "error", "reason"),
    [
        (40, ct.OutOfMemoryError, "not enough"),
        (64, RuntimeError, "overflow"),
        (65, ValueError, "64"),
    ],
)
def test_list_that_doubles_at_each_depth(depth, error, reason):
    data = 1.0
    for _ in range(depth):
        data = [data, data]
    assert_refused(lambda: ct.tensor(data), error, reason)
