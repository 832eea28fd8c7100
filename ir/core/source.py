"""The text that a module was read from, and positions in it."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

EXCERPT_WIDTH = 120


@dataclass(frozen=True, eq=False)
class Source:
    """`first_line` is where the text starts in its file: later than 1 for a chunk of a split file or of a log."""

    text: str
    name: str = "<text>"
    first_line: int = 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, counting from 1."""
        row = bisect_right(self._line_starts, offset) - 1
        return row + self.first_line, offset - self._line_starts[row] + 1

    def describe(self, offset: int, message: str) -> str:
        """`file:line:column: message`, then a bounded excerpt of the line with a caret."""
        line, column = self.position(offset)
        skipped = max(0, column - 1 - EXCERPT_WIDTH * 2 // 3)
        start = offset - (column - 1) + skipped
        shown = self.text[start : start + EXCERPT_WIDTH + 1].partition("\n")[0].replace("\t", " ")
        before, after = "… " if skipped else "", " …" if len(shown) > EXCERPT_WIDTH else ""
        caret = " " * (len(before) + offset - start) + "^"
        return f"{self.name}:{line}:{column}: {message}\n  {before}{shown[:EXCERPT_WIDTH]}{after}\n  {caret}"
