"""Add each new kind of node, with its parameters, to the lists of those that saved graphs may name.

Nothing is ever taken out. So the tests that read the lists fail if a change would break an old file.
"""

import inspect
from pathlib import Path

from ctensor.jit._operators import kind_of
from ctensor.jit._operators.calls import CALLS, CELL_MEMBERS, RNN_SETTINGS
from ctensor.jit._operators.declared import OWN, own_kind

STORED = Path(__file__).parent.parent / "tests/stored"


def own_kinds():
    for op, _ in (spelling for spellings in OWN.values() for spelling in spellings):
        yield own_kind(op, False), op.signature.parameters


def trace_kinds():
    """The other kinds that a trace records."""
    for spellings in OWN.values():
        for op, in_place in spellings:
            if kind_of(op, in_place).startswith("aten::"):
                yield kind_of(op, in_place), op.signature.parameters
    fixed = {"nn::rnn": RNN_SETTINGS, "nn::rnn_cell": CELL_MEMBERS}
    for kind, function in CALLS.items():
        named = inspect.signature(function).parameters if inspect.isfunction(function) else ()
        yield kind, [*named, *fixed.get(kind, ())]


def lines_of(kinds):
    return {" ".join([kind, *parameters]) for kind, parameters in kinds}


def lists():
    found = {STORED / "kinds.txt": own_kinds(), STORED / "trace-kinds.txt": trace_kinds()}
    return {
        path: "\n".join([*sorted(lines_of(kinds).union(path.read_text().splitlines())), ""])
        for path, kinds in found.items()
    }


if __name__ == "__main__":
    for path, text in lists().items():
        path.write_text(text)
