"""Ops that jax does not emit, or that XLA on a CPU does not run as specified."""

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import irlens
from support import outside
from support.hlo_text import function, one_op

RANDOM = np.random.default_rng(1)
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
MATMUL = "dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>"


@pytest.fixture(autouse=True)
def _same_draws_in_any_order():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def i32(*values):
    return np.array(values, np.int32)


def f32(*values):
    return np.array(values, np.float32)


CASES = {
    "broadcast": ("<2xf32> -> <3x2xf32>", "broadcast_sizes = [3]!", [f32(1, 2)], [[1, 2]] * 3),
    "dot": ("<3xf32> <3x4xf32> -> <4xf32>", "", [f32(1, 2, 3), X[0]], f32(1, 2, 3) @ X[0]),
    "einsum": (
        "<2x3x4xf32> <4x3xf32> -> <2x3x3xf32>",
        'einsum_config = "...a,ab->...b"',
        [X, X[1].T],
        X @ X[1].T,
    ),
    "unary_einsum": ("<2x3x2xf32> -> <3xf32>", 'einsum_config = "aba"', [X[..., :2]], X[0, :, 0] + X[1, :, 1]),
    "torch_index_select": (
        "<2x3x4xf32> <2x2xi32> -> <2x3x2xf32>",
        "dim = 2, batch_dims = 1",
        [X, i32([3, 0], [1, 1])],
        [X[0][:, [3, 0]], X[1][:, [1, 1]]],
    ),
    "real_dynamic_slice": ("<?xf32> <1xi32> <1xi32> <1xi32> -> <?xf32>", "", [X[0, 0], i32(1), i32(4), i32(2)], [1, 3]),
    "dynamic_pad": (
        "<2xf32> <f32> <1xi32> <1xi32> <1xi32> -> <?xf32>",
        "",
        [f32(1, 2), np.float32(9), i32(-1), i32(1), i32(2)],
        [9, 9, 2, 9],
    ),
    "dynamic_iota": ("<2xi32> -> <?x?xc64>", "iota_dimension = 1", [i32(2, 3)], [[0, 1, 2]] * 2),
    "dynamic_gather": (
        "<4xf32> <2xui64> <1xi32> -> <2x?xf32>",
        "dimension_numbers = #stablehlo.gather<offset_dims = [1], start_index_map = [0], index_vector_dim = 1>",
        [X[0, 0], np.array([2**64 - 1, 1], np.uint64), i32(2)],
        [[2, 3], [1, 2]],
    ),
    "dynamic_conv": (
        "<1x3x1xf32> <2x1x1xf32> <1x2xi32> -> <1x?x1xf32>",
        "dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, window_reversal = array<i1: true>,"
        " feature_group_count = 1, batch_group_count = 1",
        [f32(1, 2, 3).reshape(1, 3, 1), f32(1, 10).reshape(2, 1, 1), i32([1, 1])],
        np.convolve([1, 2, 3], [1, 10]).reshape(1, 4, 1),
    ),
    "set_dimension_size": ("<4xf32> <i32> -> <?xf32>", "dimension = 0", [X[0, 0], np.int32(2)], [0, 1]),
    "cholesky": ("<2x2xf32> -> <2x2xf32>", "lower = false", [f32([4, 2], [np.nan, 10])], [[2, 1], [0, 3]]),
    "cbrt": ("<c64> -> <c64>", "", [np.complex64(8j)], 3**0.5 + 1j),
    "bitcast_convert": ("<2x4xui2> -> <2xi8>", "", [np.array([[1, 2, 3, 0], [3] * 4], ml_dtypes.uint2)], [57, -1]),
    "compare": (
        "<4xf32> <4xf32> -> <4xi1>",
        "comparison_direction = #stablehlo<comparison_direction LT>,"
        " compare_type = #stablehlo<comparison_type TOTALORDER>",
        [f32(-0.0, np.inf, -np.nan, np.nan), f32(0.0, np.nan, -np.inf, np.nan)],
        [True, True, True, False],
    ),
    "uniform_quantize": (
        "<5xf32> -> <5xq(i8:f32, 0.5:10)>",
        "",
        [f32(1, 0.25, 0.75, 99, -99)],
        [12, 10, 12, 127, -128],
    ),
    "uniform_dequantize": (
        "<2x2xq(u8:f32:0, {0.5:10,2.0:1})> -> <2x2xf32>",
        "",
        [np.array([[0, 11], [0, 255]], np.uint8)],
        [[-5, 0.5], [-2, 508]],
    ),
    "multiply": (
        "<2xq(i8:f32, 0.5:1)> <2xq(i8:f32, 2.0)> -> <2xq(i8:f32, 0.25:-3)>",
        "",
        [np.array([4, 100], np.int8), np.array([2, 2], np.int8)],
        [1.5 * 4 / 0.25 - 3, 127],
    ),
    "dot_general": (
        "<1x2xf32> <2x2xq(i8:f32:1, {0.5,4.0})> -> <1x2xf32>",
        MATMUL,
        [f32([1, 10]), np.array([[1, 2], [3, 4]], np.int8)],
        [[15.5, 168]],
    ),
    "chlo.broadcast_subtract": (
        "<2xf32> <2x3xf32> -> <2x3xf32>",
        "broadcast_dimensions = [0]!",
        [f32(1, 2), X[..., 0]],
        f32([1], [2]) - X[..., 0],
    ),
    "chlo.broadcast_compare": (
        "<2x1xi32> <2xi32> -> <2x2xi1>",
        "comparison_direction = #chlo<comparison_direction GE>",
        [i32([1], [5]), i32(1, 6)],
        [[True, False], [True, False]],
    ),
    "chlo.broadcast_select": (
        "<2x1xi1> <f32> <2xf32> -> <2x2xf32>",
        "",
        [np.array([[True], [False]]), np.float32(7), f32(1, 2)],
        [[7, 7], [1, 2]],
    ),
    "chlo.constant_like": ("<?xi32> -> <?xf32>", "value = 2.5 : f32", [i32(0, 0)], [2.5, 2.5]),
    "chlo.is_neg_inf": ("<3xf32> -> <3xi1>", "", [f32(np.inf, -np.inf, np.nan)], [False, True, False]),
    "chlo.polygamma": (
        "<3xf32> <3xf32> -> <3xf32>",
        "",
        [f32(0, 1, 0.5), f32(1, 1, 1)],
        [-np.euler_gamma, np.pi**2 / 6, np.nan],
    ),
    "custom_call": ("<2xf32> -> <2xf32>", 'call_target_name = "mhlo.erf"', [f32(1, -2)], scipy.special.erf([1, -2])),
}


