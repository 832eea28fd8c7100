"""Reads an op in custom syntax that irlens does not know.

The text is kept, and its operands, regions and result types are recovered from the habits that dialects share.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core.attributes import Dictionary
from ..core.ops import Region, Value
from ..core.types import UNKNOWN, Type
from ..core.verbatim import ArgumentSlot, OperandSlot, Piece, RegionSlot
from ..errors import ParseError
from .forms import Argument
from .line_cache import VALUE_USE
from .scanner import BLANKS, CLOSERS, STRING

if TYPE_CHECKING:
    from .parser import Parser

_TOKEN = re.compile(rf"{VALUE_USE.pattern}|{STRING.pattern}|->|>=|<=|[#!@^]?[\w$.]+|.")
_NEXT_OP = re.compile(
    r'%[^\n=(]*=|[}^]|"[\w.$]+"\s*\(|\w+\.[\w.]+(?![\w.]|\s*=)|(?:return|call|module)\b|[#!][\w$]+\s*=|\{-#|\Z'
)
_REGION_START = re.compile(
    rf'\{{{BLANKS.pattern}(?:[%^]|"[\w.$]+"\s*\(|\w+\.[\w.]++(?!\s*[=,}}])|(?:return|call|module)\b)'
)
_EMPTY_REGION = re.compile(r"\{[ \t]*\n\s*\}")
_SYMBOL_DEFINITION = re.compile(r"(?:(public|private|nested)\s+(?:mutable\s+)?)?@([\w$.]+)(?!::)")


def read_unknown_op(parser: "Parser", result_count: int) -> tuple[dict[str, Any], Sequence[Type]]:
    """The fields of the op whose name was just read, and its result types."""
    reader = _UnknownOp(parser, result_count)
    symbol = parser.peek(_SYMBOL_DEFINITION)
    reader.read()
    attributes = {}
    if symbol and not result_count and (reader.regions or symbol[1]):
        attributes = {"sym_name": symbol[2]} | ({"sym_visibility": symbol[1]} if symbol[1] else {})
    return {
        "operands": tuple(reader.operands),
        "regions": tuple(reader.regions),
        "attributes": Dictionary(attributes),
        "verbatim": tuple(reader.pieces),
    }, reader.result_types


class _UnknownOp:
    def __init__(self, parser: "Parser", result_count: int) -> None:
        self.parser = parser
        self.pieces: list[Piece] = []
        self.operands: list[Value] = []
        self.regions: list[Region] = []
        self.result_types: Sequence[Type] = [UNKNOWN] * result_count
        self._arguments: list[Argument] = []
        self._unkept = parser.token_end

    def read(self) -> None:
        parser, depth = self.parser, 0
        while not parser.at_end and (depth or not self._has_ended()):
            if parser.peek(_REGION_START) or parser.peek(_EMPTY_REGION):
                self._region()
            elif parser.at("%"):
                self._value()
            else:
                token = parser.token(_TOKEN, "the rest of the op")
                depth = max(0, depth + (token in CLOSERS) - (token in ")]}>"))
                if depth == 0 and token in (":", "->", "to", "into"):
                    self._guess_result_types()
        self._keep_text(parser.token_end)
        self._settle_undeclared()

    def _settle_undeclared(self) -> None:
        """Names that no region took: a declaration's arguments, or else values that are defined later."""
        for place, piece in enumerate(self.pieces):
            if isinstance(piece, ArgumentSlot) and piece.region == len(self.regions):
                argument = self._arguments[piece.position]
                if self.parser.text.startswith(":", argument.offset + len(argument.name)):
                    self.pieces[place] = argument.name
                else:
                    self.pieces[place] = OperandSlot(len(self.operands))
                    self.operands.append(self.parser.scope.use(argument.name, argument.offset))

    def _has_ended(self) -> bool:
        parser = self.parser
        on_new_line = parser.text.find("\n", parser.token_end, parser.position) >= 0
        continues = parser.text[parser.token_end - 1] in ",=:"
        return parser.at("loc(") or parser.at("}") or bool(on_new_line and not continues and parser.peek(_NEXT_OP))

    def _keep_text(self, end: int) -> None:
        if end > self._unkept:
            self.pieces.append(self.parser.expand_aliases(self.parser.text[self._unkept : end]))

    def _region(self) -> None:
        self._keep_text(self.parser.position)
        self.pieces.append(RegionSlot())
        self.regions.append(self.parser.region(self._arguments or None))
        self._arguments = []
        self._unkept = self.parser.token_end

    def _value(self) -> None:
        """A name that is defined is an operand; any other declares an argument of the next region."""
        parser, start = self.parser, self.parser.position
        self._keep_text(start)
        name = parser.token(VALUE_USE, "a value such as %0")
        self._unkept = parser.token_end
        declared = [argument.name for argument in self._arguments]
        if name in parser.scope.values or "#" in name:
            self.pieces.append(OperandSlot(len(self.operands)))
            self.operands.append(parser.scope.use(name, start))
            return
        if name not in declared:
            declared.append(name)
            self._arguments.append(Argument(name, (self._types_ahead(":") or [UNKNOWN])[0], start))
        self.pieces.append(ArgumentSlot(len(self.regions), declared.index(name)))

    def _guess_result_types(self) -> None:
        """The last list of types that has one for each result is most likely theirs."""
        found = self._types_ahead()
        if found and len(found) >= len(self.result_types) > 0:
            self.result_types = found[-len(self.result_types) :]

    def _types_ahead(self, *after: str) -> list[Type]:
        """The types that come next, if any, leaving them unread."""
        parser = self.parser
        resume = parser.position, parser.token_end
        found: list[Type] = []
        try:
            parser.expect(*after)
            parser.accept("(")
            while not found or parser.accept(","):
                found.append(parser.type())
        except ParseError:
            pass  # whatever follows the types is the op's own business
        parser.position, parser.token_end = resume
        return found
