"""One op on given operands: checked, narrowed, computed and rounded. Nothing here changes a frame."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import methodcaller

from ..backends.layout import keeping_broadcast
from ..core.constraints import Unranked
from ..core.ops import Op, Value
from ..core.shapes import shape_text, shapes_agree
from ..core.types import FloatType, ShapedType, element_of, is_scalable
from ..dialects.base import OpView
from ..dialects.interfaces import Contraction
from ..dialects.machine import Machine, RuntimeValue, is_array
from ..kernels.scaling import store_array
from ..numerics import F32, F64, Array, Quantizer
from ..support.errors import RunError, UndefinedBehaviour
from ..support.limits import enforce
from ..verifier.stages import check_view, inferred_types
from .bodies import evaluate_in_row
from .plan import Instruction, grouped, largest_bytes
from .unquantized import as_taken_by

Values = list[RuntimeValue]
_LARGE = 1 << 12  # bytes
_DOUBLES = {"f": "d", "F": "D"}  # NumPy's codes for real and complex numbers of each width


def evaluate(
    instruction: Instruction, view: OpView, operands: Values, machine: Machine
) -> tuple[Values, Values, Values]:
    """The operands as the op took them, its results before rounding, and its results."""
    op, precision, lanes = view.op, machine.precision, machine.lanes
    enforce("tensor_bytes", instruction.result_bytes, op.name)
    if instruction.has_dynamic_operands and not lanes.are_on:
        _check_dynamic_sizes(instruction, view, operands)
    narrowed = operands = _narrowed(machine, op, operands) if precision.narrowed else operands
    if precision.is_unquantized and instruction.takes_integers:
        operands = list(map(partial(as_taken_by, view, machine), operands, op.operands))
    is_exact = view.moves_data or view.control_flow
    if precision.format is not None and not (view.moves_data and _only_moves(machine, view, operands)):
        is_exact, is_single = view.control_flow, machine.backend.carrier(precision.format, machine.numerics) is F32
        if not is_single and not (instruction.result_bytes > _LARGE and _widens_for_itself(machine, view)):
            operands = list(map(partial(_widened, machine), operands))
    if lanes.row_length is not None:
        computed = evaluate_in_row(machine, view, operands)
    else:
        computed = view.evaluate(machine, *grouped(operands, instruction.groups))
    unrounded = computed if isinstance(computed, list) else [computed]
    if len(unrounded) != len(op.results):
        raise RunError(f"it has {len(op.results)} results, but gave {len(unrounded)}")
    results: Values = []
    for position, x in enumerate(unrounded):
        if is_array(x):
            type = op.results[position].type
            x = machine.xp.asarray(x) if is_exact else machine.round_to_type(x, element_of(type))
            if isinstance(type, ShapedType) and (x.shape != type.dims or is_scalable(type)) and not lanes.are_on:
                _require_shape(machine, x, type)
        results.append(x)
    if precision.stores:
        results = list(map(partial(_stored, machine), results, op.results, precision.stores))
    return narrowed, unrounded, results


def _narrowed(machine: Machine, op: Op, operands: Values) -> Values:
    narrowed = list(operands)
    for position in machine.precision.narrowed:
        if is_array(x := operands[position]):
            narrowed[position] = machine.keeping_poison(x, machine.round_to_type(x, op.operands[position].element))
    return narrowed


def _stored(machine: Machine, x: RuntimeValue, value: Value, quantizer: Quantizer | None) -> RuntimeValue:
    """What is read back of a result that is stored in narrow elements."""
    if quantizer is None or not is_array(x) or not x.size:
        return x
    if machine.lanes.are_on:
        raise RunError(f"a value in a body that runs on whole arrays cannot be stored as {quantizer}")
    stored: RuntimeValue = machine.round_to_type(store_array(machine, x, quantizer).values(), value.element)
    return stored


def _only_moves(machine: Machine, view: OpView, operands: Values) -> bool:
    """Whether an op that moves data may take its operands as they are, and leave its results unrounded.

    In f64, weights stay in f32 until an op computes with them: copies of them all would take twice their memory.
    """
    if not (machine.precision.is_reference and machine.precision.format is F64):
        has_floats = bool(operands) and isinstance(view.op.operands[0].element, FloatType)
        moves_floats = has_floats and not view.op.regions and not view.typed_attributes
        return view.rearranges or (moves_floats and not machine.precision.is_reference)
    return not view.op.regions and not any(is_array(x) and x.dtype.char in "dD" for x in operands)


def _widens_for_itself(machine: Machine, view: OpView) -> bool:
    """Whether it hands its operands to the kernel for sums as they are, which widens a large one in parts."""
    is_product = isinstance(view, Contraction) and view.contracts and view.as_sum_of_products() is not None
    return is_product and machine.precision.is_reference


def _widened(machine: Machine, x: Array) -> Array:
    if not is_array(x) or x.dtype.char not in _DOUBLES:
        return x
    return machine.keeping_poison(x, keeping_broadcast(machine.xp, methodcaller("astype", _DOUBLES[x.dtype.char]), x))


def _require_shape(machine: Machine, x: Array, type: ShapedType) -> None:
    if not shapes_agree(x.shape, machine.shape_of(type) if type.is_static else type.dims):
        setting = f" at Numerics(vscale={machine.numerics.vscale})" * is_scalable(type)
        raise UndefinedBehaviour(f"its result is declared as {type}{setting}, but has the shape {shape_text(x.shape)}")


def _check_dynamic_sizes(instruction: Instruction, view: OpView, operands: Sequence[RuntimeValue]) -> None:
    """Verify again, now that the sizes are known: NumPy would broadcast what the op must refuse."""
    shapes, known = tuple(x.shape if is_array(x) else None for x in operands), instruction.verified_shapes
    if shapes not in known:
        bound = [
            Value(replace(value.type, dims=shape), value.name)
            if isinstance(value.type, ShapedType) and not value.type.is_static and shape is not None
            else value
            for value, shape in zip(view.op.operands, shapes, strict=True)
        ]
        check_view(sized := type(view)(view.op.replace(operands=tuple(bound))))
        known[shapes] = 0
        with suppress(Unranked):
            known[shapes] = largest_bytes(inferred_types(sized) or ())
    enforce("tensor_bytes", known[shapes], view.op.name)
