"""Exchanging tensors through DLPack."""

import gc
import weakref

import numpy as np
import pytest

import ctensor as ct
from ctensor.utils import dlpack


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "int16", "int32", "int64", "half", "single", "double"]
)
def test_memory_is_shared_both_ways(dtype):
    whole = np.arange(24).astype(dtype).reshape(2, 3, 4)
    for array in whole, whole.T, whole[:, 1:, ::2], whole[1, 2, 3, ...], whole[:0], whole[:1][::-1]:
        tensor = ct.from_dlpack(array)
        back = np.from_dlpack(tensor)
        assert tensor.tolist() == array.tolist() == back.tolist()
        assert (back.dtype, back.shape) == (array.dtype, array.shape)
        assert np.shares_memory(back, array) or array.size == 0


def test_bfloat16_and_capsules():
    x = ct.ones(2, dtype=ct.bfloat16)
    capsule = dlpack.to_dlpack(x)
    x.data = ct.zeros(5, 5)
    shared = dlpack.from_dlpack(capsule)
    assert shared.dtype is ct.bfloat16 and shared.tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="has not been used"):
        ct.from_dlpack(capsule)


def test_copy_is_honoured():
    array = np.ones(2)
    assert ct.from_dlpack(array, copy=True).data_ptr() != array.ctypes.data
    assert ct.from_dlpack(array, copy=False, device="cpu").data_ptr() == array.ctypes.data
    assert not np.shares_memory(np.from_dlpack(ct.from_numpy(array), copy=True), array)


def test_read_only_memory_stays_read_only():
    array = np.ones(2)
    array.flags.writeable = False
    tensor = ct.from_dlpack(array)
    with pytest.raises(RuntimeError, match="read-only"):
        tensor.zero_()
    assert not np.from_dlpack(tensor).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()


def test_a_producer_from_before_version_1():
    class Old:
        def __dlpack__(self, stream=None):
            return np.arange(3).__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    assert ct.from_dlpack(Old()).tolist() == [0, 1, 2]


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_memory_lives_until_the_last_user_lets_go(max_version):
    array = np.arange(4.0)
    alive = weakref.ref(array)
    view = ct.from_dlpack(array)[2:]
    unused, used = (view.__dlpack__(max_version=max_version) for _ in range(2))
    taken = ct.from_dlpack(used)
    del array, view, unused, used
    gc.collect()
    assert alive() is not None and taken.tolist() == [2, 3]
    del taken
    assert alive() is None


@pytest.mark.parametrize(
    ("attempt", "error", "cause"),
    [
        (lambda: ct.from_dlpack(np.arange(3)[::-1]), ValueError, "negative strides"),
        (lambda: ct.from_dlpack(np.ones(1, complex)), BufferError, "no dtype"),
        (lambda: ct.from_dlpack([1]), RuntimeError, "needs an object with __dlpack__"),
        (lambda: ct.ones(1, requires_grad=True).__dlpack__(), BufferError, "detach"),
        (lambda: ct.ones(1).to_sparse().__dlpack__(), BufferError, "to_dense"),
        (lambda: ct.ones(1).__dlpack__(stream=5), BufferError, "no streams"),
        (lambda: ct.ones(1).__dlpack__(dl_device=(10, 0)), BufferError, "device type 10"),
    ],
)
def test_what_cannot_be_shared_is_refused(attempt, error, cause):
    with pytest.raises(error, match=cause):
        attempt()
