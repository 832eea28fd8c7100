"""Shardy's dialect, with which jax says how tensors are spread over a mesh of devices."""

from . import annotations, computations

__all__ = ["annotations", "computations"]
