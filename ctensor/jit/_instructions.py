"""The instructions that a graph is lowered to, and their listing."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctensor._core import Tensor
from ctensor.jit.ir import Node
from ctensor.jit.types import TensorType, Type


class Opcode(enum.IntEnum):
    """In the order of the interpreter's own enum."""

    CALL = 0  # `function`, whose last operands are named by `keywords`
    LIST = enum.auto()  # of the operands
    TUPLE = enum.auto()
    UNPACK = enum.auto()  # one list or tuple into the results
    AS_LIST = enum.auto()  # the operand itself if it is a list, and else a list of its items
    MOVE = enum.auto()  # each operand to a result, all at once
    TYPE_CHECK = enum.auto()  # MOVE, with a last result that says if the operands have `types`
    JUMP = enum.auto()  # to `target`
    JUMP_UNLESS = enum.auto()  # the operand is true
    NEXT_TRIP = enum.auto()  # (trips, limit, go on) to (trips, trips + 1), or else jump
    RETURN = enum.auto()


@dataclass(slots=True)
class Instruction:
    """Operands, results and what is freed afterwards are numbers of registers."""

    opcode: Opcode
    operands: Sequence[int]
    results: Sequence[int]
    node: Node | None
    function: Callable[..., Any] | None = None
    keywords: tuple[str, ...] = ()
    types: Sequence[TensorType] = ()
    target: int | None = None
    frees: Sequence[int] = ()
    frees_on_jump: Sequence[int] = ()


@dataclass
class Program:
    """The first registers are the graph's inputs. A constant is a register that is never written."""

    inputs: list[tuple[str, Type]]
    names: list[str] = field(default_factory=list)
    constants: dict[int, Any] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(
            f"{place:4}  {self._text(instruction)}"
            for place, instruction in enumerate(self.instructions)
        )

    def _shown(self, registers: Sequence[int]) -> list[str]:
        return [
            _literal(self.constants[r]) if r in self.constants else f"%{self.names[r]}"
            for r in registers
        ]

    def _text(self, instruction: Instruction) -> str:
        operands = self._shown(instruction.operands)
        for place, keyword in enumerate(instruction.keywords, -len(instruction.keywords)):
            operands[place] = f"{keyword}={operands[place]}"
        name = instruction.opcode.name
        if instruction.function is not None:
            name = getattr(instruction.function, "__name__", None) or repr(instruction.function)
        text = f"{name}({', '.join(operands)})"
        if instruction.results:
            text = f"{', '.join(self._shown(instruction.results))} = {text}"
        if instruction.frees:
            text += f"; free {', '.join(self._shown(instruction.frees))}"
        if instruction.target is not None:
            text += f"; to {instruction.target}"
        if instruction.frees_on_jump:
            text += f", freeing {', '.join(self._shown(instruction.frees_on_jump))}"
        return text


def _literal(value: object) -> str:
    if isinstance(value, Tensor):
        return f"<{TensorType(value.dtype, value.shape)}>"
    return str(value) if isinstance(value, Type) else repr(value)


def describe(node: Node, name: str) -> str:
    """The note that is added to an error from this node."""
    place = "" if node.position is None else f"line {node.position[0]} of "
    return f"at {place}{f'the graph {name!r}' if name else 'the graph'}: {node!r}"


def let_python_run() -> None:
    """Entering a Python function handles Ctrl-C, and gives waiting threads their turn."""
