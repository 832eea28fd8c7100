import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import irlens
from support import outside
from support.tosa import arrays, const, one_op, same_bits, shape, zero

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
NAN, INF = np.nan, np.inf


def dot_as_convolution(element, terms, accumulator):
    operands = [f"1x1x1x{terms}x{element}"] * 2 + [zero("f16"), zero(element), zero(element)]
    window = arrays(pad=[0] * 4, stride=[1, 1], dilation=[1, 1], acc_type=accumulator)
    return one_op("conv2d", operands, "1x1x1x1xf16", window)


@pytest.mark.parametrize(("accumulator", "total"), [("f16", 2048), ("f32", 2100)])
def test_an_f16_accumulator_stalls_where_one_is_half_a_step(run, accumulator, total):
    ones = np.ones((1, 1, 1, 2100), E4M3)
    assert run(dot_as_convolution("f8E4M3FN", 2100, accumulator), ones, ones)[0].item() == total


@pytest.mark.parametrize(("accumulator", "total"), [("f16", INF), ("f32", 57344)])
def test_an_f16_accumulator_overflows_on_the_way_to_a_total_that_fits(run, accumulator, total):
    x = np.array([57344, 57344, -57344], E5M2).reshape(1, 1, 1, 3)
    assert run(dot_as_convolution("f8E5M2", 3, accumulator), x, np.ones_like(x))[0].item() == total


def test_a_transposed_convolution_adds_in_the_order_of_its_weights(run):
    operands = ["1x1x3x1xf16", "1x1x3x1xf16", zero("f16"), zero("f16"), zero("f16")]
    text = one_op("transpose_conv2d", operands, "1x1x5x1xf16", arrays(out_pad=[0] * 4, stride=[1, 1], acc_type="f16"))
    x, weight = (np.array(each, np.float16).reshape(1, 1, 3, 1) for each in ([1, 1, 1], [1, 1, 2048]))
    assert run(text, x, weight)[0].ravel()[2] == (1 + 1) + 2048  # from the other end, each 1 would be lost


def test_padding_is_skipped_so_an_infinite_weight_over_it_makes_no_nan(run):
    operands = ["1x1x1x1xf32", "1x1x2x1xf32", zero("f32"), zero("f32"), zero("f32")]
    window = arrays(pad=[0, 0, 1, 0], stride=[1, 1], dilation=[1, 1], acc_type="f32")
    x, weight = np.full((1, 1, 1, 1), 3, np.float32), np.array([INF, 2], np.float32).reshape(1, 1, 2, 1)
    assert run(one_op("conv2d", operands, "1x1x1x1xf32", window), x, weight)[0].item() == 6


ROWS = np.array([[NAN, NAN, NAN], [-INF, -INF, -INF], [NAN, -INF, NAN], [1, NAN, 2]], np.float32)


@pytest.mark.parametrize(
    ("mode", "places", "maxima"),
    [("PROPAGATE", [0, 0, 0, 1], [NAN, -INF, NAN, NAN]), ("IGNORE", [0, 0, 1, 2], [NAN, -INF, -INF, 2])],
)
def test_nan_modes_on_windows_of_nan_and_minus_infinity(run, mode, places, maxima):
    along = f"{{axis = 1 : i32, nan_mode = {mode}}}"
    assert_array_equal(run(one_op("argmax", ["4x3xf32"], "4xi32", along), ROWS)[0], places)
    assert_array_equal(run(one_op("reduce_max", ["4x3xf32"], "4x1xf32", along), ROWS)[0].ravel(), maxima)
    assert_array_equal(-run(one_op("reduce_min", ["4x3xf32"], "4x1xf32", along), -ROWS)[0].ravel(), maxima)
    padded = arrays(kernel=[1, 4], stride=[1, 1], pad=[0, 0, 1, 0], nan_mode=mode)
    pool = one_op("max_pool2d", ["4x1x3x1xf32"], "4x1x1x1xf32", padded)
    assert_array_equal(run(pool, ROWS.reshape(4, 1, 3, 1))[0].ravel(), maxima)


