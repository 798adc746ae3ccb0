"""`ctensor explain`: run a program up to its first backward pass, and write a page about that."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ctensor._node import Node
from ctensor.autograd import reverse
from ctensor.autograd._engine import BackwardPass, GraphRoot
from ctensor.explain import record
from ctensor.explain.page import page_of
from ctensor.explain.page._walk import Pass
from ctensor.serialization._files import writing


def explain(run_program: Callable[[], None], title: str, output: str) -> None:
    """`title` is the script's path or the module's name. This always raises `SystemExit`."""
    if importlib.util.find_spec("pygraphviz") is None:
        _fail("the page needs pygraphviz: pip install pygraphviz")
    catcher = _Catcher(title, output)
    if os.path.isdir(output) or not os.path.isdir(os.path.dirname(catcher.path)):
        _fail(f"cannot write {output}: it must be a file in a folder that exists")
    if os.path.isfile(title) and os.path.exists(output) and os.path.samefile(title, output):
        _fail(f"cannot write {output}: it is the script itself")
    try:
        with _engine_replaced(catcher.make_pass), record():
            run_program()
    except SystemExit as stop:
        if stop.code not in (0, None):
            raise
    if catcher.ending is None:
        _fail(
            f"{title} ended without a backward pass, so there is no page. "
            "It must call backward() or autograd.grad()."
        )
    sys.exit(catcher.ending)


def _fail(message: str) -> NoReturn:
    sys.exit(f"ctensor explain: {message}")


@contextlib.contextmanager
def _engine_replaced(make_pass: Callable[..., object]) -> Iterator[None]:
    """Every backward pass is made in `autograd.reverse`, under this name."""
    outer, vars(reverse)["BackwardPass"] = vars(reverse)["BackwardPass"], make_pass
    try:
        yield
    finally:
        vars(reverse)["BackwardPass"] = outer


class _Catcher:
    """Writes the page for the first pass that is asked to run."""

    def __init__(self, title: str, output: str) -> None:
        self.title, self.output = title, output
        # The program may change its folder, or replace its stderr.
        self.path, self.report = os.path.abspath(output), sys.stderr
        self.ending: int | str | None = None

    def make_pass(self, *arguments: Any) -> _CaughtPass:
        return _CaughtPass(self, *arguments)

    def catch(self, caught: Pass) -> NoReturn:
        """Stop the program, and again at each later pass if it goes on regardless."""
        if self.ending is None:
            # A pass that a node starts is a part of that node's step.
            with _engine_replaced(BackwardPass):
                self.ending = self.write(page_of(caught, self.title))
        sys.exit(self.ending)

    def write(self, page: str | None) -> int | str:
        """Gives the exit status, or the message to fail with."""
        if page is None:
            return "ctensor explain: the first backward pass reaches none of its inputs: no page"
        try:
            with writing(self.path) as file:
                file.write(page.encode())
        except OSError as error:
            return f"ctensor explain: cannot write {self.output}: {error.strerror}"
        print(f"Wrote {self.output}, and stopped {self.title}.", file=self.report)
        return 0


class _CaughtPass:
    """Answers as the real pass does, until it is asked to run."""

    def __init__(
        self,
        catcher: _Catcher,
        root: GraphRoot,
        retain_graph: bool,
        create_graph: bool,
        targets: Any = None,
        accumulate: bool = True,
    ) -> None:
        engine = BackwardPass(root, retain_graph, create_graph, targets, accumulate)
        self.catcher, self.caught = catcher, Pass(engine, root, create_graph, accumulate)

    def reaches(self, node: Node | None) -> bool:
        return self.caught.engine.reaches(node)

    def run(self, limit: int = -1) -> NoReturn:
        self.catcher.catch(self.caught)
