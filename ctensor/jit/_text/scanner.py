"""A cursor over IR text, which always rests on the start of a token."""

import re
from collections.abc import Callable
from typing import TypeVar

from ctensor.jit._limits import MAX_DIGITS, MAX_ITEMS
from ctensor.jit._text.spelling import NUMBER, STRING, number_from, unquoted
from ctensor.jit.ir import IRError, Position

Item = TypeVar("Item")

_BLANK = re.compile(r"\s*+(?:#.*+\s*+)*+")
_TOKEN = re.compile(r"%?[\w.]{1,40}|.")


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self._counted, self._line, self._line_start = 0, 1, 0
        self.move_to(0)

    def move_to(self, offset: int) -> None:
        """Go to the first token at or after `offset`, past spaces and comments."""
        blank = _BLANK.match(self.text, offset)
        assert blank
        self.offset = blank.end()

    def position(self, offset: int) -> Position:
        """The line and column of `offset`. Lines are counted on from the last call."""
        if offset < self._counted:
            self._counted, self._line, self._line_start = 0, 1, 0
        if breaks := self.text.count("\n", self._counted, offset):
            self._line += breaks
            self._line_start = self.text.rindex("\n", self._counted, offset) + 1
        self._counted = offset
        return self._line, offset - self._line_start + 1

    def error(self, cause: str, offset: int | None = None) -> IRError:
        return IRError(cause, *self.position(self.offset if offset is None else offset))

    def expected(self, what: str) -> IRError:
        token = _TOKEN.match(self.text, self.offset)
        if token is None:
            return self.error(f"expected {what}, but the text ends", len(self.text.rstrip()))
        return self.error(f"expected {what}, but found {token[0]!r}")

    def sees(self, literal: str) -> bool:
        return self.text.startswith(literal, self.offset)

    def accept(self, literal: str) -> bool:
        if not self.text.startswith(literal, self.offset):
            return False
        self.move_to(self.offset + len(literal))
        return True

    def expect(self, literal: str) -> None:
        if not self.accept(literal):
            raise self.expected(repr(literal))

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.offset)
        if found:
            self.move_to(found.end())
        return found

    def items(
        self, read_item: Callable[[], Item], closing: str, limit: int = MAX_ITEMS
    ) -> list[Item]:
        """What is listed, with commas, from here to the `closing` mark."""
        items: list[Item] = []
        while not self.accept(closing):
            if len(items) == limit:
                raise self.error(f"a list has more than the limit of {limit:,} items")
            items.append(read_item())
            if self.accept(closing):
                break
            if not self.accept(","):
                raise self.expected(f"',' or {closing!r}")
        return items

    def number(self) -> int | float:
        found = self.match(NUMBER)
        if not found:
            raise self.expected("a number")
        if len(found[0].lstrip("+-")) > MAX_DIGITS:
            cause = f"a number has more than the limit of {MAX_DIGITS} characters"
            raise self.error(cause, found.start())
        try:
            return number_from(found[0])
        except ValueError as error:
            raise self.error(str(error), found.start()) from None

    def string(self) -> str:
        found = self.match(STRING)
        if not found and self.sees('"'):
            raise self.error("this string has no closing quote on its line")
        if not found:
            raise self.expected("a string")
        try:
            return unquoted(found[1])
        except ValueError as error:
            raise self.error(str(error), found.start()) from None

    def name(self, plain: re.Pattern[str], what: str) -> str:
        """A name of the `plain` form, or any name in quotes."""
        if found := self.match(plain):
            return found[0]
        if not self.sees('"'):
            raise self.expected(what)
        return self.string()
