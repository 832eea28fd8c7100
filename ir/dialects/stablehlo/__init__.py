"""The StableHLO dialect. Labels such as "C2" are the constraints' numbers in its specification."""

from .base import Return
from .elementwise import Add, Convert, Divide, Exponential, Maximum, Subtract
from .regions import Reduce
from .shapes import BroadcastInDim, Constant, DynamicBroadcastInDim, DynamicReshape, Reshape

__all__ = [
    "Add",
    "BroadcastInDim",
    "Constant",
    "Convert",
    "Divide",
    "DynamicBroadcastInDim",
    "DynamicReshape",
    "Exponential",
    "Maximum",
    "Reduce",
    "Reshape",
    "Return",
    "Subtract",
]
