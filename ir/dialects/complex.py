"""The complex dialect's ops that Linalg's bodies use."""

from ..core.constraints import require_kind
from ..core.types import ComplexType, Type
from ..kernels import functions
from ..kernels.functions import function
from ..syntax.forms import Draft
from .arith.base import FASTMATH_SYNTAX, SAME_TYPE_SYNTAX
from .arith.floats import FloatOp
from .base import Dialect
from .families import COMPLEX

complex_ = Dialect("complex")


class ComplexOp(FloatOp):
    kinds = COMPLEX


class RealResult(ComplexOp):
    def infer(self) -> Type:
        return require_kind(super().infer(), ComplexType, "a complex number").part


@complex_.op("create", "$operands attr-dict `:` type(results)")
class Create(FloatOp):
    function = functions.complex_

    def infer(self) -> Type:
        return ComplexType(super().infer())


def _part_of_operand(draft: Draft) -> list[Type]:
    return [require_kind(value.type, ComplexType, "a complex number").part for value in draft.operands["operands"][:1]]


for _name, _function in {
    "add": functions.add,
    "sub": functions.subtract,
    "mul": functions.multiply,
    "div": functions.divide,
    "neg": functions.negate,
    "pow": functions.power,
    "conj": functions.conjugate,
    "sign": functions.sign,
    "exp": functions.exp,
    "expm1": functions.expm1,
    "log": functions.log,
    "log1p": functions.log1p,
    "sqrt": functions.sqrt,
    "rsqrt": functions.rsqrt,
    "sin": functions.sin,
    "cos": functions.cos,
    "tan": functions.tan,
    "tanh": functions.tanh,
}.items():
    complex_.row(_name, ComplexOp, f"$operands {FASTMATH_SYNTAX} {SAME_TYPE_SYNTAX}", function=_function)

for _name, _function in {
    "re": functions.real,
    "im": functions.imag,
    "abs": functions.absolute,
    "angle": function("angle"),
}.items():
    _syntax = f"$operands {FASTMATH_SYNTAX} attr-dict `:` type($operands)"
    complex_.row(_name, RealResult, _syntax, results=_part_of_operand, function=_function)
