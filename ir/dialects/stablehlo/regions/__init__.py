"""StableHLO's ops that have regions, or that hand on whole values."""

from . import control_flow, scatter, sort, tuples, windows
from .reduce import Reduce

__all__ = ["Reduce", "control_flow", "scatter", "sort", "tuples", "windows"]
