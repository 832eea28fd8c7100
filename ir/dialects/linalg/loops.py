"""Runs a nest of loops over tensors, with its body on whole arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import affine
from ...core.affine import AffineMap, Dimension
from ...core.ops import Block, Op
from ...errors import RunError
from ...kernels import reductions
from ...kernels.functions import Function
from ...numerics import Array
from ..base import view_of
from ..machine import Machine


@dataclass(frozen=True)
class LoopNest:
    """`maps` index the inputs and then the outputs; `body` takes an element of each and yields the outputs'."""

    maps: Sequence[AffineMap]
    body: Block
    input_count: int

    def run(self, machine: Machine, inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        operands = [*inputs, *outputs]
        lengths = self._lengths(operands)
        if 0 in lengths:
            return list(outputs)
        kept = [self._loops_of(map) for map in self.maps[self.input_count :]]
        if any(set(loops) != set(kept[0]) for loops in kept):
            raise RunError("irlens runs a generic only if its outputs vary over the same loops")
        reduced = [loop for loop in range(len(lengths)) if loop not in kept[0]]
        lanes = [_over_loops(machine, x, map, lengths) for x, map in zip(operands, self.maps, strict=True)]
        results = self._reduce(machine, lanes, lengths, reduced) if reduced else machine.map_block(self.body, lanes)
        shape = [1 if loop in reduced else length for loop, length in enumerate(lengths)]
        return [
            machine.broadcast(result, shape).transpose([*loops, *reduced]).reshape(output.shape)
            for result, loops, output in zip(results, kept, outputs, strict=True)
        ]

    def _lengths(self, operands: Sequence[Array]) -> list[int]:
        lengths = [0] * self.maps[0].dimension_count
        for x, map in zip(operands, self.maps, strict=True):
            for index, length in zip(map.results, x.shape, strict=True):
                if isinstance(index, Dimension):
                    lengths[index.position] = length
        return lengths

    @staticmethod
    def _loops_of(map: AffineMap) -> list[int]:
        loops = [index.position for index in map.results if isinstance(index, Dimension)]
        if len(set(loops)) + map.results.count(0) != len(map.results):
            raise RunError(f"irlens cannot write an output through {map}")
        return loops

    def _reduce(self, machine: Machine, lanes: list[Array], lengths: list[int], reduced: list[int]) -> list[Array]:
        inputs, totals = lanes[: self.input_count], lanes[self.input_count :]
        if self._split_reduction is not None:
            function, terms = self._split_reduction
            space = machine.broadcast(machine.map_block(terms, inputs)[0], lengths)
            start = totals[0].squeeze(tuple(reduced))
            total = reductions.reduce(machine, function, space, reduced, start, self.body.arguments[-1].type)
            return [machine.xp.expand_dims(total, tuple(reduced))]
        for position in np.ndindex(*(lengths[loop] for loop in reduced)):
            at = dict(zip(reduced, position, strict=True))
            totals = machine.map_block(self.body, [*(_slice(x, at) for x in inputs), *totals])
        return totals

    @cached_property
    def _split_reduction(self) -> tuple[Function, Block] | None:
        """For a body that ends in `f(acc, term)` and uses `acc` nowhere else: f, and a block that gives the term."""
        body = self.body
        if len(body.arguments) != self.input_count + 1 or len(body.ops) < 2:
            return None
        *before, last, _ = body.ops
        total, view = body.arguments[-1], view_of(last)
        if view is None or view.function is None or not reductions.can_reduce(view.function, total.type):
            return None
        terms = tuple(operand for operand in last.operands if operand is not total)
        if last.results != body.yielded or len(terms) != 1 or any(total in op.inputs() for op in before):
            return None
        return view.function, Block(body.arguments[:-1], (*before, Op("linalg.yield", terms)))


def _slice(x: Array, at: dict[int, int]) -> Array:
    return x[
        tuple(
            slice(at[loop], at[loop] + 1) if loop in at and size > 1 else slice(None)
            for loop, size in enumerate(x.shape)
        )
    ]


def _over_loops(machine: Machine, x: Array, map: AffineMap, lengths: Sequence[int]) -> Array:
    """`x` with an axis for each loop, of length 1 where it does not vary."""
    rank = len(lengths)
    loops = [index.position for index in map.results if isinstance(index, Dimension)]
    if len(set(loops)) == len(map.results):
        ordered = x.transpose(sorted(range(x.ndim), key=loops.__getitem__))
        return ordered.reshape([length if loop in loops else 1 for loop, length in enumerate(lengths)])
    counters = [
        np.arange(length).reshape([-1 if axis == loop else 1 for axis in range(rank)])
        for loop, length in enumerate(lengths)
    ]
    indices = [np.asarray(affine.evaluate(index, counters)) + np.zeros([1] * rank, int) for index in map.results]
    if any(index.min() < 0 or index.max() >= size for index, size in zip(indices, x.shape, strict=True)):
        raise RunError(f"{map} reads outside an operand of shape {list(x.shape)}")
    return x[tuple(machine.backend.upload(index) for index in indices)]