def test_a_cast_to_integers_rounds_to_even_and_saturates(run):
    x = np.array([0.5, 1.5, -2.5, 300, -INF], np.float32)
    assert_array_equal(run(one_op("cast", ["5xf32"], "5xi8"), x)[0], [0, 2, -2, 127, -128])


def test_a_cast_may_read_its_input_as_unsigned(run):
    text = one_op("cast", ["1xi8"], "1xf32", "input_unsigned(true)")
    assert run(irlens.to_text(irlens.parse(text)), np.array([-1], np.int8))[0] == 255


def test_a_narrow_product_overflows_unless_it_is_computed_wide(run):
    text, x = one_op("reduce_product", ["3xf16"], "1xf16", "axis(0)"), np.array([512, 512, 1 / 512], np.float16)
    assert run(text, x)[0] == INF
    assert run(text, x, numerics=irlens.Numerics(accumulate="wide"))[0] == 512


def test_an_integer_average_leaves_padding_out_and_rounds_halves_away_from_zero(run):
    window = arrays(kernel=[1, 2], stride=[1, 1], pad=[0, 0, 1, 0], acc_type="i32")
    text = one_op("avg_pool2d", ["1x1x4x1xi8", const(1, "1xi8"), const(10, "1xi8")], "1x1x4x1xi8", window)
    x = np.array([4, 3, -4, 127], np.int8).reshape(1, 1, 4, 1)  # less the zero point: 3, 2, -5, 126
    assert_array_equal(run(text, x)[0].ravel(), np.array([3, 3, -2, 61]) + 10)


@pytest.mark.parametrize(("mode", "expected"), [("SINGLE_ROUND", [0, 0]), ("DOUBLE_ROUND", [1, -1])])
def test_apply_scale_rounds_once_or_twice(run, mode, expected):
    operands = ["2xi32", const(2**30, "2xi32"), const(32, "2xi8")]
    text = one_op("apply_scale", operands, "2xi32", f"{{rounding_mode = {mode}}}")
    assert_array_equal(run(text, np.array([1, -2], np.int32))[0], expected)  # a quarter, and minus a half


def test_quantized_types_run_on_their_storage(run):
    before, after = (f"3x!quant.uniform<u8:f32, {scale}:128>" for scale in (0.5, 0.25))
    text = one_op("negate", [before, const(-128, "1xi8"), const(100, "1xi8")], after)
    assert_array_equal(run(text, np.array([0, 128, 255], np.uint8))[0], [228, 100, 0])


def test_a_program_that_no_target_allows_still_runs(run):
    text = one_op("matmul", ["1x1x2xf8E4M3FN", "1x2x1xf16", zero("f8E4M3FN"), zero("f16")], "1x1x1xi32")
    assert irlens.validate(irlens.parse(text), ["fp8e4m3"])
    assert run(text, np.array([[[1.5, 2]]], E4M3), np.array([[[1], [3]]], np.float16))[0] == 8


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("add", [(2, 3), (1, 1)], (3, 4)),
        ("sub", [(5, 4), (2, 0)], (3, 4)),
        ("mul", [(3, 2), (1, 2)], (3, 4)),
        ("max", [(3, 2), (1, 4)], (3, 4)),
        ("min", [(3, 9), (7, 4)], (3, 4)),
        ("mod", [(8, 10), (5, 6)], (3, 4)),
        ("div_floor", [(7, 8), (2, 2)], (3, 4)),
        ("div_ceil", [(5, 8), (2, 2)], (3, 4)),
        ("exp2", [(1, 2)], (2, 4)),
        ("log2_floor", [(15, 16)], (3, 4)),
        ("log2_ceil", [(5, 16)], (3, 4)),
        ("concat", [(3,), (4,)], (3, 4)),
        ("slice", [(9, 3, 4, 9), const(1, "1xi32"), const(2, "1xi32")], (3, 4)),
    ],
)
def test_shape_arithmetic(run, name, operands, expected):
    operands = [each if isinstance(each, str) else shape(*each) for each in operands]
    assert_array_equal(run(one_op(f"{name}_shape", operands, "!tosa.shape<2>"))[0], expected)


