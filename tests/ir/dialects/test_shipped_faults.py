"""Kinds of fault that other tools have shipped, looked for in every dialect and lowering."""

import numpy as np
import pytest

import irlens
from irlens.ir.numerics import FORMATS
from support.hlo_text import expand, function, one_op

LOWERING = ["decompose-onnx", "convert-onnx-to-stablehlo", "canonicalize", "cse"]
SOFTMAXES = {
    "onnx": '%r = "onnx.Softmax"(%a) : (T) -> T',
    "linalg": "%r = linalg.softmax dimension(1) ins(%a : T) outs(%a : T) -> T",
}


def module(arguments, body, results):
    return irlens.parse(function(arguments, body, results))


def at_every_step(run, program, passes, *inputs):
    for step in irlens.pipeline(program, passes):
        assert irlens.verify(step.module) == []
        yield run(step.module, *inputs)[0].astype(np.float64)


def assert_same_bits(got, expected):
    np.testing.assert_array_equal(got, expected)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(got)[is_number], np.signbit(expected)[is_number])


@pytest.mark.parametrize("element", ["f8E4M3FN", "f8E4M3FNUZ", "f8E5M2"])
@pytest.mark.parametrize("shape", ["2x64", "?x?"])
@pytest.mark.parametrize(
    ("dialect", "passes"),
    [
        ("onnx", LOWERING),
        ("onnx", ["softmax-to-tosa"]),
        ("linalg", ["decompose-softmax", "fuse-elementwise"]),
        ("linalg", ["online-softmax"]),
    ],
)
def test_an_fp8_softmax_survives_the_widest_row_and_a_long_one(run, element, shape, dialect, passes):
    type, x = f"<{shape}x{element}>", np.zeros((2, 64))
    x[0, :2] = FORMATS[element].largest, -FORMATS[element].largest
    program = module([type], SOFTMAXES[dialect].replace("T", type), [type])
    for y in at_every_step(run, program, passes, x):
        assert y.tolist() == [[1] + [0] * 63, [1 / 64] * 64]


def test_an_fp8_log_sum_exp_survives_the_widest_row(run):
    program = one_op("onnx.ReduceLogSumExp", "<2xf8E4M3FN> -> <1xf8E4M3FN>")
    for y in at_every_step(run, program, LOWERING, [448, -448]):
        assert y.tolist() == [448]


def test_an_fp8_log_softmax_loses_only_the_element_that_does_not_fit(run):
    for y in at_every_step(run, one_op("onnx.LogSoftmax", "<3xf8E4M3FN> -> <3xf8E4M3FN>"), LOWERING, [448, 0, -448]):
        np.testing.assert_array_equal(y, [0, -448, np.nan])


@pytest.mark.parametrize(
    ("name", "element", "value"),
    [
        ("ReduceMax", "f32", -np.inf),
        ("ReduceMax", "bf16", -np.inf),
        ("ReduceMax", "f8E4M3FN", -448),
        ("ReduceMax", "f16", -0.0),
        ("ReduceMin", "f16", np.inf),
        ("ReduceMin", "f8E4M3FN", 448),
        ("ReduceMin", "f8E8M0FNU", 2.0**127),
    ],
)
def test_an_extreme_starts_from_a_value_that_never_wins(run, name, element, value):
    program = one_op(f"onnx.{name}", f"<2x{element}> -> <1x{element}>")
    for y in at_every_step(run, program, LOWERING, [value, value]):
        assert_same_bits(y, np.array([value], float))


def test_the_padding_of_a_max_pool_never_wins(run):
    program = one_op("onnx.MaxPoolSingleOut", "<1x1x1xf32> -> <1x1x2xf32>", "kernel_shape = [2], pads = [1, 1]")
    for y in at_every_step(run, program, LOWERING, [[[-np.inf]]]):
        assert y.tolist() == [[[-np.inf, -np.inf]]]


def test_the_largest_value_of_a_format_without_infinity_is_not_one(run):
    for y in at_every_step(run, one_op("onnx.IsInf", "<2xf4E2M1FN> -> <2xi1>"), LOWERING, [6, -6]):
        assert not y.any()


