"""Convolutions as matrix products with the images' columns, a chunk of bounded size at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ctensor._backends.cuda.plan import (
    Launch,
    Operand,
    Step,
    Word,
    blocks_for,
    temporary,
)
from ctensor._backends.cuda.planners.convolution_problem import Problem, divisors, thread_for_each
from ctensor._backends.cuda.planners.copy import plan_copy
from ctensor._backends.cuda.planners.gemm import plan_gemm
from ctensor._backends.cuda.planners.layout import as_bits, view_of
from ctensor._backends.cuda.planners.product import transposed

# The columns and the regrouped features each take about so much scratch memory at most.
CHUNK_BYTES = 256 << 20


def _multiply(
    problem: Problem, result: Operand, a: Operand, b: Operand, added: Operand | None = None
) -> list[Step]:
    return plan_gemm(result.dtype, result, a, b, added, 1, 1, problem.hardware)


class Chunk(NamedTuple):
    """Some images, and some channels of every group, as batches of one matrix for each group."""

    problem: Problem
    images: range
    channels: range
    columns: Operand  # (groups, channels * taps, images * positions)
    features: Operand  # (groups, filters, images * positions)

    @property
    def weight(self) -> Operand:
        problem, terms = self.problem, self.problem.channels * self.problem.taps
        shape = (problem.groups, problem.filters, self.columns.shape[1])
        strides = (problem.filters * terms, terms, 1)
        return view_of(problem.weight, shape, strides, self.channels.start * problem.taps)

    def regroup(self, to_matrices: bool) -> list[Step]:
        """Copy between the features and their matrices, which for one image are the same."""
        if len(self.images) == 1:
            return []
        rows, positions = self.problem.features.shape[1], self.problem.positions
        shape = (len(self.images), rows, positions)
        plain = view_of(self.problem.features, shape, None, self.images.start * rows * positions)
        matrices = view_of(self.features, shape, (positions, len(self.images) * positions, 1))
        target, source = (matrices, plain) if to_matrices else (plain, matrices)
        return [*plan_copy(target, source, self.problem.hardware)]

    def unfold(self) -> Launch:
        pointers: list[Word] = [self.columns.data, self._image()]
        return self._launch("unfold", as_bits(self.columns), pointers, self.problem.positions)

    def fold(self) -> Launch:
        bias = self.problem.bias
        first_bias = view_of(bias, (1,), None, self.channels.start).data if bias else 0
        pointers = [self._image(), self.columns.data, first_bias]
        return self._launch("fold", self.columns, pointers, self.problem.plane)

    def _image(self) -> Word:
        planes = self.images.start * self.problem.image.shape[1] + self.channels.start
        return view_of(self.problem.image, (1,), None, planes * self.problem.plane).data

    def _launch(self, kernel: str, like: Operand, pointers: list[Word], plane: int) -> Launch:
        problem, bits = self.problem, self.problem.index_bits(self.columns.numel)
        count = problem.groups * len(self.channels) * len(self.images) * plane
        chunk = divisors(bits, len(self.images), len(self.channels))
        chunk += [problem.channels, problem.image.shape[1]]
        arguments = [*pointers, count, *problem.geometry(bits), *chunk]
        return thread_for_each(count, f"{kernel}<{like.c_type}, uint{bits}_t>", arguments)


def _even_ranges(count: int, most: int) -> list[range]:
    size = blocks_for(count, blocks_for(count, max(most, 1)))
    return [range(first, min(first + size, count)) for first in range(0, count, size)]


def _chunks(problem: Problem) -> Iterator[Chunk]:
    """Channels are cut only if the columns of one image would be too large."""
    groups, filters, taps = problem.groups, problem.filters, problem.taps
    dtype, positions = problem.image.dtype, problem.positions
    rows = CHUNK_BYTES // (dtype.itemsize * groups * positions)
    channel_ranges = _even_ranges(problem.channels, rows // taps)
    image_ranges = _even_ranges(
        problem.image.shape[0], rows // max(problem.channels * taps, filters)
    )
    width = len(image_ranges[0]) * positions
    column_room = temporary(dtype, (groups, len(channel_ranges[0]) * taps, width))
    feature_room = temporary(dtype, (groups, filters, width))
    for images in image_ranges:
        shape = (groups, filters, len(images) * positions)
        own = view_of(problem.features, shape, None, images.start * groups * filters * positions)
        features = own if len(images) == 1 else view_of(feature_room, shape)
        for channels in channel_ranges:
            columns = view_of(column_room, (groups, len(channels) * taps, shape[2]))
            yield Chunk(problem, images, channels, columns, features)


def _is_pointwise(problem: Problem) -> bool:
    """Whether each image is its own matrix of columns."""
    return problem.groups == 1 and all(
        (positions, taps, stride, padding) == (size, 1, 1, 0)
        for size, positions, taps, stride, padding, _ in problem.axes()
    )


def _plan_pointwise(
    problem: Problem, out: Operand, source: Operand, transposes: bool
) -> list[Step]:
    out, source = (view_of(x, (*x.shape[:2], problem.plane)) for x in (out, source))
    weight = view_of(problem.weight, (1, problem.filters, problem.channels))
    bias = problem.bias and view_of(problem.bias, (out.shape[1], 1))
    return _multiply(problem, out, transposed(weight) if transposes else weight, source, bias)


def plan_features(problem: Problem) -> list[Step]:
    if _is_pointwise(problem):
        return _plan_pointwise(problem, problem.features, problem.image, transposes=False)
    bias = problem.bias and view_of(problem.bias, (problem.groups, problem.filters, 1))
    steps: list[Step] = []
    for chunk in _chunks(problem):
        added = chunk.features if chunk.channels.start else bias
        steps.append(chunk.unfold())
        steps += _multiply(problem, chunk.features, chunk.weight, chunk.columns, added)
        steps += chunk.regroup(to_matrices=False)
    return steps


def plan_image(problem: Problem) -> list[Step]:
    if _is_pointwise(problem):
        return _plan_pointwise(problem, problem.image, problem.features, transposes=True)
    steps: list[Step] = []
    for chunk in _chunks(problem):
        steps += chunk.regroup(to_matrices=True)
        steps += _multiply(problem, chunk.columns, transposed(chunk.weight), chunk.features)
        steps.append(chunk.fold())
    return steps


def plan_weight(problem: Problem) -> list[Step]:
    steps: list[Step] = []
    for chunk in _chunks(problem):
        added = chunk.weight if chunk.images.start else None
        steps += [*chunk.regroup(to_matrices=True), chunk.unfold()]
        steps += _multiply(problem, chunk.weight, chunk.features, transposed(chunk.columns), added)
    return steps
