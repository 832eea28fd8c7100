import itertools

import pytest

import irlens
from support.tosa import EXTENSIONS, arrays, const, one_op, shape, zero

FP8 = "f8E4M3FN"
POOL = {"kernel": [2, 2], "stride": [1, 1], "pad": [0] * 4}


def convolution(element=FP8, acc_type="f16", result="f16", *, weight=None, bias=None, zero_point=None, **window):
    weight = weight or f"4x3x3x2x{element}"
    zero_points = [zero_point or zero(element), zero(weight.rpartition("x")[2])]
    attributes = arrays(**{"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "acc_type": acc_type, **window})
    operands = [f"1x6x6x2x{element}", weight, bias or f"4x{result}", *zero_points]
    return one_op("conv2d", operands, f"1x?x?x4x{result}" if window else f"1x4x4x4x{result}", attributes)


def rescale(source="i32", mode="SINGLE_ROUND", zero_point=0, unsigned="false"):
    operands = [f"4x{source}", const(1, "1xi32"), const(9, "1xi8"), const(zero_point, f"1x{source}"), zero("i8")]
    flags = f"scale32(true) rounding_mode<{mode}> per_channel(false) input_unsigned({unsigned})"
    return one_op("rescale", operands, "4xi8", f"{flags} output_unsigned({unsigned})")


def matmul(b="1x3x4xf32", result="1x2x4xf32"):
    return one_op("matmul", ["1x2x3xf32", b, zero("f32"), zero("f32")], result)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (convolution(weight="4x3x3x2xf8E5M2"), "f8E5M2, but they must agree"),
        (convolution(bias="4xf32"), "f16, but they must agree"),
        (convolution(bias="3xf16"), "bias's length"),
        (convolution(weight=f"4x3x3x5x{FP8}"), "channels must agree, but they are 2 and 5"),
        (convolution(acc_type=FP8), "acc_type must be"),
        (convolution(zero_point=const(1.0, f"1x{FP8}")), "must be 0"),
        (convolution(stride=[2, 2]), "the stride 2 must divide"),
        (convolution(stride=[0, 1]), "stride must be at least 1"),
        (convolution(dilation=[9, 1]), "does not fit"),
        (convolution(pad=[0, 0]), "pad must have 4 values"),
        (matmul(b="1x5x4xf32"), "columns and the second's rows"),
        (matmul(result="1x2x5xf32"), "1x2x4xf32"),
        (one_op("max_pool2d", ["1x4x4x1xf32"], "1x5x3x1xf32", arrays(**POOL | {"pad": [2, 0, 0, 0]})), "less than"),
        (one_op("add", ["2x3xf32", "3xf32"], "2x3xf32"), "same rank"),
        (one_op("add", ["2xf32", "3xf32"], "3xf32"), "do not broadcast"),
        (one_op("add", ["0xf32", "0xf32"], "0xf32"), "no empty tensors"),
        (one_op("abs", ["1xcomplex<f32>"], "1xcomplex<f32>"), "no complex"),
        (one_op("mul", ["2xf32", "2xf32", const(1, "1xi8")], "2xf32"), "shift must be 0"),
        (one_op("clamp", ["2xf32"], "2xf32", "min_val(2.0 : f32) max_val(1.0 : f32)"), "above max_val"),
        (one_op("clamp", ["2xf32"], "2xf32", "min_val(0x7FC00000 : f32) max_val(1.0 : f32)"), "cannot be NaN"),
        (one_op("clamp", ["2xf16"], "2xf16", "min_val(0.0 : f32) max_val(1.0 : f32)"), "must be of type f16"),
        (one_op("maximum", ["2xf32", "2xf32"], "2xf32", '{nan_mode = "SKIP"}'), "one of PROPAGATE, IGNORE"),
        (one_op("slice", ["4xf32", shape(3), shape(2)], "2xf32"), "cannot take 2 elements"),
        (one_op("reshape", ["6xf32", shape(-1, 4)], "?x4xf32"), "cannot reshape"),
        (one_op("reshape", [f"6x{FP8}", shape(6)], "6xf8E5M2"), FP8),
        (one_op("pad", ["2xf32", shape(1), zero("f32")], "3xf32"), "two values for each"),
        (one_op("transpose", ["2x2xf32"], "2x2xf32", "perms([0, 0])"), "not a permutation"),
        (one_op("concat", ["2x2xf32", "2x3xf32"], "4x2xf32", "axis(0)"), "differ in dimension 1"),
        (one_op("table", ["4xi8", const(0, "100xi8")], "4xi8"), "256 entries"),
        (one_op("gather", ["1x2x1xf32", "1x1xi8"], "1x1x1xf32"), "must hold i32 or i64"),
        (one_op("rfft2d", ["1x2x2xi32"], "1x2x2xi32"), "must hold floats"),
        (rescale(zero_point=3), "zero point of i32 must be 0"),
    ],
)
def test_verify_names_the_fault(text, complaint):
    (diagnostic,) = irlens.verify(irlens.parse(text))
    assert complaint in diagnostic.message


