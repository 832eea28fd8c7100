"""Lets an analysis measure buffers like tensors, by reading each after the ops of the entry function that write it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ...ir.core.ops import Block, Op, Value
from ...ir.core.paths import IMPLIED, called_function
from ...ir.core.schema import Operands
from ...ir.core.types import MemRefType, ShapedType, index
from ...ir.dialects.base import Access, OpView, holds_memrefs, view_of
from ...ir.dialects.buffers import Buffer
from ...ir.dialects.machine import Machine, RuntimeValue
from ...ir.interpreter.plan import Contents, Instruction, Plans, Program, array_type, freeing
from ...ir.support.errors import Error
from ...ir.support.memo import kept_with_owner

_Writes: TypeAlias = dict[Value, list[int]]  # by buffer, the ids of the ops that write it


class Snapshot(OpView):
    """What a buffer holds now, or held when it was freed; nothing, if the run has not made it.

    One that is made in a function's later blocks is no operand, since no op of the entry block could name it.
    """

    op_name = Contents.op_name
    operands: Operands
    moves_data = True

    def __init__(self, op: Op, buffer: Value) -> None:
        super().__init__(op)
        self._buffer = buffer

    def evaluate(self, machine: Machine, *given: RuntimeValue) -> RuntimeValue:
        if not isinstance(buffer := given[0] if given else machine.values.get(self._buffer), Buffer):
            return None
        try:
            contents: RuntimeValue = replace(buffer, store=replace(buffer.store, is_freed=False)).read(machine)
        except Error:  # it is no part of the program, so it must not stop that
            return None
        return contents


@dataclass(frozen=True)
class Snapshots:
    """A `program` with values for its buffers' contents: each buffer's `versions`, and by op id those `after` it."""

    program: Program
    versions: Mapping[Value, Sequence[Value]]
    after: Mapping[int, Sequence[Value]]


@kept_with_owner
def snapshots_of(plans: Plans, body: Block) -> Snapshots:
    return _with_snapshots(plans.program(body))


def _with_snapshots(program: Program) -> Snapshots:
    ops = [inner for each in program.instructions for inner in each.op.walk()]
    if not any(map(holds_memrefs, ops)):
        return Snapshots(program, {}, {})
    outermost = [each.op for each in program.instructions]
    in_blocks = [inner for op in outermost if IMPLIED in op.attributes for block in op.blocks for inner in block.ops]
    outer, aliases = {value for op in outermost for value in op.results}, _aliases(ops)
    shown = {
        value for op in (*outermost, *in_blocks) if not _is_view(op) for value in _buffers(op.results) if value.name
    }
    writes = [_writes_of(each, aliases, shown) for each in program.instructions]
    last_writes = {buffer: place for place, written in enumerate(writes) for buffer in written}
    for place, op in enumerate(outermost):  # a view is read just once, when nothing more is written to it
        for value in _buffers(op.results) if _is_view(op) else ():
            writes[max(place, *(last_writes.get(each, 0) for each in _behind(value, aliases)))][value] = []
    returned = {
        each.op.operands[0]: each.op.results[0] for each in program.instructions if isinstance(each.view, Contents)
    }
    versions, after = defaultdict[Value, list[Value]](list), defaultdict[int, list[Value]](list)
    waiting, instructions = defaultdict[Value, list[int]](list), []
    for instruction, written, following in zip(
        program.instructions, writes, _next_writers(program, writes), strict=True
    ):
        op = instruction.op
        instructions.append(instruction)
        for buffer, writers in written.items():
            waiting[buffer] += writers
            if _is_plain_store(op) and buffer in following and _is_plain_store(following[buffer]):
                continue  # or unrolled code would read the whole buffer for each element
            version = _stored_whole(op, buffer) or (None if buffer in following else returned.get(buffer))
            if version is None:
                version = replace(buffer, type=array_type(buffer.type))
                snapshot = Op(
                    Snapshot.op_name, (buffer,) * (buffer in outer), (version,), location=op.location, span=op.span
                )
                instructions.append(Instruction(snapshot, Snapshot(snapshot, buffer)))
            versions[buffer].append(version)
            for writer in dict.fromkeys(waiting.pop(buffer)):
                after[writer].append(version)
    return Snapshots(replace(program, instructions=tuple(freeing(instructions, program.returned))), versions, after)


def _aliases(ops: Sequence[Op]) -> dict[Value, list[Value]]:
    """For each memref, those that it may have been made from: as a view, or by passing through a region or a branch."""
    sources, blocks = defaultdict[Value, list[Value]](list), [block for op in ops for block in op.blocks]
    for op in ops:
        if (view := view_of(op)) and not view.allocates:
            given = _buffers([*op.operands, *(value for block in op.blocks for value in block.yielded)])
            for value in _buffers([*op.results, *(value for block in op.blocks for value in block.arguments)]):
                sources[value] += given
    for op in (op for op in ops if op.successors):  # labels repeat between regions, which only adds to what may be
        for value in _buffers([value for block in blocks if block.label in op.successors for value in block.arguments]):
            sources[value] += _buffers(op.operands)
    return sources


def _behind(value: Value, aliases: Mapping[Value, Sequence[Value]]) -> list[Value]:
    """The memref, and all whose memory it may share."""
    found = [value]
    for each in found:
        found += [source for source in dict.fromkeys(aliases.get(each, ())) if source not in found]
    return found


def _is_view(op: Op) -> bool:
    view = view_of(op) if not op.regions and _buffers(op.operands) else None
    return view is not None and not (view.allocates or view.callee())


def _writes_of(instruction: Instruction, aliases: Mapping[Value, Sequence[Value]], shown: set[Value]) -> _Writes:
    """Those of the `shown` buffers that an op may fill: as a store, a call, an argument or a global does."""
    op, found = instruction.op, defaultdict[Value, list[int]](list)
    for view in filter(None, map(view_of, filter(holds_memrefs, op.walk()))):
        written = [buffer for access, buffer in view.effects() if access is Access.WRITE]
        for value in _buffers(view.op.operands) if view.callee() else written:
            for buffer in filter(shown.__contains__, _behind(value, aliases)):
                found[buffer] += [op.id, view.op.id]
    has_contents = any(isinstance(value.type, ShapedType) for value in op.operands)
    if has_contents or not getattr(instruction.view, "allocates", False):
        found |= {buffer: [op.id] for buffer in op.results if buffer in shown}
    return found


def _next_writers(program: Program, writes: Sequence[_Writes]) -> list[dict[Value, Op]]:
    """For each instruction, the next op to write each of the buffers that it writes."""
    found, latest = [], dict[Value, Op]()
    for instruction, written in zip(reversed(program.instructions), reversed(writes), strict=True):
        found.append({buffer: latest[buffer] for buffer in written if buffer in latest})
        latest |= dict.fromkeys(written, instruction.op)
    return found[::-1]


def _is_plain_store(op: Op) -> bool:
    """Whether it writes one element, or a few."""
    return not op.regions and not called_function(op) and any(value.type == index for value in op.operands)


def _stored_whole(op: Op, buffer: Value) -> Value | None:
    """An op such as Linalg's computes a tensor that has its buffer's name, and then stores that."""
    is_such = len(op.operands) == 2 and op.operands[1] is buffer and op.operands[0].name == buffer.name
    return op.operands[0] if is_such and op.operands[0] is not buffer else None


def _buffers(values: Sequence[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.type, MemRefType)]
