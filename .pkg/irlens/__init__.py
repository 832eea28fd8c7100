"""irlens: see what a compiler pass did to tensor IR, and whether it changed the numbers."""

from .explorer.analysis import Analysis, Finding, analyze
from .explorer.timeline import Step, Timeline, pipeline
from .ir.core.diagnostics import Diagnostic
from .ir.core.module import Module
from .ir.errors import CheckFailed, Error, LimitExceeded, ParseError, RunError
from .ir.interpreter import run
from .ir.kernels.scaling import Scaled
from .ir.limits import limits
from .ir.loading import load, parse
from .ir.numerics import FloatFormat, Numerics, quantize
from .ir.syntax.printer import to_text
from .ir.verifier import verify

__all__ = [
    "Analysis",
    "CheckFailed",
    "Diagnostic",
    "Error",
    "Finding",
    "FloatFormat",
    "LimitExceeded",
    "Module",
    "Numerics",
    "ParseError",
    "RunError",
    "Scaled",
    "Step",
    "Timeline",
    "analyze",
    "limits",
    "load",
    "parse",
    "pipeline",
    "quantize",
    "run",
    "to_text",
    "verify",
]
