"""`linalg.generic`, and `linalg.fill`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

from ...core.affine import AffineMap, Dimension
from ...core.attributes import Dictionary
from ...core.constraints import Invalid, require
from ...core.ops import Op, Region, Value, types_of
from ...core.schema import SEGMENT_SIZES, Body, Field, Operands
from ...core.types import Dim, ShapedType, Type, joined
from ...numerics import Array
from ...syntax.fields import Choice, ListOf, Plain, Text
from ...syntax.format import directive
from ...syntax.forms import Draft, Unprintable
from ...syntax.parser import Parser
from ...syntax.printer import Printer
from ..base import OpView
from ..families import TERMINATOR_SYNTAX, Terminator
from ..formulas import block_formula
from ..machine import Machine
from .base import linalg, results_of
from .loops import LoopNest

_ITERATORS = ListOf(Choice("linalg.iterator_type", ("parallel", "reduction")))
_OPERANDS_SYNTAX = "(`ins` `(` $inputs^ `:` type($inputs) `)`)? (`outs` `(` $outputs^ `:` type($outputs) `)`)?"
_RESULTS_SYNTAX = "(`->` type(results)^)?"


@directive
class Traits:
    """The dictionary that opens a generic, where iterator types are strings."""

    def __init__(self, *fields: Field) -> None:
        self.keys = [field.key for field in fields]

    def read(self, parser: Parser, draft: Draft) -> None:
        traits = parser.attribute()
        if not isinstance(traits, Dictionary) or "iterator_types" not in traits:
            raise Invalid("expected a dictionary with indexing_maps and iterator_types")
        draft.attributes |= {**traits, "iterator_types": _ITERATORS.encode(_ITERATORS.decode(traits["iterator_types"]))}

    def write(self, printer: Printer, view: "Generic") -> None:
        traits = {key: value for key, value in view.op.attributes.items() if key in self.keys}
        printer.word(printer.dictionary(traits | {"iterator_types": view.iterator_types}))


@linalg.op(
    "generic",
    [
        f"""custom<Traits>($doc, $indexing_maps, $iterator_types, $library_call) {_OPERANDS_SYNTAX}
        custom<ExtraAttributes>($doc, $indexing_maps, $iterator_types, $library_call) $body {_RESULTS_SYNTAX}"""
    ],
)
class Generic(OpView):
    inputs: Operands
    outputs: Operands
    body: Body
    indexing_maps: Annotated[tuple[AffineMap, ...], ListOf(Plain(AffineMap, "an affine map"))]
    iterator_types: Annotated[tuple[str, ...], _ITERATORS]
    doc: Text | None = None
    library_call: Text | None = None
    segmented = True

    def infer(self) -> list[Type]:
        operands, loops = self.op.operands, len(self.iterator_types)
        require(
            len(self.indexing_maps) == len(operands), "", f"needs an indexing map for each of {len(operands)} operands"
        )
        sizes: dict[int, Dim] = {}
        for operand, map in zip(operands, self.indexing_maps, strict=True):
            shape = operand.shape if isinstance(operand.type, ShapedType) else ()
            require(map.dimension_count == loops and not map.symbol_count, "", f"{map} must take the {loops} loops")
            require(len(map.results) == len(shape), "", f"{map} must give the {len(shape)} indices of {operand.name}")
            for index, size in zip(map.results, shape, strict=True):
                if isinstance(index, Dimension):
                    known = sizes.get(index.position)
                    require(None in (known, size) or known == size, "", f"{index} runs over both {known} and {size}")
                    sizes[index.position] = size if known is None else known
        require(len(sizes) == loops, "", "every loop needs an operand dimension that gives its length")
        return results_of(self.outputs)

    def verify_regions(self) -> None:
        block, elements = self.body.block, tuple(operand.element for operand in self.op.operands)
        require(block.argument_types == elements, "", f"its body must take ({joined(elements)})")
        written = elements[len(self.inputs) :]
        require(types_of(block.yielded) == written, "", f"its body must yield ({joined(written)})")

    def evaluate(self, machine: Machine, inputs: list[Array], outputs: list[Array]) -> list[Array]:
        return self._nest.run(machine, inputs, outputs)

    @cached_property
    def _nest(self) -> LoopNest:
        return LoopNest(self.indexing_maps, self.body.block, len(self.inputs))

    def detail(self) -> str:
        names = [*"abcdefgh"[: len(self.inputs)], *["acc"] * len(self.outputs)]
        return block_formula(self.body.block, names)


@directive
class ExtraAttributes:
    """`attrs = {...}`, for what the opening dictionary does not hold."""

    def __init__(self, *fields: Field) -> None:
        self.keys = {SEGMENT_SIZES, *(field.key for field in fields)}

    def read(self, parser: Parser, draft: Draft) -> None:
        if parser.accept("attrs"):
            parser.expect("=")
            draft.attributes |= parser.dictionary()

    def write(self, printer: Printer, view: OpView) -> None:
        if extra := {key: value for key, value in view.op.attributes.items() if key not in self.keys}:
            printer.word(f"attrs = {printer.dictionary(extra)}")


def fill_body(element: Type) -> Region:
    value = Value(element)
    return Region.of((value, Value(element)), [Op("linalg.yield", (value,))])


@directive
class FillBody:
    """The body that generic form shows, and custom form implies."""

    def read(self, parser: Parser, draft: Draft) -> None:
        draft.regions += [fill_body(output.element) for output in draft.operands.get("outputs", ())]

    def write(self, printer: Printer, view: "Fill") -> None:
        if any(argument.name for argument in view.body.block.arguments):
            raise Unprintable


@linalg.op("fill", f"attr-dict {_OPERANDS_SYNTAX} custom<FillBody> {_RESULTS_SYNTAX}")
class Fill(OpView):
    inputs: Operands
    outputs: Operands
    body: Body
    segmented = moves_data = plumbing = True

    def infer(self) -> Sequence[Type]:
        require(len(self.inputs) == len(self.outputs) == 1, "", "takes one value and one output")
        value, output = self.inputs[0], self.outputs[0]
        require(value.type == output.element, "", f"cannot fill {output.type} with {value.type}")
        return results_of(self.outputs)

    def evaluate(self, machine: Machine, inputs: list[Array], outputs: list[Array]) -> Array:
        return machine.broadcast(inputs[0], outputs[0].shape)


Yield = linalg.row("yield", Terminator, TERMINATOR_SYNTAX, parents=("linalg",))
