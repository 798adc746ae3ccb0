"""Convolutions: direct sums for small problems and narrow groups, else matrix products."""

from __future__ import annotations

from ctensor._backends.cuda.plan import (
    FLOATS,
    INTEGERS,
    Address,
    Launch,
    Operand,
    Request,
    Scratch,
    Step,
    blocks_for,
    plans,
)
from ctensor._backends.cuda.planners import convolution_products as products
from ctensor._backends.cuda.planners.convolution_problem import (
    THREADS,
    Problem,
    divisors,
    thread_for_each,
)
from ctensor._backends.cuda.planners.layout import operands_of

# With so few filters in a group, writing and reading the columns costs more than the products save.
FEW_FILTERS = 4
# So many multiply-adds take about as long in one direct launch as the host takes to start several.
SMALL_WORK = 2**23
# That holds only while no one thread has a longer sum than this.
SHORT_SUM = 512
# The sum for a weight is cut into runs until a multiprocessor has this many blocks.
BLOCKS_PER_MULTIPROCESSOR = 8
SHORTEST_RUN = 16 * THREADS

PARAMS = range(10)


def _problem(request: Request, image: Operand, weight: Operand, features: Operand) -> Problem:
    bias, (groups, *settings) = request.operands[3], request.params
    return Problem(image, weight, features, bias, groups, tuple(settings), request.hardware)


def _suits_direct_sums(problem: Problem) -> bool:
    work = problem.features.numel * problem.channels * problem.taps
    longest_sum = max(problem.channels, problem.filters) * problem.taps
    return problem.filters <= FEW_FILTERS or (work <= SMALL_WORK and longest_sum <= SHORT_SUM)


def _shape_words(problem: Problem, bits: int) -> list[int]:
    groups = divisors(bits, problem.groups, problem.channels, problem.filters)
    return [*problem.geometry(bits), *groups]


def _direct(problem: Problem, out: Operand, source: Operand, forward: str) -> list[Step]:
    bits, bias = problem.index_bits(), problem.bias.data if problem.bias else 0
    pointers = [out.data, source.data, problem.weight.data, bias]
    kernel = f"direct<{out.c_type}, uint{bits}_t, {forward}>"
    return [
        thread_for_each(out.numel, kernel, [*pointers, out.numel, *_shape_words(problem, bits)])
    ]


def _direct_weight(problem: Problem) -> list[Step]:
    out, bits = problem.weight, problem.index_bits()
    count = problem.image.shape[0] * problem.positions
    wanted_blocks = BLOCKS_PER_MULTIPROCESSOR * problem.hardware.multiprocessors
    runs = max(min(blocks_for(wanted_blocks, out.numel), count // SHORTEST_RUN), 1)
    sums = Address(Scratch(runs * out.numel * max(out.dtype.itemsize, 4))) if runs > 1 else 0
    pointers = [out.data, sums, problem.image.data, problem.features.data]
    kernel = f"convolution::direct_weight<{out.c_type}, uint{bits}_t>"
    arguments = [*pointers, count, *_shape_words(problem, bits)]
    add_runs = thread_for_each(
        out.numel, f"add_runs<{out.c_type}>", [out.data, sums, out.numel, runs]
    )
    steps: list[Step] = [Launch(kernel, (out.numel, runs), (THREADS,), arguments)]
    return [*steps, add_runs] if runs > 1 else steps


@plans("convolve", FLOATS + INTEGERS, PARAMS)
def _plan_features(request: Request) -> list[Step]:
    features, image, weight, _ = operands_of(request)
    problem = _problem(request, image, weight, features)
    if _suits_direct_sums(problem):
        return _direct(problem, features, image, "true")
    return products.plan_features(problem)


@plans("convolve_transposed", FLOATS + INTEGERS, PARAMS)
def _plan_image(request: Request) -> list[Step]:
    image, features, weight, _ = operands_of(request)
    problem = _problem(request, image, weight, features)
    if _suits_direct_sums(problem):
        return _direct(problem, image, features, "false")
    return products.plan_image(problem)


@plans("convolve_weight_gradient", FLOATS + INTEGERS, PARAMS)
def _plan_weight(request: Request) -> list[Step]:
    weight, image, features, _ = operands_of(request)
    problem = _problem(request, image, weight, features)
    return _direct_weight(problem) if _suits_direct_sums(problem) else products.plan_weight(problem)
