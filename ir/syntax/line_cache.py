"""The parser's fast path.

Real files repeat a few dozen lines thousands of times, apart from the names of their values. The first such line is
parsed in full; the others reuse its attributes and types.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.ops import Op, Value
from ..core.types import Type

VALUE_USE = re.compile(r"(%[\w$.]++(?:-[\w$.]++)*+(?:#[0-9]+)?)")
# The next line must start another op, or else this one might go on there.
_LINE = re.compile(
    r'(%[\w$.]++) = ([^\n]{1,1000}+)\n\s*+(?=%[\w$.]++(?::[0-9]+)? = |return\b|"[\w.]+"\(|[a-z_]++\.[a-z_]|\})'
)


@dataclass(frozen=True, slots=True)
class Template:
    op: Op
    operand_types: tuple[Type, ...]
    places: tuple[int, ...]  # where each operand stands among the line's values


class Line:
    """A line that defines one value."""

    __slots__ = ("end", "key", "location_alias", "next_start", "result_name", "value_names")

    def __init__(self, found: re.Match[str]) -> None:
        self.result_name, rest = found.groups()
        self.end, self.next_start = found.end(2), found.end()
        head, marker, alias = rest.rpartition(" loc(#")
        aliased = marker and alias[:-1].isidentifier() and alias[-1] == ")"
        self.location_alias = f"#{alias[:-1]}" if aliased else None
        parts = VALUE_USE.split(head if aliased else rest)
        self.key, self.value_names = "%".join(parts[::2]), parts[1::2]

    @classmethod
    def at(cls, text: str, position: int) -> "Line | None":
        found = _LINE.match(text, position)
        return cls(found) if found and not found[2].endswith("{") else None

    def template(self, op: Op, values: Sequence[Value | None]) -> Template | None:
        """`op`, which this line gave, as a pattern for like lines, if its operands can be told apart."""
        is_whole_line = op.span is not None and op.span[1] == self.end
        distinct = set(values) == set(op.operands) and len(set(values)) == len(values) == len(op.operands)
        if not is_whole_line or not distinct or op.regions or op.verbatim is not None:
            return None
        if op.location is not None and self.location_alias is None:
            return None
        return Template(op, op.operand_types, tuple(map(values.index, op.operands)))
