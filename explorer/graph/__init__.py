"""A module as a picture: its dataflow, grouped, laid out by Graphviz and written as SVG."""

from .drawing import Drawing, draw

__all__ = ["Drawing", "draw"]
