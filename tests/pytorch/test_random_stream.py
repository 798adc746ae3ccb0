"""After the same seed, ctensor draws PyTorch's numbers and leaves the stream where PyTorch does."""

import pytest
import torch
from same_draws import SIZES, blanks, check, few_ulp

import ctensor as ct

FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", *FLOATS]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("bounds", [(0, 1), (-0.3, 0.77), (100.1, 100.2)])
def test_uniform(dtype, bounds):
    check(lambda library: [x.uniform_(*bounds) for x in blanks(library, dtype)])


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal(dtype):
    check(lambda library: [x.normal_(0.3, 1.7) for x in blanks(library, dtype)], few_ulp(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_exponential(dtype):
    check(lambda library: [x.exponential_(1.7) for x in blanks(library, dtype)], few_ulp(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_bernoulli(dtype):
    check(lambda library: [x.bernoulli_(0.3) for x in blanks(library, dtype)])


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_over_the_whole_dtype(dtype):
    check(lambda library: [x.random_() for x in blanks(library, dtype)])


@pytest.mark.filterwarnings("ignore:.*out of bounds")
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        *[(dtype, 0, 2) for dtype in DTYPES],
        ("int8", -128, 128),
        ("int32", -(2**31), 2**31),
        ("int64", 5, 2**28 + 4),
        ("int64", 5, 2**28 + 5),
        ("int64", -(2**63), 2**63 - 1),
        ("bfloat16", -5003, 5004),
        ("float32", -(2**27), 2**27),
        ("float64", -(2**62) - 999, 2**62 + 77),
    ],
)
def test_random_in_a_range(dtype, low, high):
    check(lambda library: [x.random_(low, high) for x in blanks(library, dtype)])


def test_factories():
    def program(library):
        like = library.empty(5, 8)
        return [
            library.rand(3, 7),
            library.rand_like(like),
            library.randint(-4, 9, (6, 6)),
            library.randint_like(like, 50),
            *[library.randperm(size) for size in [0, *SIZES]],
        ]

    check(program)
    check(lambda library: [library.randn(3, 7), library.randn_like(library.empty(5, 8))], 1e-6)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("uniform_", ()),
        ("normal_", ()),
        ("random_", (99,)),
        ("bernoulli_", ()),
        ("exponential_", ()),
    ],
)
def test_strided_tensors_are_filled_in_memory_order(method, arguments):
    def program(library):
        views = [library.empty(5, 7).t(), library.empty(4, 6, 5)[:, ::2].permute(2, 0, 1)]
        return [getattr(view, method)(*arguments) for view in views]

    check(program, few_ulp("float32"))


def test_dropout():
    check(lambda library: [library.nn.functional.dropout(library.ones(30, 41), 0.3)], 1e-6)


@pytest.mark.parametrize("seed", [0, -1, 2**40 + 3, 2**64 - 1])
def test_states_are_equal_byte_for_byte(seed):
    ours, theirs = ct.Generator(), torch.Generator()
    assert ours.get_state().tolist() == theirs.get_state().tolist()
    ours.manual_seed(seed)
    theirs.manual_seed(seed)
    for size in (0, 1, 623, 1000):
        ct.rand(size, generator=ours)
        torch.rand(size, generator=theirs)
        assert ours.get_state().tolist() == theirs.get_state().tolist()


@pytest.mark.parametrize(("saver", "loader"), [(ct, torch), (torch, ct)])
def test_a_state_saved_by_one_library_loads_in_the_other(saver, loader):
    saver.manual_seed(5)
    saver.randn(3)
    loader.set_rng_state(loader.from_numpy(saver.get_rng_state().numpy()))
    assert loader.initial_seed() == 5
    assert loader.randn(1).tolist() == saver.randn(1).tolist()
    assert loader.rand(700).tolist() == saver.rand(700).tolist()
