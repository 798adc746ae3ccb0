"""New tensors of constants, ranges and random numbers: their arguments and their errors."""

import numpy as np
import pytest

import ctensor as ct

BY_SIZE = [ct.empty, ct.zeros, ct.ones, ct.rand, ct.randn, ct.ones(1).new_zeros]
BY_MODEL = [ct.empty_like, ct.zeros_like, ct.ones_like, ct.rand_like, ct.randn_like]


def seeded(number=0):
    return ct.Generator().manual_seed(number)


@pytest.mark.parametrize("make", BY_SIZE)
class TestSizes:
    def test_every_spelling(self, make):
        forms = (2, 3), ((2, 3),), ([2, 3],), (ct.Size([2, 3]),), (np.int32(2), ct.tensor(3))
        made = [make(*form) for form in forms] + [make(size=(2, 3))]
        assert {(x.shape, x.stride(), x.dtype, x._version) for x in made} == {
            ((2, 3), (3, 1), ct.float32, 0)
        }
        assert make(()).shape == () and make(2, 0).shape == (2, 0)

    @pytest.mark.parametrize(
        "size, error, message",
        [((), TypeError, "'size' is missing"), ((2.0,), TypeError, "must be ints"),
         (((2,), 3), TypeError, "must be ints"), ((2, -1), RuntimeError, "negative dimension"),
         ((1,) * 65, ValueError, "at most 64"), ((2**32, 2**32), RuntimeError, "overflowed"),
         ((0, 2**32, 2**32), RuntimeError, "overflowed"), ((2**55,), MemoryError, "not enough")],
    )  # fmt: skip
    def test_refusals(self, make, size, error, message):
        with pytest.raises(error, match=message):
            make(*size)

    def test_bad_keywords(self, make):
        for keywords, message in [
            ({"size": (2,)}, "given twice"), ({"colour": 1}, "colour"), ({"out": 1}, "'out'"),
            ({"memory_format": 1}, "memory_format"),
        ]:  # fmt: skip
            with pytest.raises(TypeError, match=message):
                make(2, **keywords)


@pytest.mark.parametrize("make", BY_MODEL)
def test_like(make):
    model = ct.ones(2, 3, dtype=ct.float64, requires_grad=True).t()
    x = make(model)
    assert (x.shape, x.stride(), x.dtype, x.requires_grad) == ((3, 2), (1, 3), ct.float64, False)
    x = make(model, dtype=ct.float16, memory_format=ct.contiguous_format, requires_grad=True)
    assert (x.stride(), x.dtype, x.requires_grad, x.is_leaf) == ((2, 1), ct.float16, True, True)
    assert make(ct.ones(1).expand(2, 3)).stride() == (3, 1)
    for wrong in (None, [1.0], np.ones(1)):
        with pytest.raises(TypeError, match="must be a Tensor"):
            make(wrong)


@pytest.mark.parametrize("dtype", ct.dtypes.ALL)
def test_constants(dtype):
    assert ct.zeros(2, dtype=dtype).tolist() == [0, 0] and ct.ones((), dtype=dtype).item() == 1
    assert ct.eye(2, 3, dtype=dtype).tolist() == np.eye(2, 3).tolist()
    assert ct.eye(0, dtype=dtype).shape == (0, 0)


@pytest.mark.parametrize(
    "value, dtype",
    [(True, ct.bool), (2**62 + 1, ct.int64), (1.5, ct.float32), (np.float64(1.5), ct.float32),
     (np.int8(3), ct.int64), (ct.tensor(1.5, dtype=ct.bfloat16), ct.float32)],
)  # fmt: skip
def test_the_kind_of_the_value_decides_for_full(value, dtype):
    x = ct.full((1,), value)
    assert (x.dtype, x.item()) == (dtype, value)


def test_the_model_decides_for_full_like():
    model = ct.zeros(2, dtype=ct.int8)
    assert ct.full_like(model, 2.5).tolist() == model.new_full((2,), 2.5).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="overflow"):
        ct.full_like(model, 128)


@pytest.mark.parametrize(
    "dtype, too_large", [(ct.float16, 65520), (ct.bfloat16, 3.4e38), (ct.float32, -1e39)]
)
@pytest.mark.parametrize(
    "fill",
    [
        lambda x, value: x.fill_(value),
        lambda x, value: ct.full((2,), value, dtype=x.dtype),
        lambda x, value: x.masked_fill(x == 0, value),
    ],
)
def test_a_finite_number_never_fills_as_an_infinity(fill, dtype, too_large):
    x = ct.zeros(2, dtype=dtype)
    with pytest.raises(RuntimeError, match="overflow"):
        fill(x, too_large)
    assert x.tolist() == [0, 0]
    for value in (ct.finfo(dtype).max, -np.inf):
        assert fill(x.clone(), value).tolist() == [value, value]


def test_out():
    out = ct.empty(0, dtype=ct.int16)
    assert ct.arange(3, out=out) is out and (out.dtype, out.tolist()) == (ct.int16, [0, 1, 2])
    with pytest.raises(RuntimeError, match="does not match"):
        ct.zeros(3, dtype=ct.float32, out=out)


