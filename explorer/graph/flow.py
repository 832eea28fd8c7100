"""A module's dataflow, through values and through memory, with its calls, loops and blocks as groups."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from ...ir.core.attributes import Elements
from ...ir.core.module import Module
from ...ir.core.ops import Block, Op, Value
from ...ir.core.paths import called_function, handle_of
from ...ir.core.types import MemRefType, index, joined
from ...ir.dialects.base import Access, Effect, definition_of, holds_memrefs, view_as, view_of
from ...ir.dialects.interfaces import Launch, Repeating, ScalarBody
from ...ir.support.collector import collector_paused
from ...ir.support.errors import Error
from ...ir.verifier.stages import constant_of
from .control import condition_in, counters_among, deciding_operands, handed_by, trips_of, ways_from
from .folding import NO_FEEDS, Feed, Feeds
from .grouping import adopt, arrange
from .memory import MemoryFlow
from .model import Graph, Group, Item, Node, Trips

MOST_NODES_FROM_CALLS = 100_000  # beyond this, calls are not opened: nested ones can multiply
DEEPEST_CALL = 16
MOST_LOOSE_ARGUMENTS = 8  # more are weights, which read better beside the op that uses them


@collector_paused()
def graph_of(module: Module, *, everything: bool = False) -> Graph:
    """The entry function at the top, then whatever it does not call. `everything` folds nothing."""
    flow = _Flow(module, everything)
    try:
        entry = module.functions[module.entry_name()]
    except Error:
        entry = None
    items = flow.function(entry) if entry else []
    others = [op for block in module.op.blocks for op in block.ops if op is not entry]
    # Public functions go first, so that those which they call are not drawn again beside them.
    for op in sorted(others, key=lambda op: op.attributes.get("sym_visibility") == "private"):
        if op not in flow.called:
            items += flow.ops([op], (), "")
    flow.feeds.finish(flow.nodes)
    root = Group("", f"@{entry.attributes['sym_name']}" if entry else "module", "scope", arrange(items, ""))
    adopt(root)
    return Graph(root, flow.nodes)


class _Flow:
    def __init__(self, module: Module, everything: bool) -> None:
        self.module, self.everything = module, everything
        self.nodes: list[Node] = []
        self.called: set[Op] = set()
        self.feeds = Feeds()
        self._producers: dict[Value, Op] = {}
        self._memory = MemoryFlow(self._number_of)
        self._names = Counter[Hashable]()

    def function(self, function: Op) -> list[Item]:
        entry = function.entry_block
        arguments = self._arguments(entry.arguments, (), "a0")
        items = self._blocks(function.regions[0].blocks, (), "", None)
        if len(arguments) <= MOST_LOOSE_ARGUMENTS:
            return [*arguments, *items]
        unplaced, placed = dict.fromkeys(arguments), list[Item]()
        for item in items:
            for node in item.nodes() if isinstance(item, Group) else [item]:
                placed += [source for source, _ in node.inputs if unplaced.pop(source, True) is None]
            placed.append(item)
        return [*unplaced, *placed]

    def ops(self, ops: Sequence[Op], parents: tuple[Op, ...], prefix: str) -> list[Item]:
        return [item for op in ops if (item := self._item(op, parents, f"{prefix}{op.id}"))]

    def _node(self, key: str, op: Op | None, values: tuple[Value, ...], parents: tuple[Op, ...]) -> Node:
        self.nodes.append(node := Node(key, op, values, parents))
        if parents or not (values and values[0].name):  # only there can two have one name
            name = (values and values[0].name) or node.title, *map(handle_of, parents)
            node.namesakes, self._names[name] = self._names[name], self._names[name] + 1
        return node

    def _arguments(self, values: Sequence[Value], parents: tuple[Op, ...], key: str) -> list[Node]:
        nodes = [self._node(f"{key}.{position}", None, (value,), parents) for position, value in enumerate(values)]
        for node in nodes:
            self.feeds.give(node)
        return nodes

    def _item(self, op: Op, parents: tuple[Op, ...], key: str) -> Item | None:
        node, has_memory = self._node(key, op, op.results, parents), holds_memrefs(op)
        effects = self._effects_of(op) if has_memory else []
        if has_memory or self._memory.has_counters:
            self._memory.define(op, effects)
        self._producers |= dict.fromkeys(op.results, op)
        if not self.everything and self.feeds.fold(op, node, effects):
            return None
        feeds = self._feeds_through_memory(node, effects) if effects else NO_FEEDS
        blocks = self._inner_blocks(op, parents)
        loop = view_as(Repeating, op) if blocks else None
        item: Item = node
        if loop and (trips := trips_of(loop.knowing(self._constants(op)))) is not None:
            item = self._loop(node, loop, trips)
        elif blocks and (launch := view_as(Launch, op)):
            item = self._launch(node, launch, blocks[0])
        elif blocks:
            item = self._around(node, blocks, feeds)
        else:
            self.feeds.connect(node, deciding_operands(op), feeds)
        for access, buffer in effects:
            if access is Access.WRITE:
                self._memory.write(node, buffer, is_certain=definition_of(op) is not None and not called_function(op))
        self.feeds.give(node)
        return item

    def _effects_of(self, op: Op) -> list[Effect]:
        """A return reads its buffers, and an op that we cannot see into may read and write them."""
        buffers = [value for value in dict.fromkeys(op.operands) if isinstance(value.type, MemRefType)]
        view, callee = view_of(op), called_function(op)
        if view is None or (callee and callee not in self.module.functions):
            return [Effect(access, buffer) for access in (Access.READ, Access.WRITE) for buffer in buffers]
        if view.terminator and not op.successors:
            return [Effect(Access.READ, buffer) for buffer in buffers]
        return view.effects()

    def _feeds_through_memory(self, node: Node, effects: Sequence[Effect]) -> dict[Value, Feed]:
        """Once a buffer has been written, a read is fed by the writes, and not by the op that made the buffer."""
        feeds = {}
        for buffer in dict.fromkeys(buffer for access, buffer in effects if access in (Access.READ, Access.WRITE)):
            is_read = Effect(Access.READ, buffer) in effects
            writers = self._memory.read(node, buffer) if is_read else []
            own, is_replaced = self.feeds.of(buffer), writers if is_read else self._memory.is_written(buffer)
            kept = [link for link in own.links if not (is_replaced and isinstance(link[1].type, MemRefType))]
            feeds[buffer] = replace(own, links=[*kept, *((writer, buffer) for writer in writers)])
        return feeds

    def _constants(self, op: Op) -> dict[Value, Elements]:
        producers = ((value, self._producers.get(value)) for value in op.operands)
        return {value: known for value, producer in producers if producer and (known := constant_of(producer))}

    def _number_of(self, value: Value) -> int | None:
        known = constant_of(self._producers[value]) if value in self._producers else None
        return int(known.stored) if known and known.is_splat else None

    def _around(self, node: Node, blocks: Sequence[Sequence[Block]], feeds: Mapping[Value, Feed]) -> Item:
        """For an op with these regions, of which one runs, or a call with its function's."""
        op, inner, passed_on = node.op, list[Item](), set[Value]()
        assert op is not None
        parents, start, ends = (*node.parents, op), self._memory.now(), []
        for place, region in enumerate(blocks):
            ends += [self._memory.go_back(start)] if place else []
            arguments = region[0].arguments
            self._memory.forget(arguments)
            if _takes_operands(op, region[0]):
                for own, outer in zip(arguments, op.operands, strict=True):
                    self.feeds[own] = feeds.get(outer) or self.feeds.of(outer)
                    self._memory.derive([own], [outer])
                passed_on.update(_used_operands(op, region))
            else:
                inner += self._arguments(arguments, parents, f"{node.key}/a{place}")
                self._memory.derive(arguments, op.operands)
            inner += self._blocks(region, parents, f"{node.key}/", node)
        if op.regions:
            self._memory.join(start, ends)
        only_shapes = passed_on and view_as(ScalarBody, op)  # there, a tensor that the body ignores only gives a shape
        unused = [value for value in op.operands if value not in passed_on and (value in feeds or not only_shapes)]
        self.feeds.connect(node, unused, feeds)
        return _group(node, inner) if inner else node

    def _launch(self, node: Node, launch: Launch, body: Sequence[Block]) -> Item:
        """Its operands feed the ops that read them, and what its body stores feeds its own node."""
        arguments = body[0].arguments
        for own, outer in zip(arguments, launch.passed, strict=False):
            self.feeds[own] = self.feeds.of(outer)
        inner = self._blocks(body, (*node.parents, launch.op), f"{node.key}/", node)
        node.inputs += [(writer, buffer) for buffer in arguments for writer in self._memory.release(buffer)]
        self.feeds.connect(node, [value for value in launch.op.operands if value not in launch.passed])
        return _group(node, inner) if inner else node

    def _loop(self, node: Node, loop: Repeating, trips: list[Trips]) -> Group:
        """Its counters fold like sizes. A loop that holds nothing but another is one group with it."""
        op, counters, inner = loop.op, loop.counters, list[Item]()
        parents, start, carried = (
            (*node.parents, op),
            self._memory.now(),
            op.regions[0].block.arguments[len(counters) :],
        )
        bounds = op.operands[: len(op.operands) - len(carried)]
        self._memory.derive(counters, bounds, count=True)
        if counters and all(low == 0 and step == 1 and (high or 0) > 0 for low, high, step in loop.ranges()):
            self._memory.sweep(op, {counter: each.number or 0 for counter, each in zip(counters, trips, strict=True)})
        if self.everything:
            inner += self._arguments(counters, parents, f"{node.key}/c")
        else:
            self.feeds.count(counters)
        for place, region in enumerate(op.regions):
            values = region.block.arguments if place else carried
            inner += (arguments := self._arguments(values, parents, f"{node.key}/a{place}"))
            self._memory.derive(values, op.operands)
            for argument, initial in zip(arguments, () if place else op.operands[len(bounds) :], strict=False):
                self.feeds.connect(argument, [initial])
            inner += self._blocks(region.blocks, parents, f"{node.key}/", node)
        if not loop.is_parallel:
            self._memory.carry(start, counters)
        self._memory.join(start, loop=op)
        self.feeds.connect(node, bounds)
        if len(inner) != 1 or not isinstance(only := inner[0], Group) or not (only.trips and only.node) or op.results:
            return _group(node, inner, trips)
        only.node.folded_into = node
        node.folded_operands.append(only.node)
        node.inputs += only.node.inputs
        return _group(node, only.children[:-1], [*trips, *only.trips])

    def _blocks(self, blocks: Sequence[Block], parents: tuple[Op, ...], prefix: str, owner: Node | None) -> list[Item]:
        """The first block's ops, and then a group for each other block, unless it has only one node to show."""
        first, *others = blocks
        if not others:
            return self._inside(first, parents, prefix, owner)
        self.feeds.count(counters := set() if self.everything else counters_among(blocks))
        arguments = {
            block: self._arguments([x for x in block.arguments if x not in counters], parents, prefix + block.label)
            for block in others
        }
        taking = {node.values[0]: node for nodes in arguments.values() for node in nodes}
        items, starts, entrances, branches = list[Item](), {}, {}, []
        for block in blocks:
            starts[block.label] = block, (start := self._memory.now())
            self._memory.derive(block.arguments if block is not first else (), (), count=True)
            inner = [*arguments.get(block, ()), *self._inside(block, parents, prefix, owner)]
            for argument, value in handed_by(block, blocks):
                self._memory.derive([argument], [value] * (value.type != index))
                if argument in taking:
                    self.feeds.connect(taking[argument], [value])
            if block.ops and block.ops[-1].successors and isinstance(branch := inner[-1], Node):
                branches.append((branch, block.ops[-1]))
                branch.detail = " ".join(filter(None, [block.label * (block is not first), condition_in(block)]))
                for header, header_start in filter(None, map(starts.get, block.ops[-1].successors)):
                    self._memory.carry(header_start, header.arguments)
                if not branch.inputs and inner[1:] and (before := _face_of(inner[-2])):
                    before.branches.append((branch, ""))
            self._memory.join(start)
            if block is not first and inner[1:]:
                key = f"g{prefix}{block.label}"
                inner = [Group(key, block.label, "block", arrange(inner, key))]
            entrances[block.label] = (
                next(inner[0].nodes()) if inner and isinstance(inner[0], Group) else [*inner, owner][0]
            )
            items += inner
        for branch, op in branches:
            branch.branches = [
                (to, word) for label, word in ways_from(op) if isinstance(to := entrances.get(label), Node)
            ]
        return items

    def _function_run_by(self, op: Op) -> tuple[Op, Op] | None:
        """For a call or a launch, the op of the module that holds the function, and the function."""
        if callee := self.module.functions.get(called_function(op) or ""):
            return callee, callee
        return launch.kernel(self.module) if (launch := view_as(Launch, op)) else None

    def _inner_blocks(self, op: Op, parents: tuple[Op, ...]) -> list[Sequence[Block]]:
        """For each region to show, its blocks."""
        if (found := self._function_run_by(op)) is None:  # a body that the syntax only implies has nothing to show
            regions = [region.blocks for region in op.regions if region.blocks]
            return [blocks for blocks in regions if all(value.name for value in blocks[0].arguments)]
        if op in parents or len(parents) > DEEPEST_CALL or len(self.nodes) > MOST_NODES_FROM_CALLS:
            return []
        self.called.add(found[0])
        return [region.blocks for region in found[1].regions if region.blocks]

    def _inside(self, block: Block, parents: tuple[Op, ...], prefix: str, owner: Node | None) -> list[Item]:
        """In an op's region the terminator is not drawn: what it yields goes to the node of that `owner`."""
        last = view_of(block.ops[-1]) if block.ops and owner else None
        yields = last is not None and last.terminator and not (last.op.successors or last.op.regions)
        items = self.ops(block.ops[:-1] if yields else block.ops, parents, prefix)
        if owner and last is not None and last.terminator and not last.op.successors:
            self.feeds.connect(owner, block.yielded if yields else ())
            self._memory.derive(owner.values, block.yielded)
            if not yields and items:  # as in a reduction, whose regions give the results
                owner.inputs += [(end, value) for value in owner.values if (end := _face_of(items[-1]))]
        return items


def _group(node: Node, inner: Sequence[Item], trips: Sequence[Trips] = ()) -> Group:
    key, label = f"g{node.key}", " ".join(filter(None, [node.title, joined(trips), node.detail]))
    return Group(key, label, "op", [*arrange(inner, key), node], node, trips=trips)


def _face_of(item: Item) -> Node | None:
    return item.node if isinstance(item, Group) else item


def _takes_operands(op: Op, block: Block) -> bool:
    """Whether the block's arguments are the op's operands, or their elements, one for one."""
    return 0 < len(block.arguments) == len(op.operands) and all(
        inner.element == outer.element for inner, outer in zip(block.arguments, op.operands, strict=True)
    )


def _used_operands(op: Op, blocks: Sequence[Block]) -> list[Value]:
    used = {value for block in blocks for inner in block.ops for value in inner.inputs()}
    return [outer for inner, outer in zip(blocks[0].arguments, op.operands, strict=True) if inner in used]
