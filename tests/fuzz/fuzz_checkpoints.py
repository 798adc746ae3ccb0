"""`load` gives usable tensors or raises `CheckpointError`, for the zip and the legacy format."""

import io
import pickle
import pickletools
import zipfile
from contextlib import suppress

from file_forms import NUMBERS, ODD_VALUES, STORED, Forms, change_field, on_disk, written

import ctensor as ct

LEGACY = (STORED / "legacy.pt").read_bytes()
with zipfile.ZipFile(STORED / "checkpoint.pt") as stored:
    RECORDS = {name.partition("/")[2]: stored.read(name) for name in stored.namelist()}


def zipped(pickled, compression=zipfile.ZIP_STORED):
    def write(file):
        with zipfile.ZipFile(file, "w", compression) as archive:
            archive.writestr("a/data.pkl", pickled)
            for name, data in RECORDS.items():
                if name.startswith("data/"):
                    archive.writestr(f"a/{name}", data)

    return written(write)


def load_file(data):
    return ct.load(io.BytesIO(data))


def load_mapped(data):
    return ct.load(on_disk(data), mmap=True)


def load_pickle(data):
    return load_file(zipped(data))


SMALL = written(lambda file: ct.save({"a": ct.ones(2), "b": ct.ones(1).bool()}, file))
FORMS = Forms(
    {
        load_file: [SMALL, LEGACY, zipped(RECORDS["data.pkl"], zipfile.ZIP_DEFLATED)],
        load_mapped: [SMALL],
        load_pickle: [
            RECORDS["data.pkl"],
            pickle.dumps([{1: (2.5, b"x")}, {3}, frozenset([4]), bytearray(2)], 5),
        ],
    }
)
seeds, check = FORMS.seeds, FORMS.check


def mutate(data, random):
    body = data[1:]
    if FORMS.of(data) is load_pickle or body.startswith(LEGACY[:8]):
        with suppress(ValueError):  # It is no longer a pickle.
            return data[:1] + change_instruction(body, random)
    return data[:1] + change_field(body, random)


def change_instruction(data, random):
    """The legacy format has several pickles in a row, of which the fourth is the object."""
    file = io.BytesIO(data)
    for _ in range(4 if data.startswith(LEGACY[:8]) else 1):
        starts = [start for _, _, start in pickletools.genops(file)] + [file.tell()]
    place, other = random.randrange(len(starts) - 1), random.randrange(len(starts) - 1)
    new = random.choice(
        [
            pickle.dumps(random.choice(ODD_VALUES), 2)[2:-1],
            pickle.dumps(random.choice(NUMBERS), 2)[2:-1],
            data[starts[other] : random.choice(starts[other + 1 :][:12])],
            random.choice(pickletools.opcodes).code.encode("latin1"),
        ]
    )
    return data[: starts[place]] + new + data[starts[place + (random.random() < 0.8)] :]
