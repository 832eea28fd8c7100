"""Ops that LLVM 19 has under other names, or that TOSA 1.0 dropped. They are upgraded as soon as they are read."""

from ...core.constraints import Invalid
from ...core.schema import Operands
from .base import TosaOp, tosa
from .syntax import SYNTAX
from .variables import READ_SYNTAX, WRITE_SYNTAX, VariableRead, VariableWrite

RENAMED = {
    "tosa.int_div": "tosa.intdiv",
    "tosa.reduce_prod": "tosa.reduce_product",
    "tosa.variable.read": "tosa.variable_read",
    "tosa.variable.write": "tosa.variable_write",
}


class Superseded(TosaOp):
    operands: Operands

    def infer(self) -> None:
        raise Invalid("TOSA 1.0 does not have this op, and its operands and attributes allow no upgrade")


tosa.row("int_div", Superseded, SYNTAX)
tosa.row("reduce_prod", Superseded, SYNTAX)
tosa.row("fully_connected", Superseded, SYNTAX)
tosa.row("variable.read", VariableRead, READ_SYNTAX)
tosa.row("variable.write", VariableWrite, WRITE_SYNTAX)
