"""Graphs: reading, running and tracing them, and compiling a training step into one."""

from ctensor.jit._text.parser import parse_ir
from ctensor.jit.ir import Block, Graph, IRError, Node, Value

__all__ = ["Block", "Graph", "IRError", "Node", "Value", "parse_ir"]
