"""Tensors from numbers, nested lists and arrays, and the data that must be refused."""

import array
import collections
import re

import numpy as np
import pytest

import ctensor as ct


def raises(kind, text):
    return pytest.raises(kind, match=re.escape(text))


def nest(value, depth):
    for _ in range(depth):
        value = [value]
    return value


def repeated(value, depth, kind=list):
    """Stands for 1000 ** depth copies of `value`, in very little memory."""
    for _ in range(depth):
        value = kind([value] * 1000)
    return value


@pytest.mark.parametrize(
    "data, dtype",
    [
        (123, "int64"), (123.456, "float64"), (np.float32(123.456), "float32"), (True, "bool"),
        ([123.456], "float64"), ([True], "bool"), ([1, 2, 3], "int64"), ((1, 2, 3), "int64"),
        ([1.5, 2.25, 3.125], "float64"), ([True, False, True], "bool"), (range(3), "int64"),
        (array.array("i", [1, 2, 3]), "int32"), (array.array("q", [1, 2, 3]), "int64"),
        (array.array("d", [1.5, 2.25]), "float64"), (np.array([1, 2, 3], "int32"), "int32"),
        (np.array([True, False]), "bool"), ([[1, 2]], "int64"), ([[1], [2]], "int64"),
        ([[[1], [2]]], "int64"), ([[1, 2], [3, 4]], "int64"), (nest(1, 10), "int64"),
        (nest([1, 2], 9), "int64"), ([[1.0, 2.0]], "float64"), ([[True], [False]], "bool"),
        (nest([nest([k, k + 1.0, k + 2.0], 4) for k in (1.0, 4.0, 7.0)], 2), "float64"),
        ([], "float32"), ([[], []], "float32"), ([[[], []]], "float32"), (nest([], 9), "float32"),
        (nest([nest([], 3), nest([], 3)], 3), "float32"), (collections.deque([1, 2]), "int64"),
        ([np.ones(2, "int8"), np.zeros(2, "int8")], "int8"), ([np.ones(2), [2.0, 3.0]], "float64"),
        (np.arange(6.0).reshape(2, 3).T[::-1], "float64"), (np.array([0.5, -3], ">f4"), "float32"),
        (np.array([1, 65535], "uint16"), "int64"), ([np.uint32(7)], "int64"),
    ],
)  # fmt: skip
def test_the_data_decides_shape_and_dtype(data, dtype):
    expected = np.array(data)
    for x in (ct.tensor(data), ct.tensor(data, options=ct.TensorOptions())):
        assert (x.dtype, x.shape) == (getattr(ct, dtype), expected.shape)
        assert x.tolist() == expected.tolist()
        assert x.is_contiguous() and not x.requires_grad and x._version == 0


def test_options():
    assert ct.tensor([[1, 2]], dtype=ct.int32).dtype == ct.int32
    options = ct.TensorOptions(dtype=ct.float32, device="cpu", requires_grad=True)
    x = ct.tensor([[1, 2], [3, 4]], options=options)
    assert x.requires_grad and ct.equal(x, ct.arange(1.0, 5.0).view(2, 2))
    assert ct.tensor([1], options=options, dtype=ct.float64).dtype == ct.float64
    with raises(RuntimeError, "Only Tensors of floating point dtype can require gradients"):
        ct.tensor([1], requires_grad=True)


def test_the_data_is_copied_and_its_history_is_not():
    values, weight = np.ones(2), ct.ones(2, requires_grad=True)
    copies = ct.tensor(values), ct.tensor(weight * 1)
    for x in copies:
        x.zero_()
        assert x.is_leaf and not x.requires_grad
    assert values.tolist() == weight.tolist() == [1, 1]


def test_python_numbers_keep_all_64_bits():
    whole, fine = [2**53 + 1, 2**63 - 1, -(2**63), 2**31], [0.1, 1.0 + 2.0**-50, 1e300]
    assert ct.tensor(whole).tolist() == whole and ct.tensor(fine).tolist() == fine
    assert (ct.tensor([1.0]) * 0.7).item() == 0.7


def test_a_dtype_converts_each_number():
    assert ct.tensor([2.7, -2.7, True], dtype=ct.int32).tolist() == [2, -2, 1]
    assert ct.tensor([0.5, 0, -1], dtype=ct.bool).tolist() == [True, False, True]
    assert ct.tensor([1, 257], dtype=ct.bfloat16).tolist() == [1, 256]


def test_a_bool_array_whose_true_is_not_1():
    assert ct.tensor(np.array([0, 255, 2], "uint8").view(bool)).sum().item() == 2


@pytest.mark.parametrize(
    "data, first, other",
    [
        ([[[1, 2.0], [1, 2.0]]], "Long", "Double"),
        ([[[True, 2.0, 3], [True, 2.0, 3]]], "Bool", "Double"),
        ([[[True], [2]]], "Bool", "Long"),
        ([[[True, 2]]], "Bool", "Long"),
        ([np.ones(1, "float32"), [2.0]], "Float", "Double"),
    ],
)
def test_mixed_types_need_a_dtype(data, first, other):
    text = (
        f"Expected all elements of the tensor to have the same scalar type: {first}, "
        f"but got element of scalar type: {other}. Pass dtype="
    )
    with raises(TypeError, text):
        ct.tensor(data)
    assert ct.tensor(data, dtype=ct.float32).tolist() == np.array(data, "float32").tolist()


