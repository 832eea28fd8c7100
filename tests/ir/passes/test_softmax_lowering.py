"""Softmax, every way that it is lowered. Expected values are SciPy's, in f64."""

import numpy as np
import pytest
import scipy.special

import irlens
from irlens.ir.numerics import FORMATS
from support.outside import opt

TYPES = ["f64", "f32", "f16", "bf16", "f8E4M3FN", "f8E5M2"]
STABLE = ["decompose-onnx", "convert-onnx-to-stablehlo"]
DIRECT = ["convert-onnx-to-stablehlo"]


def onnx_softmax(type, axis):
    return irlens.parse(f"""
        func.func @main(%x: {type}) -> {type} {{
          %y = "onnx.Softmax"(%x) {{axis = {axis} : si64}} : ({type}) -> {type}
          return %y : {type}
        }}""")


def linalg_softmax(type, axis):
    return irlens.parse(f"""
        func.func @main(%x: {type}) -> {type} {{
          %y = linalg.softmax dimension({axis % 3}) ins(%x : {type}) outs(%x : {type}) -> {type}
          return %y : {type}
        }}""")


def computing_ops(module):
    return [
        op.name
        for op in module.walk()
        if "constant" not in op.name.lower() and not op.name.endswith(("return", "func"))
    ]


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("shape", ["2x3x4", "?x3x?"])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(
    ("make", "passes"), [(onnx_softmax, STABLE), (onnx_softmax, DIRECT), (linalg_softmax, ["decompose-softmax"])]
)
def test_every_step_is_a_softmax(run, element, shape, axis, make, passes):
    x = irlens.quantize(np.random.default_rng(0).uniform(-1, 1, (2, 3, 4)), element)
    for step in irlens.pipeline(make(f"tensor<{shape}x{element}>", axis), [*passes, "canonicalize", "cse"]):
        assert irlens.verify(step.module) == []
        (y,) = run(irlens.parse(irlens.to_text(step.module)), x)
        assert y.dtype == FORMATS[element].dtype
        np.testing.assert_allclose(y.astype(float), scipy.special.softmax(x, axis), rtol=4 * FORMATS[element].epsilon)


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("level", [-448, 448])
@pytest.mark.parametrize(("make", "passes"), [(onnx_softmax, STABLE), (linalg_softmax, ["decompose-softmax"])])
def test_stable_forms_start_their_maximum_below_every_value(run, element, level, make, passes):
    lowered = irlens.pipeline(make(f"tensor<1x1x4x{element}>", -1), passes)[-1].module
    assert run(lowered, np.full((1, 1, 4), level))[0].astype(float).tolist() == [[[0.25] * 4]]


def test_the_direct_form_overflows(run):
    timeline = irlens.pipeline(onnx_softmax("tensor<1x2xf16>", -1), STABLE)
    assert run(timeline[-1].module, [[12, 12]])[0].tolist() == [[0.5, 0.5]]
    assert np.isnan(run(timeline.toggle("decompose-onnx")[-1].module, [[12, 12]])[0]).all()


def test_decompose_onnx_gives_five_ops():
    module = irlens.pipeline(onnx_softmax("tensor<2x3xf32>", -1), ["decompose-onnx"])[-1].module
    assert computing_ops(module) == [f"onnx.{name}" for name in ("ReduceMax", "Sub", "Exp", "ReduceSum", "Div")]


def test_the_direct_form_subtracts_no_maximum():
    module = irlens.pipeline(onnx_softmax("tensor<2x3xf32>", -1), DIRECT)[-1].module
    names = ("exponential", "reduce", "add", "broadcast_in_dim", "divide")
    assert computing_ops(module) == [f"stablehlo.{name}" for name in names]


def test_decompose_softmax_gives_four_generics():
    module = irlens.pipeline(linalg_softmax("tensor<2x3x4xf32>", 2), ["decompose-softmax"])[-1].module
    bodies = [[op.name for op in generic.walk()][1:-1] for generic in module.walk() if generic.name == "linalg.generic"]
    assert bodies == [["arith.maxnumf"], ["arith.subf", "math.exp"], ["arith.addf"], ["arith.divf"]]


@pytest.mark.parametrize("type", ["tensor<2x3x4xf16>", "tensor<?x3x?xf8E4M3FN>"])
@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize(
    ("tool", "make", "passes"),
    [
        ("mlir-opt-22", linalg_softmax, []),
        ("mlir-opt-22", linalg_softmax, ["decompose-softmax"]),
        ("iree-opt", onnx_softmax, STABLE),
        ("iree-opt", onnx_softmax, DIRECT),
    ],
)
def test_real_mlir_accepts_the_result_and_we_read_its_printing(type, generic, tool, make, passes):
    module = irlens.pipeline(make(type, 1), passes)[-1].module
    printed = opt(tool, irlens.to_text(module, generic=generic))
    assert computing_ops(irlens.parse(printed)) == computing_ops(module)
