"""Gives formats to the ops that only move data, so that the IR needs no converts around each reshape.

Neither choice changes a value: what is already rounded stays so, and what every user rounds may be rounded earlier.
"""

from collections import defaultdict
from collections.abc import Sequence

from ...ir.core.module import Module
from ...ir.core.ops import Block, Op, Value
from ...ir.core.types import FloatType
from ...ir.dialects.base import view_of
from ...ir.numerics import FloatFormat
from .survey import path_of
from .trials import Format, Formats


def with_movers(module: Module, function: str, chosen: Formats) -> dict[str, Format]:
    formats = dict(chosen)
    _assign(module, module.functions[function].entry_block, (), formats)
    return formats


def _assign(module: Module, block: Block, parents: tuple[Op, ...], formats: dict[str, Format]) -> None:
    def format_of(op: Op | None) -> FloatFormat | None:
        format = formats.get(path_of(op, parents)) if op and op.results else None
        return format if isinstance(format, FloatFormat) else None

    def agree_on(mover: Op, neighbours: Sequence[Op | None]) -> None:
        common = set(map(format_of, neighbours))
        if len(common) == 1 and (format := common.pop()):
            formats.setdefault(path_of(mover, parents), format)

    producers = {result: op for op in block.ops for result in op.results}
    users: dict[Value, list[Op]] = defaultdict(list)
    for op in block.ops:
        for value in op.inputs():
            users[value].append(op)
    movers = [op for op in block.ops if _moves_floats(op)]
    for op in reversed(movers):
        agree_on(op, [user for result in op.results for user in users[result]])
    for op in movers:
        agree_on(op, [producers.get(value) for value in op.operands if isinstance(value.element, FloatType)])

    for op in block.ops:
        if (view := view_of(op)) and view.control_flow and op not in parents:
            callee = module.functions.get(view.callee() or "")
            for inner in (callee or op).blocks:
                _assign(module, inner, (*parents, op), formats)


def _moves_floats(op: Op) -> bool:
    view = view_of(op)
    gives_floats = bool(op.results) and all(isinstance(value.element, FloatType) for value in op.results)
    return view is not None and (view.moves_data or view.hidden_in_graph) and gives_floats and not view.control_flow
