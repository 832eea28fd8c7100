"""What a user passes in, as arrays of a function's argument types."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..backends import find_backend
from ..core.module import Module
from ..core.shapes import shapes_agree
from ..core.types import (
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
    joined,
)
from ..dialects.iree.abi import viewed_arguments
from ..kernels.arithmetic import Arithmetic
from ..kernels.conversions import convert
from ..numerics import Numerics, format_of_dtype, quantize, to_storage
from ..support.array_files import expand_files
from ..support.errors import RunError, unknown_name
from ..support.foreign_arrays import on_host
from ..support.limits import enforce
from ..support.memo import kept_with_owner
from .grids import how_to_launch, is_kernel, split_grid
from .plan import array_type, body_of
from .pytrees import leaves_for

_DROPPED_BY_JAX = "; jax leaves out arguments that are not used, unless it is given `jax.jit(f, keep_unused=True)`"


@kept_with_owner
def argument_types(module: Module, function: str, vscale: int | None = None) -> tuple[Type, ...]:
    """The types of the arrays that a function takes, which are tensors also for a memref or a buffer view."""
    if is_kernel(module, function):
        return body_of(module, function).argument_types
    return tuple(array_type(type, vscale) for type in viewed_arguments(module.functions[function], module.functions))


def bind_inputs(module: Module, function: str, inputs: Sequence[Any]) -> list[Any]:
    """Host arrays in the declared dtypes. An input that is already one is not copied, and none is ever written to."""
    (inputs, grid), names = split_grid(module, function, expand_files(inputs)), _argument_names(module, function)
    types = argument_types(module, function)[: len(names)]
    wanted = [name for name, type in zip(names, types, strict=True) if type != TOKEN_TYPE]
    if (leaves := leaves_for(wanted, inputs)) is not None:
        inputs = leaves
    elif len(inputs) == 1 and isinstance(inputs[0], Mapping):
        inputs = _in_order(function, names, inputs[0])
    if len(inputs) == len(wanted) < len(types):  # tokens hold nothing, so they may be left out
        remaining = iter(inputs)
        inputs = [TOKEN if type == TOKEN_TYPE else next(remaining) for type in types]
    if len(inputs) != len(types) and grid:
        raise how_to_launch(module, function, f"{len(inputs)} input{'s' * (len(inputs) != 1)}")
    if len(inputs) != len(types):
        takes = f"{len(types)} argument{'s' * (len(types) != 1)}"
        is_from_jax = str(module.op.attributes.get("sym_name", "")).startswith("jit_")
        hint = _DROPPED_BY_JAX if is_from_jax and len(inputs) > len(types) else ""
        raise RunError(f"@{function}({joined(types)}) takes {takes}, but got {len(inputs)}{hint}")
    if grid:
        return [*map(_for_kernel, inputs, types, (f"%{name} of @{function}" for name in names)), *grid]
    signature = _signature(module, function)
    return [
        _bound(given, type, f"argument {position} of {signature}")
        for position, (given, type) in enumerate(zip(inputs, types, strict=True))
    ]


@kept_with_owner
def _signature(module: Module, function: str) -> str:
    types = argument_types(module, function)
    return f"@{function}({joined(types[:8])}{', …' * (len(types) > 8)})"


def _for_kernel(given: Any, type: Type, what: str) -> Any:
    """Triton's IR does not say which integers are unsigned, so an input may."""
    array, element = _as_array(given, what), element_of(type)
    if isinstance(type, TensorType) and isinstance(given, int | float):
        raise RunError(f"{what} is a pointer, so it needs an array, but got {given}")
    if array.dtype.kind == "u" and isinstance(element, IntType) and element.bits == 8 * array.itemsize:
        return _bound(array.view(element.dtype), type, what).view(array.dtype)
    return _bound(array, type, what)


def _argument_names(module: Module, function: str) -> list[str]:
    """An argument goes by the name in its location, or else by its own without the `%`."""
    arguments = module.functions[function].entry_block.arguments
    return [(value.location and value.location.name) or value.name.removeprefix("%") for value in arguments]


