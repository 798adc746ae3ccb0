"""The backward graph, to read or to draw."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from ctensor._core import Tensor
from ctensor.explain import _formats
from ctensor.explain._description import Description, describe
from ctensor.explain._folding import cut, fold, modules_of, modules_to_open
from ctensor.explain._modules import ancestry
from ctensor.explain._names import Names

_FOLDED_ABOVE = 40  # vertices
_CUT_ABOVE = 200


class Graph:
    """A backward graph as it was when `graph` made this. It keeps no tensor or node alive."""

    def __init__(self, whole: Description, opened: set[str], is_cut: bool = True) -> None:
        self._whole, self._opened, self._is_cut = whole, opened, is_cut
        folded = fold(whole, opened)
        self._shown = cut(folded, _CUT_ABOVE) if is_cut else folded

    @property
    def modules(self) -> list[str]:
        """The paths that `fold` and `unfold` take."""
        return modules_of(self._whole)

    def unfold(self, *modules: str) -> Graph:
        """The graph with one more level of these modules shown or, given none, with every node."""
        if not modules:
            return Graph(self._whole, set(self.modules), is_cut=False)
        paths = {path for module in self._checked(modules) for path in ancestry(module)}
        return Graph(self._whole, self._opened | paths, self._is_cut)

    def fold(self, *modules: str) -> Graph:
        """The graph with each of these modules, or of the outermost, shown as one box."""
        opened = self._opened.difference(self._checked(modules)) if modules else set()
        return Graph(self._whole, opened, self._is_cut)

    def _checked(self, modules: tuple[str, ...]) -> tuple[str, ...]:
        known = self.modules
        for module in modules:
            if module not in known:
                raise ValueError(f"this graph has no module {module!r}: see its `modules`")
        return modules

    def text(self) -> str:
        """A tree from the roots down to the leaves."""
        return _formats.as_text(self._shown)

    def mermaid(self) -> str:
        """A Mermaid flowchart, as Markdown viewers draw."""
        return _formats.as_mermaid(self._shown)

    def dot(self) -> str:
        """A graph in Graphviz's language."""
        return _formats.as_dot(self._shown)

    def svg(self) -> str:
        """A picture. This needs the `explain` extra."""
        return _formats.as_svg(self._shown)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the form that the suffix names: .svg, .dot or .gv, .mmd, or .txt."""
        forms = {
            ".svg": self.svg, ".dot": self.dot, ".gv": self.dot, ".mmd": self.mermaid,
            ".txt": self.text,
        }  # fmt: skip
        suffix = Path(path).suffix.lower()
        if suffix not in forms:
            raise ValueError(f"cannot save {path}: its suffix must be one of {', '.join(forms)}")
        Path(path).write_text(forms[suffix](), encoding="utf-8")

    def __repr__(self) -> str:
        return self.text()

    def _repr_svg_(self) -> str | None:
        """A notebook shows the repr instead if this gives None."""
        with contextlib.suppress(ImportError):
            return self.svg()
        return None


def graph(tensor: Tensor | Iterable[Tensor], names: Names = None) -> Graph:
    """The nodes that a backward pass from a tensor, or from a list of them, would run.

    Tensors are named from `names`, which is a module or a dict of tensors and modules, and then
    from the caller's variables. A large graph comes folded by module: see `Graph.unfold`.
    """
    whole = describe(tensor, names)
    return Graph(whole, modules_to_open(whole, _FOLDED_ABOVE))
