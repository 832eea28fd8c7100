"""Did a pass change the numbers? Runs each step of a pipeline against the step before it."""

from .divergence import Divergence
from .report import Check, check
from .steps import StepCheck, check_step

__all__ = ["Check", "Divergence", "StepCheck", "check", "check_step"]
