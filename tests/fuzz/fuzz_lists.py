"""Nested data gives a tensor with NumPy's shape and values, or an error that says why not.

An input is a program: its first byte chooses a dtype, and each later one pushes a value on a stack
or combines those on top.
"""

import array
import collections
import warnings

import numpy as np

import ctensor as ct

DTYPES = [None, None, ct.float64, ct.float32, ct.bfloat16, ct.int64, ct.uint8, ct.bool]
LEAVES = [
    True, 0, 3, -1, 255, 2**63, 10**400, 1.5, -0.0, 1e300, float("nan"), None, "a", b"a", 1j, {1: 2},
    np.float32(2), np.float16(1), np.uint64(2**63), np.int8(-3), np.True_, np.longdouble(1),
    np.ones(2), np.ones((2, 1), ">i4"), np.arange(4)[::-2], np.ones(()), np.ones((0, 2)),
    np.ones(2, "u2"), np.ones(2, object), np.ones(1, "i4,i4"), np.ones((1,) * 32), np.ones(2, bool),
    np.datetime64(0, "s"), np.timedelta64(1, "s"), ct.ones(()), ct.ones(1), ct.ones(2).long(),
    ct.ones(2, 2).t(), ct.ones(0), ct.ones(2, requires_grad=True), ct.ones(1).to_sparse(),
    ct.eye(2).to_sparse(), ct.ones((1,) * 64), ct.Size([1, 2]), range(2), range(2**70),
    array.array("h", [1, 2]), bytearray(2), memoryview(b"abcd")[::2],
    ct.TensorDataContainer([1.0, 2.0]), ct.TensorDataContainer(1),
]  # fmt: skip
MOST_VALUES = 2000


def gather(kind, count):
    def step(stack):
        items = [stack.pop() for _ in range(min(count, len(stack)))]
        return kind(value for value, _ in items), 1 + sum(size for _, size in items)

    return step


def repeat(count):
    def step(stack):
        value, size = stack.pop()
        return [value] * count, 1 + size * count

    return step


def nest(stack):
    value, size = stack.pop()
    for _ in range(31):
        value = [value]
    return value, size + 31


def loop(stack):
    value, size = stack.pop()
    items = [value]
    items.append(items)
    return items, size + 64


STEPS = [
    *(lambda stack, leaf=leaf: (leaf, 1) for leaf in LEAVES),
    *(gather(kind, n) for kind in (list, list, tuple, collections.deque) for n in (0, 1, 2, 3)),
    *map(repeat, (1, 2, 2, 3, 17)),
    *[lambda stack: stack[-1]] * 8,
    nest,
    loop,
]


def seeds():
    return [bytes([0, leaf, step]) for leaf in range(len(LEAVES)) for step in (67, 68)]


def build(program):
    """Each value on the stack comes with its size, so that repeats stay small."""
    stack = []
    for code in program[:40]:
        stack = stack or [(1.0, 1)]
        made = STEPS[code % len(STEPS)](stack)
        if made[1] <= MOST_VALUES:
            stack.append(made)
    return stack[-1][0] if stack else []


def check(data):
    nested, dtype = build(data[1:]), DTYPES[sum(data[:1]) % len(DTYPES)]
    for make in (ct.tensor, ct.as_tensor, through_container):
        try:
            with warnings.catch_warnings(action="ignore"):
                tensor = make(nested, dtype=dtype)
        # That includes OutOfMemoryError: the first items give the shape, before the rest are read.
        except (TypeError, ValueError, RuntimeError, OverflowError) as error:
            assert not isinstance(error, RecursionError) and str(error)
        else:
            if dtype is ct.float64 and not tensor.is_sparse:
                compare(tensor.detach(), nested, make is ct.tensor)


def through_container(nested, dtype):
    container = ct.TensorDataContainer(nested)
    tensor = ct.tensor(container, dtype=dtype)
    assert repr(container) and container.sizes == tensor.shape
    return tensor


def compare(tensor, nested, keeps_shape):
    """`as_tensor` reads a tensor of one element as a number, as PyTorch does and NumPy does not."""
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = np.array(nested, np.float64)
    except (TypeError, ValueError, RuntimeError):
        return
    assert not keeps_shape or tensor.shape == expected.shape
    np.testing.assert_array_equal(tensor.reshape(-1).numpy(), expected.reshape(-1))
