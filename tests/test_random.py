"""Random numbers, checked against NumPy's MT19937, and the generators that hold their state."""

import copy
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fresh_process import run_code

import ctensor as ct

SEED = 2024
# Both sides of a block of normals, a batch of draws, a twist, and the switch to threads.
SIZES = [1, 15, 16, 17, 511, 513, 624, 625, 65535, 70001]
FLOATS = [ct.float16, ct.bfloat16, ct.float32, ct.float64]
INTEGERS = [ct.uint8, ct.int8, ct.int16, ct.int32, ct.int64]


class Stream:
    """The draws that ctensor should make after `manual_seed(SEED)`."""

    def __init__(self):
        self.source = np.random.RandomState(SEED)

    def words(self, count):
        return self.source.randint(2**32, size=count, dtype=np.uint32).astype(np.uint64)

    def wide_words(self, count):
        high, low = self.words(2 * count).reshape(count, 2).T
        return high << np.uint64(32) | low

    def fractions(self, count, dtype=ct.float64):
        if dtype == ct.float64:
            return self.wide_words(count) % 2**53 / 2**53
        return self.words(count) % 2**24 / 2**24

    def normal_blocks(self, count, dtype):
        radial, angular = self.fractions(count, dtype).reshape(-1, 2, 8).transpose(1, 0, 2)
        radius, angle = np.sqrt(-2 * np.log1p(-radial)), 2 * np.pi * angular
        return np.hstack([radius * np.cos(angle), radius * np.sin(angle)]).ravel()

    def normal_pairs(self, count):
        angular, radial = self.fractions(2 * count).reshape(count, 2).T
        radius, angle = np.sqrt(-2 * np.log1p(-radial)), 2 * np.pi * angular
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]).ravel()


