"""What an op's `evaluate` may ask of the interpreter."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..core.module import Module
from ..core.ops import Block
from ..kernels.arithmetic import Arithmetic
from ..numerics import Array


class Machine(Arithmetic, ABC):
    module: Module

    @abstractmethod
    def call(self, function: str, arguments: Sequence[Array]) -> list[Array]: ...

    @abstractmethod
    def run_block(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        """Run a block once, giving its terminator's operands. It may use values from around its op."""

    @abstractmethod
    def map_block(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        """Run a block of scalars on every element of arrays that broadcast together, at once where it can.

        The results broadcast to the same shape as the arguments do, but may be smaller.
        """