@pytest.mark.parametrize(
    ("name", "attributes"), [("convert", ""), ("tosa.cast", ""), ("arith.truncf", ""), ("onnx.Cast", "to = f8E4M3FN")]
)
def test_a_narrowing_cast_rounds_once(run, name, attributes):
    just_above_a_tie = 1 + 2.0**-4 + 2.0**-40
    program = one_op(name, "<1xf64> -> <1xf8E4M3FN>", attributes)
    for y in at_every_step(run, program, LOWERING, [just_above_a_tie]):
        assert y.tolist() == [1.125]


@pytest.mark.parametrize(
    ("name", "attributes"), [("convert", ""), ("tosa.cast", ""), ("arith.sitofp", ""), ("onnx.Cast", "to = f32")]
)
def test_a_large_integer_rounds_once(run, name, attributes):
    just_above_a_tie = 2**60 + 2**36 + 1
    for y in at_every_step(run, one_op(name, "<2xi64> -> <2xf32>", attributes), LOWERING, [just_above_a_tie] * 2):
        assert y.tolist() == [2**60 + 2**37] * 2


@pytest.mark.parametrize(
    ("narrowing", "widening"),
    [
        ('"tosa.cast"(%a)', '"tosa.cast"(%0)'),
        ('"arith.truncf"(%a)', '"arith.extf"(%0)'),
        ('"onnx.Cast"(%a) {to = bf16}', '"onnx.Cast"(%0) {to = f32}'),
    ],
)
def test_a_narrowing_round_trip_stays(run, narrowing, widening):
    body = f"%0 = {narrowing} : (<1xf32>) -> <1xbf16>\n%r = {widening} : (<1xbf16>) -> <1xf32>"
    for y in at_every_step(run, module(["<1xf32>"], body, ["<1xf32>"]), ["fold-onnx", *LOWERING], [1.001]):
        assert y.tolist() == [1]


@pytest.mark.parametrize(
    "constant",
    ["arith.constant {}", "onnx.Constant {}", '"tosa.const"() <{{values = {}}}> : () -> <1xf32>'],
)
def test_zeros_of_two_signs_are_two_constants(run, constant):
    plus, minus = (constant.format(f"dense<{zero}> : <1xf32>") for zero in ("0.0", "-0.0"))
    program = module([], f"%r0 = {plus}\n%r1 = {minus}", ["<1xf32>"] * 2)
    assert np.signbit(run(irlens.pipeline(program, LOWERING)[-1].module)).tolist() == [[False], [True]]


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@pytest.mark.parametrize(
    "body",
    [
        """%r = stablehlo.reduce(%a init: %b) applies stablehlo.add across dimensions = [2]
        : (<3x1x2xE>, <E>) -> <3x1xE>""",
        """%0 = linalg.broadcast ins(%b : <E>) outs(%c : <3x1xE>) dimensions = [0, 1]
        %r = linalg.reduce { arith.addf } ins(%a : <3x1x2xE>) outs(%0 : <3x1xE>) dimensions = [2]""",
    ],
)
def test_a_sum_is_negative_zero_only_if_every_term_is(run, element, body):
    types = [f"<3x1x2x{element}>", f"<{element}>", f"<3x1x{element}>"]
    program = module(types, body.replace("E", element), types[-1:])
    (sums,) = run(program, [[[-0.0, -0.0]], [[-0.0, 0.0]], [[-1, 1]]], -0.0, np.zeros((3, 1)))
    assert_same_bits(sums[:, 0], np.array([-0.0, 0.0, 0.0]))


@pytest.mark.parametrize(("name", "last"), [("ArgMax", 0), ("ArgMax", 1), ("ArgMin", 0), ("ArgMin", 1)])
def test_the_position_of_an_extreme_is_that_of_a_nan(run, name, last):
    program = one_op(f"onnx.{name}", "<2x4xf32> -> <2x1xi64>", f"axis = 1 : si64, select_last_index = {last} : si64")
    for y in at_every_step(run, program, LOWERING, [[1, np.nan, np.nan, 2], [0, -0.0, 0, -0.0]]):
        assert y.tolist() == ([[2], [3]] if last else [[1], [0]])


