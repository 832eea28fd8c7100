"""The linalg dialect."""

from .generic import Fill, Generic, Yield
from .softmax import Softmax

__all__ = ["Fill", "Generic", "Softmax", "Yield"]
