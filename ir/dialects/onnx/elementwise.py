"""ONNX's elementwise ops, which broadcast as NumPy does."""

from ...core.constraints import require
from ...core.shapes import broadcast_shapes
from ...core.types import TensorType, tensor
from ...kernels import functions
from ...kernels.functions import Function
from ..families import FLOATS, INTEGERS, Elementwise, Kinds
from .base import OnnxOp, onnx


class Broadcasting(Elementwise, OnnxOp):
    def infer(self) -> TensorType:
        self.check_operands()
        elements = {operand.tensor.element for operand in self.operands}
        require(len(elements) == 1, "", "its operands must have the same element type")
        return tensor(broadcast_shapes(*(operand.shape for operand in self.operands)), elements.pop())


def elementwise(name: str, kinds: Kinds, function: Function) -> type[Broadcasting]:
    return onnx.row(name, Broadcasting, kinds=kinds, function=function)


Sub = elementwise("Sub", INTEGERS | FLOATS, functions.subtract)
Div = elementwise("Div", INTEGERS | FLOATS, functions.divide)
Exp = elementwise("Exp", FLOATS, functions.exp)
