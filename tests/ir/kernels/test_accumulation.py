"""Accumulators and orders, on sums that can be worked out by hand."""

import numpy as np
import pytest

import irlens
from support.programs import program

ONES = 3000  # f16 holds every integer up to 2048, and from there adding 1 is a tie that rounds back


def reduce(element):
    return program(
        f"tensor<{ONES}x{element}>",
        f"""%zero = stablehlo.constant dense<0.0> : tensor<{element}>
        %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
            : (T, tensor<{element}>) -> tensor<{element}>""",
    )


DOT = program(
    f"tensor<{ONES}xf16>", "%y = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (T, T) -> tensor<f16>"
)


@pytest.mark.parametrize(
    ("module", "settings", "total"),
    [
        (reduce("f16"), {}, 2048),
        (reduce("bf16"), {}, 256),
        (reduce("f32"), {}, 3000),
        (reduce("f16"), {"accumulate": "wide"}, 3000),
        (reduce("f16"), {"order": "pairwise"}, 3000),
        (reduce("f16"), {"order": 2500}, 2048 + 500),
        (DOT, {}, 3000),
        (DOT, {"accumulate": "narrow"}, 2048),
    ],
)
def test_ones(run, module, settings, total):
    assert run(module, np.ones(ONES), numerics=irlens.Numerics(**settings))[0] == total


def test_a_narrow_accumulator_rounds_each_product(run):
    x = np.zeros(ONES)
    x[:2] = 2**-13 * 1.25, 2**-13 * 1.25  # each square is 0.39 of f16's smallest value, and the two are 0.78
    assert run(DOT, x)[0] == 2**-24
    assert run(DOT, x, numerics=irlens.Numerics(accumulate="narrow"))[0] == 0


def test_rounding_toward_zero_sees_what_f32_would_lose(run):
    module = program("tensor<f16>", "%big = stablehlo.constant dense<2048.0> : T\n%y = stablehlo.subtract %big, %x : T")
    assert run(module, 2**-24, numerics=irlens.Numerics(rounding="toward-zero"))[0] == 2047
