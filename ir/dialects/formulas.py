"""A block of scalar ops as a formula for people, such as `exp(a − b)`."""

from collections.abc import Sequence

from ..core.ops import Block, Value
from .base import view_of

LONGEST_FORMULA = 48


def block_formula(block: Block, argument_names: Sequence[str]) -> str:
    texts: dict[Value, str] = dict(zip(block.arguments, argument_names, strict=False))
    needs_brackets: set[Value] = set()
    for op in block.ops[:-1]:
        view = view_of(op)
        formula = view.formula() if view else None
        if view and (constant := view.constant()) and constant.is_splat:
            text = f"{constant.array.flat[0]:.4g}"
        else:
            if formula is None or formula.count("{}") != len(op.operands):
                formula = f"{op.name.partition('.')[2]}({', '.join(['{}'] * len(op.operands))})"
            is_operator = not formula.endswith(")")
            operands = [
                ("({})" if is_operator and value in needs_brackets else "{}").format(texts.get(value, value.name))
                for value in op.operands
            ]
            text = formula.format(*operands)
            needs_brackets.update(op.results if is_operator else ())
        texts |= dict.fromkeys(op.results, _shortened(text))
    return _shortened(", ".join(texts.get(value, value.name) for value in block.yielded))


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_FORMULA else text[: LONGEST_FORMULA - 1] + "…"
