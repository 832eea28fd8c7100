"""What ops of different dialects have in common. Code outside the dialects asks these, and never an op's name.

An op says that it is one by deriving from it, and `view_as(Interface, op)` finds out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

from ..core.attributes import Elements, SymbolRef
from ..core.module import Module
from ..core.ops import Block, Op, Value
from ..core.paths import called_function
from ..core.types import Dim, FloatType, Type
from ..kernels import functions
from ..kernels.functions import Function
from ..numerics import Array, FloatFormat
from .base import OpView
from .machine import Machine, T
from .sums_of_products import SumOfProducts


class Role(Enum):
    """What an elementwise op computes, or a reduction combines with, whatever it makes of NaN and of signedness."""

    SELECT = auto()
    COMPARE = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    CLAMP = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    NEGATE = auto()
    EXPONENTIATE = auto()
    AND = auto()
    OR = auto()


ROLES: dict[Function | None, Role] = {
    functions.select: Role.SELECT,
    **dict.fromkeys((functions.equal, functions.less, functions.less_equal), Role.COMPARE),
    **dict.fromkeys((functions.not_equal, functions.greater, functions.greater_equal), Role.COMPARE),
    **dict.fromkeys((functions.maximum, functions.maximum_number), Role.MAXIMUM),
    **dict.fromkeys((functions.minimum, functions.minimum_number), Role.MINIMUM),
    functions.add: Role.ADD,
    functions.subtract: Role.SUBTRACT,
    functions.multiply: Role.MULTIPLY,
    functions.divide: Role.DIVIDE,
    functions.negate: Role.NEGATE,
    **dict.fromkeys((functions.exp, functions.exp2), Role.EXPONENTIATE),
    functions.and_: Role.AND,
    functions.or_: Role.OR,
}


class Elementwise(OpView):
    """Each element of its results comes from one element of each of its `data_operands`."""

    @property
    def role(self) -> Role | None:
        """What it computes, if that is one of the roles."""
        return ROLES.get(self.function)

    @property
    def data_operands(self) -> Sequence[Value]:
        """The operands that it computes with, in the function's order: no shift, zero point or destination."""
        return self.op.operands

    @property
    def choices(self) -> Sequence[Value]:
        """The operands that a select gives where its predicate is true and where it is false; none for other ops."""
        return self.data_operands[1:] if self.role is Role.SELECT else ()

    @property
    def rounds_to(self) -> FloatFormat | None:
        """A format that it rounds to, which its types do not show."""
        return None

    @property
    def is_aligned(self) -> bool:
        """Whether its `data_operands` line up with its results as NumPy would broadcast them."""
        return True


class Cast(Elementwise):
    """Converts its first operand, by value, to its result's element type."""

    def formula(self) -> str:
        return f"{self.result.element}({{}})"


class Quantize(OpView):
    """Divides floats by a scale, and rounds and clips them to integers, or in ONNX also to narrow floats."""

    def offset(self, machine: Machine, operands: Sequence[Array]) -> Array:
        """The integer that stands for zero in its result, ready to broadcast against that."""
        return machine.index_array(0)


class Dequantize(OpView):
    """Multiplies the integers of its first operand by a scale."""


class Softmax(OpView):
    """A whole softmax, or its logarithm, of its first operand."""


class Accumulating(OpView):
    """May keep a running total."""

    @property
    def accumulator(self) -> Type | None:
        """The type that the IR or its specification holds the total in; None where they leave that open."""
        return None

    @property
    def accumulating_ops(self) -> Sequence[Op]:
        """The ops in its body that make its terms' products and add to its total, and so have the total's format."""
        return ()

    def adding_in(self, accumulator: FloatType) -> Op:
        """This op, with any attribute that names its accumulator naming this one, or a wider one if it cannot."""
        return self.op


class Reduction(Accumulating):
    """May combine many elements of an operand into one. A product is a `Contraction`."""

    @property
    def reduces_with(self) -> Role | None:
        """How it combines them, if one role says so. A mean adds, and an argmax takes the maximum."""
        return None

    @property
    def seeds(self) -> Sequence[Value]:
        """The operands that its totals start from."""
        return ()


