"""`ctensor run`: what `python` would do with a program, except that `torch` is ctensor."""

from __future__ import annotations

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

from ctensor.compat import install

# The function behind `python -m`. Unlike run_module, it leaves the program in place as
# __main__, where pickle looks for it from threads and exit handlers too.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def run_script(script: str, arguments: list[str]) -> None:
    path = os.path.join(os.getcwd(), script)
    if pkgutil.get_importer(path) is not None:  # A folder or a zip file with a __main__.py.
        _prepare([script, *arguments], path)
        if sys.flags.safe_path:
            sys.path.insert(0, path)
        with _OwnTraceback():
            _run_as_main("__main__", alter_argv=False)
        return
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        print(f"ctensor: can't open file {path!r}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
    main = _prepare([script, *arguments], os.path.dirname(os.path.realpath(path)))
    vars(main).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    with _OwnTraceback():
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))


def run_module(module: str, arguments: list[str]) -> None:
    _prepare(["-m", *arguments], os.getcwd())
    with _OwnTraceback():
        _run_as_main(module)


def _prepare(argv: list[str], folder: str) -> ModuleType:
    """Give the program its arguments, its import path and a blank `__main__`."""
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    install()
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    return main


class _OwnTraceback:
    """Leaves this command's frames out of the report of an error that ends the program.

    The error itself goes on up, so that the interpreter chooses the exit status.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and error.__traceback__ is not None:
            report, frames = sys.excepthook, error.__traceback__.tb_next
            sys.excepthook = lambda kind, error, _: report(
                kind, error.with_traceback(frames), frames
            )
