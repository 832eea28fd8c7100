"""Tells masks and seeds from data, by where they come from and where they go.

A softmax holds a deliberate −inf or −1e9, which would make it NaN in any format without infinity. Such a number is a
mask if the program's text or an input holds it and it reaches an exponential, a maximum or a comparison, through ops
that leave it far out. A very negative number that goes anywhere else is data, and overflows like any other.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from ..backends.layout import distinct
from ..core.attributes import Elements
from ..core.module import Module
from ..core.ops import Block, Value
from ..core.types import FloatType, IntType, MemRefType
from ..dialects.base import Access, OpView
from ..dialects.interfaces import Cast, Elementwise, Reduction, Role, ScalarBody, Softmax
from ..numerics import Array
from ..support.memo import kept_with_owner
from .plan import body_of, plans_for

MASK_LEVEL = -1e4  # the mildest value that models use to mean "minus infinity"
LARGEST_SEED = 1 << 10  # a constant with more elements is looked into only if it reaches a use for a mask
_PASSING = (Role.SELECT, Role.ADD, Role.SUBTRACT, Role.MULTIPLY, Role.DIVIDE, Role.NEGATE, Role.MINIMUM, Role.MAXIMUM)
_ABSORBING = (Role.EXPONENTIATE, Role.MAXIMUM, Role.CLAMP, Role.COMPARE)
_EXTREMES = (Role.MINIMUM, Role.MAXIMUM)


@dataclass
class _Paths:
    """The ways that a mask could take through a program. A maximum passes one on only if `all_needed` are masks."""

    onward: dict[Value, list[Value]] = field(default_factory=lambda: defaultdict(list))
    back: dict[Value, list[Value]] = field(default_factory=lambda: defaultdict(list))
    all_needed: dict[Value, Sequence[Value]] = field(default_factory=dict)
    absorbed: set[Value] = field(default_factory=set)  # those from which a path leads to an op that absorbs a mask
    compared: set[Value] = field(default_factory=set)  # those too that lead to a minimum, which absorbs only +inf
    constants: dict[Value, float] = field(default_factory=dict)  # those with masks, and the mildest in each

    def link(self, sources: Iterable[Value], targets: Iterable[Value]) -> None:
        for source, target in zip(sources, targets, strict=False):
            if not isinstance(source.element, IntType) and not isinstance(target.element, IntType):
                self.onward[source].append(target)
                self.back[target].append(source)

    def reached_from(self, sources: Iterable[Value], edges: dict[Value, list[Value]]) -> set[Value]:
        pending = list(reached := set(sources))
        while pending:
            for value in edges.get(pending.pop(), ()):
                needed = self.all_needed.get(value, ()) if edges is self.onward else ()
                if value not in reached and reached.issuperset(needed):
                    reached.add(value)
                    pending.append(value)
        return reached


class Masks:
    """The values of a program that may hold masks or seeds, given any `inputs` on the host.

    `sources` are the constants and arguments that they start from, each with the mildest such number in it.
    """

    def __init__(self, module: Module, function: str, inputs: Sequence[Any] = ()) -> None:
        paths = _paths_in(module, function)
        self._module, self.sources = module, dict(paths.constants)
        for value, x in zip(body_of(module, function).arguments, inputs, strict=False):
            if value in paths.compared and isinstance(value.element, FloatType):
                levels = _levels_in(x, value in paths.absorbed)
                if levels.size and np.isfinite(levels).sum() <= 1:  # a mask repeats one number, and data does not
                    self.sources[value] = _mildest(levels)
        finite = (value for value, level in self.sources.items() if abs(level) < inf and value in paths.absorbed)
        self._finite = paths.reached_from(finite, paths.onward) & paths.absorbed
        infinite = [value for value, level in self.sources.items() if abs(level) == inf]
        self._infinite = paths.reached_from(infinite, paths.onward)

    def level_of(self, value: Value) -> float | None:
        """The number at and below which this value's elements are masks; None if it holds none."""
        return MASK_LEVEL if value in self._finite else -inf if value in self._infinite else None

    def inside(self, view: OpView) -> Hashable:
        """Which values hold masks in an op's regions, and in the functions that it calls."""
        views = _views_in(self._module, _blocks_of(self._module, view)) if self.sources else ()
        return tuple(self.level_in(inner) for inner in views)

    def level_in(self, view: OpView) -> float | None:
        """The same for an op: for what it gives, and for what it takes unless it takes that as data."""
        op = view.op
        takes_masks = _absorbs(view) or bool(op.regions) or isinstance(view, ScalarBody) or not op.results
        if not self._finite.isdisjoint((*op.results, *op.operands) if takes_masks else op.results):
            return MASK_LEVEL
        return None if self._infinite.isdisjoint((*op.results, *op.operands)) else -inf


