"""Methods that change a tensor's shape or memory in place."""

import os

import numpy as np
import pytest

import ctensor as ct
from ctensor.autograd import forward_ad

CHANGES = [
    ("t", ()),
    ("transpose", (0, 1)),
    ("swapaxes", (1, 0)),
    ("unsqueeze", (1,)),
    ("squeeze", ()),
]


def grid(**options):
    return ct.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], **options)


@pytest.mark.parametrize("name, args", CHANGES)
@pytest.mark.parametrize("part", [lambda y: y, lambda y: y[1:]], ids=["base", "view"])
def test_a_change_in_place_is_the_view_with_its_derivatives(name, args, part):
    def changed(x):
        y = part(x * x)
        assert getattr(y, f"{name}_")(*args) is y
        return y

    x = grid(requires_grad=True)
    assert changed(x).equal(getattr(part(x * x), name)(*args))
    assert ct.autograd.gradcheck(changed, x, check_forward_ad=True)
    assert ct.autograd.gradgradcheck(changed, x)


def test_views_and_writes_still_find_each_other_after_the_base_turns():
    def function(x):
        y = x * 2
        row = y[0]
        y.t_()
        row.mul_(x[1])
        y[1].mul_(x[0, 0])
        return y, row

    assert ct.autograd.gradcheck(function, grid(requires_grad=True), check_forward_ad=True)


@pytest.mark.parametrize(
    "change",
    [ct.Tensor.t_, lambda x: x.resize_(1), lambda x: x.resize_(9), lambda x: x.set_(grid())],
)
def test_a_saved_tensor_that_changes_is_noticed(change):
    saved = grid()
    product = grid(requires_grad=True) * saved
    change(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_a_leaf_changes_only_when_nothing_is_recorded():
    x = grid(requires_grad=True)
    earlier = x.sum()
    with pytest.raises(RuntimeError, match="a leaf Variable"):
        x.t_()
    assert x.shape == (2, 3)
    with ct.no_grad():
        x.t_()
    (x * 2).sum().backward()
    assert earlier == 21 and x.is_leaf and x.grad.tolist() == [[2, 2]] * 3


@pytest.mark.parametrize(
    "change",
    [lambda y: y.as_strided_((1,), (1,)), lambda y: y.resize_(1), lambda y: y.set_(), grid().set_],
)
def test_what_no_derivative_describes_is_refused(change):
    with pytest.raises(RuntimeError, match=r"requires? grad"):
        change(grid(requires_grad=True) * 2)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        change(forward_ad.make_dual(grid(), grid()))


def test_an_inference_tensor_changes_only_in_inference_mode():
    with ct.inference_mode():
        x = grid().t_()
    with pytest.raises(RuntimeError, match="inference tensor"):
        x.t_()
    assert x.shape == (3, 2)


def test_resizing_keeps_the_storage_while_it_is_large_enough():
    x = grid()
    address = x.data_ptr()
    assert x.resize_(2, 2).tolist() == [[1, 2], [3, 4]]
    assert x.resize_as_(ct.empty(6)).tolist() == [1, 2, 3, 4, 5, 6]
    assert x.as_strided_((2,), (3,), 1).tolist() == [2, 5]
    assert x.resize_(size=(1,)).data_ptr() == address + x.itemsize
    assert x.resize_(7)[:5].tolist() == [2, 3, 4, 5, 6]


def test_exported_memory_outlives_a_move():
    x = grid()
    array, capsule, row = x.numpy(), np.from_dlpack(x), x[1]
    x.t_().resize_(1000).zero_()
    assert array.tolist() == capsule.tolist() == grid().tolist()
    assert row.tolist() == [4, 5, 6]
    with pytest.raises(RuntimeError, match="base has moved"):
        row.mul_(ct.ones(3, requires_grad=True))


def test_set_shows_other_memory():
    x, source = ct.ones(1, dtype=ct.float64), grid()
    assert x.set_(source).zero_() is x and not source.any()
    assert x.set_(grid().untyped_storage()).tolist() == [1, 2, 3, 4, 5, 6]
    assert x.set_(grid().untyped_storage(), 1, (2, 2)).tolist() == [[2, 3], [4, 5]]
    assert x.set_(grid(), 1, (2,), (3,)).tolist() == [2, 5]
    assert x.set_().shape == (0,)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda x: x.as_strided_((7,), (1,)), "out of bounds"),
        (lambda x: x.set_(grid(), 5, (2,)), "out of bounds"),
        (lambda x: x.set_(grid().float()), "cannot show"),
        (lambda x: x.set_(grid(), 1), "needs a size"),
        (lambda x: x.set_([1.0]), "not list"),
        (lambda x: x.resize_(-1), "negative"),
        (lambda x: x.resize_(-4, -4), "negative"),
        (lambda x: x.resize_(2**62, 4), "overflow|too large"),
        (lambda x: x.transpose_(0, 2), "out of range"),
    ],
)
def test_a_refused_change_leaves_the_tensor_alone(change, message):
    x = grid()
    with pytest.raises(
        (RuntimeError, TypeError, ValueError, IndexError, OverflowError), match=message
    ):
        change(x)
    assert x.equal(grid()) and x._version == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_shared_memory_reaches_a_forked_child():
    x = grid().t()
    assert not x.is_shared() and x.share_memory_() is x and x[1].is_shared()
    if not (child := os.fork()):
        try:
            x.add_(1)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert x.equal(grid().t() + 1)
