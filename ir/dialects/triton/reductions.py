"""`tt.reduce`, `tt.scan` and `tt.map_elementwise`. A combiner must be associative, so it is applied as a tree."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ...core.constraints import require
from ...core.ops import Block, types_of
from ...core.schema import Body, Operands
from ...core.shapes import without
from ...core.types import Type, joined
from ...kernels import functions, reductions
from ...numerics import Array
from ...support.errors import RunError
from ...syntax.fields import Boolean, Int32
from ..families import Terminator, combining_function
from ..formulas import block_formula
from ..interfaces import ROLES, Reduction, Role
from ..machine import Machine
from ..scf.branches import as_one_block
from .base import TileOp, on_every_lane, require_axis, require_tile, tt
from .types import sizes_of

for _parent in ("reduce", "scan", "map_elementwise"):
    tt.row(f"{_parent}.return", Terminator, "$operands attr-dict `:` type($operands)", parents=(f"tt.{_parent}",))


class Combining(TileOp):
    """Its body takes the earlier value of each operand, and then the later ones."""

    srcs: Operands
    combineOp: Body
    axis: Int32

    def check_results(self, sizes: Sequence[int]) -> None:
        require(len(self.op.results) == len(self.srcs), "", "it must have a result for each operand")
        for operand, result in zip(self.srcs, self.op.results, strict=True):
            require_tile(operand, sizes_of(self.srcs[0]), operand.element)
            require_tile(result, sizes, operand.element)

    def infer(self) -> None:
        require(self.srcs, "", "it needs an operand")
        require_axis(self.axis, self.srcs[0])

    def verify_regions(self) -> None:
        elements, block = tuple(value.element for value in self.srcs), self.combineOp.block
        require(block.argument_types == elements * 2, "", f"its body must take ({joined(elements * 2)})")
        require(types_of(block.yielded) == elements, "", f"its body must return ({joined(elements)})")

    def detail(self) -> str:
        function = combining_function(self.combineOp.block)
        return f"{function.name if function else block_formula(self.combineOp.block, 'abcdefgh')} over {self.axis}"

    def along_last_axis(self, machine: Machine, operands: Sequence[Array]) -> list[Array]:
        return [machine.xp.moveaxis(on_every_lane(machine, x, self.srcs[0]), self.axis, -1) for x in operands]

    def combined(self, machine: Machine, earlier: Sequence[Array], later: Sequence[Array]) -> list[Array]:
        """The body's results for arrays whose last axis is the combined one. While it runs, the lanes are last."""
        arguments = [machine.xp.moveaxis(x, -1, 0) for x in (*earlier, *later)]
        results = machine.map_block(self.combineOp.block, arguments)
        return [machine.xp.moveaxis(machine.broadcast(x, arguments[0].shape), 0, -1) for x in results]


@tt.op("reduce")
class Reduce(Combining, Reduction):
    def verify(self) -> None:
        self.check_results(without(sizes_of(self.srcs[0]), [self.axis]))

    @property
    def reduces_with(self) -> Role | None:
        return ROLES.get(combining_function(self.combineOp.block))

    @property
    def accumulator(self) -> Type | None:
        return self.srcs[0].element if self.reduces_with is Role.ADD else None

    def evaluate(self, machine: Machine, operands: list[Array]) -> list[Array]:
        function, element = combining_function(self.combineOp.block), self.srcs[0].element
        terms = self.along_last_axis(machine, operands)
        if function is None or not reductions.can_reduce(function, element):
            return reductions.fold_pairwise(machine, lambda *sides: self.combined(machine, *sides), terms, 1)
        (x,) = terms
        if machine.numerics.order == "index":  # no GPU adds a tile up in that order
            machine = machine.with_numerics(replace(machine.numerics, order="pairwise"))
        start = machine.full((), -0.0, element) if function is functions.add else x[..., 0]
        return [reductions.reduce(machine, function, x, [x.ndim - 1], start, element)]


@tt.op("scan")
class Scan(Combining):
    reverse: Boolean = False

    def verify(self) -> None:
        self.check_results(sizes_of(self.srcs[0]))

    def evaluate(self, machine: Machine, operands: list[Array]) -> list[Array]:
        xp, order = machine.xp, slice(None, None, -1 if self.reverse else 1)
        totals = [x[..., order] for x in self.along_last_axis(machine, operands)]
        length = totals[0].shape[-1]
        for reach in (1 << level for level in range((length - 1).bit_length())):
            new = self.combined(machine, [x[..., :-reach] for x in totals], [x[..., reach:] for x in totals])
            totals = [xp.concatenate([x[..., :reach], rest], axis=-1) for x, rest in zip(totals, new, strict=True)]
        return [xp.moveaxis(x[..., order], -1, self.axis) for x in totals]


@tt.op("map_elementwise")
class MapElementwise(TileOp):
    """Its body takes `pack` neighbouring elements of each operand, and gives as many of each result."""

    srcs: Operands
    scalarOp: Body
    pack: Int32

    def verify(self) -> None:
        require(self.srcs and self.pack > 0, "", "it needs an operand, and a positive pack")
        for value in (*self.srcs, *self.op.results):
            require_tile(value, sizes_of(self.srcs[0]), value.element)

    def verify_regions(self) -> None:
        takes, gives = (
            [each.element for each in side for _ in range(self.pack)] for side in (self.srcs, self.op.results)
        )
        require(list(self._block.argument_types) == takes, "", f"its body must take ({joined(takes)})")
        for block in (each for each in self.scalarOp.blocks if not each.ops[-1].successors):
            require(list(types_of(block.yielded)) == gives, "", f"its body must return ({joined(gives)})")

    @cached_property
    def _block(self) -> Block:
        require(self.scalarOp.blocks, "", "it needs a body")
        return as_one_block(self.op, [each.element for each in self.op.results for _ in range(self.pack)])

    def evaluate(self, machine: Machine, operands: list[Array]) -> list[Array]:
        full = [on_every_lane(machine, x, self.srcs[0]) for x in operands]
        shape, pack = full[0].shape, self.pack
        if (self.srcs[0].tensor.size or 0) % pack:
            raise RunError(f"its operands do not divide into packs of {pack}")
        packs = [x.reshape(-1, pack, *shape[self.srcs[0].rank :]) for x in full]
        arguments = [x[:, place] for x in packs for place in range(pack)]
        results = [machine.broadcast(x, arguments[0].shape) for x in machine.map_block(self._block, arguments)]
        return [machine.xp.stack(results[at : at + pack], 1).reshape(shape) for at in range(0, len(results), pack)]
