"""What changed between two modules. It goes by op identity, so renumbered names and aliases are no change."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from ..ir.core.module import Module
from ..ir.core.ops import Op, Value
from ..ir.syntax.printer import Listing, print_op

CONTEXT_LINES = 3


@dataclass(frozen=True)
class Changes:
    """Op ids."""

    added: frozenset[int]
    removed: frozenset[int]
    changed: frozenset[int]


@dataclass(frozen=True)
class DiffLine:
    """A "gap" stands for lines that were left out. `op_id` is the op that the line belongs to."""

    kind: Literal["same", "added", "removed", "gap"]
    text: str
    op_id: int | None = None


def changes_between(before: Module, after: Module) -> Changes:
    old, new = ({op.id: op for op in module.walk()} for module in (before, after))
    old_sources, new_sources = _sources(before), _sources(after)

    def is_same_value(was: Value, now: Value) -> bool:
        if was is now or old_sources.get(was) == new_sources.get(now):
            return True
        # Its producer was rewritten, which is that op's change and not this one's.
        producer = new.get(new_sources[now][0]) if now in new_sources else None
        return producer is not None and was in old_sources and old_sources[was][0] in producer.origins

    def differs(was: Op, now: Op) -> bool:
        if (was.name, was.attributes, was.result_types) != (now.name, now.attributes, now.result_types):
            return True
        return len(was.operands) != len(now.operands) or not all(map(is_same_value, was.operands, now.operands))

    changed = (id for id, op in new.items() if id in old and op is not old[id] and differs(old[id], op))
    return Changes(frozenset(new.keys() - old.keys()), frozenset(old.keys() - new.keys()), frozenset(changed))


def _sources(module: Module) -> dict[Value, tuple[int, int]]:
    """For each value, the op that defines it and its place among that op's results and block arguments."""
    return {
        value: (op.id, position)
        for op in module.walk()
        for position, value in enumerate([*op.results, *(each for block in op.blocks for each in block.arguments)])
    }


def line_owners(listing: Listing) -> list[int | None]:
    """For each line, the innermost op that it belongs to."""
    owners: list[int | None] = [None] * (listing.text.count("\n") + 1)
    for id, (first, last) in sorted(listing.lines.items(), key=lambda item: item[1][0] - item[1][1]):
        owners[first : last + 1] = [id] * (last + 1 - first)
    return owners


def diff_lines(before: Module, after: Module, changes: Changes) -> list[DiffLine]:
    (old, old_keys), (new, new_keys) = (_keyed_lines(module, changes) for module in (before, after))
    lines: list[DiffLine] = []
    for group in SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_grouped_opcodes(CONTEXT_LINES):
        if lines or group[0][1]:
            lines.append(DiffLine("gap", "⋯"))
        for tag, old_start, old_end, new_start, new_end in group:
            if tag != "equal":
                lines += [DiffLine("removed", text) for text, _ in old[old_start:old_end]]
            lines += [DiffLine("same" if tag == "equal" else "added", *line) for line in new[new_start:new_end]]
    return lines


def _keyed_lines(module: Module, changes: Changes) -> tuple[list[tuple[str, int | None]], list[object]]:
    """The lines of an op that did not change are known by that op, whatever their text."""
    listing = print_op(module.op, abridged=True)
    lines = list(zip(listing.text.split("\n"), line_owners(listing), strict=True))[:-1]
    seen: dict[int | None, int] = {}
    keys: list[object] = []
    for text, owner in lines:
        seen[owner] = seen.get(owner, 0) + 1
        if owner is None:  # an alias, whose name may have changed
            keys.append(text.partition(" = ")[2])
        else:
            keys.append((owner != module.op.id and owner, text if owner in changes.changed else seen[owner]))
    return lines, keys
