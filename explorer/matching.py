"""Finds which ops are the same in two modules that irlens did not make from one another."""

from collections import defaultdict
from collections.abc import Iterator

from ..ir.core.editing import map_blocks, with_ops
from ..ir.core.locations import Location
from ..ir.core.module import Module
from ..ir.core.ops import Block, Op
from .pairing import BlockPairing, Fingerprints

Places = frozenset[tuple[str, str]]  # each is a file and a line, or else a name that a framework gave and ""
MOST_ORIGINS = 8  # a place that more ops share says nothing about any of them
MOST_LOCATION_NODES = 64


def matched(before: Module, after: Module) -> Module:
    """`after`, in which each op that `before` has too carries that op's `id`, and new ops their `origins`."""
    if after.op.id == before.op.id:
        return after
    return Module(_Matcher(before, after).relabelled(after.op), after.source, after.rewritten)


def same_program(first: Module, second: Module) -> bool:
    """Whether two modules differ in nothing but locations and the names of values."""
    fingerprints = Fingerprints()
    return fingerprints.of_contents(first.op) == fingerprints.of_contents(second.op)


class _Matcher:
    def __init__(self, before: Module, after: Module) -> None:
        self._places = {op: _places_of(op, before) for op in before.walk()}
        self._places |= {op: _places_of(op, None) for op in after.walk()}
        self._fingerprints = Fingerprints()
        self._earlier = {after.op: before.op}
        self._origin_in_dataflow: dict[Op, Op] = {}
        self._pair_inside(before.op, after.op)

        self._kept = set(self._earlier.values())
        self._at_place: dict[tuple[str, str], list[Op]] = defaultdict(list)
        self._index_places(before.op)

    def _pair_inside(self, old: Op, new: Op) -> None:
        for old_region, new_region in zip(old.regions, new.regions, strict=False):
            for old_block, new_block in zip(old_region.blocks, new_region.blocks, strict=False):
                pairing = BlockPairing(old_block, new_block, self._fingerprints, self._places.__getitem__)
                self._origin_in_dataflow |= pairing.origins()
                for later, earlier in pairing.earlier.items():
                    (self._earlier if later.name == earlier.name else self._origin_in_dataflow)[later] = earlier
                    if later.regions:
                        self._pair_inside(earlier, later)

    def _index_places(self, parent: Op) -> None:
        """An op stands for those in its body that have its location."""
        for op in (op for block in parent.blocks for op in block.ops):
            for place in self._places[op] - self._places.get(parent, frozenset()):
                self._at_place[place].append(op)
            self._index_places(op)

    def _origins(self, op: Op) -> tuple[int, ...]:
        candidates = {earlier for place in self._places[op] for earlier in self._at_place.get(place, ())[:MOST_ORIGINS]}
        located = (candidates - self._kept) or candidates
        in_dataflow = self._origin_in_dataflow.get(op)
        if in_dataflow is not None and (not located or len(located) >= MOST_ORIGINS):
            return (in_dataflow.id,)
        return tuple(sorted(earlier.id for earlier in located)) if len(located) < MOST_ORIGINS else ()

    def relabelled(self, op: Op, inherited: tuple[int, ...] = ()) -> Op:
        """`inherited` are the origins of the new op that `op` stands in."""
        earlier = self._earlier.get(op)
        origins = () if earlier else self._origins(op) or inherited

        def in_block(block: Block) -> Block:
            return with_ops(block, tuple(self.relabelled(inner, origins) for inner in block.ops))

        return (map_blocks(op, in_block) if op.regions else op).replace(id=(earlier or op).id, origins=origins)


def _places_of(op: Op, module: Module | None) -> Places:
    """An op with no location is where its text is, which is the location that a compiler gives it."""
    if op.location is not None:
        return frozenset(_places_in(op.location))
    if module is None or module.source is None or (line := module.line_of(op)) is None:
        return frozenset()
    return frozenset({(_file_name(module.source.name), str(line))})


def _places_in(location: Location) -> Iterator[tuple[str, str]]:
    pending = [location]
    for _ in range(MOST_LOCATION_NODES):
        if not pending:
            return
        match pending.pop():
            case Location("file", file, position):
                yield _file_name(file), position.partition(":")[0]
            case Location("name", name, _, children):
                yield name, (children[0].file_and_line or "") if children else ""
            case Location("callsite", _, _, children):
                pending.append(children[0])
            case Location("fused", _, _, children):
                pending += children


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
