"""Saying what is wrong with a file."""

from __future__ import annotations

import pickle
import re


class CheckpointError(RuntimeError, pickle.UnpicklingError):
    """A file cannot be loaded. It is both of the errors that PyTorch raises for one."""


TRACE_SIGNATURE = b"\x89ctrace\n"

# How other files begin, and what to say of each. The first that fits is taken.
_FOREIGN = {
    rb"\Z": "it is empty, or is an open file that needs seek(0)",
    rb"P(K\x03?)?\Z": "it is cut off after its first bytes",
    TRACE_SIGNATURE: "it is a saved trace: use ctensor.jit.load",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the data: run `git lfs pull`",
    rb'.{4}\0{4}\{["} ]': "it is a safetensors file: use ctensor.serialization.load_safetensors",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)": "it is a web page (HTML or XML), as a "
    "failed download gives",
    rb"\x93NUMPY": "it is a NumPy .npy file: use numpy.load",
    rb"\x80[\x02-\x05]": "it is a plain pickle, not a checkpoint: if you trust it, use pickle.load",
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": "it is compressed (gzip, bzip2, xz or zstd): unpack it",
    rb"\x89HDF": "it is an HDF5 file",
    rb"GGUF": "it is a GGUF file",
    rb".{257}ustar": "it is a tar archive: unpack it, or, if a PyTorch from before 0.2 wrote it, "
    "save it again with a later one",
    rb"\0+\Z": "it begins with nothing but zeros, so it was never written in full",
}


def what_it_is(head: bytes, wanted: str = "a checkpoint") -> str:
    """Describe a file that is not what was wanted, from its first bytes."""
    for pattern, description in _FOREIGN.items():
        if re.match(pattern, head, re.DOTALL):
            return description
    return f"it is not {wanted}, or its start is damaged: it begins with {head[:16]!r}"


def damaged(how: str) -> CheckpointError:
    return CheckpointError(f"it is damaged: {how}")


def cut_off() -> CheckpointError:
    return CheckpointError("it is cut off: it ends before the data that it promises")
