"""The products of quantized models, with the parameters per row, column and channel that the standard's cases lack."""

import numpy as np
import pytest

import irlens
from support.onnx_models import assert_matches, by_runtime, every_form, model


def unsigned(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(("rows", "columns"), [((), ()), ((1,), (1,)), ((3,), (5,)), ((2, 3, 1), (1, 5))])
def test_zero_points_are_per_row_and_per_column(run, rows, columns):
    types = [f"uint8{list(shape) if shape else ''}" for shape in (rows, columns)]
    proto = model(
        f"(uint8[n, 3, 4] a, uint8[4, 5] b, {types[0]} p, {types[1]} q) => (y) {{ y = MatMulInteger(a, b, p, q) }}"
    )
    a, b, p, q = unsigned(2, 3, 4), unsigned(4, 5), unsigned(*rows), unsigned(*columns)
    expected = (a.astype(np.int32) - (p[:, None] if p.ndim == 1 else p)) @ (b.astype(np.int32) - q)
    for module in every_form(proto):
        assert_matches(run(module, a, b, p, q), [expected])


def test_a_total_wraps_in_32_bits(run):
    module = irlens.load(model("(uint8[n] a) => (y) { y = MatMulInteger(a, a) }"))
    assert run(module, np.full(40_000, 255, np.uint8))[0] == 40_000 * 255**2 - 2**32


def test_padding_stands_for_the_zero_point(run):
    node = "y = ConvInteger<group = 2, pads = [1, 2]>(x, w, p, q)"
    proto = model(f"(uint8[1, 2, n] x, uint8[2, 1, 3] w, uint8 p, uint8[2] q) => (y) {{ {node} }}")
    x, w, p, q = unsigned(1, 2, 4), unsigned(2, 1, 3), np.uint8(100), unsigned(2)
    rows = [np.correlate(np.pad(x[0, n].astype(int) - 100, (1, 2)), w[n, 0].astype(int) - q[n]) for n in range(2)]
    for module in every_form(proto):
        assert_matches(run(module, x, w, p, q), [np.array([rows], np.int32)])


SCALES = """<float xs = {0.02}, uint8 xz = {120}, float[4] ws = {0.01, 0.02, 0.005, 0.03},
    uint8[4] wz = {128, 128, 128, 128}, float ys = {0.05}, uint8 yz = {100}, int32[4] bias = {-900, 0, 4000, 77}>"""


@pytest.mark.parametrize(
    ("node", "weights"),
    [
        (
            "QLinearConv<group = 2, strides = [2, 1], pads = [1, 1, 1, 1]>(x, xs, xz, w, ws, wz, ys, yz, bias)",
            (4, 2, 3, 3),
        ),
        ("QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz)", (6, 4)),
    ],
)
def test_each_output_channel_has_its_scale(run, node, weights):
    proto = model(f"(uint8[n, 4, h, 6] x, uint8{list(weights)} w) => (y) {SCALES} {{ y = {node} }}")
    inputs = unsigned(2, 4, 5, 6), unsigned(*weights)
    for module in every_form(proto):
        assert_matches(run(module, *inputs), by_runtime(proto, *inputs))


@pytest.mark.parametrize(
    ("node", "complaint"),
    [
        ("MatMulInteger(a, b, three)", "does not broadcast"),
        ("MatMulInteger(a, a)", "cannot multiply"),
        ("ConvInteger(x, x, three)", "one element"),
        ('ConvInteger(x, x, "", three)', "each output channel"),
    ],
)
def test_parameters_that_do_not_fit_are_named(node, complaint):
    inputs = "uint8[2, 4] a, uint8[4, 5] b, uint8[2, 2, 2] x, uint8[3] three"
    (diagnostic,) = irlens.verify(irlens.load(model(f"({inputs}) => (y) {{ y = {node} }}")))
    assert complaint in str(diagnostic)
