"""What every Linalg op shares: it reads `ins` and writes over `outs`."""

from collections.abc import Sequence

from ...core.constraints import require
from ...core.ops import Value
from ...core.types import MemRefType, TensorType, Type
from ..base import Dialect

linalg = Dialect("linalg")


def results_of(outputs: Sequence[Value]) -> list[Type]:
    """An output tensor gives a result of its type; a memref is written in place, and gives none."""
    for output in outputs:
        require(isinstance(output.type, TensorType | MemRefType), "", f"{output.name} must be a tensor or a memref")
    return [output.type for output in outputs if isinstance(output.type, TensorType)]
