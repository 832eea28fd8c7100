"""The linalg dialect."""

from . import contractions, elementwise, packing, windows
from .base import Structured
from .elementwise import Fill
from .generic import Generic, Index, Yield
from .primitives import Broadcast, Map, Reduce, Transpose
from .softmax import Softmax

__all__ = [
    "Broadcast",
    "Fill",
    "Generic",
    "Index",
    "Map",
    "Reduce",
    "Softmax",
    "Structured",
    "Transpose",
    "Yield",
    "contractions",
    "elementwise",
    "packing",
    "windows",
]
