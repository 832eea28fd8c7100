"""Collectives that combine the processes' values, in the order of their group."""

from collections.abc import Sequence

from ....core.constraints import declare, require
from ....core.ops import Value
from ....core.schema import Body
from ....core.types import Type, i1
from ....kernels.sums import sum_over
from ....numerics import Array
from ....syntax.fields import Flag, Int
from ...families import combining_function
from ...interfaces import ROLES, Reduction, Role
from ...machine import Machine
from ..base import stablehlo
from ..regions.reducers import Reducer, body_summary, check_reducer, result_elements, sum_type
from .base import Collective, GlobalCollective, GroupCollective, data_operands, resized, root_places, zeros


class ReducingCollective(GlobalCollective, Reduction):
    computation: Body

    def reduced_types(self, operands: Sequence[Value]) -> list[Type]:
        return [
            operand.tensor.with_element(
                *result_elements(self.computation, [operand], self.op.results[place : place + 1])
            )
            for place, operand in enumerate(operands)
        ]

    def check_computation(self, operands: Sequence[Value], label: str) -> None:
        for operand in operands:
            check_reducer(self.computation, [operand], (), label)

    def reduce(self, machine: Machine, parts: Sequence[Array], operand: Value) -> Array:
        """Rounded already, so that every process that shares it has the same bits under stochastic rounding."""
        reducer = Reducer(machine, self.computation)
        (stacked,) = reducer.promote([machine.xp.stack(parts, axis=-1)], [operand])
        return machine.round_to_type(reducer.reduce_without_init(stacked), reducer.elements[0])

    def detail(self) -> str:
        return body_summary(self.computation)

    @property
    def accumulator(self) -> Type | None:
        return sum_type(self.computation)

    @property
    def reduces_with(self) -> Role | None:
        return ROLES.get(combining_function(self.computation.block))


@stablehlo.op("all_reduce")
class AllReduce(ReducingCollective):
    groups_label, result_label, element_label = "I2", "C6", "C7"
    input_constraints = declare(
        Collective.input_constraints,
        I2="replica_groups must be a table of ids, or axes of a mesh",
        C1="replica_groups must not repeat an id",
        C3="replica_groups must hold the ids from 0 on, with no gap, and some if they are global",
        C4="with use_global_device_ids, its channel must be positive",
    )
    result_constraints = declare(
        C6="its results must have its operands' shapes",
        C7="its results must have the element type that its computation returns",
    )
    region_constraints = declare(C5="its computation must combine two scalars into one, in a type that is no narrower")

    def infer(self) -> Sequence[Type]:
        self.check_operands()
        self.groups.check(unique="C1", in_range="C3", padded=True)
        self.check_global_ids(channel="C4", not_empty="C3")
        return self.reduced_types(self.operands)

    def verify_regions(self) -> None:
        self.check_computation(self.operands, "C5")

    def evaluate(self, machine: Machine, operands: list[Array]) -> list[Array]:
        def reduced(columns: list[list[Array]]) -> list[Array]:
            return [self.reduce(machine, parts, value) for parts, value in zip(columns, self.operands, strict=True)]

        return self.exchange(machine, self.group(machine), operands, reduced)


@stablehlo.op("collective_reduce")
class CollectiveReduce(ReducingCollective):
    """Only the root gets the result; the others get zeros."""

    has_dynamic_root: Flag = False
    groups_label, result_label, element_label = "I2", "C6", "C7"
    input_constraints = declare(AllReduce.input_constraints)
    result_constraints = declare(AllReduce.result_constraints)
    region_constraints = declare(AllReduce.region_constraints)

    @property
    def data(self) -> Sequence[Value]:
        return data_operands(self.operands, self.has_dynamic_root, "")

    def infer(self) -> Sequence[Type]:
        self.check_operands()
        self.groups.check(unique="C1", in_range="C3", padded=True)
        self.check_global_ids(channel="C4", not_empty="C3")
        return self.reduced_types(self.data)

    def verify_regions(self) -> None:
        self.check_computation(self.data, "C5")

    def evaluate(self, machine: Machine, operands: list[Array]) -> list[Array]:
        group = self.group(machine)
        columns = self.exchange(machine, group, operands, list)
        roots = [group[place] for place in root_places(machine, columns, self.has_dynamic_root)]
        return [
            self.reduce(machine, parts, operand)
            if root == machine.process.id
            else zeros(machine, parts[0].shape, result.element)
            for parts, root, operand, result in zip(columns, roots, self.data, self.op.results, strict=False)
        ]


