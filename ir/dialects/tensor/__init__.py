"""The tensor dialect."""

from .base import tensor
from .creation import Empty, FromElements, Generate, Pad, Splat, Yield
from .elements import Extract, Gather, Insert, Scatter
from .shapes import Cast, CollapseShape, Concat, Dim, ExpandShape, Rank, Reshape
from .slices import ExtractSlice, InsertSlice, ParallelInsertSlice

__all__ = [
    "Cast",
    "CollapseShape",
    "Concat",
    "Dim",
    "Empty",
    "ExpandShape",
    "Extract",
    "ExtractSlice",
    "FromElements",
    "Gather",
    "Generate",
    "Insert",
    "InsertSlice",
    "Pad",
    "ParallelInsertSlice",
    "Rank",
    "Reshape",
    "Scatter",
    "Splat",
    "Yield",
    "tensor",
]
