"""What a check found wrong with an op."""

from dataclasses import dataclass

from .module import Module
from .ops import Op


@dataclass(frozen=True, repr=False)
class Diagnostic:
    """`label` is the broken constraint's name in its specification, such as "C2", or ""."""

    module: Module
    op: Op
    message: str
    label: str = ""

    @property
    def line(self) -> int | None:
        return self.module.line_of(self.op)

    @property
    def summary(self) -> str:
        return f"{self.op.name}{f' ({self.label})' if self.label else ''}: {self.message}"

    def __str__(self) -> str:
        return self.module.describe(self.op, self.summary)

    def __repr__(self) -> str:
        return str(self).partition("\n")[0]
