"""The pass `decompose-softmax`."""

from math import inf

from ...dialects import arith, linalg, math
from ..builder import Builder
from ..registry import rule_pass
from ..rules import Outcome, rule
from .building import Rows, reason_to_keep

decompose_softmax = rule_pass("decompose-softmax", "Take linalg.softmax apart: max, exp(x − max), sum, divide.")


@decompose_softmax.add
@rule(linalg.Softmax, exact=False)
def softmax_in_four_steps(softmax: linalg.Softmax, build: Builder) -> Outcome:
    """softmax(x) is exp(x − max) / sum(exp(x − max)); with the maximum subtracted, no exponential is above 1."""
    if declined := reason_to_keep(softmax):
        return declined
    x, rows = softmax.input, Rows(build, softmax)
    largest = rows.reduce(x, [-inf], lambda b, item, top: [b(arith.MaxNumF, item, top)])
    exponentials = rows.map(x, largest, lambda b, item, top: b(math.Exp, b(arith.SubF, item, top)))
    total = rows.reduce(exponentials, [0], lambda b, item, sum: [b(arith.AddF, item, sum)])
    return rows.finish(exponentials, total, lambda b, item, sum: b(arith.DivF, item, sum))
