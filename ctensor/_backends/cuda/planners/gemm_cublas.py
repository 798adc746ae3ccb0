"""Matrix products by cuBLAS, with copies of whatever it cannot address."""

from __future__ import annotations

import functools

from ctensor._backends.cuda import cublas
from ctensor._backends.cuda.plan import Hardware, LibraryCall, Operand, Step, Word, temporary
from ctensor._backends.cuda.planners.copy import plan_copy
from ctensor._backends.cuda.planners.layout import batch_of, merged_dims
from ctensor._backends.cuda.planners.product import Product, broadcast, transposed


def plan_cublas(product: Product, hardware: Hardware) -> list[Step]:
    result, a, b, bias, alpha, beta = product
    if _row_pitch(result) is None and _row_pitch(transposed(result)) is not None:
        result, a, b = transposed(result), transposed(b), transposed(a)
        bias = None if bias is None else transposed(bias)
    count, m, n, k = product._replace(result=result, a=a).sizes

    steps: list[Step] = []
    operands: list[Word] = []
    # cuBLAS is column-major, so it sees our matrices transposed, and b @ a is the transposed product.
    for operand in (b, a):
        words = _words_of(operand)
        if words is None:
            copy, source = _room_for(operand)
            steps += plan_copy(copy, source, hardware)
            words = _words_of(broadcast(copy, operand.shape))
        assert words is not None
        operands += words

    in_place = _row_pitch(result) is not None and _batch_stride(result) is not None
    target = result if in_place else temporary(result.dtype, result.shape)
    if bias is None:
        beta = 0.0
    elif bias != target:
        steps += plan_copy(target, bias, hardware)
    output = _words_of(target)
    assert output is not None
    function = functools.partial(cublas.gemm, hardware.index, result.dtype)
    steps.append(LibraryCall(function, [count, n, m, k, alpha, beta, *operands, *output[1:]]))
    return steps if in_place else steps + plan_copy(result, target, hardware)


def _row_pitch(x: Operand) -> int | None:
    """The distance between rows, if they are dense and do not overlap."""
    (rows, columns), (row_stride, column_stride) = x.shape[-2:], x.strides[-2:]
    pitch = columns if rows == 1 else row_stride
    return pitch if pitch >= columns and (columns == 1 or column_stride == 1) else None


def _batch_stride(x: Operand) -> int | None:
    """The distance between matrices, if it is always the same."""
    dims = merged_dims([batch_of(x)], reorder=False)
    if len(dims) > 1:
        return None
    return dims[0].strides[0] if dims[0].size > 1 else 0


def _words_of(x: Operand) -> list[Word] | None:
    """Its operation, address, leading dimension and batch stride, if cuBLAS can address it."""
    stride = _batch_stride(x)
    for operation, view in ((cublas.AS_IT_IS, x), (cublas.TRANSPOSED, transposed(x))):
        pitch = _row_pitch(view)
        if pitch is not None and stride is not None:
            return [operation, x.data, pitch, stride]
    return None


def _room_for(x: Operand) -> tuple[Operand, Operand]:
    """Where to copy `x`, and what of it: one matrix is enough if the whole batch shares it."""
    if _batch_stride(x) == 0:
        x = x._replace(shape=x.shape[-2:], strides=x.strides[-2:])
    return temporary(x.dtype, x.shape), x
