"""Dead tensors and nodes are reused, which a program must not be able to notice."""

import gc
import os
import weakref

import pytest
from fresh_process import run_code

import ctensor as ct
from ctensor import nn

IS_SANITIZED = "ASAN_OPTIONS" in os.environ  # That build frees every tensor instead.


def test_a_new_tensor_keeps_nothing_of_a_dead_one():
    x = ct.ones(2, requires_grad=True)
    dead = x * 2
    dead.note = note = ct.ones(1)
    dead.register_hook(lambda grad: grad * 100)
    dead.grad_fn.metadata["note"] = note
    references, address = [weakref.ref(dead), weakref.ref(note)], id(dead)
    del dead, note

    fresh = [x * 3 for _ in range(4)]
    assert (address in map(id, fresh)) is not IS_SANITIZED
    assert [alive() for alive in references] == [None, None]
    assert all(vars(y) == {} == y.grad_fn.metadata and gc.is_tracked(y) for y in fresh)
    sum(fresh).sum().backward()
    assert x.grad.tolist() == [12, 12]


def test_a_tensor_can_change_its_class():
    class Tagged(nn.Parameter):
        pass

    for kind in Tagged, nn.Parameter:
        x = ct.ones(2)
        x.__class__ = kind
        x.tag = 1
        assert type(x) is kind
        x.__class__ = ct.Tensor
        assert x.tag == 1
        del x
        assert vars(ct.ones(2)) == {}


@pytest.mark.filterwarnings("ignore:Using backward")
def test_cycles_are_still_collected_without_being_asked():
    def leak():
        x = ct.ones(1, requires_grad=True)
        (x * x).sum().backward(create_graph=True)
        return weakref.ref(x)

    gc.collect()
    first = leak()
    assert first() is not None
    for _ in range(5000):
        leak()
    assert first() is None


@pytest.mark.skipif(IS_SANITIZED, reason="nothing is recycled")
def test_no_more_than_256_mib_of_dead_tensors_are_kept():
    kept = run_code("""
        import gc, sys, ctensor as ct
        gc.disable()
        x, size = ct.ones(()), ct.Tensor.__basicsize__
        before = sys.getallocatedblocks()
        dying = [x.detach() for _ in range((288 << 20) // size)]
        del dying
        print((sys.getallocatedblocks() - before) * size / 2**20)
    """)
    assert float(kept) == pytest.approx(256, abs=1)
