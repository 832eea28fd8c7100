"""onnx-mlir's onnx dialect."""

from .base import Constant, NoValue
from .elementwise import Div, Exp, Sub
from .reductions import ReduceMax, ReduceSum, Reduction, Softmax

__all__ = ["Constant", "Div", "Exp", "NoValue", "ReduceMax", "ReduceSum", "Reduction", "Softmax", "Sub"]
