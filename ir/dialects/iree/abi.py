"""How tensors enter and leave an IREE module. At run time a `!hal.buffer_view` is the array that it shows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...core.attributes import Dictionary
from ...core.constraints import require
from ...core.ops import Block, Op, Value
from ...core.paths import called_function
from ...core.schema import Field, Operand, Operands
from ...core.shapes import shape_text, shapes_agree
from ...core.source import Source
from ...core.types import OpaqueType, TensorType, Type, index
from ...numerics import Array
from ...support.errors import ParseError, RunError
from ...syntax.attribute_text import quoted
from ...syntax.fields import AnyAttribute, Flag, Index, Text, TypeField
from ...syntax.format import directive
from ...syntax.format_elements import Target, values_of
from ...syntax.forms import Draft
from ...syntax.parser import Parser
from ...syntax.printer import Printer
from ...syntax.type_reader import TypeReader
from ..base import OpView, view_as
from ..func import Return
from ..machine import Machine
from .base import hal, reinterpreted, require_dims, require_shapes, shapes_of
from .syntax import Shaped

BUFFER_VIEW = OpaqueType("!hal.buffer_view")
_ON = "(`on` `(` $affinity^ `)`)?"
_DECLARED_INPUT = re.compile(r"%[\w$.-]++: ")


@directive
@dataclass(frozen=True)
class Encoded:
    """`T{%size}`, or `U as T{%size}` where the elements are `U`'s outside the module."""

    encoding: Field
    target: Target
    dims: Field

    def read(self, parser: Parser, draft: Draft) -> None:
        start = parser.checkpoint()
        draft.attributes[self.encoding.key] = parser.type()
        if not parser.accept("as"):
            parser.restore(start)
        Shaped(self.target, self.dims).read(parser, draft)

    def write(self, printer: Printer, view: Any) -> None:
        encoding = getattr(view, self.encoding.name)
        if [encoding] != [value.type for value in values_of(view, self.target)]:
            printer.word(f"{encoding} as")
        Shaped(self.target, self.dims).write(printer, view)


@directive
@dataclass(frozen=True)
class OptionalName:
    field: Field

    def read(self, parser: Parser, draft: Draft) -> None:
        if parser.at('"'):
            draft.attributes[self.field.key] = parser.string()

    def write(self, printer: Printer, view: Any) -> None:
        if (name := getattr(view, self.field.name)) is not None:
            printer.word(quoted(name))


@hal.op(
    "tensor.import",
    f"""{_ON} (`wait` `(` $wait_fence^ `)` `=>`)? (`consume` $consume^)? $source custom<OptionalName>($name)
    `:` type($source) `->` custom<Encoded>($target_encoding, results, $target_dims) attr-dict""",
)
class Import(OpView):
    source: Operand
    target_dims: Operands
    wait_fence: Operand | None = None
    byte_offset: Operand | None = None
    target_encoding: TypeField
    consume: Flag = False
    name: Text | None = None
    affinity: AnyAttribute | None = None
    segmented = moves_data = fixed_types = True

    def verify(self) -> None:
        require(isinstance(self.target_encoding, TensorType) and self.result.tensor, "", "it must give a tensor")
        require_dims([self.result], self.target_dims)

    def detail(self) -> str:
        return self.name or ""

    def evaluate(self, machine: Machine, x: Array, dims: list[Array], _fence: object, offset: Array | None) -> Array:
        outside = Value(self.target_encoding)
        if self.source.type != BUFFER_VIEW or offset is not None:
            raise RunError(f"irlens runs it only on a whole {BUFFER_VIEW}")
        if not shapes_agree(x.shape, outside.shape):
            raise RunError(f"it takes a {outside.type}, but the buffer view is {shape_text(x.shape)}")
        (shape,) = shapes_of(machine, [self.result], dims)
        if outside.type == self.result.type:
            require_shapes(machine, [self.result], dims, [x])
        return reinterpreted(machine, x, outside.element, self.result.element, shape)


