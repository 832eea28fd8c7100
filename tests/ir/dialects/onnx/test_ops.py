"""What the standard's cases leave out: refusals, narrow floats, and onnx-mlir's own ops."""

import numpy as np
import pytest

import irlens


def program(name, operands, result, attributes=""):
    """`operands` are types for arguments, and lists for constants."""
    types = [each if isinstance(each, str) else f"{len(each)}xi64" for each in operands]
    arguments = ", ".join(f"%{n}: tensor<{each}>" for n, each in enumerate(operands) if isinstance(each, str))
    constants = [
        f"%{n} = onnx.Constant dense<{each}> : tensor<{types[n]}>"
        for n, each in enumerate(operands)
        if not isinstance(each, str)
    ]
    used, signature = ", ".join(f"%{n}" for n in range(len(types))), ", ".join(f"tensor<{each}>" for each in types)
    return irlens.parse(f"""
        func.func @main({arguments}) -> tensor<{result}> {{
          {" ".join(constants)}
          %y = "onnx.{name}"({used}) {{{attributes}}} : ({signature}) -> tensor<{result}>
          return %y : tensor<{result}>
        }}""")


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "complaint"),
    [
        ("Add", ["2xf32", "3xf32"], "", "do not broadcast"),
        ("Add", ["2xf32", "2xf16"], "", "same element type"),
        ("Where", ["2xf32", "2xf32", "2xf32"], "", "booleans"),
        ("Gelu", ["2xf32"], 'approximate = "fast"', "none, tanh"),
        ("MatMul", ["2x3xf32", "4x2xf32"], "", "rows of 3 elements by columns of 4"),
        ("Gemm", ["2x3xf32", "3x2xf32", "3xf32"], "", "does not broadcast"),
        ("Einsum", ["2x3xf32"], 'equation = "ij->k"', "must name axes"),
        ("Einsum", ["2x3xf32"], 'equation = "ii"', "not square"),
        ("Conv", ["1x3x5x5xf32", "2x2x3x3xf32"], "", "take 2 channels, not 3"),
        ("Conv", ["1x2x5x5xf32", "2x2x3x3xf32"], "strides = [0, 1]", "at least 1"),
        ("Conv", ["1x2x5x5xf32", "2x2x3x3xf32"], "group = 0 : si64", "0 groups"),
        ("MaxPoolSingleOut", ["1x2x5x5xf32"], "", "kernel_shape"),
        ("AveragePool", ["1x2x5x5xf32"], "kernel_shape = [2, 2], pads = [1]", "needs 4 entries"),
        ("ReduceSum", ["2x3xf32", [1, -1]], "", "repeat"),
        ("LayerNormalization", ["2x3xf32", "2xf32"], "", "does not broadcast"),
        ("Reshape", ["2x3xf32", [4, -1]], "", "cannot reshape"),
        ("Reshape", ["2x3xf32", [-1, -1]], "", "only one"),
        ("Squeeze", ["2x3xf32", [0]], "", "not all 1"),
        ("Transpose", ["2x3xf32"], "perm = [0, 0]", "not a permutation"),
        ("Concat", ["2x3xf32", "3x3xf32"], "axis = 1 : si64", "differ in dimension 0"),
        ("Slice", ["4xf32", [0], [4], [0], [0]], "", "step cannot be 0"),
        ("Pad", ["4xf32", [1]], "", "needs 2 pads"),
        ("Gather", ["4xf32", "2xf32"], "", "integers"),
        ("Resize", ["4xf32"], "", "either 1 scales or 1 sizes"),
        ("DequantizeLinear", ["2x3xi8", "2xf32"], "", "does not fit axis 1"),
    ],
)
def test_the_verifier_names_the_fault(name, operands, attributes, complaint):
    (diagnostic,) = irlens.verify(program(name, operands, "*xf32", attributes))
    assert complaint in diagnostic.message


@pytest.mark.parametrize("index", [4, -5])
def test_an_index_out_of_range_stops_the_run(run, index):
    with pytest.raises(irlens.RunError, match=f"index {index} is outside an axis of 4"):
        run(program("Gather", ["4xf32", "1xi64"], "1xf32"), np.zeros(4), [index])


def test_a_computed_shape_is_checked_when_it_runs(run):
    with pytest.raises(irlens.RunError, match="cannot reshape 4 into"):
        run(program("Reshape", ["4xf32", "1xi64"], "?xf32"), np.zeros(4), [3])
    with pytest.raises(irlens.LimitExceeded):
        run(program("Tile", ["4xf32", "1xi64"], "?xf32"), np.zeros(4), [2**50])


@pytest.mark.parametrize("passes", [[], ["convert-onnx-to-stablehlo"]])
@pytest.mark.parametrize(
    ("target", "saturate", "largest"),
    [("f8E4M3FN", 1, 448), ("f8E4M3FN", 0, np.nan), ("f8E5M2", 1, 57344), ("f8E5M2", 0, np.inf), ("f16", 1, np.inf)],
)
def test_a_cast_saturates_only_to_float8_and_stays_so_when_lowered(run, passes, target, saturate, largest):
    module = program("Cast", ["5xbf16"], f"5x{target}", f"to = {target}, saturate = {saturate} : si64")
    (y,) = run(irlens.pipeline(module, passes)[-1].module, [1e6, -1e6, np.inf, np.nan, 1.5])
    np.testing.assert_array_equal(y.astype(float), [largest, -largest, largest, np.nan, 1.5])


def test_saturation_counts_as_the_casts_own_error(backend):
    analysis = irlens.analyze(program("Cast", ["1xf32"], "1xf8E4M3FN", "to = f8E4M3FN"), [896], backend=backend)
    assert analysis["%y"].own_error == pytest.approx(0.5)


def test_a_fused_op_rounds_once_and_its_decomposition_at_every_step(run):
    module = program("ReduceL2", ["2xf16"], "1xf16")
    assert run(module, [300, 400])[0].tolist() == [500]
    assert run(irlens.pipeline(module, ["decompose-onnx"])[-1].module, [300, 400])[0].tolist() == [np.inf]


def test_sums_follow_the_accumulator_setting(run):
    module, ones = program("MatMul", ["4096xf16", "4096xf16"], "f16"), np.ones(4096)
    assert run(module, ones, ones)[0] == 4096
    assert run(module, ones, ones, numerics=irlens.Numerics(accumulate="narrow"))[0] == 2048


def test_dim_reads_a_dynamic_size(run):
    assert run(program("Dim", ["2x?xf32"], "1xi64", "axis = 1 : si64"), np.zeros((2, 7)))[0].tolist() == [7]
