"""StableHLO's elementwise ops."""

from functools import reduce

from ...core.constraints import require
from ...core.schema import Operand
from ...core.shapes import most_specific, shapes_agree, types_agree
from ...core.types import Type
from ...kernels import functions
from ...kernels.conversions import convert
from ...kernels.functions import Function
from ...numerics import Array
from ..base import OpView
from ..families import BOOLEANS, COMPLEX, FLOATS, INTEGERS, Elementwise, Kinds
from ..machine import Machine
from .base import stablehlo

_SYNTAX = "operands attr-dict `:` short-type"
INEXACT = FLOATS | COMPLEX
NUMBERS = INTEGERS | INEXACT


class SameTypes(Elementwise):
    def infer(self) -> Type:
        self.check_operands("I1")
        first, *others = (operand.tensor for operand in self.operands)
        require(all(types_agree(first, other) for other in others), "C1", "its operands must have the same type")
        return reduce(most_specific, others, first)


def elementwise(name: str, kinds: Kinds, function: Function) -> type[SameTypes]:
    return stablehlo.row(name, SameTypes, _SYNTAX, kinds=kinds, function=function)


Add = elementwise("add", BOOLEANS | NUMBERS, functions.add)
Subtract = elementwise("subtract", NUMBERS, functions.subtract)
Multiply = elementwise("multiply", BOOLEANS | NUMBERS, functions.multiply)
Divide = elementwise("divide", NUMBERS, functions.divide)
Maximum = elementwise("maximum", BOOLEANS | NUMBERS, functions.maximum)
Minimum = elementwise("minimum", BOOLEANS | NUMBERS, functions.minimum)
Exponential = elementwise("exponential", INEXACT, functions.exp)
Log = elementwise("log", INEXACT, functions.log)


@stablehlo.op("convert", _SYNTAX)
class Convert(OpView):
    operand: Operand
    lanewise = True

    def verify(self) -> None:
        require(shapes_agree(self.operand.tensor.dims, self.result.tensor.dims), "C1", "it cannot change the shape")

    def formula(self) -> str:
        return f"{self.result.element}({{}})"

    def detail(self) -> str:
        return f"to {self.result.element}"

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return convert(machine, x, self.result.element)
