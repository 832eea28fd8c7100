"""The math dialect."""

from ..kernels import functions
from .arith import float_op
from .base import Dialect

math = Dialect("math")

Exp = float_op(math, "exp", functions.exp)
Log = float_op(math, "log", functions.log)