class Contraction(Accumulating):
    """A matmul, a convolution or another op that may add up products of its operands' elements."""

    @property
    def contracts(self) -> bool:
        """Whether this one does. An einsum of one operand does not, nor does a Linalg op with another body."""
        return True

    @property
    def factor_positions(self) -> Sequence[int]:
        """The positions of the two operands that it multiplies, in its `Sum`'s order; none if there are not two."""
        return (0, 1) if len(self.op.operands) > 1 else ()

    @property
    def factor_types(self) -> Sequence[Type]:
        """The element types that it multiplies, before any widening that loses nothing; none if there are not two."""
        return [self.op.operands[position].element for position in self.factor_positions]

    def as_sum_of_products(self) -> SumOfProducts | None:
        """For a valid op, its factors and axes; None if it does more than multiply two operands as they are."""
        return None


class ScalarBody(OpView):
    """Runs a block that takes one element of each operand, in order, and yields one of each result."""

    @property
    def scalar_block(self) -> Block:
        return self.op.regions[0].block

    @property
    def is_pointwise(self) -> bool:
        """Whether it reads and writes every operand at the same position, and does not ask for that position."""
        return True


class CallLike(OpView):
    """Calls the function that its attribute `callee_key` names with its operands, and does nothing else."""

    pure = False  # the function may hold a check
    control_flow = lanewise = True

    def callee(self) -> str | None:
        return called_function(self.op)

    def calling(self, function: str) -> Op:
        """This op, with another callee."""
        return self.op.replace(attributes=self.op.attributes.updated(**{self.callee_key: SymbolRef(function)}))


class Launch(OpView):
    """Runs a body that reads its `passed` operands as memory, and writes its results to memory."""

    @property
    def passed(self) -> Sequence[Value]:
        """The operands that the body's first arguments stand for."""
        raise NotImplementedError

    def kernel(self, module: Module) -> tuple[Op, Op] | None:
        """If the body is a function in this module: the op that holds it, such as an executable, and the function."""
        return None


class Repeating(OpView):
    """A loop. Its first block takes the `counters`, and then what it carries, which starts as its last operands."""

    is_parallel: ClassVar[bool] = False  # no trip may see what another writes

    @property
    def counters(self) -> Sequence[Value]:
        return self.op.regions[0].block.arguments[: len(self.ranges())]

    def ranges(self) -> Sequence[tuple[Dim, Dim, Dim]]:
        """For each counter its start, end and step, as far as they are `known`. A loop on a condition has none."""
        return ()

    def known_number(self, bound: int | Value) -> Dim:
        return bound if isinstance(bound, int) else (self.known_ints(bound) or [None])[0]


class Branching(OpView):
    """Ends a block, and names those that may run next."""

    def handed(self, operands: Sequence[T]) -> list[Sequence[T]]:
        """For each successor, its part of all the operands. Those before the first part choose among them."""
        raise NotImplementedError

    def conditions(self) -> Sequence[str]:
        """For each successor, a word for when it runs."""
        return [""]


class Constant(OpView):
    """Has no operands, and one result that `constant` gives."""

    typed_attributes: ClassVar[tuple[str, ...]] = ("value",)

    def constant(self) -> Elements | None:
        raise NotImplementedError


@dataclass(frozen=True)
class Indices:
    """`operand` must hold numbers below `count`, if that is known, which differ within each run of `distinct`.

    A `distinct` of None stands for the length of its last axis.
    """

    operand: Value
    count: Dim
    distinct: Dim = 1

    @classmethod
    def into(cls, operand: Value, sizes: Sequence[Dim]) -> "Indices":
        """For an operand that holds coordinates along several axes, a range that suits them all."""
        return cls(operand, min((size for size in sizes if size is not None), default=None))


class IndexOperand(OpView):
    """Takes indices, and refuses one that is out of range. An op that clamps or skips those is none."""

    def index_operands(self) -> Sequence[Indices]:
        raise NotImplementedError
