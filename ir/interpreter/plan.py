"""A block, prepared for running: its ops checked, and the point after which each value is no longer needed."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from ..core.constraints import Invalid
from ..core.module import Module
from ..core.ops import Block, Op, Value
from ..core.schema import SCHEMAS, Operand, fields_of
from ..core.types import (
    UNKNOWN,
    IntType,
    MemRefType,
    Shape,
    ShapedType,
    TensorType,
    Type,
    VectorType,
    element_of,
)
from ..dialects.base import Access, OpView, definition_of, effects_of, view_as
from ..dialects.buffers import Buffer, Origin
from ..dialects.func import Func
from ..dialects.iree.abi import viewed_results
from ..dialects.machine import Machine, RuntimeValue
from ..dialects.memref.layouts import buffer_holding
from ..dialects.scf.branches import as_one_block
from ..numerics import Array
from ..support.errors import Error, RunError
from ..support.memo import kept_with_owner
from ..verifier.stages import check_view


@dataclass(frozen=True, slots=True, eq=False)
class Instruction:
    """An op that is ready to run. `view` is an error if it cannot, which is raised only when the run gets there.

    `verified_shapes` are the shapes of dynamic operands that the op has been found to accept, with the
    `result_bytes` for each. One that `changes_memory` cannot be evaluated a second time.
    """

    op: Op
    view: OpView | Error
    last_uses: tuple[Value, ...] = ()
    has_dynamic_operands: bool = False
    groups: Sequence[int | slice | None] | None = None  # where each field's operands are, unless each has just one
    takes_integers: bool = False
    result_bytes: int = 0
    changes_memory: bool = False
    verified_shapes: dict[Hashable, int] = field(default_factory=dict)


class Argument(OpView):
    """Brings an input into the entry function, so that it is rounded, measured and cached like any op's result."""

    op_name = "argument"
    given: Operand
    moves_data = True

    def evaluate(self, machine: Machine, given: RuntimeValue) -> RuntimeValue:
        if isinstance(type := self.result.type, MemRefType):
            is_what_if = machine.precision.format is not None and not machine.precision.is_reference
            given = machine.round_to_type(given, element_of(type.element)) if is_what_if else given
            return buffer_holding(machine, given, type, self.result.name, Origin.ARGUMENT)
        return given


class Contents(OpView):
    """Takes a buffer out of the entry function, as the array that it holds at the end."""

    op_name = "contents"
    buffer: Operand
    moves_data = carries_poison = True
    reads = ("buffer",)

    def evaluate(self, machine: Machine, buffer: Buffer) -> Array:
        return buffer.read(machine)


class Viewed(OpView):
    """Takes a buffer view out of the entry function, as the tensor that it shows."""

    op_name = "contents"
    view: Operand
    control_flow = True

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return x


@dataclass(frozen=True)
class Program:
    """An entry function, which takes its inputs as the values `given`.

    Each `Argument` comes just before its first use, so that a model's rounded weights are never all in memory.
    """

    given: tuple[Value, ...]
    arguments: tuple[Instruction, ...]
    instructions: tuple[Instruction, ...]
    returned: tuple[Value, ...]


@kept_with_owner
def body_of(module: Module, function: str) -> Block:
    """A function as one block, also if it has many. A kernel's launches it."""
    if function not in module.functions:
        raise RunError(f"@{function} has no body in this module")
    view = view_as(Func, op := module.functions[function])
    body = as_one_block(op, view.function_type.results if view else ())
    return view.as_entry(body) if view else body


class Plans:
    """The instructions of a module's blocks, by the definitions that ops had when this was made.

    So a run can be repeated exactly after the user has redefined an op.
    """

    def __init__(self, module: Module) -> None:
        self._definitions, self._functions = dict(SCHEMAS), module.functions
        self._op_names = {op.name for op in module.walk()}
        self._blocks: dict[Block, list[Instruction]] = {}
        self._programs: dict[Block, Program] = {}

    @property
    def are_current(self) -> bool:
        """Whether no op of the module has been defined anew."""
        return all(SCHEMAS.get(name) is self._definitions.get(name) for name in self._op_names)

    def of(self, block: Block) -> list[Instruction]:
        """An instruction for each op of a block but the terminator."""
        if block not in self._blocks:
            prepared = [pair for op in block.ops[:-1] for pair in self._prepared(op)]
            ops, views = [op for op, _ in prepared], [view for _, view in prepared]
            local = {*block.arguments, *(result for op in ops for result in op.results)}
            self._blocks[block] = list(map(instruction_for, ops, views, _last_uses(ops, local, block.yielded)))
        return self._blocks[block]

    def _prepared(self, op: Op) -> list[tuple[Op, OpView | Error]]:
        view = _runnable_view(op, definition_of(op, self._definitions))
        simpler = view.in_simpler_ops() if isinstance(view, OpView) else None
        return [(op, view)] if simpler is None else [pair for each in simpler for pair in self._prepared(each)]

    def program(self, body: Block) -> Program:
        if body not in self._programs:
            self._programs[body] = _program(body, self.of(body), viewed_results(body, self._functions))
        return self._programs[body]


_PLANS: WeakKeyDictionary[Module, Plans] = WeakKeyDictionary()


