"""What the interpreter needs from an array library."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..numerics import F64, Array, FloatFormat, Numerics, round_to_format


class Backend(ABC):
    name: str
    xp: Any

    @property
    @abstractmethod
    def special(self) -> Any:
        """`scipy.special`, or its counterpart."""

    @abstractmethod
    def carrier(self, format: FloatFormat, numerics: Numerics) -> FloatFormat:
        """f32 or f64: the type in which values of `format` travel and are computed."""

    @abstractmethod
    def upload(self, array: np.ndarray) -> Array: ...

    @abstractmethod
    def download(self, array: Array) -> np.ndarray: ...

    @abstractmethod
    def running(self) -> AbstractContextManager[None]:
        """Surrounds all computing: overflow is silent, and running out of memory is a `RunError`."""

    def round(self, x: Array, format: FloatFormat, numerics: Numerics, noise: Array | None = None) -> Array:
        """Real `x` rounded to `format`, in its carrier."""
        wide = x.astype(np.float64, copy=False)
        if format is not F64 or not numerics.rounds_like_ieee:
            wide = self.xp.asarray(round_to_format(wide, format, numerics, noise, self.xp))
        return wide.astype(self.carrier(format, numerics).dtype, copy=False)