def _levels_in(x: Array, is_absorbed: bool) -> np.ndarray:
    """The different numbers in `x` that could be masks."""
    wide = x[*distinct(x), ...].astype(np.float64)
    return np.unique(wide[(wide <= (MASK_LEVEL if is_absorbed else -inf)) | (wide == inf)])


def _mildest(levels: np.ndarray) -> float:
    return float(levels[np.abs(levels).argmin()])


def _role(view: OpView) -> Role | None:
    return view.role if isinstance(view, Elementwise) else view.reduces_with if isinstance(view, Reduction) else None


def _absorbs(view: OpView) -> bool:
    """Whether it makes the same of any very negative operand."""
    return _role(view) in _ABSORBING or isinstance(view, Softmax)


@kept_with_owner
def _paths_in(module: Module, function: str) -> _Paths:
    paths, absorbed, compared, constants = _Paths(), set[Value](), set[Value](), {}
    for view in _views_in(module, module.functions[function].blocks):
        op, role = view.op, _role(view)
        absorbed.update(op.operands if _absorbs(view) else ())
        compared.update(op.operands if role is Role.MINIMUM else ())
        blocks = _blocks_of(module, view)
        for block in blocks:
            # What a region shares with its op comes last: a loop's bounds and counter are first.
            paths.link(op.operands[::-1], block.arguments[::-1])
            if not (view.control_flow or isinstance(view, ScalarBody)):  # a reducer or a comparator, of either side
                for argument in block.arguments:
                    alike = [value for value in op.operands if value.element == argument.element]
                    paths.link(alike, [argument] * len(alike))
            paths.link(block.yielded[::-1], op.results[::-1])
            for other in blocks if view.control_flow and view.callee() is None else ():
                paths.link(block.yielded[::-1], other.arguments[::-1])
        passes_on = view.moves_data or isinstance(view, Cast) or (view.control_flow and not blocks)
        if passes_on or (role in _PASSING and not blocks and (isinstance(view, Elementwise) or role in _EXTREMES)):
            for result in op.results:
                paths.link(op.operands, [result] * len(op.operands))
                if role is Role.MAXIMUM:
                    paths.all_needed[result] = paths.back[result]
        _link_through_memory(paths, view)
        held = [view.constant(), *(op.attributes.values() if view.moves_data else ())]
        if elements := next((each for each in held if isinstance(each, Elements)), None):
            constants[op.results[0]] = elements
    paths.absorbed = paths.reached_from(absorbed, paths.back)
    paths.compared = paths.reached_from(absorbed | compared, paths.back)
    for value, elements in constants.items():
        if isinstance(elements.type.element, FloatType) and elements.data is not None:
            is_looked_into = value in paths.compared or elements.stored.size <= LARGEST_SEED
            if is_looked_into and (levels := _levels_in(elements.stored, value in paths.absorbed)).size:
                paths.constants[value] = _mildest(levels)
    return paths


def _link_through_memory(paths: _Paths, view: OpView) -> None:
    """What is stored may be loaded from the buffer, and from any other that it is a view of."""
    op = view.op
    for access, buffer in view.effects():
        if access is Access.WRITE:
            paths.link(op.operands, [buffer] * len(op.operands))
    buffers = [value for value in op.operands if isinstance(value.type, MemRefType)]
    for result in (value for value in op.results if isinstance(value.type, MemRefType)):
        paths.link([result] * len(buffers), buffers)


def _blocks_of(module: Module, view: OpView) -> list[Block]:
    if isinstance(view, ScalarBody):
        return [view.scalar_block]
    return list((module.functions.get(view.callee() or "") or view.op).blocks)


def _views_in(module: Module, outermost: Iterable[Block]) -> Iterator[OpView]:
    """The ops that can run in some blocks, in their regions and in all that they call."""
    plans = plans_for(module)
    seen = set(pending := list(outermost))
    while pending:
        for instruction in plans.of(pending.pop()):
            if isinstance(view := instruction.view, OpView):
                pending += (blocks := [block for block in _blocks_of(module, view) if block not in seen])
                seen.update(blocks)
                yield view