@stablehlo.op("reduce_scatter")
class ReduceScatter(ReducingCollective):
    scatter_dimension: Int
    groups_label, result_label, element_label = "I3", "C8", "C9"
    input_constraints = declare(
        Collective.input_constraints,
        I3="replica_groups must be a table of ids, or axes of a mesh",
        C1="the size of a group must divide its operand along scatter_dimension",
        C2="scatter_dimension must be an axis of its operand",
        C3="replica_groups must not repeat an id",
        C4="with use_global_device_ids, replica_groups must not be empty",
        C5="replica_groups must hold the ids from 0 on, with no gap",
        C6="with use_global_device_ids, its channel must be positive",
        C8="its operand must not be empty along scatter_dimension",
    )
    result_constraints = declare(
        C8="its result must be one process's share of its operand",
        C9="its result must have the element type that its computation returns",
    )
    region_constraints = declare(C7="its computation must combine two scalars into one, in a type that is no narrower")

    def infer(self) -> Type:
        self.check_operands(only_one=True)
        self.groups.check(unique="C3", in_range="C5")
        self.check_global_ids(channel="C6", not_empty="C4")
        axis, count, type = self.scatter_dimension, self.group_size, self.operands[0].tensor
        require(axis >= 0 and axis < type.rank, "C2", f"scatter_dimension {axis} must be an axis of {type}")
        require(type.shape[axis] != 0, "C8", "its operand must not be empty along scatter_dimension")
        self._require_divisible(type.shape[axis], count)
        scattered = resized(type, axis, lambda size: count and size // count)
        return scattered.with_element(*result_elements(self.computation, self.operands, self.op.results))

    @staticmethod
    def _require_divisible(size: int | None, count: int | None) -> None:
        require(not size or not count or size % count == 0, "C1", f"{size} must divide among {count} processes")

    def verify(self) -> None:
        whole, part = (value.shape[self.scatter_dimension] for value in (self.operands[0], self.result))
        require(part != 0, "C8", "its result must not be empty along scatter_dimension")
        require(not whole or not part or whole % part == 0, "C8", f"{whole} must be a multiple of {part}")

    def verify_regions(self) -> None:
        self.check_computation(self.operands, "C7")

    def evaluate(self, machine: Machine, operands: list[Array]) -> Array:
        group, axis = self.group(machine), self.scatter_dimension
        self._require_divisible(operands[0].shape[axis], len(group))
        (sent,), place = self.exchange(machine, group, operands, list), group.index(machine.process.id)
        return self.reduce(machine, [machine.xp.split(x, len(group), axis)[place] for x in sent], self.operands[0])

    def detail(self) -> str:
        return f"{super().detail()}, split along {self.scatter_dimension}"


@stablehlo.op("cross-replica-sum")
class CrossReplicaSum(GroupCollective, Reduction):
    """The older spelling of an `all_reduce` that adds."""

    groups_label = ""
    reduces_with = Role.ADD

    @property
    def accumulator(self) -> Type:
        return self.result.element

    def infer(self) -> Type:
        self.check_operands(only_one=True)
        self.groups.check(unique="", in_range="", padded=True)
        return self.operands[0].tensor

    def evaluate(self, machine: Machine, operands: list[Array]) -> Array:
        element = self.result.element

        def added(columns: list[list[Array]]) -> Array:
            total = sum_over(machine, machine.xp.stack(columns[0]), [0], element, declared=element)
            return total != 0 if element == i1 else machine.round_to_type(total, element)

        return self.exchange(machine, self.group(machine), operands, added)
