"""Random numbers on CUDA: exactly against Philox in NumPy, and by their statistics."""

import copy
import itertools
import math
import pickle
import struct
import subprocess
import sys

import numpy as np
import pytest

import ctensor as ct
from ctensor._backends.cuda import compiler
from ctensor._backends.cuda.plan import PLANNERS, Hardware, Request, temporary
from ctensor.utils.checkpoint import checkpoint

# Both need all 64 bits, and the offset's low half is about to carry.
SEED, OFFSET = 0xFEDCBA9876543210, 0x80000001FFFFFFFC
FLOATS = [ct.float16, ct.bfloat16, ct.float32, ct.float64]


def philox(counter, key):
    words, low = [np.asarray(word, np.uint64) for word in counter], np.uint64(2**32 - 1)
    for round in range(10):
        first, second = words[0] * np.uint64(0xD2511F53), words[2] * np.uint64(0xCD9E8D57)
        keys = [(key[0] + round * 0x9E3779B9) % 2**32, (key[1] + round * 0xBB67AE85) % 2**32]
        words = [
            second >> 32 ^ words[1] ^ np.uint64(keys[0]),
            second & low,
            first >> 32 ^ words[3] ^ np.uint64(keys[1]),
            first & low,
        ]
    return np.stack(np.broadcast_arrays(*words), axis=-1).astype(np.uint32)


def blocks(count, position=0):
    """Four words from each of `count` streams."""
    streams = np.arange(count, dtype=np.uint64) + np.uint64(OFFSET)
    return philox([streams % 2**32, streams >> 32, position, 0], [SEED % 2**32, SEED >> 32])


def bits(count, width=32):
    return blocks(count).view(f"uint{width}").ravel()[:count]


def state(seed, offset):
    return ct.tensor(list(struct.pack("=QQ", seed, offset)), dtype=ct.uint8)


def empty(count, dtype=ct.float32):
    return ct.empty(count, dtype=dtype, device="cuda")


def values(tensor):
    return tensor.cpu().double().numpy()


@pytest.fixture(autouse=True)
def seeded():
    ct.cuda.set_rng_state(state(SEED, OFFSET))


