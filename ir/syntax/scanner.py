"""Tokens, read straight from the text as the grammar asks for them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from ..core.source import Source
from ..support.errors import ParseError
from ..support.limits import current_limits

T = TypeVar("T")

IDENTIFIER = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
STRING = re.compile(r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"')
# For searches that skip strings. One that fails at the end of the line would be tried again from every quote in it.
SKIPPED_STRING = STRING.pattern + "?"
INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]{1,256}|[0-9]{1,256})(?![0-9])")
BLANKS = re.compile(r"\s*+(?://[^\n]*+\s*+)*+")
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_BRACKET_OR_SKIPPED = re.compile(rf"{SKIPPED_STRING}|//[^\n]*|[-=]>|>=|<=|[][(){{}}<>]")
_NEXT_TOKEN = re.compile(r"[%#!@^]?[\w$.]{1,40}|.", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}


class Scanner:
    """A cursor in a text. `position` is at the start of a token, and `token_end` at the end of the one before."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.position = self.token_end = self._depth = self.deepest_reached = 0
        self.deepest = current_limits().nesting
        self.advance_to(0)

    def advance_to(self, offset: int) -> None:
        self.token_end = offset
        self.position = BLANKS.match(self.text, offset).end()  # type: ignore[union-attr]

    @property
    def at_end(self) -> bool:
        return self.position == len(self.text)

    def at(self, literal: str) -> bool:
        """Whether `literal` is next. A keyword must be a whole word."""
        if not self.text.startswith(literal, self.position):
            return False
        end = self.position + len(literal)
        following = self.text[end : end + 1]
        return not (literal[-1].isalnum() and following and (following.isalnum() or following in "_.$"))

    def accept(self, literal: str) -> bool:
        if found := self.at(literal):
            self.advance_to(self.position + len(literal))
        return found

    def expect(self, *literals: str) -> None:
        for literal in literals:
            if not self.accept(literal):
                self.expected(f"'{literal}'")

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.advance_to(found.end())
        return found

    def token(self, pattern: re.Pattern[str], what: str) -> str:
        return (self.match(pattern) or self.expected(what))[0]

    def identifier(self) -> str:
        return self.token(IDENTIFIER, "a name")

    def integer(self) -> int:
        text = self.token(INTEGER, "an integer")
        return int(text, 16 if "x" in text else 10)

    def string(self) -> str:
        return unescaped(self.token(STRING, "a string in double quotes")[1:-1])

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One or more items, with commas between."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def enclosed(self, opener: str, item: Callable[[], T]) -> list[T]:
        """Zero or more items, with commas between, in brackets."""
        self.expect(opener)
        with self.nested():
            items = [] if self.at(CLOSERS[opener]) else self.separated(item)
        self.expect(CLOSERS[opener])
        return items

    def balanced(self) -> str:
        """The text inside the brackets that open here."""
        start, opened = self.position, []
        for found in _BRACKET_OR_SKIPPED.finditer(self.text, start):
            if found[0].startswith('"') and not STRING.fullmatch(found[0]):
                self.fail("this string is never closed", found.start())
            if found[0] in CLOSERS:
                opened.append(found.start())
            elif found[0] in ")]}>" and not (opened and self._can_close(opened.pop(), found.start())):
                break
            if not opened:
                self.advance_to(found.end())
                return self.text[start + 1 : found.start()]
        self.fail(f"this '{self.text[start : start + 1]}' is never closed")

    def _can_close(self, opener: int, closer: int) -> bool:
        """Brackets may differ within a line, as in `[0, 4)`. Over more, a broken type would take in the next ops."""
        return CLOSERS[self.text[opener]] == self.text[closer] or self.text.find("\n", opener, closer) < 0

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= self.deepest:
            self.fail_as_too_deep(self.position)
        self._depth += 1
        self.deepest_reached = max(self.deepest_reached, self._depth)
        try:
            yield
        finally:
            self._depth -= 1

    def fail_as_too_deep(self, offset: int) -> NoReturn:
        self.fail(f"nested over {self.deepest} deep; to allow it, use `with irlens.limits(nesting=...)`", offset)

    def expected(self, what: str) -> NoReturn:
        if found := self.peek(_NEXT_TOKEN):
            self.fail(f"expected {what}, but found {found[0]!r}")
        self.fail(f"expected {what}, but the text ends", self.token_end)

    def fail(self, message: str, offset: int | None = None) -> NoReturn:
        offset = self.position if offset is None else offset
        raise ParseError(self.source.describe(offset, message), *self.source.position(offset))


def unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(_unescape, text.encode(errors="surrogateescape")).decode(errors="surrogateescape")


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)
