"""A batch of matrix products, reduced to the fewest dims that describe it."""

from __future__ import annotations

import math
from typing import NamedTuple

from ctensor._backends.cuda.plan import Integer, Operand, Real
from ctensor._backends.cuda.planners.layout import batch_of, merged_dims

Factor = float | Real | Integer


class Product(NamedTuple):
    """`result = alpha * a @ b + beta * bias`.

    The operands have the same batch dims, at least one, and the bias has the result's shape.
    """

    result: Operand
    a: Operand
    b: Operand
    bias: Operand | None
    alpha: Factor
    beta: Factor

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """How many products there are, and their m, n and k."""
        *batch, m, n = self.result.shape
        return math.prod(batch), m, n, self.a.shape[-1]


def broadcast(operand: Operand, shape: tuple[int, ...]) -> Operand:
    own = [0 if n == 1 else step for n, step in zip(operand.shape, operand.strides, strict=True)]
    return operand._replace(shape=shape, strides=(0,) * (len(shape) - len(own)) + tuple(own))


def transposed(x: Operand) -> Operand:
    return x._replace(
        shape=x.shape[:-2] + x.shape[:-3:-1], strides=x.strides[:-2] + x.strides[:-3:-1]
    )


def product_of(
    result: Operand, a: Operand, b: Operand, bias: Operand | None, alpha: Factor, beta: Factor
) -> Product:
    """Batch dims merge where they can. One that only stacks rows on the same `b` joins the rows."""
    *batch, m, n = result.shape
    k = a.shape[-1]
    shapes = [(m, n), (m, k), (k, n), (m, n)]
    given = [result, a, b, result if bias is None else bias]
    operands = [broadcast(x, (*batch, *shape)) for x, shape in zip(given, shapes, strict=True)]

    dims = merged_dims([batch_of(x) for x in operands])
    row_strides = [x.strides[-2] for x in operands]
    stacked = (m * row_strides[0], m * row_strides[1], 0, m * row_strides[3])
    if dims[0].strides[2] == 0 and (m == 1 or dims[0].strides == stacked):
        size, strides = dims.pop(0)
        if m == 1:
            row_strides = [strides[0], strides[1], row_strides[2], strides[3]]
        m *= size

    batch_shape = tuple(dim.size for dim in reversed(dims)) or (1,)
    folded = []
    for place, (x, shape) in enumerate(
        zip(operands, [(m, n), (m, k), (k, n), (m, n)], strict=True)
    ):
        batch_strides = tuple(dim.strides[place] for dim in reversed(dims)) or (0,)
        strides = (*batch_strides, row_strides[place], x.strides[-1])
        folded.append(x._replace(shape=batch_shape + shape, strides=strides))
    return Product(
        folded[0], folded[1], folded[2], None if bias is None else folded[3], alpha, beta
    )