@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [
        ([0] * 4, [0] * 2, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ([2**32 - 1] * 4, [2**32 - 1] * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_the_reference_gives_the_known_answers_of_random123(counter, key, answer):
    assert " ".join(f"{word:08x}" for word in philox(counter, key)) == answer


@pytest.mark.parametrize("count", [1, 1027, 150_001])
def test_all_64_bits_are_philox_whatever_the_grid(count):
    drawn = empty(count, ct.int64).random_(-(2**63), None)
    assert np.array_equal(drawn.cpu().numpy().view(np.uint64), bits(count, 64))
    offset = OFFSET + 4 * math.ceil(count / 4)
    assert ct.cuda.get_rng_state().tolist() == state(SEED, offset).tolist()


@pytest.mark.parametrize("start", [0, 1])
def test_uniform_is_exact_at_any_alignment(start):
    whole = empty(1030).zero_()
    whole[start : start + 1027].uniform_()
    expected = np.pad((bits(1027) >> 8) * 2.0**-24, (start, 3 - start))
    assert np.array_equal(values(whole), expected)


def test_uniform_float64_has_53_bits_and_fills_gaps_in_order():
    drawn = empty(200, ct.float64)[::2].uniform_()
    assert np.array_equal(values(drawn), (bits(100, 64) >> 11) * 2.0**-53)


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_never_reaches_its_upper_bound(dtype):
    step = ct.finfo(dtype).eps
    drawn = values(empty(4000, dtype).uniform_(1, 1 + 4 * step))
    assert set(drawn) == {1 + i * step for i in range(4)}


def assert_follows(drawn, cdf):
    """Kolmogorov and Smirnov's test, at the level of one in a thousand."""
    distance = np.abs(cdf(np.sort(drawn)) - (np.arange(len(drawn)) + 0.5) / len(drawn)).max()
    assert distance < 1.95 / math.sqrt(len(drawn))
    for lag in (1, 2, 4):
        assert abs(np.corrcoef(drawn[lag:], drawn[:-lag])[0, 1]) < 4 / math.sqrt(len(drawn))


@pytest.mark.parametrize("dtype", FLOATS)
def test_distributions(dtype):
    x = empty(20001, dtype)
    erf = np.vectorize(math.erf)
    assert_follows(values(x.uniform_(-3, 5)), lambda v: (v + 3) / 8)
    assert_follows(values(x.normal_(1, 2)), lambda v: (1 + erf((v - 1) / 2 / math.sqrt(2))) / 2)
    assert_follows(values(x.exponential_(3)), lambda v: 1 - np.exp(-3 * v))


def test_normal_is_box_muller():
    words = bits(1000).reshape(-1, 2).astype(np.float64)
    radius = np.sqrt(-2 * np.log((words[:, :1] + 0.5) / 2**32))
    expected = radius * np.cos(2 * np.pi * words[:, 1:] / 2**32 - [0, np.pi / 2])
    np.testing.assert_allclose(values(ct.randn(1000, device="cuda")), expected.ravel(), atol=1e-5)


def test_bernoulli(dtype):
    x = empty(1001, dtype)
    assert np.array_equal(values(x.bernoulli_(0.25)), bits(1001) < 2**30)
    assert values(x.bernoulli_(1)).all() and not values(x.bernoulli_(0)).any()


def test_integers(dtype):
    low, span = (0, 2) if dtype is ct.bool else (3, 100)
    expected = [low + (int(word) * span >> 64) for word in bits(501, 64)]
    assert values(empty(501, dtype).random_(low, low + span)).tolist() == expected


def test_a_biased_draw_is_replaced_from_further_along_its_stream():
    span, expected = 3 * 2**62, []
    for stream in np.hstack([blocks(200, position) for position in range(10)]).view(np.uint64):
        products = (int(word) * span for word in stream)
        expected += [(x >> 64) - 2**63 for x in products if x % 2**64 >= 2**64 % span][:2]
    assert empty(400, ct.int64).random_(-(2**63), 2**62).tolist() == expected


def test_integers_that_round_stay_in_range():
    drawn = values(empty(2000, ct.float16).random_(4097, 4120))
    assert drawn.min() >= 4097 and drawn.max() < 4120


@pytest.mark.parametrize("count", [0, 1, 300, 5001])
def test_randperm_sorts_random_keys(count):
    keys = bits(count, 64).view(np.int64)
    assert ct.randperm(count, device="cuda").tolist() == keys.argsort().tolist()


def test_every_permutation_is_as_likely():
    drawn = [tuple(ct.randperm(3, device="cuda").tolist()) for _ in range(600)]
    counts = np.array([drawn.count(order) for order in itertools.permutations(range(3))])
    assert ((counts - 100) ** 2 / 100).sum() < 20.5  # chi-squared, at one in a thousand


def test_generators_are_copied_and_independent():
    generator = ct.Generator("cuda").manual_seed(-1)
    assert generator.device == ct.device("cuda") and generator.initial_seed() == 2**64 - 1
    first = empty(5).uniform_(generator=generator).tolist()
    twins = [
        pickle.loads(pickle.dumps(generator)),
        copy.deepcopy(generator),
        generator.clone_state(),
        ct.Generator("cuda:0").set_state(generator.get_state()),
    ]
    second = empty(5).uniform_(generator=generator).tolist()
    assert not set(first) & set(second)
    assert all(empty(5).uniform_(generator=twin).tolist() == second for twin in twins)
    assert ct.cuda.get_rng_state().tolist() == state(SEED, OFFSET).tolist()


def test_refusals():
    with pytest.raises(RuntimeError, match="'cuda' device type for generator but found 'cpu'"):
        empty(3).normal_(generator=ct.Generator())
    with pytest.raises(RuntimeError, match="'cpu' device type for generator but found 'cuda'"):
        ct.rand(3, generator=ct.Generator("cuda"))
    with pytest.raises(RuntimeError, match="size 16, but its size is 5056"):
        ct.cuda.set_rng_state(ct.get_rng_state())
    with pytest.raises(RuntimeError, match="no device cuda:99"):
        ct.cuda.get_rng_state(99)
    with pytest.raises(ValueError, match="Expected a cuda device"):
        ct.cuda.get_rng_state("cpu")


def seeds():
    return [struct.unpack("=QQ", bytes(x.tolist()))[0] for x in ct.cuda.get_rng_state_all()]


def test_seeding():
    others = ct.cuda.device_count() - 1
    ct.manual_seed(5)
    saved = ct.cuda.get_rng_state_all()
    drawn = [ct.rand(4, device=index).tolist() for index in range(others + 1)]
    assert drawn == [drawn[0]] * (others + 1)
    ct.cuda.manual_seed(6)
    assert seeds() == [6] + [5] * others and ct.cuda.initial_seed() == 6
    ct.cuda.manual_seed_all(7)
    ct.cuda.seed()
    assert seeds()[0] != 7 and seeds()[1:] == [7] * others
    ct.cuda.seed_all()
    assert len(set(seeds()) - {7}) == 1 and ct.initial_seed() == 5
    assert [ct.seed()] * (others + 1) == seeds()
    ct.cuda.set_rng_state_all(saved)
    assert ct.rand(4, device="cuda").tolist() == drawn[0]


def test_seeding_is_remembered_without_starting_the_driver():
    script = """
import sys, ctensor as ct
ct.manual_seed(1), ct.cuda.seed(), ct.cuda.seed_all(), ct.cuda.manual_seed_all(2), ct.Generator("cuda")
assert "pycuda" not in sys.modules
assert ct.cuda.get_rng_state_all()[-1].tolist() == [2] + [0] * 15
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("drawn_before", [False, True])
def test_a_checkpoint_replays_dropout(monkeypatch, reentrant, drawn_before):
    if not drawn_before:
        monkeypatch.setattr(ct._generator.cuda_defaults, "made", {})
    x = ct.ones(64, device="cuda", requires_grad=True)
    y = checkpoint(ct.nn.functional.dropout, x, use_reentrant=reentrant)
    empty(8).uniform_()
    before = ct.cuda.get_rng_state().tolist()
    y.backward(ct.ones_like(y))
    assert x.grad.tolist() == y.tolist() and set(y.tolist()) == {0, 2}
    assert ct.cuda.get_rng_state().tolist() == before


def test_vmap_repeats_the_same_numbers():
    rows = ct.func.vmap(ct.rand_like, randomness="same")(ct.empty(2, 5, device="cuda")).tolist()
    assert rows[0] == rows[1]


@pytest.mark.parametrize(("kernel", "dtype"), [("bernoulli", ct.bool), ("randperm", ct.int64)])
def test_sizes_beyond_32_bits_fit_a_launch(kernel, dtype):
    planner, _ = PLANNERS[kernel, dtype]
    hardware = Hardware(0, "H100", (9, 0), 132, 80 << 30)
    for step in planner(Request(dtype, [temporary(dtype, [2**32 + 1])], (), hardware)):
        assert 2**32 + 1 in step.arguments and step.grid[0] < 2**31 and step.block[0] <= 1024
        assert compiler.compiled(step.kernel, (9, 0)).cubin
