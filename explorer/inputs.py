"""Inputs for a function, for when the user gives none."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir.backends import quantize
from ..ir.core.module import Module
from ..ir.core.types import (
    TOKEN,
    TOKEN_TYPE,
    ComplexType,
    FloatType,
    IntType,
    QuantType,
    TensorType,
    TupleType,
    Type,
    element_of,
)
from ..ir.frontends.jax import dimension_variables
from ..ir.interpreter.grids import how_to_launch, is_kernel
from ..ir.interpreter.inputs import argument_types
from ..ir.numerics import FloatFormat, Numerics, to_storage
from ..ir.numerics.settings import DEFAULT_VSCALE
from ..ir.support.errors import Error, unknown_name
from ..ir.support.limits import enforce
from .seeded_indices import fitted_to_their_uses

PRESETS = ("normal", "large", "edge")
DYNAMIC_SIZE = 4
LARGEST_INDEX = 3
EDGE_SHARE = 0.25
_SATURATING = Numerics(overflow="saturate")


def seeded_inputs(
    module: Module, entry: str | None = None, preset: str = "normal", seed: int = 0, *, vscale: int = DEFAULT_VSCALE
) -> list[np.ndarray]:
    """Arrays of a function's argument types. Integers are small and not negative, so that they can index.

    Floats are standard normal for "normal". For "large" they are 20 ± 2, where exp overflows f16. For "edge", a
    quarter of them are NaN, ±inf, ±0, subnormal or as large as the format allows. `vscale` is as in `Numerics`.
    """
    if preset not in PRESETS:
        raise unknown_name("preset of inputs", preset, PRESETS)
    function, generator = module.entry_name(entry), np.random.default_rng(seed)
    if is_kernel(module, function):  # only its author knows how large its buffers must be
        raise how_to_launch(module, function, "no inputs")
    body = module.functions[function].entry_block
    inputs = [
        _seeded(type, preset, generator, f"argument {position} of @{function}")
        for position, type in enumerate(argument_types(module, function, vscale))
    ]
    for position in dimension_variables(body):
        inputs[position] = np.full_like(inputs[position], DYNAMIC_SIZE)
    return fitted_to_their_uses(module, body, inputs, generator)


def special_values(format: FloatFormat) -> list[float]:
    """The values of `format` at which arithmetic stops being ordinary."""
    subnormals = [format.smallest, format.smallest_normal - format.smallest] if format.mantissa_bits else []
    magnitudes = [*[math.inf] * format.has_infinity, format.largest, *subnormals, format.smallest_normal]
    signs = (1, -1) if format.signed else (1,)
    zeros = [0.0, -0.0] if format.signed and format.specials != "fnuz" else [0.0] * format.has_zero
    return [*[math.nan] * format.has_nan, *zeros, *(sign * size for size in magnitudes for sign in signs)]


def stored(values: np.ndarray | Sequence[float], format: FloatFormat) -> np.ndarray:
    """Values as an array of `format.dtype`. A finite one that is out of range becomes the nearest that is not."""
    wide = np.asarray(values, np.float64)
    if not format.signed:
        wide = np.maximum(np.abs(wide), format.lowest)
    rounded = quantize(wide, format, _SATURATING)
    return to_storage(np.where(np.isinf(wide) & format.has_infinity, wide, rounded), format)


def _seeded(type: Type, preset: str, generator: np.random.Generator, what: str) -> Any:
    if type == TOKEN_TYPE:
        return TOKEN
    if isinstance(type, TupleType):
        return tuple(_seeded(member, preset, generator, what) for member in type.members)
    element = element_of(type)
    is_tensor_or_scalar = isinstance(type, TensorType) or type is element
    if not is_tensor_or_scalar or not isinstance(element, IntType | FloatType | ComplexType | QuantType):
        raise Error(f"{what} is {type}, but irlens runs only on tensors and scalars of numbers")
    shape = _shape_for(type)
    enforce("tensor_bytes", 8 * math.prod(shape), f"making an input for {what}")
    if isinstance(element, FloatType):
        return random_floats(shape, element.format, preset, generator)
    if isinstance(element, ComplexType):
        numbers = np.empty(shape, element.dtype)
        assert isinstance(element.part, FloatType)
        numbers.real, numbers.imag = (random_floats(shape, element.part.format, preset, generator) for _ in range(2))
        return numbers
    if isinstance(element, QuantType):
        low, high = element.min, element.max
    else:
        low, high = 0, min(element.max, LARGEST_INDEX)
    return np.asarray(generator.integers(low, high, shape, endpoint=True)).astype(element.dtype)


def _shape_for(type: Type) -> tuple[int, ...]:
    if not isinstance(type, TensorType):
        return ()
    dims = (None, None) if type.dims is None else type.dims
    return tuple(DYNAMIC_SIZE if dim is None else dim for dim in dims)


def random_floats(
    shape: tuple[int, ...], format: FloatFormat, preset: str, generator: np.random.Generator
) -> np.ndarray:
    values = np.asarray(generator.standard_normal(shape))
    if preset == "large":
        values = 20 + 2 * values
    elif preset == "edge":
        specials = special_values(format)
        count = min(values.size, max(len(specials), int(values.size * EDGE_SHARE)))
        values.reshape(-1)[generator.permutation(values.size)[:count]] = np.resize(specials, count)
    return stored(values, format)
