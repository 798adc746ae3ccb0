"""One of everything that a checkpoint can hold, made with either library.

`stored/checkpoint.pt` is `everything(torch)`, as PyTorch 2.13 saved it. `stored/legacy.pt` is
`everything(torch, sparse=False)`, saved with `_use_new_zipfile_serialization=False`.
"""

import io
from collections import Counter, OrderedDict
from pathlib import Path

import ctensor as ct

STORED = Path(__file__).with_name("stored")
DTYPES = [
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64",
]  # fmt: skip


def everything(lib, sparse=True):
    base = lib.arange(12, dtype=lib.float32)
    tied = lib.nn.Parameter(lib.full((2, 2), 0.5))
    noted, frozen = lib.ones(2), lib.nn.Parameter(lib.ones(1), requires_grad=False)
    noted.note = frozen.note = "kept"
    state = OrderedDict(weight=lib.eye(2))
    state._metadata = OrderedDict({"": {"version": 1}})
    made = {
        "dtypes": [lib.arange(-2, 4).to(getattr(lib, name)) for name in DTYPES],
        "views": [base, base[5:], base.view(3, 4).t(), base[2].expand(2, 3), base[4]],
        "empty": [lib.zeros(0, 3), lib.zeros(0, dtype=lib.int64), base[12:]],
        "tied": [tied, tied, tied.detach()],
        "flagged": [lib.ones(2, requires_grad=True), noted, frozen],
        "state": state,
        "values": [lib.Size([2, 3]), lib.bfloat16, lib.device("cuda", 1), lib.strided],
        "plain": [None, True, 2**70, -1.5, "é", b"\xff", bytearray(b"a"), {1}, (1, (2,)), 1j],
        "counter": Counter({30: 1}),
    }
    if sparse:
        indices, values = lib.tensor([[1, 0, 1]]), base[:6].view(3, 2)
        entries = lib.sparse_coo_tensor(indices, values, (2, 2), check_invariants=True)
        made["sparse"] = [entries, entries.coalesce()]
    return made


def summary(value):
    """Plain data that is equal for equal checkpoints, whichever library holds them."""
    if isinstance(value, dict):
        items = [(key, summary(item)) for key, item in value.items()]
        return type(value).__name__, items, getattr(value, "_metadata", None)
    if isinstance(value, list):
        return [summary(item) for item in value]
    if not hasattr(value, "requires_grad"):
        return repr(value)
    facts = type(value).__name__, str(value.dtype), tuple(value.shape), value.requires_grad
    if value.is_sparse:
        return *facts, value._indices().tolist(), value._values().tolist(), value.is_coalesced()
    return *facts, value.stride(), value.storage_offset(), value.tolist(), vars(value)


def assert_is_everything(loaded, lib, sparse=True):
    assert summary(loaded) == summary(everything(lib, sparse))
    assert isinstance(loaded["views"][0], lib.Tensor)
    first, second, detached = loaded["tied"]
    assert first is second and first.is_leaf and first.data_ptr() == detached.data_ptr()
    loaded["views"][0].fill_(7)
    assert all((view == 7).all() for view in loaded["views"])


def saved(value, **options):
    file = io.BytesIO()
    ct.save(value, file, **options)
    file.seek(0)
    return file
