"""StableHLO's ops that have regions."""

from .reduce import Reduce

__all__ = ["Reduce"]
