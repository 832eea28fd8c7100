"""Fits recipes to a program: tells a product's weights from its activations, and finds the values that are stored."""

from dataclasses import replace
from enum import Enum, auto
from typing import TypeAlias

from ..core.module import Module
from ..core.ops import Op, Value
from ..core.types import FloatType, IntType, ShapedType, TensorType
from ..dialects.base import OpView, is_pure, view_of
from ..dialects.interfaces import Cast, Contraction
from ..numerics import Quantizer, Recipe
from ..support.memo import kept_with_owner
from .dataflow import origin_of
from .precision import Choice, Precision


class _Source(Enum):
    CONSTANTS = auto()
    COMPUTED = auto()


# An argument of the entry function stands for what is only moved or cast from it.
Source: TypeAlias = _Source | Value
_Use: TypeAlias = tuple[Value, tuple[Op, ...]]


@kept_with_owner
def _known_sources(module: Module, entry: str) -> dict[_Use, Source]:
    """Each run fills it in further, for every later one."""
    return {}


class RecipeBinder:
    """A weight is computed only from constants, or comes straight from an argument that a recipe's pattern names.
    Where a product has neither, its second operand is one if it comes straight from any argument."""

    def __init__(self, module: Module, entry: str, precision: Precision) -> None:
        self._module, self._entry, self._precision = module, entry, precision
        self._sources = _known_sources(module, entry)

    def bound(self, choice: Choice, view: OpView, parents: tuple[Op, ...]) -> Choice:
        """An op's `choice`; or for a product, its recipe with `lhs` and `rhs` for its factors, and no `weights`."""
        precision = self._precision
        if not (precision.has_recipes and isinstance(view, Contraction) and view.contracts):
            return choice
        if not (positions := view.factor_positions):
            return choice
        sources = [self._source(view.op.operands[position], parents) for position in positions]
        named = [precision.of_weight(each, view.op, parents) if isinstance(each, Value) else None for each in sources]
        if not isinstance(recipe := named[1] or named[0] or choice, Recipe):
            return choice
        are_weights = [source is _Source.CONSTANTS or bool(own) for source, own in zip(sources, named, strict=True)]
        second = positions.index(max(positions))
        if not any(are_weights):
            are_weights[second] = isinstance(sources[second], Value) and sources[0] is not sources[1]
        lhs, rhs = (recipe.for_operand(int(place == second), are_weights[place]) for place in (0, 1))
        return replace(recipe, lhs=lhs, rhs=rhs, weights=None, name=repr(recipe))

    def stores_for(self, choice: Choice, view: OpView, parents: tuple[Op, ...]) -> tuple[Quantizer | None, ...]:
        """How `precision=` stores each result of an op with this `bound` choice; empty if it stores none."""
        if not self._precision.may_store:
            return ()
        op, is_product = view.op, isinstance(view, Contraction) and view.contracts
        own, takes_recipes = (
            choice.result if is_product and isinstance(choice, Recipe) else None,
            is_product or view.control_flow,
        )
        stores = tuple(
            own or self._precision.result_store(result, op, parents, takes_recipes) if can_be_stored(result) else None
            for result in op.results
        )
        return stores if any(stores) else ()

    def _source(self, value: Value, parents: tuple[Op, ...]) -> Source:
        """Without recursion, since a model's chain of ops may be longer than Python's stack."""
        pending, opened = [(value, parents)], set[_Use]()
        while pending:
            if pending[-1] in self._sources:
                pending.pop()
            elif isinstance(found := self._from_inputs(*pending[-1]), list) and pending[-1] not in opened:
                opened.add(pending[-1])
                pending += found
            else:  # one that is still waiting depends on itself
                self._sources[pending.pop()] = _Source.COMPUTED if isinstance(found, list) else found
        return self._sources[value, parents]

    def _from_inputs(self, value: Value, parents: tuple[Op, ...]) -> Source | list[_Use]:
        """Its source, or else the values whose sources must be found first."""
        if (origin := origin_of(self._module, self._entry, value, parents)) is None:
            return _Source.COMPUTED
        value, op, parents = origin
        if op is None and not parents:
            return value
        view = view_of(op) if op else None
        if op is None:
            inputs, parents = _passed_through(parents[-1], value), parents[:-1]
        else:
            inputs = list(op.inputs()) if is_pure(op) else None
        if inputs is None:
            return _Source.COMPUTED
        if unknown := [(each, parents) for each in inputs if (each, parents) not in self._sources]:
            return unknown
        moves = op is None or isinstance(view, Cast) or (view is not None and view.moves_data)
        sources = {
            source
            for position, each in enumerate(inputs)
            if (source := self._sources[each, parents]) is not _Source.CONSTANTS
            and not (moves and position and source is _Source.COMPUTED and _is_position(each))
        }
        if not sources:
            return _Source.CONSTANTS
        return sources.pop() if moves and len(sources) == 1 else _Source.COMPUTED


def can_be_stored(value: Value) -> bool:
    return isinstance(value.type, TensorType) and isinstance(value.element, FloatType)


def _passed_through(loop: Op, argument: Value) -> list[Value] | None:
    """The operand that a loop hands to every iteration as this argument, as a scan does with its layers' weights."""
    for block in loop.blocks if (view := view_of(loop)) and view.control_flow else ():
        for operand, taken, given in zip(loop.operands[::-1], block.arguments[::-1], block.yielded[::-1], strict=False):
            if taken is given is argument:
                return [operand]
    return None


def _is_position(value: Value) -> bool:
    """Whether it is one integer, such as the counter by which a loop takes its slice."""
    return isinstance(value.element, IntType) and not (isinstance(value.type, ShapedType) and value.type.dims)