@pytest.mark.parametrize("name", CASES)
def test_an_op_computes_what_its_specification_says(run, name):
    signature, attributes, inputs, expected = CASES[name]
    module = one_op(name, signature, attributes)
    for variant in (module, irlens.to_text(module)):
        (result,) = run(variant, *inputs)
        assert result.shape == np.shape(expected)
        np.testing.assert_allclose(result, expected, rtol=2e-7)


def test_real_mlir_reads_what_is_printed():
    modules = [one_op(name, signature, attributes) for name, (signature, attributes, *_) in CASES.items()]
    modules.append(irlens.parse(SCAN))
    texts = ("// -----\n".join(irlens.to_text(module, generic) for module in modules) for generic in (False, True))
    custom, generic = (outside.opt("iree-opt", text, "--split-input-file") for text in texts)
    assert custom == generic
    for text in custom.split("// -----"):
        assert irlens.verify(irlens.parse(text)) == []


def test_the_asin_kernel_gives_the_arcsine(run):
    z = np.array([0.3 + 0.4j, -2 + 1j, 5 + 0.01j])
    (w,) = run(one_op("chlo._asin_acos_kernel", "<3xc128> -> <3xc128>"), z)
    np.testing.assert_allclose(np.arctan2(z.real, w.real) + 1j * w.imag, np.arcsin(z), rtol=1e-12)


