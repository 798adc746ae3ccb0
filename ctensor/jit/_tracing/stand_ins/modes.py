"""Switches of grad mode are recorded, and so is each value of `training` that is read."""

from __future__ import annotations

from typing import Any

from ctensor.grad_mode import AutoGradMode, inference_mode
from ctensor.jit._tracing.diversion import Function
from ctensor.jit._tracing.mode import active_tracer
from ctensor.jit._tracing.stand_ins.table import STAND_INS, replace
from ctensor.jit._tracing.tracer import Tracer
from ctensor.jit.types import BOOL
from ctensor.nn.modules.module import Module


def _switch_grad(tracer: Tracer, original: Function, guard: Any) -> Any:
    """Inference mode computes what `no_grad` does, and is recorded as that."""
    mode = tracer.value_of(guard.mode != isinstance(guard, inference_mode))
    node = tracer.builder.graph.append("trace::set_grad_enabled", [mode], [BOOL])
    tracer.grad_modes.setdefault(guard, []).extend(node.outputs)
    return original(guard)


def _switch_grad_back(tracer: Tracer, original: Function, guard: Any, state: Any) -> None:
    if before := tracer.grad_modes.get(guard):
        tracer.builder.graph.append("trace::set_grad_enabled", [before.pop()], [BOOL])
    original(guard, state)


def _training(module: Module) -> Any:
    if "training" not in vars(module):
        raise AttributeError(f"'{type(module).__name__}' object has no attribute 'training'")
    if tracer := active_tracer():
        tracer.training.add(bool(vars(module)["training"]))
    return vars(module)["training"]


for _guard in AutoGradMode, inference_mode:
    replace(_guard, "_apply", _switch_grad)
    replace(_guard, "_restore", _switch_grad_back)
STAND_INS.replace(
    Module, "training", property(_training, lambda module, on: vars(module).update(training=on))
)
