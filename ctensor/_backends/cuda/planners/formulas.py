"""The formula of each elementwise kernel, as in cpu/kernels/elementwise_*.cpp."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ctensor import dtypes
from ctensor._backends.cuda import plan
from ctensor._backends.cuda.plan import C_TYPES, Launch, Operand, Request, plans
from ctensor._backends.cuda.planners.elementwise import plan_formula
from ctensor._backends.cuda.planners.layout import operands_of
from ctensor.dtypes import DType

# The 16-bit floats are computed as float32, and converted as they are loaded and stored.
FLOATS = (dtypes.float32, dtypes.float64)
INTEGERS = plan.INTEGERS
BOOLS = (dtypes.bool,)

# These kernels have the formula of their own name: "leaky_relu" has LeakyRelu.
NAMESAKES = {
    FLOATS: """
        div lerp floor ceil round trunc reciprocal sqrt rsqrt
        floor_divide trunc_divide remainder fmod
        exp expm1 log log1p log2 log10 sin cos tan asin acos atan atan2 sinh cosh erf
        tanh tanh_backward sigmoid sigmoid_backward relu_backward leaky_relu leaky_relu_backward
        gelu gelu_backward gelu_tanh gelu_tanh_backward silu silu_backward softplus log_sigmoid
        elu elu_backward hardtanh_backward hardsigmoid hardswish hardswish_backward mish
        huber log_loss log_loss_backward logistic_loss logistic_loss_backward
        copysign nan_to_num hypot exp2 logaddexp logaddexp2 xlogy xlog1py logit asinh acosh atanh
        sinc erfc erfcx erfinv ndtri i0 i0e i1 i1e lgamma digamma trigamma zeta incomplete_gamma
    """,
    FLOATS + INTEGERS: "add mul sub sub_scaled neg abs sign square relu",
    FLOATS + INTEGERS + BOOLS: """
        add_scaled eq ne lt le gt ge maximum minimum clamp where masked_fill
    """,
    INTEGERS + BOOLS: "bitwise_and bitwise_or bitwise_xor",
    INTEGERS: "bitwise_not gcd",
}

OTHERS = [
    ("add", BOOLS, "BitwiseOr"),
    ("mul", BOOLS, "BitwiseAnd"),
    ("sign", BOOLS, "Identity"),
    ("bitwise_not", BOOLS, "LogicalNot"),
    ("addcmul", FLOATS + INTEGERS, "AddCMul"),
    ("addcdiv", FLOATS, "AddCDiv"),
    ("pow", FLOATS, "Pow"),
    ("pow", INTEGERS, "IntegerPow"),
    ("bitwise_left_shift", INTEGERS, "LeftShift"),
    ("bitwise_right_shift", INTEGERS, "RightShift"),
    *((kernel, INTEGERS, "Identity") for kernel in ("floor", "ceil", "round", "trunc")),
]

INTEGER_DIVISIONS = {
    "floor_divide": "IntegerFloorDivide",
    "trunc_divide": "IntegerTruncDivide",
    "remainder": "IntegerRemainder",
    "fmod": "IntegerFmod",
}


def _templates() -> dict[tuple[str, DType], str]:
    namesakes = [
        (kernel, for_dtypes, "".join(map(str.capitalize, kernel.split("_"))))
        for for_dtypes, kernels in NAMESAKES.items()
        for kernel in kernels.split()
    ]
    divisions = [(kernel, INTEGERS, template) for kernel, template in INTEGER_DIVISIONS.items()]
    rows = [*namesakes, *OTHERS, *divisions]
    return {(kernel, dtype): name for kernel, for_dtypes, name in rows for dtype in for_dtypes}


_TEMPLATES = _templates()


def can_fault(kernel: str, dtype: DType) -> bool:
    return kernel in INTEGER_DIVISIONS and dtype in INTEGERS


def formula_of(kernel: str, dtype: DType, operands: Sequence[Operand]) -> str:
    """The C++ type that an elementwise kernel, or a copy, applies to these operands."""
    template = "Identity" if kernel == "copy" else _TEMPLATES[kernel, dtype]
    c_type = "bool" if dtype is dtypes.bool else C_TYPES[dtype]
    if template == "Pow" and operands[2].numel == 1:
        return f"elementwise::PowOfOneExponent<{c_type}>"
    formula = f"formulas::{template}<{c_type}>"
    return f"elementwise::IntegerDivision<{formula}>" if can_fault(kernel, dtype) else formula


def plan_kernel(kernel: str, dtype: DType, operands: Sequence[Operand]) -> Launch:
    return plan_formula(formula_of(kernel, dtype, operands), operands, can_fault(kernel, dtype))


def _plan(kernel: str, request: Request) -> list[Launch]:
    return [plan_kernel(kernel, request.dtype, operands_of(request))]


for _kernel, _dtype in _TEMPLATES:
    plans(_kernel, [_dtype])(functools.partial(_plan, _kernel))
