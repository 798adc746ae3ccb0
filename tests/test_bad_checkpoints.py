"""`load` on files that are cut off, damaged, foreign, or made to do harm."""

import io
import os
import pickle
import random

import pytest
from checkpoint_samples import STORED, everything, summary
from forged_checkpoints import BAD_FILES, call, program, sparse, tensor, written

import ctensor as ct
from ctensor.serialization import CheckpointError


def test_the_forged_files_start_from_good_ones():
    assert ct.load(io.BytesIO(program(tensor()))).tolist() == [0] * 4
    assert ct.load(io.BytesIO(program(sparse(1, 1)))).shape == (1,)


@pytest.mark.parametrize(("content", "reason"), BAD_FILES.values(), ids=BAD_FILES)
def test_message_names_the_file_and_the_cause(tmp_path, content, reason):
    path = tmp_path / "bad.pt"
    path.write_bytes(content)
    with pytest.raises(CheckpointError, match=rf"cannot load '.*bad\.pt': .*{reason}"):
        ct.load(path)


def test_no_code_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    data = written(lambda file: ct.save(Trap(), file))
    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        ct.load(io.BytesIO(data))
    assert not (tmp_path / "ran").exists()
    ct.load(io.BytesIO(data), weights_only=False)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["nn.modules.warp.Warp", "__main__.main", "cli.main"])
def test_trusted_file_that_needs_what_is_missing(name):
    with pytest.raises(CheckpointError, match=f"torch.{name}, which ctensor does not provide"):
        ct.load(io.BytesIO(program(call(f"torch.{name}", b""))), weights_only=False)


@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize("name", ["checkpoint.pt", "legacy.pt"])
def test_file_cut_anywhere(name, weights_only):
    data = (STORED / name).read_bytes()
    for length in [*range(15, len(data), 97), len(data) - 1]:
        with pytest.raises(CheckpointError, match="cut off"):
            ct.load(io.BytesIO(data[:length]), weights_only=weights_only)


def test_changed_byte_is_refused_or_harmless():
    data, expected = written(lambda file: ct.save(everything(ct), file)), summary(everything(ct))
    places, refused = random.Random(0).sample(range(len(data)), 200), 0
    for place in places:
        changed = bytearray(data)
        changed[place] ^= 0xFF
        try:
            assert summary(ct.load(io.BytesIO(changed))) == expected
        except CheckpointError:
            refused += 1
    assert refused > 50
