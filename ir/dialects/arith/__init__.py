"""The arith dialect: arithmetic on scalars, or elementwise on tensors."""

from . import casts, comparisons, integers
from .base import Constant, type_of
from .casts import ExtF, TruncF
from .comparisons import CmpF, CmpI, Select
from .floats import AddF, DivF, FloatOp, MaximumF, MaxNumF, MinimumF, MinNumF, MulF, NegF, SubF

__all__ = [
    "AddF",
    "CmpF",
    "CmpI",
    "Constant",
    "DivF",
    "ExtF",
    "FloatOp",
    "MaxNumF",
    "MaximumF",
    "MinNumF",
    "MinimumF",
    "MulF",
    "NegF",
    "Select",
    "SubF",
    "TruncF",
    "casts",
    "comparisons",
    "integers",
    "type_of",
]
