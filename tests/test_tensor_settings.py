"""The default device, and the parts of a tensor's protocols in which PyTorch is no guide."""

import threading

import numpy as np
import pytest

import ctensor as ct


def test_the_default_device_is_set_for_this_thread():
    elsewhere = []
    ct.set_default_device("hip")
    try:
        thread = threading.Thread(target=lambda: elsewhere.append(ct.get_default_device()))
        thread.start()
        thread.join()
        assert ct.get_default_device() == ct.device("hip")
        for make in ct.zeros, ct.arange, ct.tensor, ct.as_tensor:
            with pytest.raises(RuntimeError, match="hip"):
                make(2)
        assert ct.zeros(2, device="cpu").is_cpu
    finally:
        ct.set_default_device(None)
    assert elsewhere == [ct.get_default_device()] == [ct.zeros(2).device]


def test_a_device_is_the_default_inside_its_block():
    with ct.OptionsGuard(ct.TensorOptions(ct.int8)), ct.device("hip") as outer:
        with pytest.raises(KeyError), ct.device("cpu"):
            assert ct.zeros(2).dtype is ct.int8
            raise KeyError
        assert ct.get_default_device() == outer
    assert ct.zeros(2).is_cpu


def test_numpy_is_told_when_a_copy_cannot_be_avoided():
    x = ct.zeros(2)
    np.array(x, np.float32, copy=False)[0] = 1
    np.array(x, copy=True)[1] = 1
    assert x.tolist() == [1, 0] and np.asarray(x, np.float64).dtype == np.float64
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, np.float64, copy=False)


def test_pinning_is_a_hint():
    x = ct.zeros(2)
    assert x.pin_memory() is x and not x.is_pinned()
