"""irlens: see what a compiler pass did to tensor IR, and whether it changed the numbers."""

from .explorer.analysis import Analysis, Finding, analyze
from .explorer.checking import check
from .explorer.graph import draw
from .explorer.logs import load_log
from .explorer.timeline import Step, Timeline, pipeline
from .ir.core.diagnostics import Diagnostic
from .ir.core.module import Module
from .ir.dialects.user_defined import define_op
from .ir.errors import CheckFailed, Error, LimitExceeded, ParseError, RunError
from .ir.interpreter import run
from .ir.kernels.scaling import Scaled
from .ir.limits import limits
from .ir.loading import load, parse
from .ir.numerics import FloatFormat, Numerics, quantize
from .ir.passes.tosa.validation import validate
from .ir.passes.user_defined import define_pass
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
    "check",
    "define_op",
    "define_pass",
    "draw",
    "limits",
    "load",
    "load_log",
    "parse",
    "pipeline",
    "quantize",
    "run",
    "to_text",
    "validate",
    "verify",
]

Module.notebook_view = lambda module: {"image/svg+xml": draw(module).svg}