SCAN = function(
    ["<2x3xf32>", "<2xf32>"],
    """%r0, %r1 = chlo.scan(%a) inits (%b) dimension=1 attributes {is_reverse = true} {
    ^bb0(%x: <2xf32>, %total: <2xf32>):
        %next = stablehlo.add %x, %total : <2xf32>
        stablehlo.return %total, %next : <2xf32>, <2xf32>
    } : (<2x3xf32>, <2xf32>) -> (<2x3xf32>, <2xf32>)""",
    ["<2x3xf32>", "<2xf32>"],
)


def test_scan_keeps_each_step_and_the_last_carry(run):
    outputs, totals = run(SCAN, f32([1, 2, 3], [4, 5, 6]), f32(10, 20))
    assert (outputs.tolist(), totals.tolist()) == ([[15, 13, 10], [31, 26, 20]], [16, 35])
    (problem,) = irlens.verify(irlens.parse(SCAN.replace("dimension=1", "dimension=2")))
    assert "dimension 2 must lie in [0, 2)" in problem.message


def test_next_after_has_no_error_against_its_reference(backend):
    module, x = one_op("chlo.next_after", "<2xf16> <2xf16> -> <2xf16>"), np.array([1, np.inf], np.float16)
    assert irlens.analyze(module, x, -x, backend=backend)["%r"].reference.tolist() == [1 - 2**-11, 65504]


def dot_with(size, precision, accumulator, passes=1):
    algorithm = (
        f"lhs_precision_type = {precision}, rhs_precision_type = {precision}, accumulation_type = {accumulator},"
        f" lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = {passes},"
        " allow_imprecise_accumulation = false"
    )
    signature = f"<1x{size}xf32> <{size}x1xf32> -> <1x1xf32>"
    return one_op("dot_general", signature, f"{MATMUL}, algorithm = #stablehlo.dot_algorithm<{algorithm}>")


@pytest.mark.parametrize(
    ("precision", "passes", "expected"),
    [("bf16", 1, 1), ("tf32", 1, 1 + 2**-8 + 2**-18), ("bf16", 3, 1 + 2**-8), ("bf16", 6, 1 + 2**-8 + 2**-18)],
)
def test_an_algorithm_multiplies_pieces_of_its_precision(run, precision, passes, expected):
    x = f32([1 + 2**-9])
    assert run(dot_with(1, precision, "f32", passes), x, x)[0].item() == expected
    assert run(dot_with(1, precision, "f32", passes), f32([np.inf]), f32([1]))[0].item() == np.inf


def test_an_algorithm_adds_in_its_accumulator(run):
    ones, module = np.ones((1, 300), np.float32), dot_with(300, "bf16", "bf16")
    assert run(module, ones, ones.T)[0].item() == 256
    assert run(module, ones, ones.T, numerics=irlens.Numerics(accumulate="wide"))[0].item() == 300


def test_batch_norm_and_its_gradient(run):
    x, gradient = RANDOM.standard_normal((2, 4, 3, 2))
    scale, offset = RANDOM.standard_normal((2, 3))
    whole, each, attributes = "<4x3x2xf64>", "<3xf64>", "epsilon = 0.25 : f32, feature_index = 1"

    def normalize(x, scale, offset):
        mean, variance = x.mean((0, 2), keepdims=True), x.var((0, 2), keepdims=True)
        return (x - mean) / np.sqrt(variance + 0.25) * scale[:, None] + offset[:, None]

    training = one_op("batch_norm_training", f"{whole} {each} {each} -> {whole} {each} {each}", attributes)
    output, mean, variance = run(training, x, scale, offset)
    np.testing.assert_allclose(output, normalize(x, scale, offset))
    inference = one_op("batch_norm_inference", f"{whole} {each} {each} {each} {each} -> {whole}", attributes)
    np.testing.assert_allclose(run(inference, x, scale, offset, mean, variance)[0], output)

    backward = one_op("batch_norm_grad", f"{whole} {each} {each} {each} {whole} -> {whole} {each} {each}", attributes)
    for place, derivative in enumerate(run(backward, x, scale, mean, variance, gradient)):
        step = RANDOM.standard_normal(derivative.shape) * 1e-6
        ahead, behind = (
            [v + sign * step if i == place else v for i, v in enumerate((x, scale, offset))] for sign in (1, -1)
        )
        change = ((normalize(*ahead) - normalize(*behind)) * gradient).sum() / 2
        assert (derivative * step).sum() == pytest.approx(change, rel=1e-5)


