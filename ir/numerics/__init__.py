"""Number formats as data, rounding to them, and their bit encodings."""

from .encoding import decode, encode, from_storage, to_storage
from .formats import BF16, F16, F32, F64, FORMATS, FloatFormat, find_format, format_of_dtype
from .rounding import Array, quantize, round_to_format
from .settings import Numerics

__all__ = [
    "BF16",
    "F16",
    "F32",
    "F64",
    "FORMATS",
    "Array",
    "FloatFormat",
    "Numerics",
    "decode",
    "encode",
    "find_format",
    "format_of_dtype",
    "from_storage",
    "quantize",
    "round_to_format",
    "to_storage",
]
