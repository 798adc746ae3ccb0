"""Write the type stubs for the ops and for Tensor's methods, from their declarations."""

import enum
import importlib
import inspect
import re
from pathlib import Path

from signatures import parameter_texts

import ctensor
from ctensor._callables import Function, Method, Operator
from ctensor._dispatch import View
from ctensor.ops._declare import FUNCTIONS, METHODS

PACKAGE = Path(ctensor.__file__).parent
Parameter = inspect.Parameter

NOTICE = "# Written by `make stubs`. Edit the source, not this file.\n"
HEADER = f"""{NOTICE}\
# mypy: disable-error-code="misc, override, overload-overlap, overload-cannot-match"
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack, overload

import numpy as np

from ctensor import dtypes, return_types
from ctensor._core import Tensor
from ctensor._generator import Generator
from ctensor._hooks import RemovableHandle
from ctensor._node import Node
from ctensor.autograd import reverse
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.layouts import Layout, MemoryFormat
from ctensor.ops import linalg
from ctensor.ops._types import Indices, Ints, Mask, Number, Operand, Shape, Tensors
from ctensor.ops.factories import Options
from ctensor.ops.legacy import TypedTensor
from ctensor.ops.raw_memory import UntypedStorage
from ctensor.ops.representation import Frexp
from ctensor.ops.summaries import Range
from ctensor.options import TensorOptions
from ctensor.return_types import Extremes
"""

# The members that are compiled, or are not functions, and so have no annotations to read.
COMPILED_MEMBERS = {
    "__array_priority__": ["__array_priority__: builtins.int"],
    "__getitem__": ["def __getitem__(self, index: Any) -> Tensor: ..."],
    "__repr__": [],
    "__setitem__": ["def __setitem__(self, index: Any, value: Any) -> None: ..."],
    "grad_fn": ["@property", "def grad_fn(self) -> Node | None: ..."],
    "item": ["def item(self) -> Any: ..."],
    "ndimension": ["def ndimension(self) -> builtins.int: ..."],
    "nelement": ["def nelement(self) -> builtins.int: ..."],
    "retains_grad": ["@property", "def retains_grad(self) -> builtins.bool: ..."],
    "tolist": ["def tolist(self) -> Any: ..."],
}


def annotation_and_default(parameter):
    return f": {parameter.annotation}{'' if parameter.default is Parameter.empty else ' = ...'}"


def definition(name, parameters, returns, is_method):
    texts = parameter_texts(parameters, annotation_and_default)
    text = f"({', '.join(['self', *texts[1:]] if is_method else texts)}) -> {returns}: ..."
    # Tensor has methods called int, float, bool and type, which would hide the builtins.
    return f"def {name}" + re.sub(
        r"(?<![.\w])(int|float|bool|type)\b(?!: \w)", r"builtins.\1", text
    )


def signatures(spelling):
    """The parameters and result of each way to call an op."""
    op = spelling.op
    while op is not None:
        signature = inspect.signature(op.declaration)
        parameters = list(signature.parameters.values())
        returns = "Tensor" if spelling.in_place else signature.return_annotation
        if spelling.__name__.endswith("__"):
            yield parameters[: 2 if isinstance(spelling, Operator) else 1], returns
            return
        if not isinstance(spelling, Method) and not isinstance(op, View) and returns != "bool":
            out = "Tensor | None" if returns == "Tensor" else "Sequence[Tensor] | None"
            parameters.append(
                Parameter("out", Parameter.KEYWORD_ONLY, default=None, annotation=out)
            )
        yield parameters, returns
        last = op.declaration.__code__.co_argcount - 1
        if parameters[last].annotation.startswith("Shape"):
            loose = Parameter(parameters[last].name, Parameter.VAR_POSITIONAL, annotation="int")
            yield [*parameters[:last], loose, *parameters[last + 1 :]], returns
        op = op.next_overload


def defined_in(function):
    """A public function's `__module__` is where it is exported."""
    return inspect.unwrap(function).__globals__["__name__"]


def member_lines(name, member, is_method):
    if is_method and name in COMPILED_MEMBERS:
        return COMPILED_MEMBERS[name]
    if isinstance(member, property):
        return ["@property", *member_lines(name, member.fget, is_method)]
    if isinstance(member, Function):
        forms = [definition(name, *form, is_method) for form in signatures(member)]
        return (
            forms if len(forms) == 1 else [line for form in forms for line in ("@overload", form)]
        )
    if not is_method:
        return [f"from {defined_in(member)} import {member.__name__} as {name}"]
    signature = inspect.signature(member)
    return [definition(name, signature.parameters.values(), signature.return_annotation, True)]


def class_lines(compiled):
    """Its public fields, if it has any."""
    base = compiled.__base__
    members = inspect.getmembers(compiled, inspect.isgetsetdescriptor)
    fields = [name for name, _ in members if name in vars(compiled) and not name.startswith("_")]
    imports = [] if base is object else [f"from {base.__module__} import {base.__name__}"]
    heading = f"class {compiled.__name__}({base.__name__}):"
    return [*imports, heading, *(f"    {name}: Any" for name in fields)] if fields else []


def compiled_stub(path):
    """For a Cython module with no hand-written stub. Its C types and bare tuples read as Any."""
    module = importlib.import_module(
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    )
    lines = [NOTICE + "import builtins\nimport enum\nfrom typing import Any\n"]
    lines.append("from ctensor._core import Tensor\n")
    known = {"Tensor", "None", "bool", "int", "str"}
    for name, member in vars(module).items():
        if name.startswith("_") or inspect.ismodule(member) or isinstance(member, enum.Enum):
            continue
        if isinstance(member, enum.EnumMeta):
            lines += [
                f"class {name}(enum.IntEnum):",
                *(f"    {key} = ..." for key in member.__members__),
            ]
        elif inspect.isclass(member) and member.__module__ == module.__name__:
            lines += class_lines(member)
        elif getattr(member, "__globals__", None) is vars(module):
            signature = inspect.signature(member)
            parameters = [
                p.replace(annotation=p.annotation if p.annotation in known else "Any")
                for p in signature.parameters.values()
            ]
            returns = signature.return_annotation
            lines.append(
                definition(name, parameters, returns if returns in known else "Any", False)
            )
        elif re.search(rf"^(\w+ = )?{name} = ", path.read_text(), re.MULTILINE):
            lines.append(f"{name}: Any")
    return "\n".join([*lines, ""])


def is_generated(stub):
    return not stub.exists() or stub.read_text().startswith(NOTICE)


def stubs():
    internal = ["adam_step", "parse_to", "sgd_step", "tensor_as_pytorch"]
    functions = [
        line
        for name in sorted([*FUNCTIONS, *internal])
        for line in member_lines(name, getattr(ctensor.ops, name), False)
    ]
    methods = [
        f"    {line}"
        for name in sorted(METHODS)
        if name.endswith("__") or not name.startswith("_gather")
        for line in member_lines(name, METHODS[name], True)
    ]
    exported = ["__all__ = [", *(f'    "{name}",' for name in sorted(FUNCTIONS)), "]"]
    compiled = {path.with_suffix(".pyi"): path for path in sorted(PACKAGE.rglob("*.pyx"))}
    return {stub: compiled_stub(path) for stub, path in compiled.items() if is_generated(stub)} | {
        PACKAGE / "ops/__init__.pyi": "\n".join([HEADER, *functions, "", *exported, ""]),
        PACKAGE / "_methods.pyi": "\n".join([HEADER, "class TensorMethods:", *methods, ""]),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
