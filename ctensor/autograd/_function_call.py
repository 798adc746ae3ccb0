"""One call of a custom Function: run `forward`, record it, and give its outputs their tangents."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor import _history, _saved
from ctensor._core import Tensor
from ctensor._mode import Mode, is_on, refuse_capture, switch
from ctensor.autograd import _levels, _tangents, anomaly_mode
from ctensor.autograd._context import FunctionCtx
from ctensor.autograd._levels import Level, levels
from ctensor.autograd._sequences import as_sequence
from ctensor.autograd.utils import collect_next_edges, compute_requires_grad, set_history
from ctensor.ops.factories import zeros_like

_NO_GRAD, _ANOMALY = int(Mode.NO_GRAD), int(Mode.ANOMALY)


class Call:
    """`outputs` are what the caller gets. `tracked` has None for those that have no derivative."""

    __slots__ = ("args", "ctx", "inputs", "outputs", "recorded", "tracked")

    def __init__(self, node_type: type[FunctionCtx], args: tuple[Any, ...]) -> None:
        self.args = args
        self.inputs: list[Tensor] = []
        self.outputs: list[Any] = []
        self.tracked: list[Tensor | None] = []
        is_tensor, needs_grad = [], []
        for arg in args:
            if is_input := isinstance(arg, Tensor):
                self.inputs.append(arg)
            is_tensor.append(is_input)
            needs_grad.append(is_input and arg.requires_grad)
        self.recorded = compute_requires_grad(*self.inputs)
        self.ctx = ctx = node_type(collect_next_edges(*self.inputs) if self.recorded else ())
        ctx._argument_is_tensor, ctx.needs_input_grad = is_tensor, tuple(needs_grad)

    def run(self, forward: Callable[..., Any]) -> Any:
        """`forward(ctx, *args)` runs the user's code."""
        refuse_capture("calls a custom autograd Function")
        ctx, carries_tangents = self.ctx, bool(levels.active)
        was_off = is_on(_NO_GRAD)
        try:
            switch(_NO_GRAD, True)  # inside the `try`, since Ctrl-C can strike as it returns
            if carries_tangents:
                with _levels.only(()):
                    returned = self.compute(forward)
            else:
                returned = self.compute(forward)
        finally:
            switch(_NO_GRAD, was_off)
        if self.recorded:
            self.record()
        if carries_tangents:
            for level in _tangents.levels_of(self.inputs):
                with _levels.outside(level):
                    self.push_tangents(level)
        ctx._saved_for_backward = ctx._saved_for_forward = ()
        ctx._marked_dirty = ctx._marked_non_differentiable = ()
        return tuple(self.outputs) if isinstance(returned, tuple) else self.outputs[0]

    def compute(self, forward: Callable[..., Any]) -> Any:
        ctx = self.ctx
        if is_on(_ANOMALY):
            name = ctx._forward_cls.__name__
            returned = anomaly_mode.judged(name, lambda: forward(ctx, *self.args), self.args)
        else:
            returned = forward(ctx, *self.args)
        values = returned if isinstance(returned, tuple) else (returned,)
        for tensor in ctx._marked_dirty:
            if not (_is_among(tensor, self.inputs) and _is_among(tensor, values)):
                raise RuntimeError(
                    "a tensor given to mark_dirty must be an input, and be returned as an output"
                )
            _history.note_write(tensor, ctx._forward_cls.__name__)
        constants = ctx._marked_non_differentiable
        for value in values:
            if not isinstance(value, Tensor):
                output, tracked = value, None
            elif value.is_floating_point() and not (constants and _is_among(value, constants)):
                output = tracked = self.differentiable_output(value)
            else:
                output, tracked = self.constant_output(value), None
            self.outputs.append(output)
            self.tracked.append(tracked)
        return returned

    def differentiable_output(self, tensor: Tensor) -> Tensor:
        """A tensor that can be given this call as its history, and takes no other tensor's away."""
        if not (self.outputs and _is_among(tensor, self.outputs)):
            if not _is_among(tensor, self.inputs):
                return tensor.detach() if _history.has_own_history(tensor) else tensor
            if _is_among(tensor, self.ctx._marked_dirty):
                return tensor
        if tensor.is_sparse or (tensor.requires_grad and not self.recorded):
            return tensor.detach()
        return tensor._alias()

    def constant_output(self, tensor: Tensor) -> Tensor:
        if _is_among(tensor, self.ctx._marked_dirty):
            if self.recorded and tensor.grad_fn is not None:
                tensor.detach_()
            if not tensor.requires_grad:
                return tensor
        # A view would find its base's history and tangents.
        is_its_own = tensor._base is None and not _is_among(tensor, self.inputs)
        return tensor if is_its_own and not tensor.requires_grad else tensor.detach()

    def record(self) -> None:
        ctx = self.ctx
        for number, tensor in enumerate(self.tracked):
            if tensor is None:
                output = self.outputs[number]
                _history.append_untracked_output(
                    ctx, output if isinstance(output, Tensor) else None
                )
            elif ctx._marked_dirty and _is_among(tensor, ctx._marked_dirty):
                edge = _place(tensor, self.inputs)
                _history.append_overwritten_input(ctx, tensor, edge, len(self.outputs) == 1)
            else:
                set_history(tensor, ctx)
        for tensor in ctx._saved_for_backward:
            _saved.save_tensor(
                ctx, tensor, None if tensor is None else _place(tensor, self.tracked)
            )

    def push_tangents(self, level: Level) -> None:
        function = self.ctx._forward_cls
        given = [self.tangent_of(arg, level) for arg in self.args]
        tangents = as_sequence(function.jvp(self.ctx, *given))
        if len(tangents) != len(self.outputs):
            raise RuntimeError(
                f"{function.__name__}.jvp returned an invalid number of gradients "
                f"(expected {len(self.outputs)}, one for each output, but got {len(tangents)})"
            )
        for number, (output, tangent) in enumerate(zip(self.tracked, tangents, strict=True)):
            if output is None:
                continue
            tangent = None if tangent is None else _tangents.checked(output, tangent)
            if _is_among(output, self.ctx._marked_dirty):
                _tangents.overwrite(output, level, tangent)
            else:
                cell = _tangents.give(output, level, tangent)
                if self.is_view_of_another(output):
                    # The two have separate tangents, and a write would change only one of them.
                    cell.only_at_version = output._version
            _tangents.keep_for_backward(output, self.ctx, number)

    def tangent_of(self, arg: Any, level: Level) -> Tensor | None:
        if not isinstance(arg, Tensor):
            return None
        tangent = _tangents.get(arg, level)
        if tangent is None:
            return zeros_like(arg) if self.ctx._materializes_grads else None
        # `jvp` writes to a dirty input's tangent, which other tensors may share.
        return tangent.clone() if _is_among(arg, self.ctx._marked_dirty) else tangent

    def is_view_of_another(self, output: Tensor) -> bool:
        base = output._base
        others = [x for x in (*self.inputs, *self.tracked) if x is not None and x is not output]
        return base is not None and any(x is base or x._base is base for x in others)


def _place(tensor: object, others: Sequence[object]) -> int | None:
    """`list.index` would compare the elements of tensors."""
    for place, other in enumerate(others):
        if other is tensor:
            return place
    return None


def _is_among(tensor: object, others: Sequence[object]) -> bool:
    return id(tensor) in map(id, others)