VARIABLES = """
tosa.variable @total = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %before = tosa.variable_read @total : tensor<2xf32>
  tosa.variable_write @total, %x : tensor<2xf32>
  %after = tosa.variable_read @total : tensor<2xf32>
  return %before, %after : tensor<2xf32>, tensor<2xf32>
}
"""


def test_a_variable_starts_afresh_in_each_run_and_its_reads_are_not_merged(run):
    module = irlens.pipeline(irlens.parse(VARIABLES), "cse,canonicalize")[-1].module
    for _ in range(2):
        assert_array_equal(run(module, np.array([5, 6], np.float32)), [[1, 2], [5, 6]])


def test_a_variable_without_a_value_cannot_be_read(run):
    with pytest.raises(irlens.RunError, match="@total has no initial value"):
        run(VARIABLES.replace("= dense<[1.0, 2.0]>", ""), np.zeros(2, np.float32))


def test_an_endless_loop_meets_the_limit(run):
    text = """func.func @main(%c: tensor<i1>) -> tensor<i1> {
      %r = tosa.while_loop (%a = %c) : (tensor<i1>) -> tensor<i1> { tosa.yield %a : tensor<i1> }
      do { ^bb0(%b: tensor<i1>): tosa.yield %b : tensor<i1> }
      return %r : tensor<i1>
    }"""
    with irlens.limits(loop_iterations=5), pytest.raises(irlens.LimitExceeded):
        run(text, np.array(True))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (one_op("intdiv", [const(1, "1xi32"), const(0, "1xi32")], "1xi32"), "divides by zero"),
        (one_op("logical_left_shift", [const(1, "1xi8"), const(8, "1xi8")], "1xi8"), "by 0 to 7 bits"),
        (one_op("gather", [const(1, "1x2x1xi8"), const(-1, "1x1xi32")], "1x1x1xi8"), "outside 0 to 1"),
        (one_op("scatter", [const(1, "1x2x1xi8"), const(0, "1x2xi32"), const(1, "1x2x1xi8")], "1x2x1xi8"), "repeats"),
        (one_op("exp", [const(1, "1xi8")], "1xi8"), "defined on floats"),
        (one_op("mod_shape", [shape(1), shape(0)], "!tosa.shape<1>"), "not defined for"),
        (one_op("slice", [const(1, "2xi8"), shape(1), shape(2)], "2xi8"), "cannot take 2 elements"),
        (one_op("custom", [], "1xi8", 'operator_name("f") domain_name("acme") implementation_attrs("")'), r"acme\.f"),
    ],
)
def test_a_run_stops_where_no_number_would_be_right(run, text, complaint):
    with pytest.raises(irlens.RunError, match=complaint):
        run(text)


def test_a_huge_tile_is_refused_before_it_is_made(run):
    with pytest.raises(irlens.LimitExceeded):
        run(one_op("tile", [const(1, "2xi8"), shape(2**40)], "?xi8"))


def test_narrow_sums_equal_the_reference_models_bit_for_bit(run):
    folder = outside.corpus("run/tosa")
    paths = [path for kind in ("conv", "matmul", "avg_pool") for path in folder.glob(f"*{kind}*_e[45]m*.mlir")]
    assert paths
    for path in paths:
        inputs, expected = (outside.recorded(path.with_suffix(".npz"), prefix) for prefix in ("arg", "out"))
        assert all(map(same_bits, run(irlens.load(path), *inputs), expected)), path.name
