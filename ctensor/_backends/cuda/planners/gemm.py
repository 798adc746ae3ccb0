"""Matrix products: the choice between cuBLAS and our own kernels."""

from __future__ import annotations

import math

from ctensor._backends.cuda import cublas
from ctensor._backends.cuda.plan import (
    FLOATS,
    INTEGERS,
    Hardware,
    Integer,
    Operand,
    Real,
    Request,
    Step,
    plans,
)
from ctensor._backends.cuda.planners.gemm_cublas import plan_cublas
from ctensor._backends.cuda.planners.gemm_own import plan_own
from ctensor._backends.cuda.planners.product import Factor, product_of
from ctensor.dtypes import DType

# So many multiply-adds take about as long in one launch of ours as the host takes to call cuBLAS.
SMALL_WORK = 2**23


@plans("gemm", FLOATS + INTEGERS)
def _plan(request: Request) -> list[Step]:
    result, a, b, bias = request.operands
    assert result is not None and a is not None and b is not None
    param = Real if request.dtype.is_floating_point else Integer
    return plan_gemm(request.dtype, result, a, b, bias, param(0), param(1), request.hardware)


def plan_gemm(
    dtype: DType,
    result: Operand,
    a: Operand,
    b: Operand,
    bias: Operand | None,
    alpha: Factor,
    beta: Factor,
    hardware: Hardware,
) -> list[Step]:
    """`result = alpha * a @ b + beta * bias`, for operands of `dtype` with any strides.

    The batch dims of `a` and `b`, and all of `bias`, broadcast. The bias may be `result` itself, and
    is not read if `beta` is zero. A factor is a number, or else a parameter of the call: a `Real`
    for the floats and an `Integer` for the rest.
    """
    if result.numel == 0:
        return []
    if a.shape[-1] == 0:
        alpha = 1  # an infinite alpha has no terms to scale
    product = product_of(result, a, b, bias, _as_word(alpha, dtype), _as_word(beta, dtype))
    own = plan_own(product, hardware)
    is_small = len(own) == 1 and math.prod(product.sizes) <= SMALL_WORK
    if is_small or not dtype.is_floating_point or not cublas.serves(dtype, hardware):
        return own
    return plan_cublas(product, hardware)


def _as_word(factor: Factor, dtype: DType) -> Factor:
    if isinstance(factor, (Real, Integer)):
        return factor
    return float(factor) if dtype.is_floating_point else int(factor)
