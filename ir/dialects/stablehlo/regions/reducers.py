"""Bodies that combine two values into one: how they are checked, and how they run on whole arrays."""

from collections.abc import Sequence
from math import prod

from ....core.constraints import require
from ....core.ops import Block, Region, Value, types_of
from ....core.schema import Body, Operands
from ....core.shapes import dims_agree, shapes_agree, without
from ....core.types import ComplexType, FloatType, IntType, QuantType, Shape, TensorType, Type
from ....kernels import functions, reductions
from ....kernels.conversions import convert
from ....kernels.quantization import dequantize, quantize
from ....kernels.scatter import scatter
from ....kernels.sums import axes_last
from ....numerics import Array
from ....support.errors import RunError
from ... import interfaces
from ...families import combining_function
from ...formulas import block_formula
from ...interfaces import ROLES, Role
from ...machine import Machine
from ..types import bit_width
from .checks import check_arguments, shared_type

# A body made of these rounds nothing, so any tree of its applications is as accurate as any other.
_CHOOSING_OPS = {
    f"stablehlo.{name}"
    for name in ("compare", "select", "maximum", "minimum", "and", "or", "xor", "not", "constant", "return")
}
_ASSOCIATIVE_ON_INTEGERS = (functions.add, functions.multiply)
MOST_STEPS_IN_ORDER = 32


def is_promotable(source: Type, target: Type) -> bool:
    """Whether `target` is of the same kind as `source`, and no narrower."""
    match source, target:
        case (IntType(), IntType()) | (FloatType(), FloatType()):
            return bit_width(source) <= bit_width(target)
        case ComplexType(), ComplexType():
            return is_promotable(source.part, target.part)
        case QuantType(), QuantType():
            return source.expressed == target.expressed and source.storage.bits <= target.storage.bits
    return False


def result_elements(body: Region, inputs: Sequence[Value], results: Sequence[Value]) -> list[Type]:
    """A body may widen the element types, so the inputs' are provisional until there is one.

    A body that does not fit the inputs is the region check's to report, so until then `results` are believed.
    """
    yielded = body.blocks[0].yielded if body.blocks else inputs
    fits = len(yielded) == len(inputs) and all(
        isinstance(total.type, TensorType) and is_promotable(operand.element, total.element)
        for operand, total in zip(inputs, yielded, strict=True)
    )
    fallback = results if len(results) == len(inputs) else inputs
    return [value.element for value in (yielded if fits else fallback)]


def check_reducer(
    body: Region, inputs: Sequence[Value], inits: Sequence[Value], label: str, extents: Shape | None = ()
) -> None:
    """The specification asks for scalars. MLIR also takes tensors whose sizes occur, in order, among `extents`."""
    yielded = body.block.yielded
    require(len(yielded) == len(inputs), label, "its body must return one value for each input", f"not {len(yielded)}")
    are_tensors = all(isinstance(value.type, TensorType) for value in yielded)
    require(are_tensors, label, "its body must return tensors")
    check_arguments(body, "its body", types_of(yielded) * 2, label)
    for value, total in (*zip(inputs, yielded, strict=True), *zip(inits, yielded, strict=False)):
        message = f"its body must take a type like {value.name}'s {value.element} and no narrower"
        require(is_promotable(value.element, total.element), label, message, f"but takes {total.type}")
    for init, total in zip(inits, yielded, strict=False):
        message = f"its body must take the shape of {init.name}"
        require(shapes_agree(init.tensor.dims, total.tensor.dims), label, message, f"but takes {total.type}")
    for total in yielded:
        fits = extents is None or _is_subsequence(total.tensor.dims or (), extents)
        require(fits, label, "its body must take scalars", f"not {total.type}")


def _is_subsequence(sizes: Shape, extents: Shape) -> bool:
    remaining = iter(extents)
    return all(any(dims_agree(size, extent) for extent in remaining) for size in sizes)


def body_summary(body: Region) -> str:
    function = combining_function(body.block)
    return function.name if function else block_formula(body.block, "abcdefgh")


def sum_type(body: Region) -> Type | None:
    """The type that a body holds its total in, if it does nothing but add."""
    return body.block.yielded[0].element if combining_function(body.block) is functions.add else None


