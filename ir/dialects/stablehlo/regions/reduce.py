"""`stablehlo.reduce`."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ....core.attributes import DenseArray
from ....core.constraints import require
from ....core.ops import Op, Region, Value, types_of
from ....core.schema import Body, Operands
from ....core.shapes import is_unique, most_specific, shapes_agree, without
from ....core.types import FunctionType, Type, joined, tensor
from ....kernels import reductions
from ....kernels.conversions import convert
from ....kernels.sums import axes_last
from ....numerics import Array
from ....syntax.fields import Ints
from ....syntax.format_elements import AttributeDictionary, Signature
from ....syntax.forms import Draft, Unprintable
from ....syntax.parser import Parser
from ....syntax.printer import Printer
from ...base import OpView
from ...families import combining_function
from ...formulas import block_formula
from ...machine import Machine
from ..base import stablehlo


def applying(op_name: str, element: Type) -> Region:
    """The body that `applies op_name` stands for."""
    left, right, result = (Value(tensor((), element)) for _ in range(3))
    return Region.of((left, right), (Op(op_name, (left, right), (result,)), Op("stablehlo.return", (result,))))


class ReduceForm:
    """`(%x init: %c) applies stablehlo.add across dimensions = [1] : signature`, or with a `reducer` after it."""

    _others = AttributeDictionary(frozenset({"dimensions"}))

    def read(self, parser: Parser, draft: Draft) -> None:
        def pair() -> tuple[Value, Value]:
            parser.expect("(")
            operand = parser.operand()
            parser.expect("init", ":")
            init = parser.operand()
            parser.expect(")")
            return operand, init

        draft.operands["inputs"], draft.operands["init_values"] = map(list, zip(*parser.separated(pair), strict=True))
        applied = parser.identifier() if parser.accept("applies") else None
        parser.expect("across", "dimensions", "=")
        draft.attributes["dimensions"] = DenseArray(tuple(parser.enclosed("[", parser.integer)))
        self._others.read(parser, draft)
        parser.expect(":")
        Signature(Reduce).read(parser, draft)
        if applied:
            draft.regions.append(applying(applied, draft.operands["inputs"][0].element))
            return
        parser.expect("reducer")
        pairs = []
        while parser.at("("):
            pairs.append(parser.enclosed("(", parser.argument))
        if any(len(arguments) != 2 for arguments in pairs):
            parser.fail("a reducer's arguments come in pairs")
        draft.regions.append(parser.region([arguments[side] for side in (0, 1) for arguments in pairs]))

    def write(self, printer: Printer, view: "Reduce") -> None:
        block, count = view.body.block, len(view.inputs)
        if (
            not count
            or len(block.arguments) != 2 * count
            or view.op.attributes["dimensions"] != DenseArray(view.dimensions)
        ):
            raise Unprintable
        pairs = zip(view.inputs, view.init_values, strict=True)
        printer.literal("")
        printer.word(", ".join(f"({printer.name(operand)} init: {printer.name(init)})" for operand, init in pairs))
        scalars = {value.type for value in (*block.arguments, *block.yielded)}
        is_implied = not block.arguments[0].name and scalars == {tensor((), view.inputs[0].element)}
        if is_implied:
            printer.word(f"applies {block.ops[0].name}")
        printer.word(f"across dimensions = [{joined(view.dimensions)}]")
        self._others.write(printer, view)
        printer.word(f": {FunctionType(view.op.operand_types, view.op.result_types)}")
        if not is_implied:
            printer.newline()
            arguments = [printer.argument(argument) for argument in block.arguments]
            printer.word(
                " reducer" + " ".join(f"({a}, {b})" for a, b in zip(arguments, arguments[count:], strict=False))
            )
            printer.region(view.body, with_arguments=False)


@stablehlo.op("reduce", ReduceForm())
class Reduce(OpView):
    inputs: Operands
    init_values: Operands
    body: Body
    dimensions: Ints

    def infer(self) -> Sequence[Type]:
        require(self.inputs, "C3", "needs at least one input")
        first = self.inputs[0].tensor
        for operand, init in zip(self.inputs, self.init_values, strict=True):
            require(shapes_agree(operand.tensor.dims, first.dims), "C1", "its inputs must have the same shape")
            require(init.tensor.dims in ((), None), "I2", f"{init.name} must have rank 0")
            require(
                operand.element == init.element, "C2", f"{init.name} must hold {operand.element}, as its input does"
            )
        require(is_unique(self.dimensions), "C5", f"dimensions {list(self.dimensions)} repeat")
        first = reduce(most_specific, types_of(self.inputs), first)
        require(
            first.has_axes(self.dimensions), "C4", f"dimensions {list(self.dimensions)} are not all axes of {first}"
        )
        # A body may widen the element type, so the inputs' is provisional until there is one.
        sources = self.body.block.yielded if self.body.blocks else self.inputs
        return [tensor(without(first.shape, self.dimensions), source.element) for source in sources]

    def verify_regions(self) -> None:
        block = self.body.block
        yielded = types_of(block.yielded)
        require(len(yielded) == len(self.inputs), "C6", f"its body must return {len(self.inputs)} values")
        require(block.argument_types == yielded * 2, "C6", f"its body must take ({joined(yielded * 2)})")

    def evaluate(self, machine: Machine, inputs: list[Array], inits: list[Array]) -> list[Array]:
        block = self.body.block
        elements = [value.element for value in block.yielded]
        inputs, totals = (
            [machine.settle(convert(machine, x, element), element) for x, element in zip(side, elements, strict=True)]
            for side in (inputs, inits)
        )
        function = combining_function(block)
        if function is not None and reductions.can_reduce(function, elements[0]):
            return [reductions.reduce(machine, function, inputs[0], self.dimensions, totals[0], elements[0])]
        shape = without(inputs[0].shape, self.dimensions)
        ordered = [axes_last(x, sorted(self.dimensions)) for x in inputs]
        for position in np.ndindex(*ordered[0].shape[len(shape) :]):
            totals = machine.map_block(block, [*totals, *(x[..., *position] for x in ordered)])
        return [machine.broadcast(total, shape) for total in totals]

    def detail(self) -> str:
        function = combining_function(self.body.block)
        return (
            f"{function.name if function else block_formula(self.body.block, 'abcdefgh')} over {list(self.dimensions)}"
        )
