"""`stablehlo.scatter`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ....core.constraints import declare, require
from ....core.ops import Value
from ....core.schema import Body, Operand, Operands
from ....core.shapes import dims_agree, shape_text, shapes_agree, without
from ....core.types import Shape, TensorType, Type
from ....kernels.scatter import NOWHERE
from ....kernels.slices import iota
from ....numerics import Array
from ....syntax.fields import Boolean
from ...families import INTEGERS, combining_function
from ...interfaces import ROLES, Reduction, Role
from ...machine import Machine
from ..base import require_sorted, require_unique, stablehlo
from ..records import Record
from .checks import shared_type
from .reducers import Reducer, body_summary, check_reducer, is_promotable, result_elements, sum_type


@dataclass(frozen=True)
class ScatterDimensions:
    update_window_dims: tuple[int, ...] = ()
    inserted_window_dims: tuple[int, ...] = ()
    input_batching_dims: tuple[int, ...] = ()
    scatter_indices_batching_dims: tuple[int, ...] = ()
    scatter_dims_to_operand_dims: tuple[int, ...] = ()
    index_vector_dim: int = 0

    def check_alone(self) -> None:
        """The constraints that need no shape."""
        windows, inserted, batching = self.update_window_dims, self.inserted_window_dims, self.input_batching_dims
        index_batching, indexed = self.scatter_indices_batching_dims, self.scatter_dims_to_operand_dims
        require_unique(windows, "C7", "update_window_dims")
        require_sorted(windows, "C7", "update_window_dims")
        require_unique(inserted + batching, "C9", "inserted_window_dims and input_batching_dims")
        require_sorted(inserted, "C10", "inserted_window_dims")
        require_sorted(batching, "C12", "input_batching_dims")
        require_unique(index_batching, "C14", "scatter_indices_batching_dims")
        require(self.index_vector_dim not in index_batching, "C16", "index_vector_dim cannot be a batching dimension")
        require(len(batching) == len(index_batching), "C17", "the inputs and the indices need as many batching dims")
        require_unique(indexed + batching, "C20", "scatter_dims_to_operand_dims and input_batching_dims")

    def check_axes(self, inputs: TensorType, indices: TensorType, updates: TensorType) -> None:
        vector = self.index_vector_dim
        require(0 <= vector <= indices.rank, "C22", f"index_vector_dim must be in [0, {indices.rank}], not {vector}")
        named = len(self.update_window_dims + self.inserted_window_dims + self.input_batching_dims)
        message = f"the window, inserted and batching dims must name the inputs' {inputs.rank} axes, not {named}"
        require(named == inputs.rank, "C2", message)
        for name, type, label in (
            ("update_window_dims", updates, "C8"),
            ("inserted_window_dims", inputs, "C11"),
            ("input_batching_dims", inputs, "C13"),
            ("scatter_indices_batching_dims", indices, "C15"),
            ("scatter_dims_to_operand_dims", inputs, "C21"),
        ):
            axes = getattr(self, name)
            require(type.has_axes(axes), label, f"{name} {list(axes)} must all be axes of {type}")

    def check_sizes(self, inputs: Shape, indices: Shape, updates: Shape) -> None:
        for axis, index_axis in zip(self.input_batching_dims, self.scatter_indices_batching_dims, strict=True):
            message = f"the inputs' batch of {inputs[axis]} must equal the indices' {indices[index_axis]}"
            require(dims_agree(inputs[axis], indices[index_axis]), "C18", message)
        length = (*indices, 1)[self.index_vector_dim]
        message = f"scatter_dims_to_operand_dims must name an axis for each of an index's {length} entries"
        require(dims_agree(length, len(self.scatter_dims_to_operand_dims)), "C19", message)
        points, given = without(indices, [self.index_vector_dim]), without(updates, self.update_window_dims)
        message = f"the updates must hold the indices' {shape_text(points)} windows, not {shape_text(given)}"
        require(shapes_agree(points, given), "C4", message)
        for axis, update_axis in self.window_axes(len(inputs)).items():
            limit, size = inputs[axis], updates[update_axis]
            fits = limit is None or size is None or size <= limit
            require(fits, "C4", f"a window of {size} must fit the inputs' axis {axis}, which has {limit}")

    def window_axes(self, rank: int) -> dict[int, int]:
        """For each axis of the inputs along which windows extend, the matching axis of the updates."""
        extended = without(range(rank), self.inserted_window_dims + self.input_batching_dims)
        return dict(zip(extended, self.update_window_dims, strict=True))


@stablehlo.op("scatter")
class Scatter(Reduction):
    inputs: Operands
    scatter_indices: Operand
    updates: Operands
    update_computation: Body
    scatter_dimension_numbers: Annotated[ScatterDimensions, Record("stablehlo.scatter", ScatterDimensions)]
    indices_are_sorted: Boolean = False
    unique_indices: Boolean = False
    result_label, element_label = "C24", "C25"
    input_constraints = declare(
        I1="its inputs and updates must hold elements that StableHLO allows",
        I2="scatter_indices must hold integers",
        C1="its inputs must have one shape",
        C2="each axis of its inputs must be a window, inserted or batching axis",
        C3="its updates must have one shape",
        C4="its updates must have a window for each index, which fits in its inputs",
        C5="it must have an input",
        C6="each update must have its input's element type, or a wider one",
        C7="update_window_dims must increase",
        C8="update_window_dims must be axes of its updates",
        C9="inserted_window_dims and input_batching_dims must not repeat an axis",
        C10="inserted_window_dims must be sorted",
        C11="inserted_window_dims must be axes of its inputs",
        C12="input_batching_dims must be sorted",
        C13="input_batching_dims must be axes of its inputs",
        C14="scatter_indices_batching_dims must not repeat",
        C15="scatter_indices_batching_dims must be axes of scatter_indices",
        C16="index_vector_dim must not be a batching axis",
        C17="its inputs and scatter_indices must have equally many batching axes",
        C18="batching axes that go together must have one size",
        C19="scatter_dims_to_operand_dims must name an axis for each entry of an index",
        C20="scatter_dims_to_operand_dims and input_batching_dims must not repeat an axis",
        C21="scatter_dims_to_operand_dims must name axes of its inputs",
        C22="index_vector_dim must be an axis of scatter_indices, or the one after the last",
    )
    result_constraints = declare(
        C24="its results must have its inputs' shape",
        C25="its results must have the element types that its body returns",
    )
    region_constraints = declare(
        C23="its body must combine two scalars into one for each input, in a type that is no narrower"
    )

    def infer(self) -> Sequence[Type]:
        require(self.inputs, "C5", "needs at least one input")
        INTEGERS.require(self.scatter_indices, "I2")
        inputs, updates = shared_type(self.inputs, "C1"), shared_type(self.updates, "C3")
        for operand, update in zip(self.inputs, self.updates, strict=True):
            message = f"{update.name} must hold {operand.element}, as {operand.name} does"
            require(is_promotable(operand.element, update.element), "C6", message)
        numbers, indices = self.scatter_dimension_numbers, self.scatter_indices.tensor
        numbers.check_alone()
        numbers.check_axes(inputs, indices, updates)
        numbers.check_sizes(inputs.shape, indices.shape, updates.shape)
        return list(map(inputs.with_element, result_elements(self.update_computation, self.inputs, self.op.results)))

    def verify_regions(self) -> None:
        check_reducer(self.update_computation, self.inputs, (), "C23")
        check_reducer(self.update_computation, self.updates, (), "C23")

    def evaluate(self, machine: Machine, inputs: list[Array], indices: Array, updates: list[Array]) -> list[Array]:
        reducer = Reducer(machine, self.update_computation)
        targets = self._targets(machine, inputs[0].shape, indices, updates[0].shape)
        return reducer.scatter(reducer.promote(inputs, self.inputs), targets, reducer.promote(updates, self.updates))

    def _targets(self, machine: Machine, shape: Sequence[int], indices: Array, update_shape: Sequence[int]) -> Array:
        """For each update, the row-major position of the element that it changes."""
        xp, numbers, rank = machine.xp, self.scatter_dimension_numbers, len(update_shape)
        vector, point_axes = numbers.index_vector_dim, without(range(rank), numbers.update_window_dims)
        vectors = xp.moveaxis(indices if vector < indices.ndim else indices[..., None], vector, -1)
        vectors = vectors[tuple(slice(None) if axis in point_axes else None for axis in range(rank))]
        if vectors.dtype == np.uint64:
            vectors = xp.minimum(vectors, np.iinfo(np.int64).max)

        counted_along = numbers.window_axes(len(shape))
        for axis, index_axis in zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True):
            counted_along[axis] = point_axes[index_axis - (index_axis > vector)]

        targets, is_inside = xp.zeros((), np.int64), xp.ones((), bool)
        for axis, size in enumerate(shape):
            coordinate = xp.zeros((), np.int64)
            if axis in numbers.scatter_dims_to_operand_dims:
                coordinate = vectors[..., numbers.scatter_dims_to_operand_dims.index(axis)].astype(np.int64)
            if (along := counted_along.get(axis)) is not None:
                coordinate = coordinate + iota(machine, update_shape, along)
            targets, is_inside = targets * size + coordinate, is_inside & (coordinate >= 0) & (coordinate < size)
        return machine.broadcast(xp.where(is_inside, targets, NOWHERE), update_shape)

    def detail(self) -> str:
        return body_summary(self.update_computation)

    @property
    def accumulator(self) -> Type | None:
        return sum_type(self.update_computation)

    @property
    def reduces_with(self) -> Role | None:
        return ROLES.get(combining_function(self.update_computation.block))

    @property
    def seeds(self) -> Sequence[Value]:
        return self.inputs