class Reduction(interfaces.Reduction):
    inputs: Operands
    init_values: Operands
    body: Body

    def check_inputs(self, count: str, shapes: str, elements: str) -> None:
        """The arguments are the labels that the op's specification gives to these three constraints."""
        require(self.inputs, count, "needs at least one input")
        shared_type(self.inputs, shapes)
        for operand, init in zip(self.inputs, self.init_values, strict=True):
            # MLIR and XLA also take an initial value that is already as wide as the body.
            message = f"{init.name} must hold {operand.element}, as its input does"
            require(is_promotable(operand.element, init.tensor.element), elements, message)

    @property
    def accumulator(self) -> Type | None:
        return sum_type(self.body)

    @property
    def reduces_with(self) -> Role | None:
        return ROLES.get(combining_function(self.body.block))

    @property
    def seeds(self) -> Sequence[Value]:
        return self.init_values


class Reducer:
    """Runs a body that takes the totals so far, then the next values, and gives the new totals."""

    def __init__(self, machine: Machine, body: Region) -> None:
        self.machine, self.block = machine, body.block
        self.elements = [value.element for value in self.block.yielded]
        self.function = combining_function(self.block)
        if any(value.tensor.dims for value in self.block.arguments):
            raise RunError("its body takes tensors that are not scalars, to which the specification gives no meaning")

    def promote(self, arrays: Sequence[Array], values: Sequence[Value]) -> list[Array]:
        """The arrays that `values` hold, in the body's element types."""
        return list(map(self._promoted, arrays, values, self.elements))

    def _promoted(self, x: Array, value: Value, target: Type) -> Array:
        if (source := value.element) is target or source == target:
            return x
        if isinstance(source, QuantType) and isinstance(target, QuantType):
            return self.machine.round_to_type(
                quantize(self.machine, dequantize(self.machine, x, source), target), target
            )
        return self.machine.round_to_type(convert(self.machine, x, target), target)

    def step(self, totals: list[Array], values: list[Array]) -> list[Array]:
        return self.machine.map_block(self.block, [*totals, *values])

    def reduce(self, totals: list[Array], inputs: list[Array], axes: Sequence[int]) -> list[Array]:
        """`totals`, combined with all of `inputs` along `axes`. A sum is not yet rounded to its type."""
        machine, element = self.machine, self.elements[0]
        if self.function is not None and reductions.can_reduce(self.function, element):
            return [reductions.reduce(machine, self.function, inputs[0], axes, totals[0], element)]
        shape, count = without(inputs[0].shape, axes), prod(inputs[0].shape[axis] for axis in axes)
        ordered = [axes_last(x, sorted(axes)) for x in inputs]
        if count and _overwrites(self.block):
            totals = [x[..., *[-1] * len(axes)] for x in ordered]
        elif self._goes_pairwise(count):
            totals = self.step(totals, reductions.fold_pairwise(machine, self.step, ordered, len(axes)))
        else:
            totals = reductions.fold_in_order(self.step, totals, ordered, len(axes))
        return [machine.broadcast(total, shape) for total in totals]

    def reduce_without_init(self, x: Array) -> Array:
        """Along the last axis, which is not empty."""
        if self._is_sum:
            # Starting from -0 keeps the first term among the others, where a pairwise sum needs it.
            return self.reduce([self.machine.xp.full((), -0.0, x.dtype)], [x], [x.ndim - 1])[0]
        return self.reduce([x[..., 0]], [x[..., 1:]], [x.ndim - 1])[0]

    def scatter(self, inputs: list[Array], targets: Array, updates: list[Array]) -> list[Array]:
        def combine(totals: list[Array], runs: list[Array]) -> list[Array]:
            if self._is_sum:  # as the first term, since a sum's start may be added last
                return [self.reduce_without_init(self.machine.xp.concatenate([totals[0][:, None], runs[0]], axis=1))]
            return self.reduce(totals, runs, [1])

        return scatter(self.machine, inputs, targets, updates, combine)

    @property
    def _is_sum(self) -> bool:
        return self.function is functions.add and reductions.can_reduce(self.function, self.elements[0])

    @property
    def _is_integer_arithmetic(self) -> bool:
        return self.function in _ASSOCIATIVE_ON_INTEGERS and isinstance(self.elements[0], IntType)

    @property
    def is_associative(self) -> bool:
        """Whether the body rounds nothing, so that its applications may be grouped in any way."""
        return self._is_integer_arithmetic or all(op.name in _CHOOSING_OPS for op in self.block.ops)

    def _goes_pairwise(self, count: int) -> bool:
        if self.is_associative:
            return count > (1 if self._is_integer_arithmetic else MOST_STEPS_IN_ORDER)
        return count > 1 and self.machine.numerics.order == "pairwise"


def _overwrites(block: Block) -> bool:
    return len(block.ops) == 1 and block.yielded == block.arguments[len(block.yielded) :]
