"""What a tensor says about itself."""

from __future__ import annotations

import math
import operator
from typing import Any

from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.jit._tracing.diversion import Function
from ctensor.jit._tracing.numbers import traced_shape
from ctensor.jit._tracing.stand_ins.table import Handler, replace, replace_attribute
from ctensor.jit._tracing.tracer import Tracer


def _question(kind: str) -> Handler:
    def ask(tracer: Tracer, original: Function, *args: Any) -> Any:
        return tracer.compute(kind, args, tracer.run(original, args, {}))

    return ask


def _rank(tracer: Tracer, original: Function, tensor: Tensor) -> int:
    return operator.index(_question("aten::dim")(tracer, original, tensor))


def _size(tracer: Tracer, original: Function, tensor: Tensor, dim: int | None = None) -> Any:
    if dim is None:
        return traced_shape(map(tensor.size, range(tensor.ndim)))
    return _question("aten::size")(tracer, original, tensor, dim)


def _length(tracer: Tracer, original: Function, tensor: Tensor) -> int:
    return operator.index(_question("aten::len")(tracer, original, tensor))


def _read_value(tracer: Tracer, original: Function, tensor: Tensor) -> Any:
    tracer.warn_of_reading()
    return tracer.run(original, [tensor], {})


for _name, _handler in {
    "__len__": _length,
    "__repr__": lambda tracer, original, *args: tracer.run(original, args, {}),
    "dim": _rank,
    "item": _read_value,
    "ndimension": _rank,
    "nelement": _question("aten::numel"),
    "numel": _question("aten::numel"),
    "size": _size,
    "tolist": _read_value,
}.items():
    replace(Tensor, _name, _handler)
replace(Size, "__new__", lambda _, __, cls, sizes=(): traced_shape(sizes))
replace(Size, "numel", lambda _, __, shape: math.prod(shape))
replace_attribute("shape", _size)
replace_attribute("ndim", _rank)
replace_attribute("dtype", _question("method::dtype"))
replace_attribute("device", _question("prim::device"))
replace_attribute(
    "requires_grad",
    _question("prim::requires_grad"),
    lambda _, __, tensor, wanted: tensor.requires_grad_(wanted),
)