class TestRanges:
    @pytest.mark.parametrize(
        "args",
        [(5,), (0,), (2, 2), (5, 0, -2), (2**62, 2**62 + 2), (3.0,), (0, 1, 0.1), (1, -1.1, -0.5)],
    )
    def test_arange(self, args):
        x, expected = ct.arange(*args), np.arange(*args)
        assert x.dtype == (ct.float32 if expected.dtype == float else ct.int64)
        assert x.tolist() == expected.astype(x.numpy().dtype).tolist()

    @pytest.mark.parametrize("dtype", [ct.int32, ct.int64, ct.float32, ct.float64])
    @pytest.mark.parametrize("count", [511, 513, 70_001])
    def test_long_ranges(self, dtype, count):
        found = ct.arange(-5, 3 * count - 5, 3, dtype=dtype).numpy()
        assert np.array_equal(found, np.arange(-5, 3 * count - 5, 3))
        found = ct.linspace(0.1, 100.7, count, dtype=dtype).numpy()
        ends = (0.1, 100.7) if dtype.is_floating_point else (0, 100)
        assert np.array_equal(found, np.linspace(*ends, count).astype(found.dtype))

    def test_arange_takes_tensors_and_keywords(self):
        for end in (ct.tensor(3), np.int16(3), ct.tensor(3, dtype=ct.bfloat16)):
            assert ct.arange(end=end).tolist() == [0, 1, 2]

    def test_arange_of_int64_cuts_its_arguments(self):
        assert ct.arange(-1.5, 2.5, dtype=ct.int64).tolist() == [-1, 0, 1]

    @pytest.mark.parametrize("args", [(-1,), (0, 1, 0), (0, 1, -1), (np.inf,), (0, np.nan)])
    def test_arange_must_get_to_its_end(self, args):
        with pytest.raises(RuntimeError, match="cannot get from"):
            ct.arange(*args)

    def test_ranges_never_wrap(self):
        assert ct.arange(256, dtype=ct.uint8)[-1] == 255
        assert ct.arange(0, 2**64, 2**62, dtype=ct.float64).tolist() == [k << 62 for k in range(4)]
        for make in (
            lambda: ct.arange(257, dtype=ct.uint8),
            lambda: ct.arange(0, 2**64, 2**62),
            lambda: ct.linspace(0, 200, 3, dtype=ct.int8),
        ):
            with pytest.raises(RuntimeError, match="overflow"):
                make()

    def test_linspace(self):
        assert ct.linspace(-1, ct.tensor(1), 5).tolist() == [-1, -0.5, 0, 0.5, 1]
        assert ct.linspace(0, 10, 4, dtype=ct.int64).tolist() == [0, 3, 6, 10]
        assert ct.linspace(3, 9, 1).tolist() == [3] and ct.linspace(3, 9, 0).shape == (0,)


class TestRandom:
    def test_the_spellings_of_randint(self):
        expected = ct.randint(0, 5, (50,), generator=seeded())
        for args, keywords in [
            ((5, (50,)), {}),
            ((5,), {"size": [50]}),
            ((), {"high": 5, "size": [50]}),
        ]:
            assert ct.equal(ct.randint(*args, **keywords, generator=seeded()), expected)
        assert ct.equal(ct.randint_like(expected, 5, generator=seeded()), expected)
        assert set(expected.tolist()) == set(range(5))

    @pytest.mark.parametrize("name", ["uniform_", "random_"])
    def test_from_and_to(self, name):
        def draw(*args, **keywords):
            return getattr(ct.empty(50), name)(*args, **keywords, generator=seeded()).tolist()

        assert (
            draw(2, 5) == draw(2, to=5) == draw(**{"from": 2, "to": 5}) != draw(0, 5) == draw(to=5)
        )

    def test_an_end_of_none_is_the_dtypes(self):
        top = ct.empty(200, dtype=ct.uint8).random_(253, None, generator=seeded())
        assert set(top.tolist()) == {253, 254, 255}
        anything = ct.empty(200, dtype=ct.int64).random_(-(2**63), None, generator=seeded())
        assert anything.min() < -(2**62) and anything.max() > 2**62

    @pytest.mark.parametrize(
        "call, message",
        [
            (lambda: ct.randint(3, 3, (1,)), "less than"),
            (lambda: ct.randint(257, (1,), dtype=ct.uint8), "do not all fit"),
            (lambda: ct.randint(10**5, (1,), dtype=ct.float16), "do not all fit"),
            (lambda: ct.randperm(300, dtype=ct.bfloat16), "do not all fit"),
            (lambda: ct.randperm(-1), "negative"),
            (lambda: ct.rand(1, dtype=ct.int64), "not implemented for 'Long'"),
            (lambda: ct.empty(1).uniform_(1, 0), "expects a range"),
            (lambda: ct.empty(1).normal_(0, -1), "std >= 0"),
            (lambda: ct.empty(1).bernoulli_(1.5), "p=1.5"),
        ],
    )
    def test_refusals(self, call, message):
        with pytest.raises(RuntimeError, match=message):
            call()

    def test_randperm_takes_any_integer(self):
        for n in (4, np.int8(4), ct.tensor(4)):
            assert sorted(ct.randperm(n).tolist()) == [0, 1, 2, 3]