@hal.op(
    "tensor.export",
    f"""{_ON} $source custom<OptionalName>($name) `:` custom<Encoded>($source_encoding, $source, $source_dims)
    `->` type(results) attr-dict""",
)
class Export(OpView):
    source: Operand
    source_dims: Operands
    source_encoding: TypeField
    name: Text | None = None
    affinity: AnyAttribute | None = None
    moves_data = fixed_types = carries_poison = True

    def verify(self) -> None:
        require(isinstance(self.source_encoding, TensorType) and self.source.tensor, "", "it must take a tensor")
        require_dims([self.source], self.source_dims)

    def detail(self) -> str:
        return self.name or ""

    def evaluate(self, machine: Machine, x: Array, dims: list[Array]) -> Array:
        outside = Value(self.source_encoding)
        if self.result.type != BUFFER_VIEW:
            raise RunError(f"irlens runs it only to a {BUFFER_VIEW}")
        require_shapes(machine, [self.source], dims, [x])
        if outside.type == self.source.type:
            return x
        require_dims([outside], self.source_dims)
        (shape,) = shapes_of(machine, [outside], dims)
        return reinterpreted(machine, x, self.source.element, outside.element, shape)


@hal.op(
    "buffer_view.dim",
    "`<` $buffer_view `:` type($buffer_view) `>` `` `[` $index `]` `:` type(results) attr-dict",
)
class Dim(OpView):
    buffer_view: Operand
    index_: Index
    reads_only_shapes = hidden_in_graph = True

    def infer(self) -> Type:
        return index

    def evaluate(self, machine: Machine, x: Array) -> Array:
        if not 0 <= self.index_ < x.ndim:
            raise RunError(f"the buffer view is {shape_text(x.shape)}, and has no dimension {self.index_}")
        return machine.index_array(x.shape[self.index_])


def viewed_arguments(function: Op, functions: Mapping[str, Op]) -> list[Type]:
    """The types of a function's arguments, with each buffer view as the tensor that it shows, if that is known."""
    arguments = function.entry_block.arguments
    if all(value.type != BUFFER_VIEW for value in arguments):
        return [value.type for value in arguments]
    # An argument that nothing uses loses its import, and then only the declaration tells.
    shown = dict(zip(arguments, _declared_inputs(function), strict=False)) | _shown([function], functions)
    return [shown.get(value, value.type) if value.type == BUFFER_VIEW else value.type for value in arguments]


def viewed_results(body: Block, functions: Mapping[str, Op]) -> dict[Value, Type]:
    """For each buffer view that a function's body returns, the tensor that it shows, if that is known."""
    if all(value.type != BUFFER_VIEW for value in body.yielded):
        return {}
    shown = _shown(body.ops, functions)
    return {result: shown[value] for result, value in _returned(body.yielded, body.ops) if value in shown}


def _returned(results: Sequence[Value], ops: Iterable[Op]) -> Iterator[tuple[Value, Value]]:
    """Each of a function's results, with each value that one of its ops returns in that place."""
    returns = (inner for op in ops for inner in op.walk() if view_as(Return, inner))
    return (pair for op in returns for pair in zip(results, op.operands, strict=False))


def _shown(ops: Sequence[Op], functions: Mapping[str, Op]) -> dict[Value, Type]:
    """The tensors behind the buffer views that these ops import or export, or pass to a function that does."""
    shown: dict[Value, Type] = {}
    for op in (inner for outer in ops for inner in outer.walk()):
        if imported := view_as(Import, op):
            shown[imported.source] = imported.target_encoding
        elif exported := view_as(Export, op):
            shown |= dict.fromkeys(op.results, exported.source_encoding)
        elif BUFFER_VIEW in op.operand_types + op.result_types and (callee := functions.get(called_function(op) or "")):
            inside = _shown([callee], {name: other for name, other in functions.items() if other is not callee})
            passed = zip(op.operands, callee.entry_block.arguments, strict=False)
            pairs = (*passed, *_returned(op.results, [callee]))
            shown |= {outer: inside[inner] for outer, inner in pairs if inner in inside}
    return shown


def _declared_inputs(function: Op) -> list[Type]:
    """From IREE's summary, as in `sync func @main(%input0: tensor<4xf32>) -> (%output0: tensor<4xf32>)`."""
    reflection = function.attributes.get("iree.reflection")
    declaration = reflection.get("iree.abi.declaration") if isinstance(reflection, Dictionary) else None
    inputs = declaration.partition(") -> ")[0] if isinstance(declaration, str) else ""
    with suppress(ParseError):
        return [TypeReader(Source(inputs[found.end() :])).type() for found in _DECLARED_INPUT.finditer(inputs)]
    return []
