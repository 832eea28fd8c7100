import pytest
from numpy.testing import assert_array_equal

import irlens
from support import outside
from support.tosa import arrays, const, names_in, old_const, one_op, same_bits, shape

WINDOW = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1]}
CONV_QUANT = "#tosa.conv_quant<input_zp = 1, weight_zp = 2>"
UNARY_QUANT = "#tosa.unary_quant<input_zp = 1, output_zp = 10>"
BOUNDS = "min_fp = -1.5 : f32, max_fp = 3.40282347E+38 : f32, min_int = -2 : i64, max_int = 2147483647 : i64"
U8 = "!quant.uniform<u8:f32, 0.5:200>"
QUANTIZED = f'"tosa.const"() <{{value = dense<-6> : tensor<1xi8>}}> : () -> tensor<1x{U8}>'  # 250
U8_QUANT = "#tosa.unary_quant<input_zp = 200, output_zp = 200>"
IMAGE, FILTER, BIAS = old_const(4, "1x1x1x2xi8"), old_const(7, "1x1x1x2xi8"), old_const(100, "1xi32")
PAIR, MATRIX = old_const([1, 2], "2xi32"), old_const([[1, 2], [3, 4]], "2x2xi32")
RESCALE = {"multiplier": "array<i32: 1073741824>", "shift": "array<i8: 31>", "scale32": "true", "per_channel": "false"}

