"""The pass `online-softmax`."""

from math import inf

from ...core.ops import Value
from ...dialects import arith, linalg, math
from ..builder import Builder
from ..registry import rule_pass
from ..rules import Outcome, rule
from .building import Rows, reason_to_keep

online_softmax = rule_pass("online-softmax", "Find softmax's maximum and its sum in one pass, as flash attention does.")


@online_softmax.add
@rule(linalg.Softmax, exact=False)
def softmax_with_running_maximum(softmax: linalg.Softmax, build: Builder) -> Outcome:
    """When the running maximum grows from m to n, the running sum of exp(x − m) is rescaled by exp(m − n)."""
    if declined := reason_to_keep(softmax):
        return declined
    rows = Rows(build, softmax)
    masked, zero = rows.constant(-inf), rows.constant(0)

    def take_in(b: Builder, item: Value, top: Value, sum: Value) -> list[Value]:
        new_top = b(arith.MaxNumF, item, top)
        # While a row has shown only masks, -inf − -inf would be NaN. Any finite shift gives the right 0.
        shift = b(arith.Select, b(arith.CmpF, new_top, masked, predicate="oeq"), zero, new_top)
        rescaled = b(arith.MulF, sum, _exp_of_difference(b, top, shift))
        return [new_top, b(arith.AddF, rescaled, _exp_of_difference(b, item, shift))]

    def normalize(b: Builder, item: Value, top: Value, sum: Value) -> Value:
        return b(arith.DivF, _exp_of_difference(b, item, top), sum)

    return rows.finish(softmax.input, rows.reduce(softmax.input, [-inf, 0], take_in), normalize)


def _exp_of_difference(build: Builder, x: Value, top: Value) -> Value:
    return build(math.Exp, build(arith.SubF, x, top))
