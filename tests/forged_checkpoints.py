"""Checkpoints put together from pickle instructions, and a table of files that `load` must refuse."""

import gzip
import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np

import ctensor as ct


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(records, compression=zipfile.ZIP_STORED):
    def write(file):
        with zipfile.ZipFile(file, "w", compression) as archive:
            for name, data in records.items():
                archive.writestr(f"archive/{name}", data)

    return written(write)


def program(code, data=bytes(16)):
    return zipped({"data.pkl": b"\x80\x02" + code + b".", "data/0": data})


def plain(*values):
    return b"".join(pickle.dumps(value, 2)[2:-1] for value in values)


def call(name, arguments):
    return b"c" + "\n".join(name.rsplit(".", 1)).encode() + b"\n(" + arguments + b"tR"


def tensor(offset=0, sizes=(4,), strides=(1,), count=4, kind="Float", key="0"):
    reference = plain("storage") + f"ctorch\n{kind}Storage\n".encode() + plain(key, "cpu", count)
    rest = plain(offset, sizes, strides, False, None)
    return call("torch._utils._rebuild_tensor_v2", b"(" + reference + b"tQ" + rest)


def sparse(entries, size):
    layout = call("torch.serialization._get_layout", plain("torch.sparse_coo"))
    indices, values = (
        tensor(0, sizes, (0,) * len(sizes), 2, "Long") for sizes in ((1, entries), (entries,))
    )
    parts = b"(" + indices + values + plain((size,)) + b"t"
    return call("torch._utils._rebuild_sparse_tensor", layout + parts)


def claiming(size):
    """An archive whose list of contents gives its last record this size."""
    data = bytearray(program(tensor(count=size // 4)))
    struct.pack_into("<II", data, data.rindex(b"PK\1\2") + 20, size, size)
    return bytes(data)


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("storages"))


GOOD = written(lambda file: ct.save(ct.full((4,), 0x41, dtype=ct.uint8), file))
LONG_TEXT = plain("x" * 100_000) + b"q\x09"
BAD_FILES = {
    "empty": (b"", "empty"),
    "zeros": (bytes(5000), "zeros"),
    "text": (b"hello", "not a checkpoint.*hello"),
    "web page": (b"\n<!DOCTYPE html><html>", "web page"),
    "web page with a BOM": (b"\xef\xbb\xbf\r\n<html>", "web page"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "npy": (written(lambda file: np.save(file, [1])), r"\.npy"),
    "npz": (written(lambda file: np.savez(file, a=[1], b=[2])), r"\.npz"),
    "pickle": (pickle.dumps({"a": 1}), "plain pickle"),
    "gzip": (gzip.compress(GOOD), "compressed"),
    "tar": (written(tarred), "tar archive"),
    "other zip": (zipped({"notes.txt": b""}), "no data.pkl.*notes.txt"),
    "torchscript": (zipped({"data.pkl": b"", "constants.pkl": b""}), "TorchScript"),
    "big-endian": (zipped({"data.pkl": b"", "byteorder": b"big"}), "byte order"),
    "two in one": (GOOD + GOOD, "two checkpoints"),
    "changed byte": (GOOD.replace(b"AAAA", b"AABA"), "damaged.*CRC"),
    "missing record": (program(tensor(key="1")), "data/1 is missing"),
    "huge storage": (program(tensor(count=2**50)), "has 16 bytes"),
    "huge record": (claiming(2**31), "claims more bytes"),
    "zip bomb": (
        zipped({"data.pkl": b"N.", "data/0": bytes(2**26)}, zipfile.ZIP_DEFLATED),
        "zip bomb",
    ),
    "negative count": (program(tensor(count=-1)), "malformed"),
    "two dtypes": (program(tensor() + tensor(kind="Int")), "two dtypes"),
    "long size": (program(tensor(sizes=(5,))), "out of bounds"),
    "long stride": (program(tensor(strides=(2,))), "out of bounds"),
    "far offset": (program(tensor(offset=1)), "out of bounds"),
    "negative stride": (program(tensor(offset=3, strides=(-1,))), "not all counts"),
    "overflow": (program(tensor(sizes=(2**62, 2**62), strides=(0, 0))), "damaged"),
    "too few strides": (program(tensor(sizes=(2, 2))), "damaged"),
    "complex": (program(tensor(kind="ComplexFloat")), "ComplexFloatStorage.*does not provide"),
    "sparse index": (program(sparse(1, 0)), "found index 0"),
    "sparse bomb": (program(sparse(2**40, 1)), "more entries"),
    "eval": (program(call("builtins.eval", plain("1"))), "builtins.eval.*weights_only"),
    "other codec": (program(call("_codecs.encode", plain("a", "idna"))), "unusual"),
    "allocation": (program(call("builtins.bytearray", plain(2**50))), "unusual"),
    "tensor by size": (program(call("torch.Tensor", plain(2**40))), "malformed"),
    "endless set": (program(call("builtins.set", tensor(0, (2**40,), (0,)))), "unusual"),
    "state of a dtype": (
        program(b"ctorch\nfloat32\n" + plain((None, {"code": 0})) + b"b"),
        "state",
    ),
    "state of a class": (program(b"ctorch\nTensor\n" + plain((None, {"add": 0})) + b"b"), "state"),
    "item of a tensor": (program(tensor() + plain(0, 1) + b"s"), "adds items"),
    "old call": (program(b"(cbuiltins\nbytearray\n" + plain(2**50) + b"o"), "instruction"),
    "long string": (program(b"\x8d" + struct.pack("<Q", 2**60)), "cut off"),
    "long bytearray": (program(b"\x96" + struct.pack("<Q", 2**60)), "cut off"),
    "deep tuples": (program(b"})" + b"\x85" * 10**6 + b"Ns"), "nested"),
    "deep lists": (program(b"]" * 2000 + b"a" * 1999), "nested"),
    "doubling tuples": (program(b"})" + b"2\x86" * 100 + b"Ns"), "bomb"),
    "repeated copies": (
        program(LONG_TEXT + (call("_codecs.encode", b"h\x09" + plain("latin1")) + b"0") * 1000),
        "bomb",
    ),
    "unknown instruction": (program(b"\xff"), "cannot be rebuilt"),
}
