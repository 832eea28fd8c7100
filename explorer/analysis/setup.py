"""Everything that a run depends on, so that it can be repeated exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...ir.backends import Backend
from ...ir.core.module import Module
from ...ir.interpreter.precision import Precision
from ...ir.numerics import Array, Numerics


@dataclass(frozen=True)
class Setup:
    """`arguments` are on the backend. `budget` is how many bytes of tensors may be kept."""

    module: Module
    function: str
    arguments: Sequence[Array]
    backend: Backend
    numerics: Numerics
    precision: Precision
    budget: int
