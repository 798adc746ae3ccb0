"""Graphs: reading, running and tracing them, and compiling a training step into one."""

from typing import TYPE_CHECKING

from ctensor._lazy import lazy_attributes as _lazy_attributes
from ctensor.jit._text.parser import parse_ir
from ctensor.jit.ir import Block, Graph, IRError, Node, Value

__all__ = ["Block", "Graph", "IRError", "Node", "Value", "parse_ir"]
__all__ += ["CompiledStep", "EagerWarning", "compile"]
__all__ += ["Code", "InterpreterState"]
__all__ += ["TracedModule", "TracerWarning", "is_tracing", "load", "save", "trace", "trace_module"]

if TYPE_CHECKING:
    from ctensor.jit._compiler.step import CompiledStep, EagerWarning, compile
    from ctensor.jit._interpreter import Code, InterpreterState
    from ctensor.jit._tracing.files import load, save
    from ctensor.jit._tracing.mode import TracerWarning, is_tracing
    from ctensor.jit._tracing.trace import trace, trace_module
    from ctensor.jit._tracing.traced import TracedModule
else:
    __getattr__ = _lazy_attributes(
        globals(),
        (),
        {
            "_compiler.step": ["CompiledStep", "EagerWarning", "compile"],
            "_interpreter": ["Code", "InterpreterState"],
            "_tracing.files": ["load", "save"],
            "_tracing.mode": ["TracerWarning", "is_tracing"],
            "_tracing.trace": ["trace", "trace_module"],
            "_tracing.traced": ["TracedModule"],
        },
    )
