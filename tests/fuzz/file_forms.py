"""What the fuzzers of files of tensors share.

Checksums and lengths would refuse nearly every change to a whole file. So an input's first byte
chooses a form, and some forms are only a pickle or a JSON text, around which a sound file is built.
"""

import io
import json
import struct
import tempfile
from pathlib import Path

import ctensor as ct
from ctensor.serialization import CheckpointError

STORED = Path(__file__).parents[1] / "stored"
SCRATCH = tempfile.NamedTemporaryFile()  # noqa: SIM115
NUMBERS = [-1, 0, 1, 2, 3, 65, 2**31, 2**40, 2**62, 2**63, 2**64, -(2**63), 1.5, float("inf")]
ODD_VALUES = [*NUMBERS, None, True, "", "0", "a.b", "\0", "\ud800", "cuda", [], [0] * 65, {}]


class Forms:
    """`samples` has good inputs for each function that loads one."""

    def __init__(self, samples):
        self.samples = samples

    def seeds(self):
        for number, (load, samples) in enumerate(self.samples.items()):
            for sample in samples:
                load(sample)
                yield bytes([number]) + sample

    def of(self, data):
        return list(self.samples)[sum(data[:1]) % len(self.samples)]

    def check(self, data):
        try:
            loaded = self.of(data)(data[1:])
        except CheckpointError:
            return
        for tensor in tensors_in(loaded):
            # A file may give a tensor attributes that hide its methods.
            if not tensor.is_sparse and ct.Tensor.numel(tensor) < 10_000:
                ct.clone(tensor)


def tensors_in(value):
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if isinstance(value, ct.Tensor):
            yield value
        elif isinstance(value, (list, tuple, dict)) and id(value) not in seen:
            seen.add(id(value))
            pending += dict.values(value) if isinstance(value, dict) else value


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def on_disk(data):
    SCRATCH.seek(0)
    SCRATCH.write(data)
    SCRATCH.truncate()
    return SCRATCH.name


def split(data, start):
    """The text whose length stands at `start`, and what follows it."""
    end = start + 8 + struct.unpack_from("<Q", data, start)[0]
    return data[start + 8 : end], data[end:]


def change_json(text, random):
    try:
        holders, places = [[json.loads(text)]], []
    except (ValueError, RecursionError):
        return change_field(text, random)
    for holder in holders:
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], (list, dict)):
                holders.append(holder[key])
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    value = random.choice([*ODD_VALUES, *[json.loads(json.dumps(other[other_key]))] * 8])
    if isinstance(holder, dict) and isinstance(value, str) and random.random() < 0.5:
        holder[value] = holder.pop(key)
    else:
        holder[key] = value
    return json.dumps(holders[0][0]).encode()


def change_field(data, random):
    width, place = random.choice([1, 2, 4, 8]), random.randint(0, len(data))
    number = random.choice([0, 1, 8, len(data), 2 ** (8 * width - 1), -1]) % 2 ** (8 * width)
    return data[:place] + number.to_bytes(width, "little") + data[place + width :]
