"""Three views of number formats. Each has a pure function that gives its data, so the explorer can show it too."""

from .bit_view import DEFAULT_FORMATS, bit_view
from .line_view import line_view
from .sum_view import sum_view
from .widget import accumulator, bits, number_line

__all__ = ["DEFAULT_FORMATS", "accumulator", "bit_view", "bits", "line_view", "number_line", "sum_view"]