@pytest.mark.parametrize("element", ["f32", "f64"])
@pytest.mark.parametrize("exponent", [2.0, -1.0, 0.5, 1.5])
def test_a_power_is_the_same_whether_or_not_its_exponent_is_a_splat(run, element, exponent):
    x = np.concatenate([[-np.inf, -0.0, 0, np.inf], np.random.default_rng(0).uniform(0, 9, 4000)])
    type = f"<{x.size}x{element}>"
    body = f"%c = stablehlo.constant dense<{exponent}> : {type}\n%r = stablehlo.power %a, %c : {type}"
    (of_splat,) = run(module([type], body, [type]), x)
    assert_same_bits(of_splat, run(one_op("power", f"{type} {type} -> {type}"), x, np.full(x.size, exponent))[0])
    by_ieee_754 = {2: [np.inf, 0, 0, np.inf], -1: [-0.0, -np.inf, np.inf, 0]}.get(exponent, [np.inf, 0, 0, np.inf])
    assert_same_bits(of_splat[:4], np.array(by_ieee_754))
    np.testing.assert_allclose(of_splat[4:], x[4:] ** exponent, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [("erf_inv", -0.0, -0.0), ("bessel_i1e", -0.0, -0.0), ("erf", -0.0, -0.0), ("lgamma", -np.inf, np.inf)],
)
def test_special_functions_at_their_edges(run, name, x, expected):
    assert_same_bits(run(one_op(f"chlo.{name}", "<1xf32> -> <1xf32>"), [x])[0], np.array([expected]))


def test_a_fused_multiply_add_rounds_once(run):
    x = [1 + 2.0**-12]
    assert run(one_op("fma", "<1xf32> <1xf32> <1xf32> -> <1xf32>"), x, x, [-1])[0].tolist() == [2.0**-11 + 2.0**-24]


@pytest.mark.parametrize(
    ("name", "attributes", "accumulate", "expected"),
    [
        ("tosa.reduce_product", "axis = 0 : i32", "declared", np.inf),
        ("tosa.reduce_product", "axis = 0 : i32", "wide", 256),
        ("onnx.ReduceProd", "", "declared", 256),
        ("onnx.ReduceProd", "", "narrow", np.inf),
    ],
)
def test_a_product_is_held_as_a_sum_would_be(run, name, attributes, accumulate, expected):
    program = one_op(name, "<3xf16> -> <1xf16>", attributes)
    assert run(program, [256, 256, 1 / 256], numerics=irlens.Numerics(accumulate=accumulate))[0].tolist() == [expected]


def test_random_numbers_do_not_repeat_from_call_to_call(run, backend):
    program = irlens.parse(
        expand("""
        func.func @main() -> (<8xf32>, <8xf32>) {
          %0 = call @draw() : () -> <8xf32>
          %1 = call @draw() : () -> <8xf32>
          return %0, %1 : <8xf32>, <8xf32>
        }
        func.func private @draw() -> <8xf32> {
          %low = stablehlo.constant dense<0.0> : <f32>
          %high = stablehlo.constant dense<1.0> : <f32>
          %shape = stablehlo.constant dense<8> : <1xi64>
          %r = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (<f32>, <f32>, <1xi64>) -> <8xf32>
          return %r : <8xf32>
        }""")
    )
    first, second = run(program)
    assert set(first).isdisjoint(second)
    np.testing.assert_array_equal(run(program), [first, second])
    assert irlens.analyze(program, backend=backend)["%1"].total_error < 1e-6


@pytest.mark.parametrize(
    "name", ["onnx.Add", "onnx.Max", "onnx.Pow", "onnx.Sum", "onnx.Mod", "tosa.add", "chlo.broadcast_add"]
)
def test_a_row_and_a_column_cannot_broadcast_past_the_limit(run, name):
    program = one_op(name, "<?x1xf32> <1x?xf32> -> <?x?xf32>")
    with irlens.limits(tensor_bytes=10**5), pytest.raises(irlens.Error, match="tensor_bytes"):
        run(program, np.ones((999, 1)), np.ones((1, 999)))