@pytest.mark.parametrize(
    "data, dtype, values",
    [
        (1.5, ct.float32, 1.5),
        ([True, 2], ct.int64, [1, 2]),
        ([[True, 2], [3, 4.5]], ct.float32, [[1, 2], [3, 4.5]]),
        ([0.1, np.float64(0.2)], ct.float64, [0.1, 0.2]),
        ([np.int8(-1), np.uint8(200)], ct.int16, [-1, 200]),
        ([ct.ones(()), ct.zeros(1)], ct.float32, [1, 0]),
        ([ct.full((), 1.5, dtype=ct.bfloat16), 2], ct.bfloat16, [1.5, 2]),
        ([np.array([1.0]), np.array([2.0])], ct.float64, [[1], [2]]),
    ],
)
def test_the_torch_namespace_and_as_tensor_promote(data, dtype, values):
    for x in (ct.compat.torch.tensor(data), ct.as_tensor(data)):
        assert (x.dtype, x.tolist()) == (dtype, values)


class TestRefusals:
    def test_ragged(self):
        text = "Expected all sub-lists to have sizes: 2 (e.g. {5, 6}), but got sub-list {7} with sizes: 1"
        with raises(ValueError, text):
            ct.tensor([[[2, 3, 4], [[5, 6], [7]]]])

    @pytest.mark.parametrize(
        "data",
        [[[], [3.0]], [[3.0], []], [1.0, [2.0]], [[1.0], 2.0], [[], 1.0], [[[]], []],
         [np.ones(2), np.ones(3)], [np.ones(0), np.ones(1)], [np.ones(2), 1.0]],
    )  # fmt: skip
    @pytest.mark.parametrize("make", [ct.tensor, ct.as_tensor])
    def test_other_ragged_data(self, make, data):
        with raises(ValueError, "Expected all sub-lists to have sizes"):
            make(data)

    def test_the_message_about_a_large_list_is_short(self):
        with pytest.raises(ValueError) as error:
            ct.tensor([repeated(1.0, 2), [1.0]])
        assert len(str(error.value)) < 400

    @pytest.mark.parametrize(
        "data", ["12", b"12", None, [1, None], [[1], ["a"]], {1}, {0: 1}, iter([1]), 1j, [[], None]]
    )
    def test_things_that_are_not_numbers(self, data):
        with raises(TypeError, "a tensor is made of numbers"):
            ct.tensor(data, dtype=ct.float32)

    @pytest.mark.parametrize("dtype", [object, "U1", "complex64", "datetime64[s]"])
    def test_arrays_of_other_things(self, dtype):
        with raises(TypeError, "can't convert np.ndarray"):
            ct.tensor(np.zeros(2, dtype))

    @pytest.mark.parametrize(
        "data, dtype",
        [([1, 2**64 + 5], None), ([-(2**63) - 1], None), ([256], ct.uint8), ([128], ct.int8),
         ([2**31], ct.int32), ([1e30], ct.int64), ([np.nan], ct.int16), ([np.inf], ct.int64),
         (np.uint64(2**63), None), (np.array([2**63], "uint64"), None)],
    )  # fmt: skip
    def test_integers_out_of_range(self, data, dtype):
        with raises(RuntimeError, "without overflow"):
            ct.tensor(data, dtype=dtype)

    @pytest.mark.parametrize("make", [ct.tensor, ct.TensorDataContainer])
    def test_more_than_64_dims(self, make):
        loop = []
        loop.append(loop)
        assert ct.tensor(make(nest(1, 64))).ndim == 64
        too_deep = nest(1, 65), nest([], 64), nest(np.ones((1, 1)), 63), nest(1, 1000)
        for data in (*too_deep, loop, [loop, loop], [[1], loop]):
            with raises(ValueError, "nested more than 64 deep"):
                make(data)

    def test_more_elements_than_memory_holds(self):
        with pytest.raises(ct.OutOfMemoryError):
            ct.tensor(repeated(1.0, 5))

    @pytest.mark.parametrize("value", [1.0, []])
    def test_a_size_that_overflows(self, value):
        with raises(RuntimeError, "overflowed"):
            ct.tensor(repeated(value, 7))

    @pytest.mark.parametrize("kind", [list, tuple, collections.deque])
    def test_repeated_empty_lists_are_read_once(self, kind):
        data = repeated([], 5, kind)
        assert ct.tensor(data).shape == (*[1000] * 5, 0)
        with raises(ValueError, "Expected all sub-lists"):
            ct.tensor([data, [1.0]])

    @pytest.mark.parametrize("change", [list.clear, lambda items: items.append(4.0)])
    def test_a_list_that_changes_while_it_is_read(self, change):
        class Meddler:
            def __array__(self, dtype=None, copy=None):
                change(data)
                return np.array(2.0)

        data = [1.0, Meddler(), 3.0]
        with raises(RuntimeError, "changed size"):
            ct.tensor(data)


