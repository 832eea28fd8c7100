"""The text of an op in custom syntax that irlens does not know, with slots for what a pass may rename."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class OperandSlot:
    position: int


@dataclass(frozen=True, slots=True)
class ArgumentSlot:
    """An argument of a region's entry block, which the op declares before the region."""

    region: int
    position: int


@dataclass(frozen=True, slots=True)
class RegionSlot:
    """The op's next region."""


Piece: TypeAlias = str | OperandSlot | ArgumentSlot | RegionSlot
Verbatim: TypeAlias = tuple[Piece, ...]
