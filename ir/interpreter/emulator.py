"""Runs a module in other formats than it declares, without editing it."""

from collections.abc import Sequence
from math import inf

from ..backends import Backend
from ..backends.layout import distinct
from ..core.module import Module
from ..core.ops import Value
from ..core.types import FloatType
from ..dialects.base import OpView
from ..dialects.lanes import where_active
from ..kernels.scaling import Scaled, narrow_operands
from ..kernels.sums import Sum
from ..numerics import Array, FloatFormat, Numerics
from .machine import Interpreter
from .plan import Step
from .precision import Precision

MASK_LEVEL = -1e4  # the mildest value that models use to mean "minus infinity"


class Emulator(Interpreter):
    """An op rounds its float operands and results to the format that `precision` gives it.

    Seeds and masks are spared, or they would be NaN in a format without infinity: a constant or a mask input that
    is infinite or at most `MASK_LEVEL` keeps its value where the format is too small for it, and so does whatever
    stays that far out in the ops that use it.
    """

    def __init__(self, module: Module, backend: Backend, numerics: Numerics, precision: Precision) -> None:
        super().__init__(module, backend, numerics)
        self.precision = precision
        self.formats: dict[Value, FloatFormat] = {}  # what each float value was last rounded to
        self.operand_overflow = 0  # how many elements of the last op's operands were too large for its format
        self.on_sum = self._prepared
        self._scaled: Scaled | None = None
        self._masks: set[Value] = set()
        self._spares_masks = False

    def enter(self, function: str, arguments: Sequence[Array]) -> list[Array]:
        """The entry function's arguments, in the formats that they are given."""
        narrowed = []
        for value, x in zip(self.body_of(function).arguments, arguments, strict=True):
            if self.precision and isinstance(value.element, FloatType):
                choice = self.precision.of_argument(value)
                self.formats[value] = value.element.format
                if self._has_one_low_level(x):
                    self._note_masks(value, x)
                x = self._in_format(value, x, choice if isinstance(choice, FloatFormat) else None)
                self.formats[value] = choice if isinstance(choice, FloatFormat) else value.element.format
            narrowed.append(x)
        return narrowed

    def new_replica(self, id: int) -> Interpreter:
        return self.taught(Emulator(self.module, self.backend, self.numerics, self.precision))

    def taught(self, replica: "Emulator") -> "Emulator":
        """A replica must know that there are masks, to look for them in its arguments."""
        replica._masks = set(self._masks)
        return replica

    def format_held(self, value: Value) -> FloatFormat | None:
        element = value.element
        return self.formats.get(value, element.format) if isinstance(element, FloatType) else None

    def state_of(self, value: Value) -> tuple[FloatFormat | None, bool]:
        """All that is remembered about a value, for `restore` in another run."""
        return self.formats.get(value), value in self._masks

    def restore(self, value: Value, state: tuple[FloatFormat | None, bool]) -> None:
        format, is_mask = state
        if format is not None:
            self.formats[value] = format
        if is_mask:
            self._masks.add(value)

    def evaluate(self, step: Step) -> list[Array]:
        op, view = step.op, step.view
        if not self.precision or not isinstance(view, OpView):
            return super().evaluate(step)
        choice = self.precision.of_op(op, self.parents)
        format = choice if isinstance(choice, FloatFormat) else None
        if view.control_flow:
            return super().evaluate(step)
        received = dict(zip(op.operands, self.read(op.operands), strict=True))
        outer = self._scaled, self._spares_masks
        try:
            taken = {value: self._in_format(value, x, format) for value, x in received.items()}
            self.values.update(taken)
            self._scaled = choice if isinstance(choice, Scaled) else None
            self._spares_masks = has_masks = view.constant() is not None or not self._masks.isdisjoint(op.operands)
            with self.computing_in(format, self.numerics):
                results = super().evaluate(step)
        finally:
            self.values.update(received)
            self._scaled, self._spares_masks = outer
        self.operand_overflow = sum(
            int(self.xp.count_nonzero(where_active(self.xp.isfinite(x) & ~self.xp.isfinite(taken[value]), value)))
            for value, x in received.items()
            if taken[value] is not x and not _is_ordinary(taken[value])
        )
        for value, x in zip(op.results, results, strict=True):
            if isinstance(value.element, FloatType):
                self.formats[value] = format or value.element.format
                self._masks.discard(value)
                if has_masks:
                    self._note_masks(value, x)
        return results

    @property
    def rounds_plainly(self) -> bool:
        return super().rounds_plainly and not (self._spares_masks and self.override is not None)

    def round(self, x: Array, format: FloatFormat) -> Array:
        rounded = super().round(x, format)
        if not self._spares_masks or self.override is None or _is_ordinary(x):
            return rounded
        is_mask = ((x <= MASK_LEVEL) | (x == inf)) & (self.xp.abs(x) > format.largest)
        return self.xp.where(is_mask, x.astype(rounded.dtype, copy=False), rounded) if bool(is_mask.any()) else rounded

    def _in_format(self, value: Value, x: Array, chosen: FloatFormat | None) -> Array:
        if not isinstance(value.element, FloatType) or not hasattr(x, "shape"):
            return x
        format = chosen or value.element.format
        if value not in self.formats:  # a block's argument, or the result of a call or a loop
            if self._masks:
                self._note_masks(value, x)
        elif format.holds(self.formats[value]) and (format.has_infinity or format == self.formats[value]):
            return x
        outer, self._spares_masks = self._spares_masks, value in self._masks
        try:
            with self.computing_in(format, self.numerics):
                return self.round(x, format)
        finally:
            self._spares_masks = outer

    def _has_one_low_level(self, x: Array) -> bool:
        """A mask repeats one number; an input with several that low holds data, which may overflow."""
        low = x[(x <= MASK_LEVEL) & (x > -inf)]
        return not low.size or bool(low.min() == low.max())

    def _note_masks(self, value: Value, x: Array) -> None:
        if hasattr(x, "shape") and not _is_ordinary(x) and bool(((x <= MASK_LEVEL) | (x == inf)).any()):
            self._masks.add(value)

    def _prepared(self, sum: Sum) -> Sum:
        return sum if self._scaled is None else narrow_operands(self, sum, self._scaled)


def _is_ordinary(x: Array) -> bool:
    """A quick way to rule out masks, infinities and NaN."""
    x = x[*distinct(x), ...]
    return not x.size or MASK_LEVEL < float(x.min()) <= float(x.max()) < inf
