"""The CHLO dialect: ops that frameworks emit, and that compilers expand into StableHLO."""

from . import broadcasting, ragged_dot, scan
from .elementwise import Erf, Square
from .tensors import ConstantLike, TopK

__all__ = ["ConstantLike", "Erf", "Square", "TopK", "broadcasting", "ragged_dot", "scan"]
