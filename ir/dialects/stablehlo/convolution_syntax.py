"""How a convolution's axes and window are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.attributes import Attribute, Elements
from ...core.constraints import require
from ...core.schema import Field
from ...core.shapes import is_permutation
from ...core.types import IntType, i1, i64, joined, tensor
from ...syntax.attribute_reader import AttributeReader
from ...syntax.fields import Integers, Spelled, wrong_kind
from ...syntax.format import directive
from ...syntax.forms import Draft, Unprintable
from ...syntax.parser import Parser
from ...syntax.printer import Printer
from ...syntax.scanner import INTEGER
from .base import HIGHEST_RANK, require_canonical
from .records import Record, read_boolean, read_entries

_LETTERS = ("bf", "oi", "bf")


@dataclass(frozen=True)
class ConvDimensions:
    input_batch_dimension: int = 0
    input_feature_dimension: int = 0
    input_spatial_dimensions: tuple[int, ...] = ()
    kernel_output_feature_dimension: int = 0
    kernel_input_feature_dimension: int = 0
    kernel_spatial_dimensions: tuple[int, ...] = ()
    output_batch_dimension: int = 0
    output_feature_dimension: int = 0
    output_spatial_dimensions: tuple[int, ...] = ()

    @property
    def input(self) -> tuple[int, ...]:
        return (self.input_batch_dimension, *self.input_spatial_dimensions, self.input_feature_dimension)

    @property
    def kernel(self) -> tuple[int, ...]:
        outputs, inputs = self.kernel_output_feature_dimension, self.kernel_input_feature_dimension
        return (outputs, *self.kernel_spatial_dimensions, inputs)

    @property
    def output(self) -> tuple[int, ...]:
        return (self.output_batch_dimension, *self.output_spatial_dimensions, self.output_feature_dimension)

    @property
    def has_layouts(self) -> bool:
        return all(is_permutation(axes, len(axes)) for axes in (self.input, self.kernel, self.output))


class Layouts(Record[ConvDimensions]):
    """`[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, or `raw` and then each parameter by name."""

    def read_body(self, reader: AttributeReader) -> ConvDimensions:
        if reader.accept("raw"):
            return super().read_body(reader)
        parameters: list[Any] = []
        for before, letters in zip(((), ("x",), ("->",)), _LETTERS, strict=True):
            reader.expect(*before)
            parameters += _read_layout(reader, letters)
        return ConvDimensions(*parameters)

    def body_text(self, value: ConvDimensions) -> str:
        if not value.has_layouts:
            return f"raw {super().body_text(value)}"
        return "{}x{}->{}".format(*map(_layout_text, (value.input, value.kernel, value.output), _LETTERS))

    def read(self, parser: AttributeReader) -> Attribute:
        return self.encode(self.read_body(parser))

    def write(self, printer: Printer, value: ConvDimensions) -> str:
        if not value.has_layouts:
            raise Unprintable
        return self.body_text(value)


def _read_layout(reader: AttributeReader, letters: str) -> tuple[int, int, tuple[int, ...]]:
    """The axes of the two letters, and those of the spatial dimensions. A `?` is an axis with no role."""

    def role() -> str | int:
        return next((letter for letter in (*letters, "?") if reader.accept(letter)), None) or spatial()

    def spatial() -> int:
        if not reader.peek(INTEGER):
            reader.expected(f"{letters[0]}, {letters[1]} or a number")
        return reader.integer()

    start, roles = reader.position, reader.enclosed("[", role)
    named = [each for each in roles if each != "?"]
    count = len(named) - 2
    if count < 0 or set(named) != {*letters, *range(count)}:
        reader.fail(f"a layout names {letters[0]}, {letters[1]} and the numbers from 0 up, each once", start)
    return roles.index(letters[0]), roles.index(letters[1]), tuple(map(roles.index, range(count)))


def _layout_text(axes: Sequence[int], letters: str) -> str:
    roles = [letters[0], *range(len(axes) - 2), letters[1]]
    return f"[{joined([roles[axes.index(axis)] for axis in range(len(axes))])}]"


class Pairs(Spelled[tuple[tuple[int, ...], ...]]):
    """An N×2 matrix, spelled `[[0, 1], [2, 2]]`."""

    def decode(self, attribute: Attribute) -> tuple[tuple[int, ...], ...]:
        if (
            not isinstance(attribute, Elements)
            or attribute.data is None
            or not isinstance(attribute.type.element, IntType)
        ):
            raise wrong_kind(attribute, "a dense matrix of integers")
        shape = attribute.type.static_shape
        is_pairs = len(shape) == 2 and shape[0] <= HIGHEST_RANK and shape[1] == 2
        require(is_pairs, "C4", f"expected two numbers for each spatial axis, but got {attribute.type}")
        return tuple(map(tuple, attribute.array.tolist()))

    def encode(self, value: Sequence[Sequence[int]]) -> Attribute:
        amounts = np.array(value, np.int64).reshape(-1)
        return Elements.of(amounts[0] if len(set(amounts)) == 1 else amounts, tensor([len(value), 2], i64))

    def read(self, parser: AttributeReader) -> Attribute:
        start, rows = parser.position, parser.enclosed("[", lambda: parser.enclosed("[", parser.integer))
        if any(len(row) != 2 or any(amount != i64.wrap(amount) for amount in row) for row in rows):
            parser.fail("padding is a pair [low, high] of 64-bit integers for each spatial axis", start)
        return self.encode(rows)

    def write(self, printer: Printer, value: tuple[tuple[int, ...], ...]) -> str:
        return str([list(row) for row in value])


@dataclass(frozen=True)
class Switches(Integers):
    """`[true, false]`, or `[1, 0]`."""

    type: IntType = i1

    def read(self, parser: AttributeReader) -> Attribute:
        def switch() -> int:
            return int(parser.integer() != 0 if parser.peek(INTEGER) else read_boolean(parser))

        return self.encode(parser.enclosed("[", switch))

    def write(self, printer: Printer, value: tuple[int, ...]) -> str:
        return str(list(map(bool, value))).lower()


@directive
class WindowEntries:
    """`{stride = [2, 2], pad = [[0, 1], [0, 1]]}`: any of five attributes, under short names."""

    def __init__(self, *fields: Field) -> None:
        self.fields = dict(zip(("stride", "pad", "lhs_dilate", "rhs_dilate", "reverse"), fields, strict=True))
        self.codecs = {name: field.kind for name, field in self.fields.items() if isinstance(field.kind, Spelled)}

    def read(self, parser: Parser, draft: Draft) -> None:
        parser.expect("{")
        entries = read_entries(parser, {name: codec.read for name, codec in self.codecs.items()})
        parser.expect("}")
        draft.attributes |= {self.fields[name].key: attribute for name, attribute in entries.items()}

    def write(self, printer: Printer, view: Any) -> None:
        require_canonical(view, *self.fields.values())
        given = ((name, getattr(view, field.name)) for name, field in self.fields.items())
        entries = [f"{name} = {self.codecs[name].write(printer, value)}" for name, value in given if value is not None]
        printer.word(f"{{{', '.join(entries)}}}")
