"""Views as another dtype, storages, `frombuffer` and `asarray`."""

import numpy as np
import pytest

import ctensor as ct


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_view_as_another_dtype(dtype):
    array = np.arange(24, dtype=np.int32).reshape(3, 8)[1:, 2:6]
    base = ct.arange(24, dtype=ct.int32).view(3, 8)
    viewed = base[1:, 2:6].view(getattr(ct, dtype))
    assert viewed.tolist() == array.view(dtype).tolist()
    viewed.zero_()
    assert not base[1:, 2:6].any() and base._version == 1


def test_view_as_another_dtype_has_no_history():
    assert not ct.ones(2, requires_grad=True).view(ct.float16).requires_grad


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (ct.ones(3), "size of the last dim"),
        (ct.ones(3)[1:], "offset"),
        (ct.ones(2, 3)[:, :2], "stride of dim 0"),
        (ct.ones(2, 2).t(), "stride is 1"),
        (ct.ones(()), "last dim"),
        (ct.eye(2).to_sparse(), "sparse"),
        (ct.from_numpy(np.ones(4, np.float64).view(np.float32)[1:3]), "aligned"),
    ],
)
def test_view_that_does_not_fit(tensor, message):
    with pytest.raises(RuntimeError, match=message):
        tensor.view(ct.float64)


def test_storage_is_the_whole_base():
    base = ct.ones(6, dtype=ct.int16)
    storage = base[4:].untyped_storage()
    assert (storage.data_ptr(), storage.nbytes(), storage[2]) == (base.data_ptr(), 12, 1)
    assert ct.asarray(storage[8:], dtype=ct.int16).untyped_storage().nbytes() == 4


@pytest.mark.parametrize("shared", [False, True])
def test_mapped_file(tmp_path, shared):
    path = tmp_path / "bytes"
    path.write_bytes(bytes(9))
    storage = ct.UntypedStorage.from_file(path, shared, 9)
    ct.asarray(storage).fill_(1)
    assert path.read_bytes() == bytes([shared] * 9)
    assert ct.asarray(storage[1:]).view(ct.int32).tolist() == [0x01010101] * 2


def test_frombuffer():
    memory = bytearray(8)
    ct.frombuffer(memory, dtype=ct.int16, count=2, offset=2).fill_(-1)
    assert memory == b"\0\0\xff\xff\xff\xff\0\0"
    for options in ({"offset": 1}, {"offset": 10}, {"offset": -2}, {"count": 5}):
        with pytest.raises(ValueError):
            ct.frombuffer(memory, dtype=ct.int16, **options)


def test_asarray_copies_only_if_it_must():
    array, tensor = np.zeros(2), ct.zeros(2)
    ct.asarray(array, copy=False).fill_(1)
    ct.asarray(array, copy=True).fill_(2)
    assert array.tolist() == [1, 1] and ct.asarray(tensor) is tensor
    assert ct.asarray([1.0], requires_grad=True).requires_grad
    assert ct.asarray(np.zeros(0), copy=False).shape == (0,)
    with pytest.raises(ValueError, match="copy=False"):
        ct.asarray(array, dtype=ct.int8, copy=False)
