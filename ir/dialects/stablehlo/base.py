"""What StableHLO's ops share."""

from ..base import Dialect
from ..families import Terminator

stablehlo = Dialect("stablehlo")

Return = stablehlo.row("return", Terminator, "$operands attr-dict (`:` type($operands)^)?")
