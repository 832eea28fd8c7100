"""Runs a function on the user's inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends import find_backend
from ..core.module import Module
from ..core.types import FloatType, OpaqueType, TupleType, Type, element_of
from ..dialects.machine import RuntimeValue, is_array
from ..kernels.arithmetic import Arithmetic
from ..numerics import Numerics
from ..support.boundary import public
from .grids import GridSizes, as_given, with_grid
from .inputs import argument_types, bind_inputs
from .interpreter import Interpreter
from .policies import policy_for
from .precision import Assignment, Precision


@public
def run(
    module: Module,
    *inputs: Any,
    entry: str | None = None,
    backend: str = "numpy",
    numerics: Numerics | None = None,
    precision: Assignment = None,
    grid: GridSizes = None,
) -> list[np.ndarray]:
    """Run a function on `inputs`, and give its results as NumPy arrays.

    `entry` names the function: by default `@main`, or else the only public one. `backend` is "numpy", "cupy" or "auto".
    `numerics` says how sums accumulate and results round. `precision` runs it in other formats, as in `analyze`, but
    measures nothing. `grid` launches a Triton kernel with so many programs along x, y and z; the results are then what
    its buffers hold at the end.
    """
    function, formats, given = module.entry_name(entry), Precision(precision), with_grid(inputs, grid)
    math, bound = Arithmetic(find_backend(backend), numerics or Numerics()), bind_inputs(module, function, given)
    interpreter = Interpreter(module, math.backend, policy_for(module, function, bound, math.numerics, formats))
    interpreter.output = lambda printed: print(printed.text, end="")
    with math.backend.running():
        results = interpreter.start(function, upload(math, module, function, bound))
    formats.require_all_matched()
    pairs = zip(results, interpreter.program(function).returned, strict=True)
    return as_given(module, function, bound, [download(math, x, value.type, bool(formats)) for x, value in pairs])


def upload(math: Arithmetic, module: Module, function: str, inputs: Sequence[Any]) -> list[RuntimeValue]:
    """A function's bound inputs, on the backend."""

    def uploaded(x: Any, type: Type) -> Any:
        if isinstance(type, TupleType):
            return tuple(map(uploaded, x, type.members))
        return x if isinstance(type, OpaqueType) else math.from_host(x, element_of(type))

    return list(map(uploaded, inputs, argument_types(module, function)))


def download(math: Arithmetic, x: RuntimeValue, type: Type, is_what_if: bool = False) -> Any:
    """Arrays that are the user's own: they share no memory with an input or a constant.

    They are in the declared dtype; or in f64, where a what-if has left values that the declared one cannot hold.
    """
    if isinstance(type, TupleType) and isinstance(x, tuple):
        return tuple(download(math, each, member, is_what_if) for each, member in zip(x, type.members, strict=True))
    if not is_array(x):
        return x
    element = element_of(type)
    with math.backend.running():
        if isinstance(element, OpaqueType):  # such as a shape
            return np.array(math.backend.download(x))
        if not (is_what_if and isinstance(element, FloatType)):
            return np.array(math.to_host(x, element), order="C")
        held = math.backend.download(x)
        declared = held.astype(element.dtype, order="C")
        fits = held.dtype == declared.dtype or np.array_equal(declared.astype(held.dtype), held, equal_nan=True)
        return declared if fits else held.astype(np.float64, order="C")
