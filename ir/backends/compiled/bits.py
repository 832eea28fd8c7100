"""How a kernel is compiled, and the parts of a float that kernels look at.

Numba renews a kernel's cache only when its own file changes. After changing this one, touch its neighbours.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
EXPONENT_BITS = 0x7FF << 52


def compiled(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        kernel: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
            kernel.enable_caching()
        typed: Function = kernel
        return typed

    return decorate


@compiled(inline="always")
def bits_of(x: float) -> Any:
    return np.float64(x).view(np.int64)


@compiled(inline="always")
def from_bits(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@compiled(inline="always")
def power_below(x: float, least: float) -> Any:
    power = from_bits(bits_of(x) & EXPONENT_BITS)
    return power if power > least else least
