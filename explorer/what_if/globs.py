"""From a format for each op to a few globs over modules that compute the same."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias, cast

from ...ir.core.module import Module
from ...ir.core.ops import Block, Op, Value
from ...ir.core.paths import enclosing_scopes, scope_of, torch_operator_of
from ...ir.core.types import FloatType
from ...ir.dialects.base import view_of
from ...ir.interpreter.precision import Precision
from ...ir.numerics import FloatFormat, Recipe
from .survey import Candidate, path_of, without_count
from .trials import Format, Formats

Rules: TypeAlias = dict[str, Format | None]
EVERY_OP = "*"


@dataclass(eq=False)
class _Place:
    """An op that handles floats. Any of the `harmless` formats computes the same, and the first is the one chosen.

    `given` are those of the rules that match it, of which the last wins.
    """

    op: Op
    parents: tuple[Op, ...]
    harmless: Sequence[Format | None]
    is_product: bool
    given: list[Format | None]

    @property
    def is_content(self) -> bool:
        return self.takes(self.given[-1])

    def takes(self, format: Format | None) -> bool:
        """A recipe leaves all but products as they are declared."""
        return (None if isinstance(format, Recipe) and not self.is_product else format) in self.harmless


def as_globs(module: Module, function: str, chosen: Formats, sites: Mapping[str, Candidate]) -> Rules:
    """Greedily, from patterns for every layer to single ops. An op that no scope tells apart keeps its own key."""
    rules: Rules = {EVERY_OP: chosen[EVERY_OP]} if EVERY_OP in chosen else {}
    places = list(_places(module, module.functions[function].entry_block, (), chosen, sites))
    _add_rules(rules, list(_patterns(places)))
    precision = Precision(rules)  # a glob may match more than was meant
    missed = (each for each in places if not each.takes(cast(Format | None, precision.of_op(each.op, each.parents))))
    return rules | {path_of(each.op, each.parents): each.harmless[0] for each in missed}


def _add_rules(rules: Rules, patterns: Sequence[tuple[str, list[_Place]]]) -> None:
    """Each pattern that puts more ops right than wrong, unless later ones then make it needless."""
    added: list[tuple[str, Format | None, list[tuple[_Place, int]]]] = []
    for pattern, members in patterns:
        wanted = dict.fromkeys(each.harmless[0] for each in members)
        gains = {format: sum(each.takes(format) - each.is_content for each in members) for format in wanted}
        if gains[best := max(gains, key=gains.__getitem__)] > 0:
            added.append((pattern, best, [(each, len(each.given)) for each in members]))
            for each in members:
                each.given.append(best)
    for pattern, format, matched in added:
        if any(position == len(each.given) - 1 for each, position in matched):
            rules.pop(pattern, None)
            rules[pattern] = format


def _places(
    module: Module, block: Block, parents: tuple[Op, ...], chosen: Formats, sites: Mapping[str, Candidate]
) -> Iterator[_Place]:
    start, held = chosen.get(EVERY_OP), dict[Value, Format | None]()
    for op in block.ops:
        if (view := view_of(op)) is None or not op.results:
            continue
        if view.control_flow:
            for inner in (module.functions.get(view.callee() or "") or op).blocks if op not in parents else ():
                yield from _places(module, inner, (*parents, op), chosen, sites)
        elif floats := [value for value in (*op.operands, *op.results) if isinstance(value.element, FloatType)]:
            site, wanted = sites.get(path := path_of(op, parents)), chosen.get(path, start)
            harmless = [wanted]
            if site is None:  # it only moves data, so rounding that again changes nothing
                moved = {held.get(value) for value in floats if value in op.operands}
                harmless += [start, *(each for each in moved if len(moved) == 1 and isinstance(each, FloatFormat))]
                wanted = harmless[-1] or wanted
            held |= dict.fromkeys(op.results, wanted)
            yield _Place(op, parents, harmless, site is not None and site.is_product, [start])


def _patterns(places: Sequence[_Place]) -> Iterator[tuple[str, list[_Place]]]:
    """Those that stand for several layers come first, and of each sort the outer scopes."""
    members: dict[tuple[bool, int, str], list[_Place]] = defaultdict(list)
    spellings: dict[str, set[str]] = defaultdict(set)
    for place in places:
        scope, suffix = scope_of(place.op, place.parents), "" if torch_operator_of(place.op) else "/*"
        names = [name + suffix for name in enclosing_scopes(scope)]
        for depth, name in enumerate([*names, scope] if names or not suffix else []):
            is_counted = depth == len(names) and not suffix
            general = re.sub(r"\d+", "*", f"{without_count(name)}0" if is_counted else name)
            general += (
                "/*" if general.endswith("*") and "/" not in name and not is_counted else ""
            )  # or it would match the weights' names
            spellings[general].add(name)
            members[False, depth, general].append(place)
            members[True, depth, name].append(place)
    for is_literal, depth, pattern in sorted(members, key=lambda key: key[:2]):
        if is_literal or (len(spellings[pattern]) > 1 and pattern.strip("*./")):
            yield pattern, members[is_literal, depth, pattern]


def in_words(rules: Mapping[str, object]) -> list[str]:
    """`layers.0–9.mlp: nvfp4` for ten rules in a row that differ only in their first number."""
    lines = []
    split = [(re.split(r"(?<![%\d])(\d+)", pattern, maxsplit=1), format) for pattern, format in rules.items()]
    for (around, format), run in groupby(split, lambda each: (each[0][::2], each[1])):
        numbers = _ranges(sorted(int(parts[1]) for parts, _ in run if len(parts) > 1))
        lines.append(f"{numbers.join(around)}: {format or 'as declared'}")
    return lines


def _ranges(numbers: Sequence[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)
