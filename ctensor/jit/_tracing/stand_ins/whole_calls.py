"""Functions and methods whose call becomes one node."""

from __future__ import annotations

from typing import Any

from ctensor import _dispatch, _trees, dtypes, ops
from ctensor._construct import from_data
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.jit._operators import calls
from ctensor.jit._tracing.diversion import Function
from ctensor.jit._tracing.mode import untraced
from ctensor.jit._tracing.numbers import TracedNumber
from ctensor.jit._tracing.stand_ins.table import Handler, divert, replace
from ctensor.jit._tracing.tracer import Keywords, Tracer
from ctensor.nn.modules.rnn import RNNBase
from ctensor.nn.modules.rnn_cells import RNNCellBase
from ctensor.ops import legacy


def _stand_in_for(kind: str, handler: Handler) -> None:
    if kind.startswith("method::"):
        replace(Tensor, kind.removeprefix("method::"), handler)
    else:
        divert(calls.CALLS[kind], handler)


def _whole(kind: str) -> Handler:
    always_writes = kind.endswith("_") and not kind.endswith("__")
    code = getattr(calls.CALLS[kind], "__code__", None)
    parameters = code.co_varnames[: code.co_argcount] if code else ()

    def record(tracer: Tracer, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(parameters, args, strict=False)) | kwargs
        writes = always_writes or bool(given.get("inplace")) or given.get("out") is not None
        return tracer.call(kind, original, args, kwargs, writes)

    return record


@untraced()
def _record_made(tracer: Tracer, kind: str, args: Any, kwargs: Keywords, made: Tensor) -> Any:
    """The node states the options, so that it does not depend on defaults or on a guard."""
    device = made.device if kwargs.get("device") is None else kwargs["device"]
    keywords = {name: value for name, value in kwargs.items() if name != "options"}
    keywords |= {"dtype": made.dtype, "device": device, "requires_grad": made.requires_grad}
    writes = kwargs.get("out") is not None
    return tracer.record(kind, tracer.inputs_for(args, keywords), keywords, made, writes)


def _factory(kind: str) -> Handler:
    def record(tracer: Tracer, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return _record_made(tracer, kind, args, kwargs, tracer.run(original, args, kwargs))

    return record


def _is_traced(data: Any) -> bool:
    return any(isinstance(leaf, (Tensor, TracedNumber, Size)) for leaf in _trees.leaves(data))


def _constructor(kind: str) -> Handler:
    """Python's own numbers become one constant, and not a node each."""

    def record(tracer: Tracer, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        if _is_traced((args, kwargs)):
            return tracer.call(kind, original, args, kwargs)
        made = tracer.run(original, args, kwargs)
        with untraced():
            tracer.add_constant(constant := made.detach().to("cpu", copy=True))
        keywords = {"device": kwargs.get("device")}
        return _record_made(tracer, "function::tensor", [constant], keywords, made)

    return record


def _new_tensor(tracer: Tracer, original: Function, like: Tensor, data: Any, **options: Any) -> Any:
    if not _is_traced(data):
        with untraced():
            # The widest of its kind, since `like` may have another dtype in a later call.
            is_real = (options.get("dtype") or like.dtype).is_floating_point
            data = from_data(data, dtypes.float64 if is_real else dtypes.int64)
        tracer.add_constant(data)
    return tracer.call("method::new_tensor", original, (like, data), options)


def _rnn(tracer: Tracer, original: Function, layers: RNNBase, input: Any, hx: Any = None) -> Any:
    if not isinstance(input, Tensor):
        return original(layers, input, hx)
    settings = {name: getattr(layers, name) for name in calls.RNN_SETTINGS}
    return tracer.call("nn::rnn", calls.rnn, (input, hx, layers.all_weights), settings)


def _rnn_cell(tracer: Tracer, original: Function, cell: RNNCellBase, *args: Any) -> Any:
    members = {name: getattr(cell, name) for name in calls.CELL_MEMBERS}
    return tracer.call("nn::rnn_cell", calls.rnn_cell, args, members)


for _kind in calls.FUNCTIONS + calls.METHODS + calls.LAYERS:
    _stand_in_for(_kind, _whole(_kind))
for _kind in calls.FACTORIES:
    _stand_in_for(_kind, _factory(_kind))
for _kind in calls.CONSTRUCTORS:
    _stand_in_for(_kind, _constructor(_kind))
replace(Tensor, "new_tensor", _new_tensor)
replace(RNNBase, "forward", _rnn)
replace(RNNCellBase, "_step", _rnn_cell)
replace(
    _dispatch,
    "write_out",
    lambda tracer, original, *args: tracer.call("trace::write_out", original, args, {}, True),
)
# `Tensor(2, 3)`, `FloatTensor([2, 3])` and the like.
replace(legacy, "allocate", lambda _, __, size, dtype: ops.empty(*size, dtype=dtype, device="cpu"))
replace(legacy, "from_data", lambda _, __, data, dtype: ops.tensor(data, dtype=dtype, device="cpu"))
