"""Checks that a module is valid. Unknown ops are not errors."""

from collections.abc import Iterator, Sequence

from .core.attributes import Elements
from .core.constraints import Invalid, Unranked
from .core.diagnostics import Diagnostic
from .core.module import Module
from .core.ops import Block, Op, Value
from .core.shapes import all_types_agree
from .core.types import Type, joined
from .dialects.base import OpView, Surroundings, definition_of


def verify(module: Module) -> list[Diagnostic]:
    """One diagnostic for each op that is invalid, in the order of the text."""
    faults = _faults(module, module.op, module.op, set(), {})
    return [Diagnostic(module, op, str(error), error.label) for op, error in faults]


def inferred_types(view: OpView) -> Sequence[Type] | None:
    inferred = view.infer()
    return [inferred] if isinstance(inferred, Type) else inferred


def check_view(view: OpView) -> None:
    """Raise `Invalid` unless the op is valid by itself. Checks that need the shape of an unranked tensor pass."""
    for stage in (_check_types, _check_regions):
        try:
            stage(view)
        except Unranked:
            continue


def _check_types(view: OpView) -> None:
    inferred, declared = inferred_types(view), view.op.result_types
    if inferred is not None and not all_types_agree(inferred, declared):
        message = f"its result is declared as ({joined(declared)}), but its operands give ({joined(inferred)})"
        raise Invalid(message, view.result_label)
    view.verify()


def _check_regions(view: OpView) -> None:
    for block in view.op.blocks:
        for op in block.ops[:-1]:
            if (definition := definition_of(op)) and definition.terminator:
                raise Invalid(f"{op.name} must be the last op of its block")
        if view.needs_terminator and not _is_terminated(block):
            raise Invalid("a block must end with a terminator, such as a return")
    view.verify_regions()


def _is_terminated(block: Block) -> bool:
    return bool(block.ops) and ((last := definition_of(block.ops[-1])) is None or last.terminator)


def _faults(
    module: Module, op: Op, parent: Op, defined: set[Value], constants: dict[Value, Elements]
) -> Iterator[tuple[Op, Invalid]]:
    try:
        if definition := definition_of(op):
            for operand in op.operands:
                if operand not in defined:
                    raise Invalid(f"uses {operand.name} before it is defined")
            check_view(view := definition(op).knowing(constants))
            if (elements := view.constant()) is not None:
                constants[view.result] = elements
            view.verify_in(Surroundings(module, parent))
    except Invalid as error:
        yield op, error
    except Unranked:
        pass
    for region in op.regions:
        # Only in a single block of a known op does order alone decide what is defined.
        if len(region.blocks) > 1 or definition is None:
            defined.update(value for block in region.blocks for inner in block.ops for value in inner.results)
            defined.update(value for block in region.blocks for value in block.arguments)
        for block in region.blocks:
            defined.update(block.arguments)
            for inner in block.ops:
                yield from _faults(module, inner, op, defined, constants)
    defined.update(op.results)
