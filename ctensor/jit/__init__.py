"""Graphs: reading, running and tracing them, and compiling a training step into one."""

from typing import TYPE_CHECKING

from ctensor._lazy import lazy_attributes as _lazy_attributes
from ctensor.jit._text.parser import parse_ir
from ctensor.jit.ir import Block, Graph, IRError, Node, Value

__all__ = ["Block", "Graph", "IRError", "Node", "Value", "parse_ir"]
__all__ += ["CompiledStep", "EagerWarning", "compile"]

if TYPE_CHECKING:
    from ctensor.jit._compiler.step import CompiledStep, EagerWarning, compile
else:
    __getattr__ = _lazy_attributes(
        globals(),
        (),
        {
            "_compiler.step": ["CompiledStep", "EagerWarning", "compile"],
        },
    )
