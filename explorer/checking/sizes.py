"""Inputs of other sizes, for a function whose arguments have dynamic ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, cycle, islice
from math import prod

import numpy as np

from ...ir.core.affine import AffineMap, Binary
from ...ir.core.attributes import DenseArray, Dictionary, IntAttr
from ...ir.core.module import Module
from ...ir.core.types import FloatType, ShapedType, Type, VectorType, element_of
from ...ir.frontends.jax import dimension_variables
from ...ir.interpreter.inputs import argument_types
from ..inputs import random_floats
from .edge_inputs import Inputs

EQUAL_SIZES = (7, 1, 2, 16)
UNEQUAL_SIZES = (5, 3, 9, 2, 11, 6)
MOST_SETS = 48
MOST_PROBES = 48
LARGEST_SIZE = 1025
MOST_ELEMENTS = 1 << 14  # in the dynamic axes of one argument

# An argument's position and one of its axes; or None, for an argument that holds a size.
Slot = tuple[int, int | None]
Sizes = dict[Slot, int]


@dataclass(frozen=True)
class Resizer:
    """Makes inputs like the `usual` ones, with other sizes in the `slots` that both modules leave open."""

    usual: Inputs
    slots: Sequence[Slot]

    @classmethod
    def of(cls, usual: Inputs, before: Module, after: Module, entry: str | None) -> "Resizer":
        if len(usual.arrays) != len(usual.types):  # tuples or tokens
            return cls(usual, [])
        later = argument_types(after, after.entry_name(entry))
        slots: list[Slot] = [
            (place, axis)
            for place, (x, *types) in enumerate(zip(usual.arrays, usual.types, later, strict=True))
            for axis in range(np.ndim(x))
            if all(_is_open(type, axis) for type in types)
        ]
        variables = dimension_variables(before.functions[before.entry_name(entry)].entry_block)
        return cls(usual, [*slots, *((place, None) for place in variables)] if slots else [])

    def inputs(self, sizes: Sizes) -> Inputs:
        """Floats are drawn anew. Integers may be indices, so they are drawn from the usual ones."""
        generator, arrays = np.random.default_rng(2), list(self.usual.arrays)
        for place in sorted({place for place, _ in self.slots}):
            x, element = arrays[place], element_of(self.usual.types[place])
            shape = tuple(sizes.get((place, axis), size) for axis, size in enumerate(x.shape))
            if (place, None) in sizes:
                arrays[place] = np.full_like(x, sizes[place, None])
            elif isinstance(element, FloatType):
                arrays[place] = random_floats(shape, element.format, "normal", generator)
            else:
                arrays[place] = x.flat[generator.integers(x.size, size=shape)] if x.size else np.zeros(shape, x.dtype)
        shapes = [
            "×".join(map(str, arrays[place].shape)) for place in sorted({p for p, a in self.slots if a is not None})
        ]
        listed = ", ".join(shapes[:4]) + ", …" * (len(shapes) > 4)
        description = f"random inputs of the size{'s' * (len(shapes) > 1)} {listed}"
        return replace(self.usual, description=description, arrays=tuple(arrays), kind="ordinary")

    def other_sizes(self, modules: Sequence[Module], is_accepted: Callable[[Inputs], bool]) -> Iterator[Inputs]:
        """Equal, unequal, and around the numbers in the IR. `is_accepted` tells which sizes must stay equal."""
        if not self.slots:
            return
        seen: list[Sizes] = []
        for sizes in self._assignments(modules, is_accepted):
            if sizes not in seen and self._is_small(sizes):
                seen.append(sizes)
                yield self.inputs(sizes)
            if len(seen) == MOST_SETS:
                return

    def _assignments(self, modules: Sequence[Module], is_accepted: Callable[[Inputs], bool]) -> Iterator[Sizes]:
        yield from (dict.fromkeys(self.slots, size) for size in EQUAL_SIZES)
        groups = self._groups(is_accepted)

        def by_group(sizes: Iterator[int]) -> Sizes:
            return {slot: size for group, size in zip(groups, sizes, strict=False) for slot in group}

        unequal = by_group(cycle(UNEQUAL_SIZES))
        yield unequal
        yield by_group(cycle(UNEQUAL_SIZES[: len(groups)][::-1]))
        yield from (unequal | dict.fromkeys(group, 1) for group in groups[:4])
        numbers = sorted({n for module in modules for n in _numbers_in(module) if 2 < n < LARGEST_SIZE})
        for size in (n + 1 for n in numbers):
            yield dict.fromkeys(self.slots, size)
        for size in (2 * n + 1 for n in numbers):
            yield from (unequal | dict.fromkeys(group, size) for group in groups)
        for size in (n - less for less in (0, 1) for n in numbers):
            yield dict.fromkeys(self.slots, size)

    def _groups(self, is_accepted: Callable[[Inputs], bool]) -> list[Sequence[Slot]]:
        """The slots, in groups whose size the earlier module lets change on its own, found by trying."""
        left, groups, tried = list(self.slots), list[Sequence[Slot]](), set()
        by_axis = [tuple(slot for slot in left if slot[1] == axis) for axis in {axis for _, axis in left}]
        subsets = (each for count in range(1, len(left)) for each in combinations(self.slots, count))
        for group in (*islice(subsets, MOST_PROBES if len(left) <= 8 else 0), *by_axis):
            if group not in tried and set(group) < set(left):
                tried.add(group)
                if is_accepted(self.inputs(dict.fromkeys(self.slots, 3) | dict.fromkeys(group, 2))) and is_accepted(
                    self.inputs(dict.fromkeys(self.slots, 2) | dict.fromkeys(group, 3))
                ):
                    groups.append(group)
                    left = [slot for slot in left if slot not in group]
        return [*groups, left]

    def _is_small(self, sizes: Sizes) -> bool:
        places = {place for place, _ in sizes}
        return all(prod(size for slot, size in sizes.items() if slot[0] == place) <= MOST_ELEMENTS for place in places)


def _is_open(type: Type, axis: int) -> bool:
    return isinstance(type, ShapedType) and (type.dims is None or type.dims[axis : axis + 1] == (None,))


def _numbers_in(module: Module) -> Iterator[int]:
    """The whole numbers in attributes and affine maps, and the lengths of vectors: any may be a tile's size."""

    def inside(attribute: object) -> Iterator[int]:
        if isinstance(attribute, int | IntAttr):
            yield abs(attribute if isinstance(attribute, int) else attribute.value)
        elif isinstance(attribute, Binary):
            yield from inside((attribute.left, attribute.right))
        elif isinstance(attribute, AffineMap | DenseArray):
            yield from inside(attribute.results if isinstance(attribute, AffineMap) else attribute.values)
        elif isinstance(attribute, tuple | Dictionary):
            for item in attribute.values() if isinstance(attribute, Dictionary) else attribute:
                yield from inside(item)

    for op in module.walk():
        yield from inside(op.attributes)
        yield from inside(tuple(type.dims for type in op.result_types if isinstance(type, VectorType)))