def test_ranks_that_differ_still_broadcast_in_a_run(run):
    text = one_op("add", [const(1, "2x2xi32"), const([1, 2], "2xi32")], "2x2xi32")
    assert run(text)[0].tolist() == [[2, 3], [2, 3]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (convolution(acc_type="f32"), 'accumulator type for f8 tensor is not f16, but f32; version="1.1" allows it'),
        (convolution(result="bf16"), "its result cannot be bf16; TOSA 1.0 allows f16"),
        (one_op("cast", [f"2x{FP8}"], "2xi8"), "TOSA 1.0 allows f16, bf16 or f32"),
        (one_op("add", [f"2x{FP8}"] * 2, f"2x{FP8}"), "TOSA 1.0 allows i32, f16, bf16 or f32"),
        (one_op("abs", ["?xf32"], "?xf32"), "static shape"),
        (one_op("abs", ["1x1x1x1x1x1x1xf32"], "1x1x1x1x1x1x1xf32"), "at most 6"),
        (one_op("abs", ["1073741824xf32"], "1073741824xf32"), "bytes"),
        (one_op("max_pool2d", ["1x1x9000x1xf32"], "1x1x1x1xf32", arrays(**POOL | {"kernel": [1, 9000]})), "8192"),
        (one_op("table", ["4xi8", "256xi8"], "4xi8"), "table must be a constant"),
        (one_op("mul", ["2xi8", "2xi8", const(1, "1xi8")], "2xi32"), "at most 0"),
        (one_op("dim", ["2xf32"], "!tosa.shape<1>", "axis(0)"), "TOSA 1.0 does not have this op"),
        (rescale(mode="INEXACT_ROUND"), "needs the extension inexactround"),
        (rescale("i8", unsigned="true"), "only one of its input and output"),
        (
            one_op(
                "resize", ["1x1x1x1xi8", shape(1, 16, 1, 1), shape(0, 0), shape(0, 0)], "1x1x1x1xi32", "mode<BILINEAR>"
            ),
            "shrink",
        ),
        (one_op("scatter", ["1x2x1xi8", const(0, "1x2xi32"), "1x2x1xi8"], "1x2x1xi8"), "repeats"),
        ("func.func @main() { %0 = arith.constant 1 : i32 \n return }", "not an operator of TOSA"),
    ],
)
def test_validate_names_the_fault_in_a_valid_program(text, complaint):
    module = irlens.parse(text)
    assert irlens.verify(module) == []
    (diagnostic,) = irlens.validate(module, EXTENSIONS)
    assert complaint in diagnostic.message


def test_46_casts_are_legal_and_fp8_has_only_floats_on_its_other_side():
    fp8, floats = {FP8, "f8E5M2"}, {"f16", "bf16", "f32"}
    pairs = itertools.product([*fp8, *floats, "i1", "i8", "i16", "i32"], repeat=2)
    modules = {(a, b): irlens.parse(one_op("cast", [f"2x{a}"], f"2x{b}")) for a, b in pairs}
    legal = {pair for pair, module in modules.items() if not irlens.validate(module, EXTENSIONS)}
    assert len(legal) == 46
    assert {pair for pair in legal if fp8 & {*pair}} == {
        *itertools.product(fp8, floats),
        *itertools.product(floats, fp8),
    }


def test_a_type_needs_its_extension_and_the_draft_allows_an_f32_accumulator():
    module = irlens.parse(convolution(acc_type="f32"))
    assert irlens.validate(module, ["fp8e4m3"], version="1.1") == []
    assert "needs the extension fp8e4m3" in irlens.validate(module, ["fp8e5m2"], version="1.1")[-1].message


def test_validate_reports_invalid_ops_too():
    (diagnostic,) = irlens.validate(irlens.parse(matmul(b="1x5x4xf32")))
    assert diagnostic.op.name == "tosa.matmul"


def test_control_flow_needs_its_extension_and_its_own_inputs():
    module = irlens.parse("""func.func @main(%c: tensor<i1>) {
      %r = tosa.cond_if %c : tensor<i1> -> tensor<i1> { tosa.yield %c : tensor<i1> } else { tosa.yield %c : tensor<i1> }
      return
    }""")
    assert irlens.validate(module)[0].message == "it needs the extension controlflow"
    assert "use %c from outside" in irlens.validate(module, ["controlflow"])[0].message


def test_a_mistyped_extension_or_version_is_an_error():
    module = irlens.parse(matmul())
    with pytest.raises(irlens.Error, match="did you mean 'fp8e4m3'"):
        irlens.validate(module, ["fp8e4m"])
    with pytest.raises(irlens.Error, match="TOSA version"):
        irlens.validate(module, version="2")


def test_the_pass_carries_the_diagnostics_and_changes_nothing():
    module = irlens.parse(convolution(acc_type="f32"))
    passes = ["validate-target{extensions=bf16,fp8e4m3}", "validate-target{extensions=fp8e4m3 version=1.1}"]
    _, strict, draft = irlens.pipeline(module, passes)
    assert [each.op.name for each in strict.diagnostics] == ["tosa.conv2d"]
    assert (list(draft.diagnostics), draft.module) == ([], module)