def _in_order(function: str, names: Sequence[str], by_name: Mapping[str, Any]) -> list[Any]:
    for name in by_name:
        if name not in names:
            raise unknown_name(f"argument of @{function} named", name, names)
    if missing := [name for name in names if name not in by_name]:
        raise RunError(f"@{function} also needs {', '.join(missing)}")
    return [by_name[name] for name in names]


def _bound(given: Any, type: Type, what: str) -> Any:
    if type == TOKEN_TYPE:
        return TOKEN
    if isinstance(type, TupleType):
        if not isinstance(given, tuple | list) or len(given) != len(type.members):
            raise RunError(f"{what} is {type}, so it needs a tuple of {len(type.members)}")
        return tuple(_bound(item, member, what) for item, member in zip(given, type.members, strict=True))
    element = element_of(type)
    element = element.storage if isinstance(element, QuantType) else element
    if not isinstance(element, IntType | FloatType | ComplexType) or not (
        isinstance(type, TensorType) or type is element
    ):
        raise RunError(f"{what} is {type}, but irlens runs only on tensors, memrefs, vectors and scalars of numbers")
    array = _as_array(given, what)

    def got() -> str:
        return f"{what} is {type}, but got {array.dtype.name}[{joined(array.shape)}]"

    dims = type.dims if isinstance(type, TensorType) else ()
    if dims is not None and not shapes_agree(dims, array.shape):
        needs = f"{len(dims)} dimension{'s' * (len(dims) != 1)}" if len(dims) != array.ndim else "that shape"
        raise RunError(f"{got()}; it needs {needs}")
    enforce("tensor_bytes", array.size * element.dtype.itemsize, what)  # it may be a broadcast view
    if array.dtype == element.dtype and (isinstance(element, ComplexType) or element.bits == 8 * array.itemsize):
        return array
    if isinstance(element, ComplexType):
        return array.astype(element.dtype)
    if array.dtype.kind == "c":
        raise RunError(f"{got()}; it needs real numbers")
    if isinstance(element, FloatType):
        if array.dtype.kind in "iu":  # a plain cast to f64 would round them twice
            array = convert(Arithmetic(find_backend("numpy"), Numerics()), array, element)
        return to_storage(quantize(array.astype(np.float64), element.format), element.format)
    # NumPy rounds large integers when it finds no integer type for them all.
    is_rounded = isinstance(given, list | tuple) and array.dtype.kind == "f" and (abs(array) >= np.float64(2**53)).any()
    return _integers(np.array(given, object) if is_rounded else array, element, got())


def _as_array(given: Any, what: str) -> np.ndarray:
    if np.ma.is_masked(given):
        raise RunError(f"{what} got a masked array; say what the masked elements hold, with `.filled(value)`")
    try:
        array = np.asarray(on_host(given))
    except ValueError:
        raise RunError(f"{what} got lists of different lengths, which make no array") from None
    except (TypeError, RuntimeError) as error:
        raise RunError(f"{what} got a {type(given).__name__} whose values cannot be read: {error}") from None
    if array.dtype.kind not in "biufc" and format_of_dtype(array.dtype) is None and "int" not in array.dtype.name:
        raise RunError(f"{what} needs numbers, but got {type(given).__name__} holding {array.dtype.name}")
    return array


def _integers(array: np.ndarray, element: IntType, got: str) -> np.ndarray:
    if array.dtype.kind not in "biu":
        wide = array.astype(np.float64)
        if not (np.isfinite(wide) & (wide == np.trunc(wide))).all():
            raise RunError(f"{got}; it needs whole numbers")
        array = array if array.dtype == object else wide
    if array.size and not element.min <= int(array.min()) <= int(array.max()) <= element.max:
        raise RunError(f"{got}, with values outside [{element.min}, {element.max}]")
    return array.astype(element.carrier).astype(element.dtype)
