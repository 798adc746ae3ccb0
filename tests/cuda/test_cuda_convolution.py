"""Convolutions on CUDA, by direct sums and by matrix products."""

import numpy as np
import pytest
from op_samples.convolution_cases import case, check, random_case

import ctensor as ct
import ctensor.nn.functional as F
from ctensor._backends import cuda
from ctensor._backends.cuda import compiler
from ctensor._backends.cuda.plan import PLANNERS, Address, Hardware, Launch, Request, temporary
from ctensor._backends.cuda.planners import convolution, convolution_products

H100 = Hardware(0, "H100", (9, 0), 132, 80 << 30)
KERNELS = ("convolve", "convolve_transposed", "convolve_weight_gradient")


@pytest.fixture(autouse=True)
def fresh_plans():
    cuda.backend_for(0).plans.clear()
    yield
    cuda.backend_for(0).plans.clear()


@pytest.fixture
def by_products(monkeypatch):
    monkeypatch.setattr(convolution, "SMALL_WORK", 0)


def check_random_cases(dtype):
    if dtype is ct.bool:
        pytest.skip("bools have no convolution")
    rng = np.random.default_rng(0)
    for _ in range(12):
        check(random_case(rng), dtype, "cuda")


def test_direct_sums(dtype):
    check_random_cases(dtype)


def test_products(by_products, dtype):
    check_random_cases(dtype)


@pytest.mark.parametrize("channels", [128, 129])
def test_a_small_problem_with_long_sums(channels):
    check(case((2, channels, 6), (5, channels, 4)), ct.float32, "cuda")


@pytest.mark.parametrize("length", [8191, 8192, 20_001])
def test_a_long_sum_for_few_weights_is_cut_into_runs(length, float_dtype):
    check(case((1, 2, length), (2, 1, 3), 1, 1, 1, 2), float_dtype, "cuda")


@pytest.mark.parametrize("groups", [1, 2])
def test_pointwise_filters(by_products, groups):
    check(case((3, 6, 4, 5), (10, 6 // groups, 1, 1), groups=groups), ct.float32, "cuda")


@pytest.mark.parametrize("nbytes", [1, 3000, 5000, 10_000])
def test_chunks_of_channels_and_of_images(by_products, monkeypatch, nbytes):
    monkeypatch.setattr(convolution_products, "CHUNK_BYTES", nbytes)
    check(case((5, 6, 5, 7), (10, 3, 3, 3), (1, 2), 1, 1, 2), ct.float32, "cuda")


@pytest.mark.parametrize("filters", [4, 5])
def test_a_reach_beyond_32_bits(by_products, filters):
    check(case((2, 2, 4), (filters, 2, 3), 1, 2**31 - 1, 2**31 - 1), ct.float32, "cuda")


def test_strided_and_misaligned_operands(by_products):
    ct.manual_seed(0)
    image, weight = ct.randn(2, 3, 6, 12), ct.randn(1 + 5 * 3 * 2 * 2)

    def features(device):
        filters = weight.to(device)[1:].view(5, 3, 2, 2)
        return F.conv2d(image.to(device)[..., ::2], filters, weight.to(device)[1:11:2])

    assert ct.allclose(features("cuda").cpu(), features("cpu"), atol=1e-5)


def planned(kernel, problem):
    image, weight, features = (temporary(ct.float32, shape) for shape in problem[:3])
    orders = (features, image, weight), (image, features, weight), (weight, image, features)
    stride, padding, dilation, groups = problem.settings
    params = (groups, 1, *stride, 0, *padding, 1, *dilation)
    operands = (*orders[KERNELS.index(kernel)], None)
    planner, _ = PLANNERS[kernel, ct.float32]
    steps = planner(Request(ct.float32, operands, params, H100))
    used = {word.base for step in steps for word in step.arguments if isinstance(word, Address)}
    return steps, used - {x.data.base for x in operands[:3]}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("groups", [1, 64])
def test_sizes_beyond_32_bits_fit_a_launch_and_need_little_scratch(kernel, groups):
    problem = case((40, 64, 1024, 1024), (64, 64 // groups, 3, 3), 1, 1, 1, groups)
    steps, scratch = planned(kernel, problem)
    own = [step for step in steps if isinstance(step, Launch) and "convolution::" in step.kernel]
    assert "uint64_t" in own[0].kernel and compiler.compiled(own[0].kernel, (9, 0)).cubin
    assert all(step.grid[0] < 2**31 and max(step.grid[1:], default=1) < 2**16 for step in own)
    assert max((block.nbytes for block in scratch), default=0) <= convolution_products.CHUNK_BYTES