class TestAten:
    @pytest.mark.parametrize(
        "data, dtype",
        [(123, ct.int32), (np.float32(1.5), ct.float32), (123.456, ct.float64), ([True], ct.bool),
         (list(range(10)), ct.int32), ([1.5, 2.25, 3.125], ct.float64), ([], ct.float32),
         (array.array("i", [1, 2, 3]), ct.int32), (array.array("d", [1.5, 2.25]), ct.float64)],
    )  # fmt: skip
    def test_is_flat_and_its_integers_are_32_bit(self, data, dtype):
        x = ct.aten.tensor(data)
        assert (x.dtype, x.tolist()) == (dtype, np.atleast_1d(data).tolist())

    def test_dtype(self):
        assert (ct.aten.tensor(123, dtype=ct.float32) + 0.5).tolist() == [123.5]
        assert ct.aten.tensor([1.1, 2.2, 3.3], dtype=ct.int32).tolist() == [1, 2, 3]

    def test_refuses_nesting(self):
        with raises(ValueError, "flat list"):
            ct.aten.tensor([[1, 2]])


class TestDataContainer:
    @pytest.mark.parametrize(
        "data",
        [1.1, [1.1, 2.2], [[1, 2], [3, 4]], nest(1, 10), nest([1, 2], 9), nest([], 9),
         nest([nest([1.1, 2.2], 4), nest([4.4, 5.5], 4)], 2), np.array([1.1, 2.2]),
         array.array("d", [1.1, 2.2])],
    )  # fmt: skip
    def test_prints_in_braces(self, data):
        expected = str(np.array(data).tolist()).replace("[", "{").replace("]", "}")
        container = ct.TensorDataContainer(data)
        assert str(container) == str(ct.TensorDataContainer(container)) == expected
        assert container.sizes == np.shape(data)

    @pytest.mark.parametrize(
        "kind, data", [("scalar", 1.1), ("init_list", [1.1, 2.2]), ("tensor", np.array([1.1, 2.2]))]
    )
    def test_only_its_own_accessor_works(self, kind, data):
        container = ct.TensorDataContainer(data)
        assert ct.equal(ct.tensor(container), ct.tensor(data))
        assert getattr(container, f"is_{kind}")() and getattr(container, kind)() is not None
        for name in {"scalar", "init_list", "tensor"} - {kind}:
            assert not getattr(container, f"is_{name}")()
            text = (
                f"Can only call `{name}()` on a TensorDataContainer that has `is_{name}() == true`"
            )
            with raises(RuntimeError, text):
                getattr(container, name)()


class TestOlderConstructors:
    def test_ints_are_sizes_and_sequences_are_data(self):
        assert ct.Tensor(2, 3).shape == ct.Tensor(ct.Size([2, 3])).shape == (2, 3)
        assert ct.Tensor().shape == (0,) and ct.LongTensor(np.int64(3)).shape == (3,)
        for data in ([2, 3], (2, 3), np.array([2.0, 3.0]), np.array([2, 3], "int32")):
            for x in (ct.Tensor(data), ct.FloatTensor(data)):
                assert (type(x), x.dtype, x.tolist()) == (ct.Tensor, ct.float32, [2, 3])

    def test_new_keeps_the_dtype(self):
        x = ct.zeros(1, dtype=ct.int16)
        made = x.new(), x.new(2, 3), x.new(x.shape), x.new([5, 6]), x.new_tensor([[1.5]])
        assert [y.shape for y in made] == [(0,), (2, 3), (1,), (2,), (1, 1)]
        assert {y.dtype for y in made} == {ct.int16}

    def test_wrapping_a_tensor_keeps_its_memory_and_history(self):
        class Labelled(ct.Tensor):
            pass

        x = ct.ones(2, requires_grad=True)
        wrapped = Labelled(x)
        assert (type(wrapped), type(x)) == (Labelled, ct.Tensor)
        assert wrapped.data_ptr() == x.data_ptr()
        (wrapped * 3).sum().backward()
        assert x.grad.tolist() == [3, 3]
        with raises(TypeError, "convert it with to()"):
            ct.LongTensor(x)

    def test_type(self):
        x = ct.ones(2)
        assert x.type() == "torch.FloatTensor" and x.type(x.type()) is x
        for target in (ct.int64, ct.LongTensor, "torch.LongTensor"):
            assert x.type(target).dtype == ct.int64
        assert isinstance(x, ct.FloatTensor) and x.long().type(ct.Tensor).dtype == ct.float32
        assert not isinstance(x, ct.DoubleTensor) and not isinstance(1.0, ct.FloatTensor)
        with raises(ValueError, "invalid type"):
            x.type("float")


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16, ct.float32, ct.float64])
@pytest.mark.parametrize("place", range(3))
def test_a_run_of_floats_may_be_broken_anywhere(dtype, place):
    for other in 7, np.float32(7), ct.tensor(7.0):
        rows = [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]]
        rows[0][place] = other
        assert ct.as_tensor(rows, dtype).tolist() == [[float(x) for x in row] for row in rows]
