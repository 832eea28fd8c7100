"""The explorer: a pipeline's steps as graphs, with what each did to the numbers."""

from .widget import Explorer, explore

__all__ = ["Explorer", "explore"]