def plans_for(module: Module) -> Plans:
    """They are kept as long as the module, since checking a small op takes longer than running it."""
    if module not in _PLANS or not _PLANS[module].are_current:
        _PLANS[module] = Plans(module)
    return _PLANS[module]


def _program(body: Block, plan: Sequence[Instruction], viewed: Mapping[Value, Type]) -> Program:
    given = tuple(Value(UNKNOWN) for _ in body.arguments)
    ops = [Op(Argument.op_name, (each,), (value,)) for each, value in zip(given, body.arguments, strict=True)]
    arguments = tuple(Instruction(op, Argument(op)) for op in ops)
    waiting, ordered = dict(zip(body.arguments, arguments, strict=True)), []
    for instruction in plan:
        ordered += [*(waiting.pop(value) for value in instruction.op.inputs() if value in waiting), instruction]
    outputs = outputs_of(body)
    contents = {value: _taking_out(Contents, value, array_type(value.type)) for value in outputs if _is_buffer(value)}
    contents |= {value: _taking_out(Viewed, value, type) for value, type in viewed.items()}
    instructions = [*ordered, *waiting.values(), *contents.values()]
    returned = tuple(contents[value].op.results[0] if value in contents else value for value in outputs)
    return Program(given, arguments, tuple(freeing(instructions, returned) if contents else instructions), returned)


def outputs_of(body: Block) -> tuple[Value, ...]:
    """What an entry function returns, or else its buffer arguments."""
    return body.yielded or tuple(filter(_is_buffer, body.arguments))


def _is_buffer(value: Value) -> bool:
    return isinstance(value.type, MemRefType)


def _taking_out(definition: type[OpView], output: Value, type: Type) -> Instruction:
    op = Op(definition.op_name, (output,), (replace(output, type=type),))
    return instruction_for(op, definition(op))


def array_type(type: Type, vscale: int | None = None) -> Type:
    """The type of the array that stands for a memref or a vector outside the program. Any other is its own.

    A scalable axis is dynamic, unless `vscale` is given.
    """
    if not isinstance(type, ShapedType) or isinstance(type, TensorType):
        return type
    dims = None if type.dims is None else _sizes(type, vscale) + _sizes(type.element, vscale)
    return TensorType(dims, element_of(type.element))


def _sizes(type: Type, vscale: int | None) -> Shape:
    if isinstance(type, VectorType):
        return type.shape_at(vscale) if vscale else tuple(None if scales else size for size, scales in type.extents)
    return type.shape if isinstance(type, ShapedType) else ()


def freeing(instructions: Sequence[Instruction], kept: Iterable[Value]) -> list[Instruction]:
    """Some of a program's instructions, made to free every value but the `kept` after its last use among them."""
    ops = [each.op for each in instructions]
    used = {value for op in ops for value in (*op.inputs(), *op.results)}
    return [replace(each, last_uses=last) for each, last in zip(instructions, _last_uses(ops, used, kept), strict=True)]


def _last_uses(ops: Sequence[Op], local: set[Value], kept: Iterable[Value]) -> list[tuple[Value, ...]]:
    unseen, found = local.difference(kept), []
    for op in reversed(ops):
        found.append(tuple(unseen.intersection((*op.inputs(), *op.results))))
        unseen.difference_update(found[-1])
    return found[::-1]


def instruction_for(op: Op, view: OpView | Error, last_uses: tuple[Value, ...] = ()) -> Instruction:
    is_dynamic = any(isinstance(type, ShapedType) and not type.is_static for type in op.operand_types)
    groups = _groups_of(view) if isinstance(view, OpView) else None
    takes_integers = any(isinstance(value.element, IntType) for value in op.operands)
    changes_memory = any(access is not Access.READ for access, _ in effects_of(op))
    size = largest_bytes(op.result_types)
    return Instruction(op, view, last_uses, is_dynamic, groups, takes_integers, size, changes_memory)


def largest_bytes(types: Sequence[Type]) -> int:
    """The size of the largest tensor among those whose sizes are known, in its declared type."""
    shaped = (type for type in types if isinstance(type, ShapedType))
    return max(((type.size or 0) * getattr(type.element, "bits", 8) // 8 for type in shaped), default=0)


def _runnable_view(op: Op, definition: type[OpView] | None) -> OpView | Error:
    if definition is None:
        return RunError("irlens does not know this op, so it cannot run it")
    try:
        check_view(view := definition(op))
    except Invalid as error:
        return Invalid(str(error), error.label)  # with no traceback, which would keep the module alive
    return view


def _groups_of(view: OpView) -> list[int | slice | None] | None:
    groups: list[int | slice | None] = []
    start = 0
    for each in fields_of(type(view)).operands:
        member = getattr(view, each.name)
        count = len(member) if each.is_variadic else member is not None
        groups.append(slice(start, start + count) if each.is_variadic else start if count else None)
        start += count
    return None if groups == list(range(len(view.op.operands))) else groups


def arguments_of(view: OpView, operands: Sequence[Any]) -> list[Any]:
    """Operands as `evaluate` takes them: one argument for each field."""
    return grouped(list(operands), _groups_of(view))


def grouped(operands: list[Any], groups: Sequence[int | slice | None] | None) -> list[Any]:
    return operands if groups is None else [None if group is None else operands[group] for group in groups]
