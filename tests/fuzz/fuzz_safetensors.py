"""`load_safetensors` gives usable tensors, or raises `CheckpointError`."""

import struct

from file_forms import Forms, change_field, change_json, on_disk, split, written

import ctensor as ct
from ctensor.serialization import load_safetensors, save_safetensors

SAFETENSORS = written(
    lambda file: save_safetensors(
        {"a": ct.ones(2, 3), "b": ct.ones(2).bool(), "c": ct.ones(0, 2), "d": ct.ones(()).half()},
        file,
        {"format": "pt"},
    )
)
HEADER, AFTER_HEADER = split(SAFETENSORS, 0)


def load_named_tensors(data):
    return load_safetensors(on_disk(data))


def load_header(text):
    return load_named_tensors(struct.pack("<Q", len(text)) + text + AFTER_HEADER)


FORMS = Forms({load_named_tensors: [SAFETENSORS], load_header: [HEADER]})
seeds, check = FORMS.seeds, FORMS.check


def mutate(data, random):
    change = change_json if FORMS.of(data) is load_header else change_field
    return data[:1] + change(data[1:], random)
