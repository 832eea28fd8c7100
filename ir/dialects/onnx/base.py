"""What ONNX's ops share, and its constants."""

from typing import Annotated, TypeAlias

from ...core.attributes import Elements
from ...core.constraints import require
from ...core.types import IntType, OpaqueType, Type
from ...numerics import Array
from ...syntax.fields import Dense, Flag, Integer
from .. import func
from ..arith import type_of
from ..base import Dialect, OpView
from ..families import TERMINATOR_SYNTAX
from ..machine import Machine

onnx = Dialect("onnx")
Int: TypeAlias = Annotated[int, Integer(IntType(64, "si"))]
NONE = OpaqueType("none")


class OnnxOp(OpView):
    has_properties = False


def axis_in(rank: int, axis: int) -> int:
    """ONNX counts a negative axis from the end."""
    require(-rank <= axis < rank, "", f"axis {axis} is outside [{-rank}, {rank - 1}]")
    return axis % rank


@onnx.op("Constant", "attr-dict $value", results=lambda draft: [type_of(draft.attributes["value"])])
class Constant(OnnxOp):
    value: Dense
    moves_data = plumbing = True

    def infer(self) -> Type:
        return self.value.type

    def constant(self) -> Elements:
        return self.value

    def evaluate(self, machine: Machine) -> Array:
        return machine.constant(self.value)


@onnx.op("NoValue")
class NoValue(OnnxOp):
    """Stands for an optional operand that is left out."""

    value: Flag = False
    moves_data = plumbing = True

    def infer(self) -> Type:
        return NONE

    def evaluate(self, machine: Machine) -> None:
        return None


onnx.row("Return", func.Return, TERMINATOR_SYNTAX)