@pytest.fixture
def stream():
    """Seed both streams, and check after the test that they have advanced equally."""
    ct.manual_seed(SEED)
    expected = Stream()
    yield expected
    assert ct.rand(3).tolist() == expected.fractions(3, ct.float32).tolist()


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64])
def test_rand(stream, dtype):
    for size in SIZES:
        assert np.array_equal(ct.rand(size, dtype=dtype).numpy(), stream.fractions(size, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_never_reaches_the_upper_bound(dtype):
    ct.manual_seed(SEED)
    high = 1 + 4 * ct.finfo(dtype).eps
    values = ct.empty(1000, dtype=dtype).uniform_(1, high).tolist()
    assert min(values) == 1
    assert 1 < max(values) < high


@pytest.mark.parametrize(("dtype", "tolerance"), [(ct.float32, 1e-5), (ct.float64, 1e-13)])
@pytest.mark.parametrize("size", [size for size in SIZES if size >= 16])
def test_normal_in_blocks(stream, size, dtype, tolerance):
    leftover = size % 16
    expected = np.append(stream.normal_blocks(size - leftover, dtype), np.zeros(leftover))
    if leftover:
        stream.fractions(leftover, dtype)
        expected[-16:] = stream.normal_blocks(16, dtype)
    actual = ct.empty(size, dtype=dtype).normal_(0.5, 2).numpy()
    np.testing.assert_allclose(actual, 0.5 + 2 * expected, rtol=0, atol=tolerance)


def test_short_normals_share_a_pair_between_calls(stream):
    actual = [x for size in (1, 1, 3, 0, 4, 15) for x in ct.randn(size, dtype=ct.float64).tolist()]
    np.testing.assert_allclose(actual, stream.normal_pairs(12), rtol=0, atol=1e-13)


@pytest.mark.parametrize("size", [18, 514, 70002])
def test_strided_normals_are_drawn_in_pairs(stream, size):
    base = ct.zeros(size, 2, dtype=ct.float64)
    base[:, 0].normal_()
    np.testing.assert_allclose(base.numpy()[:, 0], stream.normal_pairs(size // 2), atol=1e-13)
    assert not base.numpy()[:, 1].any()


@pytest.mark.parametrize(
    ("low", "high"),
    [(0, 1), (-3, 4), (0, 2**28 - 1), (0, 2**28), (-(2**40), 7), (-(2**63), 2**63 - 1)],
)
def test_randint(stream, low, high):
    for size in (1, 513, 70001):
        words = stream.words(size) if high - low < 2**28 else stream.wide_words(size)
        expected = [low + word % (high - low) for word in words.tolist()]
        assert ct.randint(low, high, (size,)).tolist() == expected


@pytest.mark.parametrize("dtype", [ct.bool, *INTEGERS, *FLOATS])
def test_integers_and_coin_flips_in_every_dtype(stream, dtype):
    high = 2 if dtype == ct.bool else 100
    assert ct.empty(600, dtype=dtype).random_(0, high).tolist() == list(stream.words(600) % high)
    for p in (0.0, 0.3, 1.0):
        assert ct.empty(600, dtype=dtype).bernoulli_(p).tolist() == list(stream.fractions(600) < p)


@pytest.mark.parametrize("size", [0, 1, 2, 513, 514, 2000])
def test_randperm(stream, size):
    expected = list(range(size))
    for i, word in enumerate(stream.words(max(size - 1, 0)).tolist()):
        j = i + word % (size - i)
        expected[i], expected[j] = expected[j], expected[i]
    assert ct.randperm(size).tolist() == expected


@pytest.mark.parametrize(("dtype", "tolerance"), [(ct.float32, 2e-7), (ct.float64, 2e-15)])
def test_exponential(stream, dtype, tolerance):
    for size in SIZES:
        actual = ct.empty(size, dtype=dtype).exponential_(2.5).numpy()
        np.testing.assert_allclose(actual, -np.log1p(-stream.fractions(size)) / 2.5, rtol=tolerance)


def test_dropout_mask(stream):
    kept = stream.fractions(70001) < 0.75
    actual = ct.nn.functional.dropout(ct.ones(70001), 0.25).numpy()
    np.testing.assert_allclose(actual, kept / 0.75, rtol=1e-6)


def test_the_number_of_threads_changes_nothing():
    results = []
    for threads in (1, 3):
        ct.set_num_threads(threads)
        ct.manual_seed(SEED)
        results.append([ct.randn(100_003).tolist(), ct.get_rng_state().tolist()])
    assert results[0] == results[1]


def draw(generator):
    return ct.randn(3, generator=generator).tolist() + ct.rand(700, generator=generator).tolist()


def test_a_generator_is_independent_of_the_default(stream):
    generator = ct.Generator()
    assert generator.manual_seed(SEED) is generator
    assert generator.device.type == "cpu"
    assert np.array_equal(ct.rand(9, generator=generator), Stream().fractions(9, ct.float32))


@pytest.mark.parametrize("words_drawn", [0, 1, 620, 624])
@pytest.mark.parametrize("with_spare_normal", [False, True])
@pytest.mark.parametrize(
    "duplicate",
    [
        lambda generator: ct.Generator().set_state(generator.get_state()),
        lambda generator: generator.clone_state(),
        lambda generator: pickle.loads(pickle.dumps(generator)),
        copy.deepcopy,
    ],
)
def test_a_copy_continues_the_stream(duplicate, with_spare_normal, words_drawn):
    generator = ct.Generator().manual_seed(SEED)
    ct.rand(words_drawn, generator=generator)
    ct.randn(int(with_spare_normal), generator=generator)
    twin = duplicate(generator)
    assert twin.initial_seed() == SEED
    assert twin.get_state().tolist() == generator.get_state().tolist()
    assert draw(twin) == draw(generator)


def test_seeding_discards_the_spare_normal():
    generator = ct.Generator()
    assert draw(generator.manual_seed(SEED)) == draw(generator.manual_seed(SEED))


def test_the_range_of_seeds():
    generator = ct.Generator()
    assert generator.manual_seed(-1).initial_seed() == 2**64 - 1
    assert generator.manual_seed(-(2**63)).initial_seed() == 2**63
    for seed in (2**64, -(2**63) - 1):
        with pytest.raises(ValueError, match="Overflow"):
            generator.manual_seed(seed)
    with pytest.raises(RuntimeError, match="got float"):
        generator.manual_seed(1.5)
    assert generator.initial_seed() == 2**63


def test_seed_returns_a_seed_that_repeats_the_run():
    seed = ct.seed()
    assert ct.initial_seed() == seed
    assert draw(ct.default_generator) == draw(ct.manual_seed(seed))
    assert ct.seed() != seed


def test_unseeded_runs_differ():
    code = "import ctensor as ct; print(ct.rand(4).tolist())"
    assert run_code(code) != run_code(code)


@pytest.mark.parametrize(
    ("offset", "value"),
    [
        (8, np.int32(0)),
        (8, np.int32(625)),
        (12, np.int32(0)),
        (16, np.int64(625)),
        (16, np.int64(-1)),
        (16, np.int64(600)),
        (24, np.zeros(624, np.uint64)),
        (5024, np.float64("nan")),
    ],
)
def test_a_corrupt_state_is_refused_and_changes_nothing(offset, value):
    generator = ct.Generator()
    ct.rand(5, generator=generator)
    before = generator.get_state()
    corrupt = before.numpy().copy()
    corrupt[offset : offset + value.nbytes] = list(value.tobytes())
    with pytest.raises(RuntimeError, match="Invalid mt19937 state"):
        generator.set_state(ct.from_numpy(corrupt))
    assert generator.get_state().tolist() == before.tolist()


def test_a_state_of_the_wrong_kind_is_refused():
    with pytest.raises(RuntimeError, match="size 5056"):
        ct.set_rng_state(ct.get_rng_state()[:100])
    with pytest.raises(TypeError, match="uint8"):
        ct.set_rng_state(ct.zeros(5056))
    with pytest.raises(TypeError, match="got list"):
        ct.set_rng_state(ct.get_rng_state().tolist())


def test_threads_that_share_a_generator_draw_each_number_once(stream):
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda _: ct.rand(70001).numpy(), range(8)))
    expected = stream.fractions(8 * 70001, ct.float32)
    assert np.array_equal(np.sort(np.concatenate(parts)), np.sort(expected))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_draw_finds_the_generator_unlocked():
    generator = ct.Generator()
    with generator._lock:
        child = os.fork()
        if child == 0:
            os._exit(generator._lock.locked())
    assert os.waitpid(child, 0)[1] == 0
