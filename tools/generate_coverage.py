"""Write the list of PyTorch's names that ctensor has into docs/pytorch.md."""

import importlib
import inspect
import textwrap
from pathlib import Path

from ctensor.compat import torch

PAGE = Path(__file__).parent.parent / "docs/pytorch.md"
START, END = "<!-- Written by `make stubs`. -->\n", "<!-- End of what is written. -->\n"
MODULES = """
    linalg special sparse nn nn.functional nn.init nn.utils nn.utils.rnn optim optim.lr_scheduler
    optim.swa_utils distributions distributions.constraints utils.data autograd autograd.functional
    func serialization amp cuda distributed testing
"""


def members(holder, names):
    present = [n for n in names if n[0] != "_" and hasattr(holder, n)]
    return sorted(
        {n for n in present if not inspect.ismodule(getattr(holder, n))},
        key=lambda name: (name.lower(), name),
    )


def namespaces():
    # Some names are loaded on first use, and so are listed by `dir` alone.
    yield "torch", members(torch, dir(torch))
    yield "torch.Tensor", members(torch.Tensor, dir(torch.Tensor))
    yield "torch.nn.Module", members(torch.nn.Module, dir(torch.nn.Module))
    for path in MODULES.split():
        module = importlib.import_module(f"ctensor.{path}")
        yield f"torch.{path}", members(module, module.__all__)


def page():
    sections = [
        f"<details><summary><code>{title}</code>: {len(names)}</summary>\n\n"
        f"{textwrap.fill(' '.join(f'`{name}`' for name in names), 120)}\n\n</details>\n"
        for title, names in namespaces()
    ]
    before, rest = PAGE.read_text().split(START)
    return "".join([before, START, *sections, END, rest.partition(END)[2]])


if __name__ == "__main__":
    PAGE.write_text(page())
