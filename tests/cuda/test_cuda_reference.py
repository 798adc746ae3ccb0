"""Options, construction and `to` on CUDA, as the C++ reference specifies them."""

import pytest

import ctensor as ct


def described(x):
    return x.device.type, x.device.index, x.dtype, x.layout


def nest(value, depth):
    return nest([value], depth - 1) if depth else value


def test_a_literal_with_options():
    options = ct.TensorOptions(dtype=ct.float32, device="cuda", requires_grad=True)
    x = ct.tensor([[1, 2], [3, 4]], options=options)
    assert x.requires_grad and described(x) == ("cuda", 0, ct.float32, ct.strided)
    assert ct.allclose(x, ct.arange(1, 5, dtype=ct.float32).view(x.shape).to("cuda"))


def test_a_deep_literal():
    rows = [nest([k, k + 1.0, k + 2.0], 4) for k in (1.0, 4.0, 7.0)]
    deep = ct.tensor(nest(rows, 2), device="cuda")
    assert deep.is_cuda and deep.size(2) == 3 and not deep.requires_grad
    assert ct.allclose(deep, ct.arange(1, 10, dtype=ct.float64).view(deep.shape).to("cuda"))


@pytest.mark.parametrize("number", [3.14, 123, True])
def test_a_number(number):
    x = ct.tensor(number, device="cuda")
    assert x.is_cuda and x.item() == number and type(x.item()) is type(number)


def test_every_form_of_to(dtype):
    x, other = ct.ones(3, 4), ct.empty(2, dtype=dtype, device="cuda")
    for form in [other], [other.options()], [other.device, dtype], ["cuda", dtype]:
        assert described(x.to(*form)) == ("cuda", 0, dtype, ct.strided)
        assert x.to(*form).to(x.options()).equal(x)


def test_the_same_options_copy_nothing():
    x = ct.empty(3, 4, device="cuda")
    for target in (ct.float32, x.options(), x.device, "cuda", x):
        assert x.to(target).data_ptr() == x.data_ptr()


@pytest.mark.parametrize("flag", [False, True])
def test_to_keeps_requires_grad(flag):
    assert ct.empty(3, 4, requires_grad=flag).to("cuda").requires_grad == flag
