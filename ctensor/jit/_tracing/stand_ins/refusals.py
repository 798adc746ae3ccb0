"""What cannot be recorded. The rest of it calls `refuse_capture`."""

from __future__ import annotations

from ctensor import ops
from ctensor._core import Tensor
from ctensor.autograd import _levels, reverse
from ctensor.jit._tracing.mode import refuse
from ctensor.jit._tracing.stand_ins.table import Handler, divert, replace, replace_attribute
from ctensor.nn.modules._backward_hooks import BackwardHooks


def _refusal(what_it_does: str) -> Handler:
    return lambda *args, **kwargs: refuse(what_it_does)


_new_memory = _refusal(
    "assigns to a tensor's .data: write into it with copy_(), or for a lazy layer, call it first"
)
_gradient = _refusal("uses a tensor's .grad")
_sparse = _refusal("uses a sparse tensor")
_backward = _refusal("runs a backward pass: differentiate the trace, or use jit.compile")

# Reading it is recorded.
replace_attribute(
    "data", lambda tracer, read, x: tracer.call("prim::data", read, [x], {}), _new_memory
)
replace_attribute("grad", _gradient, _gradient)
replace(Tensor, "set_data", _new_memory)
replace(Tensor, "to_sparse", _sparse)
replace(Tensor, "data_ptr", _refusal("takes a tensor's address"))
replace(Tensor, "untyped_storage", _refusal("uses a tensor's storage"))
replace(
    Tensor,
    "_make_subclass",
    _refusal("makes a Parameter, or copies a tensor other than by clone()"),
)
replace(BackwardHooks, "__init__", _refusal("calls a module that has backward hooks"))
divert(ops.sparse_coo_tensor, _sparse)
divert(reverse.prepare_backward, _backward)
divert(reverse.grad, _backward)
divert(_levels.enter, _refusal("uses forward-mode differentiation"))