LLVM_19 = [
    (one_op("clamp", [old_const([-9, 9], "2xi8")], "2xi8", f"{{{BOUNDS}}}"), [-2, 9]),
    (one_op("clamp", [old_const([-9.0, 9.0], "2xf16")], "2xf16", f"{{{BOUNDS}}}"), [-1.5, 9]),
    (one_op("reshape", [MATRIX], "4xi32", arrays(new_shape=[-1])), [1, 2, 3, 4]),
    (one_op("slice", [MATRIX], "1x2xi32", arrays(start=[1, 0], size=[1, 2])), [3, 4]),
    (one_op("tile", [PAIR], "4xi32", arrays(multiples=[2])), [1, 2, 1, 2]),
    (one_op("transpose", [MATRIX, old_const([1, 0], "2xi32")], "2x2xi32"), [1, 3, 2, 4]),
    (one_op("pad", [PAIR, old_const([[1, 0]], "1x2xi64")], "3xi32"), [0, 1, 2]),
    (one_op("pad", [PAIR, old_const([[0, 1]], "1x2xi32"), old_const(9, "i32")], "3xi32"), [1, 2, 9]),
    (
        one_op(
            "pad",
            [old_const(1, "1xi8"), old_const([[1, 0]], "1x2xi32")],
            "2xi8",
            "{quantization_info = #tosa.pad_quant<input_zp = -7>}",
        ),
        [-7, 1],
    ),
    (one_op("mul", [PAIR, old_const(6, "2xi32")], "2xi32", "{shift = 1 : i8}"), [3, 6]),
    (one_op("add", [MATRIX, PAIR], "2x2xi32"), [2, 4, 4, 6]),
    (
        one_op(
            "pad",
            [QUANTIZED, old_const([[1, 0]], "1x2xi32")],
            f"2x{U8}",
            "{quantization_info = #tosa.pad_quant<input_zp = 200>}",
        ),
        [200, 250],
    ),
    (one_op("negate", [QUANTIZED], f"1x{U8}", arrays(quantization_info=U8_QUANT)), [150]),
    (one_op("clamp", [QUANTIZED], f"1x{U8}", f"{{{BOUNDS}}}"), [250]),
    (one_op("int_div", [old_const(-7, "2xi32"), PAIR], "2xi32"), [-7, -3]),
    (one_op("reduce_prod", [old_const([2.0, 3.0], "2xf32")], "1xf32", "{axis = 0 : i32}"), [6]),
    (one_op("negate", [old_const(4, "1xi8")], "1xi8", arrays(quantization_info=UNARY_QUANT)), [-(4 - 1) + 10]),
    (
        one_op("conv2d", [IMAGE, FILTER, BIAS], "1x1x1x1xi32", arrays(**WINDOW, quantization_info=CONV_QUANT)),
        [2 * (4 - 1) * (7 - 2) + 100],
    ),
    (
        one_op(
            "transpose_conv2d",
            [IMAGE, FILTER, BIAS],
            "1x1x1x1xi32",
            arrays(out_pad=[0] * 4, stride=[1, 1], out_shape=[1] * 4, quantization_info=CONV_QUANT),
        ),
        [130],
    ),
    (
        one_op(
            "fully_connected",
            [old_const(4, "1x2xi8"), old_const([[7, 7], [2, 3]], "2x2xi8"), old_const(100, "2xi32")],
            "1x2xi32",
            arrays(quantization_info=CONV_QUANT),
        ),
        [130, 103],
    ),
    (
        one_op(
            "matmul",
            [old_const(4, "1x1x2xi8"), old_const(7, "1x2x1xi8")],
            "1x1x1xi32",
            "{quantization_info = #tosa.matmul_quant<a_zp = 1, b_zp = 2>}",
        ),
        [30],
    ),
    (
        one_op(
            "avg_pool2d",
            [IMAGE],
            "1x1x1x2xi8",
            arrays(kernel=[1, 1], stride=[1, 1], pad=[0] * 4, acc_type="i32", quantization_info=UNARY_QUANT),
        ),
        [13, 13],
    ),
    (
        one_op(
            "rescale",
            [QUANTIZED],
            "1xi8",
            arrays(**RESCALE, input_zp="200 : i32", output_zp="-5 : i32", double_round="true"),
        ),
        [(250 - 200) // 2 - 5],
    ),
    (
        one_op(
            "resize",
            [old_const([[[[0.0], [2.0]]]], "1x1x2x1xf32")],
            "1x1x3x1xf32",
            arrays(scale=[1, 1, 2, 1], offset=[0, 0], border=[0, 0], mode='"BILINEAR"'),
        ),
        [0, 1, 2],
    ),
    (
        """func.func @main() -> tensor<i32> {
          tosa.variable @v = dense<1> : tensor<i32>
          %c = "tosa.const"() <{value = dense<false> : tensor<i1>}> : () -> tensor<i1>
          %one = tosa.variable.read @v : tensor<i32>
          %r = tosa.cond_if %c -> (tensor<i32>) { tosa.yield %one : tensor<i32> } else {
            %two = tosa.add %one, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
            tosa.yield %two : tensor<i32>
          }
          tosa.variable.write @v, %r : tensor<i32>
          %after = tosa.variable.read @v : tensor<i32>
          return %after : tensor<i32>
        }""",
        [2],
    ),
]
EARLY_2025 = [
    (one_op("clamp", [old_const("0x7FC00000", "1xf32")], "1xf32", f'{{{BOUNDS}, nan_mode = "IGNORE"}}'), [-1.5]),
    (one_op("reshape", [MATRIX, shape(4).replace("values", "value")], "4xi32"), [1, 2, 3, 4]),
    (one_op("pad", [PAIR, shape(1, 0).replace("values", "value"), old_const(9, "i32")], "3xi32"), [9, 1, 2]),
    (one_op("mul", [PAIR, PAIR], "2xi32"), [1, 4]),
    (one_op("negate", [old_const(4, "1xi8")], "1xi8", "{input1_zp = 1 : i32, output_zp = 10 : i32}"), [7]),
    (one_op("conv2d", [IMAGE, FILTER, BIAS], "1x1x1x1xi32", arrays(**WINDOW, acc_type="i32")), [2 * 4 * 7 + 100]),
    (
        one_op(
            "rescale",
            [PAIR, old_const(2**30, "1xi32"), old_const(29, "1xi8")],
            "2xi8",
            arrays(scale32="true", per_channel="false", output_zp="1 : i32", rounding_mode='"SINGLE_ROUND"'),
        ),
        [3, 5],
    ),
]


def split(modules, generic):
    return "// -----\n".join(irlens.to_text(module, generic=generic) for module in modules)


@pytest.mark.parametrize(("text", "expected"), LLVM_19 + EARLY_2025)
def test_an_old_spelling_keeps_its_meaning(run, text, expected):
    module = irlens.parse(text)
    assert irlens.verify(module) == []
    assert_array_equal(run(module)[0].ravel(), expected)


def test_llvm_19s_own_generic_form_means_the_same(run):
    texts = "\n// -----\n".join(text for text, _ in LLVM_19)
    printed = outside.opt("mlir-opt-19", texts, "--split-input-file", "--mlir-print-op-generic")
    for chunk, (_, expected) in enumerate(LLVM_19):
        assert_array_equal(run(irlens.parse(printed, chunk=chunk))[0].ravel(), expected)


@pytest.mark.parametrize("generic", [False, True])
def test_llvm_22_accepts_what_is_printed_and_keeps_its_meaning(run, generic):
    cases = LLVM_19[:-1] + EARLY_2025  # it has variables only at the top of a module
    printed = outside.opt(
        "mlir-opt-22", split([irlens.parse(text) for text, _ in cases], generic), "--split-input-file"
    )
    for text, (_, expected) in zip(printed.split("// -----"), cases, strict=True):
        assert_array_equal(run(text)[0].ravel(), expected)


def test_llvm_24s_keywords_mean_the_same_for_every_op(run):
    paths = sorted(outside.corpus("run/tosa").glob("*.mlir"))
    one_of_each = {frozenset(names_in(module := irlens.load(path))): (path, module) for path in paths}.values()
    printed = outside.opt("iree-opt", split([module for _, module in one_of_each], True), "--split-input-file")
    assert "axis(" in printed
    for text, (path, module) in zip(printed.split("// -----"), one_of_each, strict=True):
        inputs = outside.recorded(path.with_suffix(".npz"), "arg")
        assert all(map(same_bits, run(text, *inputs), run(module, *inputs))), path.name


def test_a_mode_is_printed_as_llvm_22_spells_it():
    text = one_op("maximum", ["2xf32", "2xf32"], "2xf32", '{nan_mode = "IGNORE"}')
    assert "{nan_mode = IGNORE}" in irlens.to_text(irlens.parse(text))
    assert "nan_mode = #tosa.nan_mode<IGNORE>" in irlens.to_text(irlens.parse(text), generic=True)


def test_an_upgraded_op_points_to_the_line_that_it_was_read_from():
    module = irlens.parse(one_op("reshape", ["6xf32"], "4xf32", arrays(new_shape=[4])))
    assert [diagnostic.line for diagnostic in irlens.verify(module)] == [2]


@pytest.mark.parametrize(
    "text",
    [
        one_op("reshape", ["4xf32"], "4xf32"),
        one_op("transpose", ["2x2xf32", "2xi32"], "2x2xf32"),
        one_op("clamp", ["2xf32"], "2xf32", "{min_int = 0 : i64, max_int = 1 : i64}"),
        one_op("fully_connected", ["2xf32", const(1.0, "2xf32")], "2xf32"),
        one_op("negate", ["2xi8"], "2xi8", "{quantization_info = 3}"),
    ],
)
def test_what_cannot_be_upgraded_loads_and_is_invalid(text):
    assert len(irlens.verify(irlens.parse(text))) == 1
