"""What a Triton kernel is launched with. Its grid travels as one more input, after the others."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core.module import Module
from ..core.types import PointerType, Type, i32
from ..dialects.triton.launch import GRID
from ..support.errors import RunError
from .plan import body_of

GridSizes: TypeAlias = Sequence[int] | int | None


class Grid(NamedTuple):
    """How many programs there are along each axis."""

    x: int
    y: int = 1
    z: int = 1


def with_grid(inputs: tuple[Any, ...], grid: GridSizes) -> tuple[Any, ...]:
    """A user's inputs, followed by the `grid=` that came with them, if one did."""
    if grid is None:
        return inputs
    sizes = [grid] if isinstance(grid, Integral | int) else list(grid)
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, Integral) and 0 <= size <= i32.max for size in sizes):
        raise RunError(f"grid= takes one to three numbers of programs, such as (4, 2), but got {grid}")
    for position, given in enumerate(inputs):
        if not _is_in_order(given):
            raise RunError(
                f"input {position} is not contiguous, and a kernel's strides would not find its elements; give the "
                "array that owns the memory, or a contiguous copy and that copy's strides"
            )
    return *inputs, Grid(*map(int, sizes))


def _is_in_order(given: Any) -> bool:
    if hasattr(given, "is_contiguous"):  # PyTorch's
        return bool(given.is_contiguous())
    return bool(getattr(getattr(given, "flags", None), "c_contiguous", True))


def is_kernel(module: Module, function: str) -> bool:
    return ends_in_grid(body_of(module, function).argument_types)


def ends_in_grid(types: Sequence[Type]) -> bool:
    return tuple(types[-1:]) == (GRID,)


def split_grid(module: Module, function: str, inputs: Sequence[Any]) -> tuple[Sequence[Any], list[np.ndarray]]:
    """The inputs before the grid, and a list of the grid alone as an array, which is empty for any but a kernel."""
    last = inputs[-1] if inputs else None
    if not is_kernel(module, function):
        if isinstance(last, Grid):
            raise RunError(f"grid= launches a Triton kernel, and @{function} is none")
        return inputs, []
    is_bound = len(inputs) == len(body_of(module, function).arguments) and getattr(last, "shape", None) == GRID.dims
    if not isinstance(last, Grid) and not is_bound:
        raise how_to_launch(module, function, "no grid=" if inputs else "no inputs")
    return inputs[:-1], [np.asarray(last, np.int32)]


def how_to_launch(module: Module, function: str, got: str) -> RunError:
    wanted = [
        f"{'an array of ' * isinstance(inner.type, PointerType)}{outer.element} for {inner.name}"
        for inner, outer in zip(_parameters(module, function), body_of(module, function).arguments, strict=False)
    ]
    return RunError(
        f"@{function} is a Triton kernel, and got {got}. Pass {''.join(f'{each}, ' for each in wanted)}"
        f"{'and ' * bool(wanted)}grid= with the number of programs along each axis. Leave out constexpr arguments"
    )


def _parameters(module: Module, function: str) -> Sequence[Any]:
    return module.functions[function].entry_block.arguments


def as_given(module: Module, function: str, inputs: Sequence[Any], outputs: list[np.ndarray]) -> list[np.ndarray]:
    """A kernel's integers have no sign, so a buffer that was given as unsigned comes back so."""
    if not is_kernel(module, function):
        return outputs
    pairs = zip(inputs, _parameters(module, function), strict=False)
    buffers = (x for x, value in pairs if isinstance(value.type, PointerType))
    return [y.view(x.dtype) if x.dtype.kind == "u" else y for x, y in zip(buffers, outputs, strict=True)]
