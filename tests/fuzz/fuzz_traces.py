"""`jit.load` gives a module with usable tensors, or raises `CheckpointError`."""

import io
import struct
import zlib

from file_forms import STORED, Forms, change_field, change_json, split

import ctensor as ct

TRACE = (STORED / "tagger-1.trace").read_bytes()
MANIFEST, AFTER_MANIFEST = split(TRACE, 12)


def load_trace(data):
    return ct.jit.load(io.BytesIO(data)).state_dict()


def load_manifest(text):
    record = struct.pack("<Q", len(text)) + text + struct.pack("<I", zlib.crc32(text))
    return load_trace(TRACE[:12] + record + AFTER_MANIFEST[4:])


FORMS = Forms({load_trace: [TRACE], load_manifest: [MANIFEST]})
seeds, check = FORMS.seeds, FORMS.check


def mutate(data, random):
    change = change_json if FORMS.of(data) is load_manifest else change_field
    return data[:1] + change(data[1:], random)
