"""`stablehlo.reduce_window` and `stablehlo.select_and_scatter`."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ....core.attributes import Elements
from ....core.constraints import declare, require
from ....core.ops import Value
from ....core.schema import Body, Operand
from ....core.shapes import shape_text, shapes_agree
from ....core.types import Shape, Type, i64, tensor
from ....kernels.scatter import NOWHERE
from ....kernels.windows import Window, fold_windows, slide
from ....numerics import Array
from ....support.limits import enforce
from ....syntax.fields import Dense, Ints
from ... import interfaces
from ...families import combining_function
from ...interfaces import ROLES, Role
from ...machine import Machine
from ..base import factors_per_axis, stablehlo
from ..types import ANY, elements_agree
from .checks import PREDICATE, check_arguments, check_yields, scalars_of, shared_type
from .reducers import Reducer, Reduction, body_summary, check_reducer, is_promotable, result_elements, sum_type

MOST_OVERLAP = 32  # where more windows than this hold one element, it pays to share their work
_WINDOW_CONSTRAINTS = declare(
    C4="window_dimensions must have an entry for each axis",
    C5="window_dimensions must be positive",
    C6="window_strides must have an entry for each axis",
    C7="window_strides must be positive",
)


def _sizes(given: Sequence[int], rank: int) -> Sequence[int]:
    require(len(given) == rank, "C4", f"window_dimensions must have {rank} entries, not {len(given)}")
    return factors_per_axis(given, "window_dimensions", rank, "C4", "C5")


def _edges(padding: Elements | None, rank: int, label: str) -> tuple[list[int], list[int]]:
    """The low and the high padding of each axis."""
    if padding is None or padding.type.dims == (0, 2):
        return [0] * rank, [0] * rank
    expected = tensor((rank, 2), i64)
    require(padding.type == expected and padding.data is not None, label, f"padding must be a dense {expected}")
    return padding.array[:, 0].tolist(), padding.array[:, 1].tolist()


def _counts(windows: Sequence[Window], shape: Shape) -> Shape:
    return tuple(window.count(length) for window, length in zip(windows, shape, strict=True))


def _overlap(windows: Sequence[Window], shape: Shape) -> float:
    """About how many of the windows hold each element."""
    pairs = zip(windows, _counts(windows, shape), strict=True)
    return prod(min(window.size / window.stride, count or 0) for window, count in pairs)


@stablehlo.op("reduce_window")
class ReduceWindow(Reduction):
    window_dimensions: Ints
    window_strides: Ints | None = None
    base_dilations: Ints | None = None
    window_dilations: Ints | None = None
    padding: Dense | None = None
    result_label, element_label = "C15", "C16"
    input_constraints = declare(
        _WINDOW_CONSTRAINTS,
        I1="its inputs must hold elements that StableHLO allows",
        C1="it must have an input",
        C2="its inputs must have one shape",
        C3="each initial value must have its input's element type, or a wider one",
        C8="base_dilations must have an entry for each axis",
        C9="base_dilations must be positive",
        C10="window_dilations must have an entry for each axis",
        C11="window_dilations must be positive",
        C12="padding must have two numbers for each axis",
    )
    result_constraints = declare(
        C15="its results must have an element for each window",
        C16="its results must have the element types that its body returns",
    )
    region_constraints = declare(
        C13="its body must combine two scalars into one for each input, in a type that is no narrower"
    )

    def windows(self, rank: int) -> list[Window]:
        sizes = _sizes(self.window_dimensions, rank)
        strides = factors_per_axis(self.window_strides, "window_strides", rank, "C6", "C7")
        base_dilations = factors_per_axis(self.base_dilations, "base_dilations", rank, "C8", "C9")
        dilations = factors_per_axis(self.window_dilations, "window_dilations", rank, "C10", "C11")
        return list(map(Window, sizes, strides, *_edges(self.padding, rank, "C12"), dilations, base_dilations))

    def infer(self) -> Sequence[Type]:
        self.check_inputs(count="C1", shapes="C2", elements="C3")
        dims = shared_type(self.inputs, "C2").dims
        dims = (None,) * len(self.window_dimensions) if dims is None else dims
        shape = _counts(self.windows(len(dims)), dims)
        return [tensor(shape, element) for element in result_elements(self.body, self.inputs, self.op.results)]

    def verify_regions(self) -> None:
        check_reducer(self.body, self.inputs, self.init_values, "C13", self.window_dimensions)

    def evaluate(self, machine: Machine, inputs: list[Array], inits: list[Array]) -> list[Array]:
        reducer, rank = Reducer(machine, self.body), inputs[0].ndim
        inputs, inits = reducer.promote(inputs, self.inputs), reducer.promote(inits, self.init_values)
        windows = self.windows(rank)
        if _overlap(windows, inputs[0].shape) > MOST_OVERLAP and reducer.is_associative:
            totals = fold_windows(machine, reducer.step, inputs, windows, inits)
            return [machine.broadcast(total, totals[0].shape) for total in reducer.step(inits, totals)]
        slid = [slide(machine, x, windows, init) for x, init in zip(inputs, inits, strict=True)]
        return reducer.reduce(inits, slid, range(rank, 2 * rank))

    def detail(self) -> str:
        return f"{body_summary(self.body)} over {shape_text(self.window_dimensions)}"


@stablehlo.op("select_and_scatter")
class SelectAndScatter(interfaces.Reduction):
    operand: Operand
    source: Operand
    init_value: Operand
    select: Body
    scatter: Body
    window_dimensions: Ints = ()
    window_strides: Ints | None = None
    padding: Dense | None = None
    result_label, element_label = "C11", "C12"
    input_constraints = declare(
        _WINDOW_CONSTRAINTS,
        I1="its operand must hold elements that StableHLO allows",
        C1="source must have its operand's element type",
        C2="source must have an element for each window",
        C3="init_value must have its operand's element type, or a wider one",
        C8="padding must have two numbers for each axis",
    )
    result_constraints = declare(
        C11="its result must have its operand's shape",
        C12="its result must have the element type that its scatter region returns",
    )
    region_constraints = declare(
        C9="its select region must compare two elements of its operand",
        C10="its scatter region must combine two scalars into one, in a type that is no narrower",
    )

    def windows(self, rank: int) -> list[Window]:
        sizes = _sizes(self.window_dimensions, rank)
        strides = factors_per_axis(self.window_strides, "window_strides", rank, "C6", "C7")
        return list(map(Window, sizes, strides, *_edges(self.padding, rank, "C8")))

    def infer(self) -> Type:
        ANY.require(self.operand, "I1")
        element, source, init = self.operand.element, self.source.tensor, self.init_value.tensor
        require(elements_agree(element, source.element), "C1", f"{self.source.name} must hold {element}")
        require(is_promotable(element, init.element), "C3", f"{self.init_value.name} must hold {element}")
        counts = _counts(self.windows(self.operand.rank), self.operand.shape)
        message = f"{self.source.name} must be {shape_text(counts)}, with one element for each window"
        require(shapes_agree(source.dims, counts), "C2", message)
        return self.operand.tensor.with_element(*result_elements(self.scatter, [self.source], self.op.results))

    def verify_regions(self) -> None:
        check_arguments(self.select, "its select region", scalars_of([self.operand]) * 2, "C9")
        check_yields(self.select, "its select region", [PREDICATE], "C9")
        check_reducer(self.scatter, [self.source], [self.init_value], "C10")

    def evaluate(self, machine: Machine, x: Array, source: Array, init: Array) -> list[Array]:
        reducer = Reducer(machine, self.scatter)
        start = machine.broadcast(reducer.promote([init], [self.init_value])[0], x.shape)
        updates = reducer.promote([source], [self.source])
        return reducer.scatter([start], self._selected(machine, x), updates)

    def _selected(self, machine: Machine, x: Array) -> Array:
        """The position in `x` that each window selects. Padding is never selected."""
        xp, windows = machine.xp, self.windows(x.ndim)
        values = slide(machine, x, windows, 0)
        positions = slide(machine, xp.arange(x.size).reshape(x.shape), windows, NOWHERE)
        offsets = np.ndindex(*self.window_dimensions)
        enforce("loop_iterations", prod(self.window_dimensions), "selecting from a window of this size")
        first = next(offsets)
        best, selected = values[..., *first], positions[..., *first]
        for offset in offsets:
            value, position = values[..., *offset], positions[..., *offset]
            (keeps,) = machine.map_block(self.select.block, [best, value])
            replaces = (position != NOWHERE) & ((selected == NOWHERE) | ~keeps)
            best, selected = xp.where(replaces, value, best), xp.where(replaces, position, selected)
        return selected

    def detail(self) -> str:
        return f"{body_summary(self.scatter)} over {shape_text(self.window_dimensions)}"

    @property
    def accumulator(self) -> Type | None:
        return sum_type(self.scatter)

    @property
    def reduces_with(self) -> Role | None:
        return ROLES.get(combining_function(self.scatter.block))

    @property
    def seeds(self) -> Sequence[Value]:
        return (self.init_value,)
