"""Evaluates a module, calling an observer for every op."""

from .machine import Event, Interpreter
from .run import run

__all__ = ["Event", "Interpreter", "run"]
