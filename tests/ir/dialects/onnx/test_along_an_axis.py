"""CumSum and Hardmax, beyond the standard's cases."""

import numpy as np
import pytest

import irlens
from support.onnx_models import assert_matches, by_runtime, every_form, model, normal


def cumulative_sum(element, attributes=""):
    return irlens.load(model(f"({element}[n] x) => (y) <int64 axis = {{0}}> {{ y = CumSum{attributes}(x, axis) }}"))


def test_a_long_cumulative_sum_needs_no_square(run):
    """A million windows of a million terms would not end."""
    assert np.array_equal(run(cumulative_sum("float"), np.ones(10**6, np.float32))[0], np.arange(1, 10**6 + 1))


@pytest.mark.parametrize(("accumulate", "last"), [("declared", 2100), ("narrow", 2048)])
def test_a_cumulative_sum_heeds_the_accumulator(run, accumulate, last):
    """f16 cannot add 1 to 2048."""
    numerics = irlens.Numerics(accumulate=accumulate)
    assert run(cumulative_sum("float16"), [2040, *[1] * 60], numerics=numerics)[0][[0, 5, -1]].tolist() == [
        2040,
        2045,
        last,
    ]


def test_an_exclusive_sum_is_not_touched_by_its_own_term(run):
    module = cumulative_sum("float", "<exclusive = 1, reverse = 1>")
    assert run(module, [np.inf, 1e30, 1])[0].tolist() == [np.float32(1e30), 1, 0]


def test_a_sum_along_an_empty_axis_keeps_the_other_sizes(run):
    for module in every_form(model("(float[n, m] x) => (y) <int64 axis = {1}> { y = CumSum(x, axis) }")):
        assert run(module, normal(2, 0))[0].shape == (2, 0)


def test_hardmax_before_opset_13_flattens(run):
    proto, x = model("(float[2, 3, 4] x) => (y) { y = Hardmax(x) }", opset=11), normal(2, 3, 4)
    assert_matches(run(irlens.load(proto), x), by_runtime(proto, x))
