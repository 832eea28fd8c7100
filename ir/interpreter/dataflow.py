"""Where a value comes from, through calls."""

from typing import NamedTuple

from ..core.module import Module
from ..core.ops import Block, Op, Value
from ..core.paths import called_function
from ..support.limits import current_limits
from ..support.memo import kept_with_owner
from .plan import body_of

# For each value of a function: the op that gives it, or None for a block's argument; how many regions deep that is;
# and the value's position among the results or the arguments.
_Definitions = dict[Value, tuple[Op | None, int, int]]


class Origin(NamedTuple):
    """`op` gives `value`, running inside `parents`. With no op, it is an argument of a region of the last of those,
    or of the entry function if there are none."""

    value: Value
    op: Op | None
    parents: tuple[Op, ...]


def origin_of(module: Module, entry: str, value: Value, parents: tuple[Op, ...]) -> Origin | None:
    """For a value that an op uses inside `parents`. None if it is in a body that an op only implies."""
    while len(parents) <= current_limits().call_depth + current_limits().nesting:
        calls = [depth for depth, parent in enumerate(parents, 1) if called_function(parent)]
        start, function = (calls[-1], called_function(parents[calls[-1] - 1])) if calls else (0, entry)
        if (definition := _definitions(module, function or "").get(value)) is None:
            break
        op, depth, position = definition
        parents = parents[: start + depth]
        if op is not None and (callee := called_function(op)) in module.functions:
            linked, parents = body_of(module, callee).yielded, (*parents, op)
        elif op is None and start and not depth:
            linked, parents = parents[-1].operands, parents[:-1]
        else:
            return Origin(value, op, parents)
        if position >= len(linked):
            break
        value = linked[position]
    return None


@kept_with_owner
def _definitions(module: Module, function: str) -> _Definitions:
    return _defined_in(body_of(module, function), 0, {}) if function in module.functions else {}


def _defined_in(block: Block, depth: int, found: _Definitions) -> _Definitions:
    found.update({value: (None, depth, position) for position, value in enumerate(block.arguments)})
    for op in block.ops:
        found.update({value: (op, depth, position) for position, value in enumerate(op.results)})
        for inner in op.blocks:
            _defined_in(inner, depth + 1, found)
    return found
