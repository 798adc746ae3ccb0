"""The parts of the user's files that the page shows."""

from __future__ import annotations

import contextlib
import itertools
import keyword
import linecache
import operator
import os
import sys
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ctensor._core

_CONTEXT = 60  # lines on each side of one that recorded a node
_LONGEST_LINE = 400
_KINDS = {tokenize.COMMENT: "comment", tokenize.STRING: "string"}


def short_name(file: str) -> str:
    """The path as an import would spell it, so that a shared page names no home folder."""
    path = Path(file)
    checkout = str(Path(ctensor._core.__file__).parents[1])
    folders = [os.path.abspath(x) for x in (*sys.path, checkout)]
    around = [folder for folder in folders if path.is_relative_to(folder)]
    return path.relative_to(max(around, key=len)).as_posix() if around else path.name


class Sources:
    def __init__(self) -> None:
        self._wanted: dict[str, set[int]] = {}

    def refer_to(self, line: tuple[str, int] | None) -> list[int] | None:
        """The file's place in `excerpts`, and the line's number."""
        if line is None:
            return None
        file, number = line
        self._wanted.setdefault(file, set()).update(range(number - _CONTEXT, number + _CONTEXT + 1))
        return [list(self._wanted).index(file), number]

    def excerpts(self) -> list[dict[str, Any]]:
        return [
            {"name": short_name(file), "lines": _lines(file, numbers)}
            for file, numbers in self._wanted.items()
        ]


def _lines(file: str, numbers: set[int]) -> dict[int, list[tuple[str, str]]]:
    """Each line as pieces of text, with the kind of token that colours each."""
    lines = linecache.getlines(file)
    shown = {n: clipped(x.rstrip(), _LONGEST_LINE) for n, x in enumerate(lines, 1) if n in numbers}
    kinds = {number: [""] * len(text) for number, text in shown.items()}
    for kind, (first, start), (last, end) in _coloured_tokens(lines):
        for number in filter(kinds.__contains__, range(first, last + 1)):
            span = slice(start if number == first else 0, end if number == last else None)
            kinds[number][span] = [kind] * len(kinds[number][span])
    return {number: _pieces(text, kinds[number]) for number, text in shown.items()}


def _coloured_tokens(lines: list[str]) -> Iterator[tuple[str, tuple[int, int], tuple[int, int]]]:
    # Code can be compiled under the name of a file that is not Python, which then stays plain.
    with contextlib.suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(iter(lines).__next__):
            kind = "keyword" if keyword.iskeyword(token.string) else _KINDS.get(token.type)
            if kind:
                yield kind, token.start, token.end


def _pieces(text: str, kinds: list[str]) -> list[tuple[str, str]]:
    runs = itertools.groupby(zip(kinds, text, strict=True), key=operator.itemgetter(0))
    return [(kind, "".join(character for _, character in run)) for kind, run in runs]


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