def rng(element, distribution):
    signature = f"<{element}> <{element}> <1xi32> -> <?x{element}>"
    return one_op("rng", signature, f"rng_distribution = #stablehlo<rng_distribution {distribution}>")


def test_rng_follows_its_distribution_and_the_seed(run):
    (normal,) = run(rng("f32", "NORMAL"), np.float32(5), np.float32(2), i32(4000))
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.15)
    narrow = [ml_dtypes.bfloat16(1), ml_dtypes.bfloat16(2), i32(4000)]
    (uniform,) = run(rng("bf16", "UNIFORM"), *narrow)
    assert (uniform.min(), uniform.max()) == (1, 2 - 2**-7)
    assert np.array_equal(run(rng("bf16", "UNIFORM"), *narrow)[0], uniform)
    assert not np.array_equal(run(rng("bf16", "UNIFORM"), *narrow, numerics=irlens.Numerics(seed=1))[0], uniform)
    assert set(run(rng("i8", "UNIFORM"), np.int8(-1), np.int8(2), i32(99))[0]) == {-1, 0, 1}


@pytest.mark.parametrize(
    ("name", "inputs", "words"),
    [
        ("real_dynamic_slice", [X[0, 0], i32(1), i32(9), i32(1)], "must be a range within axis 0"),
        ("dynamic_pad", [f32(1, 2), np.float32(0), i32(-5), i32(0), i32(0)], "must leave no negative size"),
        ("dynamic_iota", [i32(2, -1)], "negative size"),
        ("dynamic_iota", [i32(2**30, 2**30)], "tensor_bytes"),
        ("dynamic_gather", [X[0, 0], np.zeros(2, np.uint64), i32(5)], "must fit in the shape"),
        ("set_dimension_size", [X[0, 0], np.int32(5)], "the bound, 4"),
    ],
)
def test_sizes_that_are_values_are_checked_when_run(run, name, inputs, words):
    with pytest.raises(irlens.Error, match=words):
        run(one_op(name, *CASES[name][:2]), *inputs)


def test_the_shape_dialect(run):
    body = """
        %one = shape.const_size 1
        %axis = shape.size_to_index %one : !shape.size
        %s = shape.shape_of %a : <?x?xf32> -> <2xindex>
        %count = shape.num_elements %s : <2xindex> -> index
        %rank = shape.rank %s : <2xindex> -> index
        %width = shape.dim %a, %axis : <?x?xf32>, index -> index
        %height = shape.div %count, %width : index, index -> index
        %sum = shape.add %height, %rank : index, index -> index
        %product = shape.mul %sum, %width : index, index -> index
        %extents = shape.from_extents %product, %one : index, !shape.size
        %column = shape.to_extent_tensor %extents : !shape.shape -> <2xindex>
        %other = shape.const_shape [2, 1, 7] : <3xindex>
        %r = shape.broadcast %column, %other : <2xindex>, <3xindex> -> <3xindex>"""
    module = irlens.parse(function(["<?x?xf32>"], body, ["<3xindex>"]))
    for variant in (module, irlens.to_text(module)):
        assert run(variant, X[0])[0].tolist() == [2, (3 + 2) * 4, 7]
