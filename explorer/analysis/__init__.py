"""Which op lost the precision."""

from .findings import Finding
from .result import Analysis, analyze
from .values import ValueReport

__all__ = ["Analysis", "Finding", "ValueReport", "analyze"]
