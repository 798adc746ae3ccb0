"""Write docs/reference/ from the public names: each one's parameters, and how its docstring begins.

With --check, write nothing, and exit 1 if a page is out of date.
"""

import enum
import importlib
import inspect
import itertools
import sys
from pathlib import Path

from signatures import is_ours, overloads, parameter_texts

import ctensor

FOLDER = Path(__file__).parent.parent / "docs/reference"
# Each page, and the modules on it.
PAGES = {
    "ctensor": ". aten",
    "Tensor": "",
    "autograd": "autograd autograd.function autograd.utils autograd.forward_ad autograd.functional "
    "autograd.graph autograd.profiler func",
    "nn": "nn nn.init nn.utils nn.utils.rnn nn.utils.parametrize nn.utils.parametrizations "
    "nn.parallel nn.attention",
    "functional": "nn.functional",
    "optim": "optim optim.lr_scheduler optim.swa_utils amp",
    "mathematics": "linalg special sparse",
    "distributions": "distributions distributions.constraints distributions.utils",
    "data": "utils.data utils.checkpoint utils.dlpack utils.tensorboard serialization testing",
    "jit": "jit jit.types",
    "explain": "explain",
    "devices": "cuda distributed",
}
SELF = ("self", "input", "A")
NOTICE = "<!-- Written by `make stubs`, from the docstrings. -->"
INTRODUCTION = """\
Each public name, with its parameters and a summary. `help(name)` has the rest of its docstring.

- `**options` stands for the keywords of every factory: `dtype`, `device`, `layout`, `requires_grad`,
  [`options`](../tensors.md#options-and-devices), `memory_format`, `pin_memory` and `out`.
- The ops of `ctensor` that compute a tensor also take `out=`, and most are methods of `Tensor` too.
- [Coming from PyTorch](../pytorch.md) covers `ctensor.compat` and what only `torch` has.
"""


def shown_default(parameter):
    """An object with no text of its own would print its address."""
    if (value := parameter.default) is parameter.empty:
        return ""
    text = value.__name__ if inspect.isroutine(value) or inspect.isclass(value) else repr(value)
    return "=..." if "<" in text else f"={text}"


def parameters(thing, is_method):
    if inspect.isclass(thing) and issubclass(thing, BaseException):
        return ""
    try:
        listed = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return ""
    parts = parameter_texts(listed, shown_default)
    takes_self = is_method and parts[:1] and not inspect.ismethod(thing) and parts[0] in SELF
    return f"({', '.join(parts[1:] if takes_self else parts)})"


def summary(thing):
    """The first paragraph, with any formula that it leads into."""
    is_documented = callable(thing) or inspect.isdatadescriptor(thing)
    text = inspect.cleandoc(thing.__doc__ or "") if is_documented else ""
    # Dataclasses and named tuples make these up.
    if text.startswith((f"{getattr(thing, '__name__', '')}(", "Alias for field")):
        return ""
    first, *rest = text.split("\n\n")
    words = " ".join(first.split())
    if not (words.endswith(":") and rest and rest[0].startswith("    ")):
        return words
    return words + "\n\n" + "\n".join(f"  {line}" for line in rest[0].splitlines()) + "\n"


def forms_of(thing, is_method):
    """The parameters of each way to call it, or an enum's members."""
    if isinstance(thing, enum.EnumType):
        return ": " + ", ".join(f"`{name}`" for name in thing.__members__) + "."
    forms = [parameters(overload, is_method) for overload in overloads(thing)]
    return " or ".join(f"`{form}`" for form in dict.fromkeys(forms) if form)


def entry(name, thing, is_method=False, indent=""):
    text = f"{indent}- **`{name}`**{forms_of(thing, is_method)} {summary(thing)}"
    return text.rstrip(" ").replace("\n  ", f"\n  {indent}")


def methods_of(cls, listed):
    """Those that it does not inherit from a class which has an entry of its own."""
    found = {}
    for base in cls.__mro__:
        if base is not cls and base in listed:
            inherited = set(dir(base))
            return {name: value for name, value in found.items() if name not in inherited}
        for name in vars(base) if is_ours(base) else ():
            if name[0] != "_" and summary(getattr(cls, name, None)):
                found.setdefault(name, getattr(cls, name))
    return found


def module_at(path):
    return importlib.import_module(f"ctensor.{path}".rstrip("."))


def section(module, listed, homes):
    """`homes` has the module under which each class so far was described."""
    lines = [f"## `{module.__name__}`", ""]
    for name in sorted(module.__all__, key=lambda name: (name.lower(), name)):
        thing = getattr(module, name)
        if inspect.ismodule(thing) or name[0] == "_":
            continue
        own_name = getattr(thing, "__name__", name)
        if own_name != name and getattr(module, own_name, None) is thing:
            lines.append(f"- **`{name}`** Another name for `{own_name}`.")
        elif inspect.isclass(thing) and homes.setdefault(thing, module) is not module:
            lines.append(f"- **`{name}`** See `{homes[thing].__name__}.{own_name}`.")
        else:
            lines.append(entry(name, thing))
            if inspect.isclass(thing) and thing is not ctensor.Tensor:
                members = sorted(methods_of(thing, listed).items())
                lines += [entry(*member, True, "  ") for member in members]
    return [*lines, ""]


def tensor_section():
    names = [name for name in dir(ctensor.Tensor) if name[0] != "_"]
    shared = [name for name in names if hasattr(getattr(ctensor.Tensor, name), "op")]
    shared = [name for name in shared if name.rstrip("_") in ctensor.__all__]
    own = [entry(name, getattr(ctensor.Tensor, name), True) for name in names if name not in shared]
    return [
        "## `ctensor.Tensor`", "", *own, "",
        "These are [functions](ctensor.md) too, whose first argument is the tensor. "
        "A name that ends in `_` writes its result into that tensor.", "",
        " ".join(f"`{name}`" for name in shared), "",
    ]  # fmt: skip


def pages():
    modules = {page: [*map(module_at, paths.split())] for page, paths in PAGES.items()}
    every_module = itertools.chain(*modules.values())
    things = [getattr(module, name) for module in every_module for name in module.__all__]
    listed = {thing for thing in things if inspect.isclass(thing)}
    written, index, homes = {}, [], {}
    for page, on_page in modules.items():
        if page == "Tensor":
            lines, title = tensor_section(), "`ctensor.Tensor`"
        else:
            lines = [line for module in on_page for line in section(module, listed, homes)]
            title = ", ".join(f"`{x.__name__.removeprefix('ctensor.')}`" for x in on_page)
        written[FOLDER / f"{page}.md"] = "\n".join([NOTICE, f"# Reference: {page}", "", *lines])
        index.append(f"| [{page}]({page}.md) | {title} |")
    lines = [NOTICE, "# API reference", "", INTRODUCTION, "| Page | Has |", "|---|---|", *index, ""]
    return written | {FOLDER / "README.md": "\n".join(lines)}


if __name__ == "__main__":
    stale = {
        path: text
        for path, text in pages().items()
        if not path.exists() or path.read_text() != text
    }
    if sys.argv[1:] == ["--check"]:
        sys.exit(f"run `make stubs` for {[path.name for path in stale]}" if stale else 0)
    FOLDER.mkdir(exist_ok=True)
    for path, text in stale.items():
        path.write_text(text)
