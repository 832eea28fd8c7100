"""The arith dialect: arithmetic on scalars, or elementwise on tensors."""

from typing import Annotated, ClassVar

import numpy as np

from ..core.attributes import Attribute, DialectAttr, Elements, FloatAttr, IntAttr, OpaqueAttr
from ..core.constraints import Invalid, require, require_kind
from ..core.schema import Operand
from ..core.types import FloatType, ShapedType, Type, i1, tensor
from ..errors import RunError
from ..kernels import functions
from ..kernels.conversions import convert
from ..kernels.functions import Function
from ..numerics import Array
from ..syntax.attribute_reader import AttributeReader
from ..syntax.fields import AnyAttribute, Spelled, wrong_kind
from ..syntax.printer import Printer
from .base import Dialect, OpView
from .families import FLOATS, Elementwise
from .machine import Machine

arith = Dialect("arith")


class Flags(Spelled[str]):
    """`#arith.fastmath<nnan,ninf>`, spelled `<nnan,ninf>`. Flags permit shortcuts, which irlens never takes."""

    def __init__(self, name: str) -> None:
        self.name = name

    def decode(self, attribute: Attribute) -> str:
        if not isinstance(attribute, DialectAttr) or attribute.name != self.name or attribute.body is None:
            raise wrong_kind(attribute, f"#{self.name}<...>")
        return attribute.body

    def encode(self, value: str) -> Attribute:
        return DialectAttr(self.name, value)

    def read(self, parser: AttributeReader) -> Attribute:
        return self.encode(parser.balanced() if parser.at("<") else parser.expected("'<'"))

    def write(self, printer: Printer, value: str) -> str:
        return f"<{value}>"


FastMath = Annotated[str, Flags("arith.fastmath")]
FASTMATH_SYNTAX = "(`fastmath` `` $fastmath^)?"


def type_of(attribute: Attribute) -> Type:
    if isinstance(attribute, bool):
        return i1
    if not isinstance(attribute, IntAttr | FloatAttr | Elements | OpaqueAttr) or attribute.type is None:
        raise wrong_kind(attribute, "a number or a dense constant")
    return attribute.type


@arith.op("constant", "attr-dict $value", results=lambda draft: [type_of(draft.attributes["value"])])
class Constant(OpView):
    value: AnyAttribute
    moves_data = lanewise = plumbing = True

    def infer(self) -> Type:
        return type_of(self.value)

    def constant(self) -> Elements | None:
        if isinstance(self.value, bool | IntAttr | FloatAttr):
            number = self.value if isinstance(self.value, bool) else self.value.value
            return Elements.of(np.asarray(number), tensor((), type_of(self.value)))
        return self.value if isinstance(self.value, Elements) else None

    def evaluate(self, machine: Machine) -> Array:
        if (elements := self.constant()) is None:
            raise RunError(f"irlens cannot compute with this constant of type {self.result.type}")
        return machine.constant(elements)


class SameTypes(Elementwise):
    """Its operands and result all have one type."""

    def infer(self) -> Type:
        self.check_operands()
        require(len(set(self.op.operand_types)) == 1, "", "its operands must have the same type")
        return self.operands[0].type


class FloatOp(SameTypes):
    fastmath: FastMath | None = None
    kinds = FLOATS


def float_op(dialect: Dialect, name: str, function: Function) -> type[FloatOp]:
    syntax = f"$operands {FASTMATH_SYNTAX} attr-dict `:` same-type($operands, results)"
    return dialect.row(name, FloatOp, syntax, function=function)


AddF = float_op(arith, "addf", functions.add)
SubF = float_op(arith, "subf", functions.subtract)
MulF = float_op(arith, "mulf", functions.multiply)
DivF = float_op(arith, "divf", functions.divide)
NegF = float_op(arith, "negf", functions.negate)
MaximumF = float_op(arith, "maximumf", functions.maximum)
MinimumF = float_op(arith, "minimumf", functions.minimum)
MaxNumF = float_op(arith, "maxnumf", functions.maximum_number)
MinNumF = float_op(arith, "minnumf", functions.minimum_number)


class FloatCast(OpView):
    in_: Operand
    fastmath: FastMath | None = None
    widens: ClassVar[bool]
    lanewise = True

    def verify(self) -> None:
        source, target = (require_kind(value.element, FloatType, "a float") for value in (self.in_, self.result))
        if source.bits == target.bits or (target.bits > source.bits) != self.widens:
            raise Invalid(f"{target} must be {'wider' if self.widens else 'narrower'} than {source}")
        expected = self.in_.type.with_element(target) if isinstance(self.in_.type, ShapedType) else target
        require(self.result.type == expected, "", "its result must have its operand's shape")

    def formula(self) -> str:
        return f"{self.result.element}({{}})"

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return convert(machine, x, self.result.element)


_FLOAT_CAST_SYNTAX = f"$in {FASTMATH_SYNTAX} attr-dict `:` type($in) `to` type(results)"
ExtF = arith.row("extf", FloatCast, _FLOAT_CAST_SYNTAX, widens=True)
TruncF = arith.row("truncf", FloatCast, _FLOAT_CAST_SYNTAX, widens=False)
