"""Each numbered constraint refuses an op that breaks only it. In attributes, `[1, 2]!` is `array<i64: 1, 2>`."""

import pytest

import irlens
from support.hlo_text import function, one_op


def record(name, defaults, changes):
    return f"#stablehlo.{name}<{', '.join(f'{key} = {value}' for key, value in (defaults | changes).items())}>"


def dot(label, signature="<2x3x4xf32> <2x4x5xf32> -> <2x3x5xf32>", extra="", **changes):
    defaults = {"lhs_batching": [0], "rhs_batching": [0], "lhs_contracting": [2], "rhs_contracting": [1]}
    numbers = record("dot", {}, {f"{key}_dimensions": value for key, value in (defaults | changes).items()})
    return "dot_general", label, signature, f"dot_dimension_numbers = {numbers}{extra}"


def algorithm(**changes):
    types = {"lhs_precision_type": "bf16", "rhs_precision_type": "bf16", "accumulation_type": "f32"}
    counts = {"lhs_component_count": 1, "rhs_component_count": 1, "num_primitive_operations": 1}
    return ", algorithm = " + record(
        "dot_algorithm", types | counts | {"allow_imprecise_accumulation": "false"}, changes
    )


def precisions(*names):
    return f", precision_config = [{', '.join(f'#stablehlo<precision {name}>' for name in names)}]"


def gather(label, signature="<2x3x4x5xf32> <2x7x1xi32> -> <2x7x4x5xf32>", sizes="1, 1, 4, 5", **changes):
    axes = {"offset_dims": [2, 3], "collapsed_slice_dims": [1], "start_index_map": [1], "index_vector_dim": 2}
    batching = {"operand_batching_dims": [0], "start_indices_batching_dims": [0]}
    return (
        "gather",
        label,
        signature,
        f"dimension_numbers = {record('gather', axes | batching, changes)}, slice_sizes = [{sizes}]!",
    )


def conv(label, signature="<2x5x4xf32> <3x4x6xf32> -> <2x3x6xf32>", extra="", groups=(1, 1), **changes):
    axes = {"input_batch_dimension": 0, "input_spatial_dimensions": [1], "input_feature_dimension": 2}
    axes |= {
        "kernel_spatial_dimensions": [0],
        "kernel_input_feature_dimension": 1,
        "kernel_output_feature_dimension": 2,
    }
    axes |= {"output_batch_dimension": 0, "output_spatial_dimensions": [1], "output_feature_dimension": 2}
    numbers = record("conv", axes, changes).replace("<", "<raw ")
    counts = "feature_group_count = {}, batch_group_count = {}".format(*groups)
    return "convolution", label, signature, f"dimension_numbers = {numbers}, {counts}{extra}"


def elements(template, *types):
    return template.format(*(type if type[0] == "f" else f"q({type})" for type in types))


DOT, CONV = "<2x3x4x{}> <2x4x1x{}> -> <2x3x1x{}>", "<2x5x1x{}> <3x1x1x{}> -> <2x3x1x{}>"
ADD, Q = "<1x1x{}> <1x1x{}> -> <1x1x{}>", "i8:f32, 0.5"
EQ = "comparison_direction = #stablehlo<comparison_direction EQ>"
NORM = "epsilon = 0.1 : f32, feature_index = "
SOLVE = "left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>"
FFT = "fft_type = #stablehlo<fft_type {}>, fft_length = [{}]!".format
PAD = "edge_padding_low = [{}]!, edge_padding_high = [0]!, interior_padding = [{}]!".format
SLICE = "start_indices = [{}]!, limit_indices = [{}]!, strides = [{}]!".format
RNG = "rng_distribution = #stablehlo<rng_distribution NORMAL>"
SPREAD = "broadcast_dimensions = [0]!, known_{}expanding_dimensions = [{}]!".format

BROKEN = [
    ("tanh", "I1", "<2xi32> -> <2xi32>", ""),
    ("abs", "I1", "<2xui8> -> <2xui8>", ""),
    ("abs", "C2", "<2xc64> -> <2xc64>", ""),
    ("multiply", "C1", "<2xf32> <3xf32> -> <2xf32>", ""),
    ("multiply", "C1", "<2xf32> <2xf16> -> <2xf32>", ""),
    ("complex", "C3", "<2xf32> <2xf32> -> <2xc128>", ""),
    ("add", "C2", elements(ADD, Q, Q, "f32"), ""),
    ("add", "C3", elements(ADD, Q, Q, "i4:f32, 0.5"), ""),
    ("add", "C4", elements(ADD, Q, Q, "i8:f16, 0.5"), ""),
    ("add", "C5", elements(ADD, "i8:f32:0, {0.5}", Q, Q), ""),
    ("add", "C6", elements(ADD, "i8:f32:0, {0.5}", Q, "i8:f32:1, {0.5}"), ""),
    ("add", "C7", elements(ADD, Q, "i8:f32:0, {0.5}", "i8:f32:1, {0.5}"), ""),
    ("compare", "C1", "<2xf32> <2xf16> -> <2xi1>", EQ),
    ("compare", "C2", "<2xf32> <2xf32> -> <3xi1>", EQ),
    ("compare", "C3", "<2xi8> <2xi8> -> <2xi1>", f"{EQ}, compare_type = #stablehlo<comparison_type UNSIGNED>"),
    ("select", "C1", "<3xi1> <2xf32> <2xf32> -> <2xf32>", ""),
    ("select", "C2", "<i1> <2xf32> <3xf32> -> <2xf32>", ""),
    ("clamp", "C1", "<3xf32> <2xf32> <f32> -> <2xf32>", ""),
    ("clamp", "C2", "<f32> <2xf32> <3xf32> -> <2xf32>", ""),
    ("clamp", "C3", "<f16> <2xf32> <f32> -> <2xf32>", ""),
    ("clamp", "C4", "<f32> <2xf32> <f32> -> <3xf32>", ""),
    ("convert", "C1", "<2xf32> -> <3xf16>", ""),
    ("bitcast_convert", "C1", "<2x3xi8> -> <2xf32>", ""),
    ("bitcast_convert", "C2", "<c64> -> <f64>", ""),
    ("reduce_precision", "C1", "<f32> -> <f16>", "exponent_bits = 5 : i32, mantissa_bits = 2 : i32"),
    ("reduce_precision", "C2", "<f32> -> <f32>", "exponent_bits = 0 : i32, mantissa_bits = 2 : i32"),
    ("reduce_precision", "C3", "<f32> -> <f32>", "exponent_bits = 5 : i32, mantissa_bits = -1 : i32"),
    ("uniform_quantize", "C1", f"<2xf32> -> <3xq({Q})>", ""),
    ("uniform_quantize", "C2", f"<2xf16> -> <2xq({Q})>", ""),
    ("uniform_dequantize", "C2", f"<2xq({Q})> -> <2xf16>", ""),
    ("constant", "C1", "-> <3xf32>", "value = dense<1.0> : tensor<2xf32>"),
    ("iota", "C1", "-> <3xf32>", "iota_dimension = 1"),
    ("dynamic_iota", "C1", "<1xi32> -> <?xf32>", "iota_dimension = 1"),
    ("dynamic_iota", "C2", "<2xi32> -> <?xf32>", "iota_dimension = 0"),
    ("broadcast_in_dim", "C1", "<2xf32> -> <2xf16>", "broadcast_dimensions = [0]!"),
    ("broadcast_in_dim", "C2", "<2xf32> -> <2x2xf32>", "broadcast_dimensions = [0, 1]!"),
    ("broadcast_in_dim", "C3", "<2xf32> -> <2xf32>", "broadcast_dimensions = [1]!"),
    ("broadcast_in_dim", "C4", "<2x2xf32> -> <2x2xf32>", "broadcast_dimensions = [0, 0]!"),
    ("broadcast_in_dim", "C5", "<2xf32> -> <3xf32>", "broadcast_dimensions = [0]!"),
    ("broadcast_in_dim", "C6", "<1xq(i8:f32:0, {0.5})> -> <2xq(i8:f32:0, {0.5,2.0})>", "broadcast_dimensions = [0]!"),
    ("dynamic_broadcast_in_dim", "C7", "<?xf32> <2xi32> -> <?xf32>", "broadcast_dimensions = [0]!"),
    ("dynamic_broadcast_in_dim", "C8", "<?xf32> <1xi32> -> <?xf32>", SPREAD("", "0, 0")),
    ("dynamic_broadcast_in_dim", "C9", "<?xf32> <1xi32> -> <?xf32>", SPREAD("", 1)),
    ("dynamic_broadcast_in_dim", "C10", "<?xf32> <1xi32> -> <?xf32>", SPREAD("non", 1)),
    ("reshape", "C1", f"<2xq({Q})> -> <2xq(i8:f32, 2.0)>", ""),
    ("reshape", "C2", "<6xf32> -> <2x2xf32>", ""),
    ("reshape", "C3", "<3x1xq(i8:f32:1, {0.5})> -> <1x3xq(i8:f32:0, {0.5})>", ""),
    ("dynamic_reshape", "C4", "<6xf32> <2xi32> -> <?xf32>", ""),
    ("transpose", "C1", "<2xf32> -> <2xf16>", "permutation = [0]!"),
    ("transpose", "C2", "<2x2xf32> -> <2x2xf32>", "permutation = [0, 0]!"),
    ("transpose", "C3", "<2x3xf32> -> <2x3xf32>", "permutation = [1, 0]!"),
    ("transpose", "C4", "<1x1xq(i8:f32:0, {0.5})> -> <1x1xq(i8:f32:0, {0.5})>", "permutation = [1, 0]!"),
    ("reverse", "C1", "<2xf32> -> <3xf32>", "dimensions = [0]!"),
    ("reverse", "C2", "<2xf32> -> <2xf32>", "dimensions = [0, 0]!"),
    ("reverse", "C3", "<2xf32> -> <2xf32>", "dimensions = [1]!"),
    ("get_dimension_size", "C1", "<2xf32> -> <i32>", "dimension = 1"),
    ("slice", "C2", "<4xf32> -> <2xf32>", SLICE("0, 0", 2, 1)),
    ("slice", "C3", "<4xf32> -> <2xf32>", SLICE(3, 5, 1)),
    ("slice", "C4", "<4xf32> -> <2xf32>", SLICE(0, 2, 0)),
    ("slice", "C5", "<4xf32> -> <1xf32>", SLICE(0, 3, 2)),
    ("dynamic_slice", "C2", "<4xf32> <i32> <i32> -> <2xf32>", "slice_sizes = [2]!"),
    ("dynamic_slice", "C3", "<4x4xf32> <i32> <i64> -> <2x2xf32>", "slice_sizes = [2, 2]!"),
    ("dynamic_slice", "C4", "<4xf32> <i32> -> <5xf32>", "slice_sizes = [5]!"),
    ("dynamic_slice", "C5", "<4xf32> <i32> -> <3xf32>", "slice_sizes = [2]!"),
    ("dynamic_update_slice", "C1", "<4xf32> <2xf32> <i32> -> <2xf32>", ""),
    ("dynamic_update_slice", "C2", "<4xf32> <2xf16> <i32> -> <4xf32>", ""),
    ("dynamic_update_slice", "C3", "<4xf32> <f32> <i32> -> <4xf32>", ""),
    ("dynamic_update_slice", "C4", "<4xf32> <2xf32> -> <4xf32>", ""),
    ("dynamic_update_slice", "C5", "<4x4xf32> <2x2xf32> <i32> <i8> -> <4x4xf32>", ""),
    ("dynamic_update_slice", "C6", "<4xf32> <5xf32> <i32> -> <4xf32>", ""),
    ("concatenate", "C1", "<2xf32> <2xf16> -> <4xf32>", "dimension = 0"),
    ("concatenate", "C2", "<2x2xf32> <2x3xf32> -> <4x2xf32>", "dimension = 0"),
    ("concatenate", "C3", "-> <4xf32>", "dimension = 0"),
    ("concatenate", "C4", "<2xf32> <2xf32> -> <4xf32>", "dimension = 1"),
    ("concatenate", "C6", "<2xf32> <2xf32> -> <5xf32>", "dimension = 0"),
    ("pad", "C1", "<2xf32> <f16> -> <3xf32>", PAD(1, 0)),
    ("pad", "C2", "<2xf32> <f32> -> <3xf32>", PAD("1, 1", 0)),
    ("pad", "C3", "<2xf32> <f32> -> <2xf32>", PAD(1, -1)),
    ("pad", "C4", "<2xf32> <f32> -> <3xf32>", PAD(1, 1)),
    ("dynamic_pad", "C2", "<2xf32> <f32> <2xi32> <2xi32> <2xi32> -> <?xf32>", ""),
    gather("C1", offset_dims=[2]),
    gather("C2", index_vector_dim=4),
    gather("C3", start_index_map=[1, 2]),
    gather("C4", offset_dims=[3, 2]),
    gather("C5", offset_dims=[2, 4]),
    gather("C6", collapsed_slice_dims=[0]),
    gather("C7", offset_dims=[2], collapsed_slice_dims=[2, 1]),
    gather("C8", collapsed_slice_dims=[4]),
    gather("C9", sizes="1, 2, 4, 5"),
    gather("C10", collapsed_slice_dims=[], operand_batching_dims=[1, 0]),
    gather("C11", operand_batching_dims=[4]),
    gather("C12", sizes="2, 1, 4, 5"),
    gather("C13", start_indices_batching_dims=[0, 0]),
    gather("C14", start_indices_batching_dims=[3]),
    gather("C15", start_indices_batching_dims=[2]),
    gather("C16", start_indices_batching_dims=[0, 1]),
    gather("C17", start_indices_batching_dims=[1]),
    gather("C18", start_index_map=[0]),
    gather("C19", start_index_map=[4]),
    gather("C20", sizes="1, 1, 4"),
    gather("C21", sizes="1, 1, 4, 6"),
    gather("C22", sizes="1, 1, 4, 4"),
    dot("C1", rhs_batching=[]),
    dot("C2", rhs_contracting=[]),
    dot("C3", lhs_contracting=[0]),
    dot("C4", rhs_contracting=[0]),
    dot("C5", lhs_batching=[3]),
    dot("C6", lhs_contracting=[-1]),
    dot("C7", rhs_batching=[3]),
    dot("C8", rhs_contracting=[3]),
    dot("C9", lhs_batching=[1]),
    dot("C10", lhs_contracting=[1]),
    dot("C11", extra=precisions("HIGH", "HIGH", "HIGH")),
    dot("C12", "<2x3x4xf32> <2x4x5xf32> -> <2x5x3xf32>"),
    dot("C14", elements(DOT, Q, "f32", Q)),
    dot("C15", elements(DOT, Q, f"{Q}:3", Q)),
    dot("C16", elements(DOT, Q, "i8:f32:1, {1.0,1.0,1.0,1.0}", Q)),
    dot("C17", elements(DOT, Q, "i4:f32, 0.5", Q)),
    dot("C18", elements(DOT, Q, Q, "i8:f16, 0.5")),
    dot("C19", elements(DOT, Q, Q, "i8:f32:2, {0.5}")),
    dot("C20", elements(DOT, "f16", Q, "f16")),
    dot("C21", extra=algorithm() + precisions("HIGH", "HIGH")),
    dot("C22", extra=algorithm(lhs_component_count=0)),
    dot("C23", extra=algorithm(rhs_component_count=0)),
    dot("C24", extra=algorithm(num_primitive_operations=0)),
    conv("C1", "<2x5x4xf32> <4x6xf32> -> <2x3x6xf32>"),
    conv("C2", extra=", window_strides = [1, 1]!"),
    conv("C3", extra=", window_strides = [0]!"),
    conv("C4", extra=", padding = dense<0> : tensor<2x2xi64>"),
    conv("C5", extra=", lhs_dilation = [1, 1]!"),
    conv("C6", extra=", lhs_dilation = [0]!"),
    conv("C7", extra=", rhs_dilation = [1, 1]!"),
    conv("C8", extra=", rhs_dilation = [-1]!"),
    conv("C9", extra=", window_reversal = array<i1: true, true>"),
    conv("C10", groups=(1, 3)),
    conv("C11", groups=(3, 1)),
    conv("C12", input_spatial_dimensions=[]),
    conv("C13", input_spatial_dimensions=[0]),
    conv("C14", groups=(2, 1)),
    conv("C15", "<2x5x4xf32> <3x4x5xf32> -> <1x3x5xf32>", groups=(1, 2)),
    conv("C16", groups=(4, 1)),
    conv("C17", kernel_spatial_dimensions=[]),
    conv("C18", kernel_spatial_dimensions=[3]),
    conv("C19", output_spatial_dimensions=[]),
    conv("C20", output_spatial_dimensions=[2]),
    conv("C21", groups=(0, 1)),
    conv("C22", groups=(1, 0)),
    conv("C23", groups=(2, 2)),
    conv("C24", extra=precisions("HIGH", "HIGH", "HIGH")),
    conv("C25", extra=", window_strides = [2]!"),
    conv("C27", elements(CONV, "f32", "f16", "f32")),
    conv("C28", elements(CONV, Q, Q, "f32")),
    conv("C29", elements(CONV, Q, "i8:f32:1, {0.5}", Q)),
    conv("C30", elements(CONV, Q, "i8:f32:2, {0.5}", "i8:f32:0, {0.5,0.5}")),
    conv("C31", elements(CONV, Q, "i4:f32, 0.5", Q)),
    conv("C32", elements(CONV, Q, "i8:f16, 0.5", Q)),
    conv("C33", elements(CONV, Q, Q, "i8:f32:2, {0.5}")),
    conv("C34", elements(CONV, "f32", Q, "f16")),
    ("batch_norm_training", "C1", "<2x3xf32> <3xf32> <3xf32> -> <2x3xf32> <3xf32> <3xf32>", NORM + "2"),
    ("batch_norm_training", "C2", "<2x3xf32> <3xf16> <3xf32> -> <2x3xf32> <3xf32> <3xf32>", NORM + "1"),
    ("batch_norm_training", "C3", "<2x3xf32> <2xf32> <3xf32> -> <2x3xf32> <3xf32> <3xf32>", NORM + "1"),
    ("batch_norm_training", "C4", "<2x3xf32> <3xf32> <2xf32> -> <2x3xf32> <3xf32> <3xf32>", NORM + "1"),
    ("batch_norm_inference", "C5", "<3xf32> <3xf32> <3xf32> <2xf32> <3xf32> -> <3xf32>", NORM + "0"),
    ("batch_norm_inference", "C6", "<3xf32> <3xf32> <3xf32> <3xf32> <2xf32> -> <3xf32>", NORM + "0"),
    ("batch_norm_inference", "C7", "<3xf32> <3xf32> <3xf32> <3xf32> <3xf32> -> <2xf32>", NORM + "0"),
    ("batch_norm_grad", "C3", "<3xf32> <3xf32> <3xf32> <3xf32> <2xf32> -> <3xf32> <3xf32> <3xf32>", NORM + "0"),
    ("batch_norm_grad", "C4", "<3xf32> <3xf32> <2xf32> <3xf32> <3xf32> -> <3xf32> <3xf32> <3xf32>", NORM + "0"),
    ("batch_norm_grad", "C5", "<3xf32> <2xf32> <2xf32> <2xf32> <3xf32> -> <3xf32> <2xf32> <2xf32>", NORM + "0"),
    ("cholesky", "C1", "<2x2xf32> -> <2x2xf64>", ""),
    ("cholesky", "C2", "<2xf32> -> <2xf32>", ""),
    ("cholesky", "C3", "<2x3xf32> -> <2x3xf32>", ""),
    ("triangular_solve", "C1", "<2x2xf32> <2x3xf64> -> <2x3xf64>", SOLVE),
    ("triangular_solve", "C2", "<2x2xf32> <1x2x3xf32> -> <1x2x3xf32>", SOLVE),
    ("triangular_solve", "C3", "<2x2xf32> <3x2xf32> -> <3x2xf32>", SOLVE),
    ("triangular_solve", "C4", "<2x2xf32> <2x3xf32> -> <2x2xf32>", SOLVE),
    ("fft", "C1", "<4xc64> -> <4xc64>", FFT("FFT", "4, 4")),
    ("fft", "C2", "<4xf32> -> <4xc64>", FFT("FFT", 4)),
    ("fft", "C3", "<1x1x1x1xc64> -> <1x1x1x1xc64>", FFT("FFT", "1, 1, 1, 1")),
    ("fft", "C4", "<4xf32> -> <3xc64>", FFT("RFFT", 5)),
    ("fft", "C5", "<4xc64> -> <4xf32>", FFT("IRFFT", 4)),
    ("rng", "C1", "<f32> <f16> <1xi64> -> <?xf32>", RNG),
    ("rng", "C2", "<i32> <i32> <1xi64> -> <?xi32>", RNG),
    ("rng", "C3", "<f32> <f32> <2xi64> -> <?xf32>", RNG),
    ("rng_bit_generator", "C1", "<2xui64> -> <3xui64> <4xui32>", "rng_algorithm = #stablehlo<rng_algorithm PHILOX>"),
    ("custom_call", "I4", "->", 'call_target_name = "f", backend_config = {}'),
    ("custom_call", "I5", "->", 'call_target_name = "f", api_version = 9 : i32'),
]


@pytest.mark.parametrize(("name", "label", "signature", "attributes"), BROKEN, ids=[f"{n}-{c}" for n, c, *_ in BROKEN])
def test_a_broken_constraint_is_named(name, label, signature, attributes):
    problems = irlens.verify(one_op(name, signature, attributes))
    assert [(problem.op.name, problem.label) for problem in problems] == [(f"stablehlo.{name}", label)]


@pytest.mark.parametrize("case", [dot(""), dot("", extra=algorithm()), gather(""), conv("")], ids=lambda case: case[0])
def test_the_ops_that_those_cases_alter_are_valid(case):
    assert irlens.verify(one_op(case[0], *case[2:])) == []


@pytest.mark.parametrize(
    ("name", "signature", "attributes", "words"),
    [
        ("negate", "<2xq(i8:f32, 0.5:200)> -> <2xq(i8:f32, 0.5)>", "", "zero points"),
        ("uniform_dequantize", "<3xq(i8:f32:0, {0.5,1.0})> -> <3xf32>", "", "one scale for each slice"),
        ("einsum", "<2x3xf32> <4x2xf32> -> <2x2xf32>", 'einsum_config = "ab,bc->ac"', "the axes named b"),
        ("einsum", "<2xf32> <2xf32> -> <f32>", 'einsum_config = "a+a"', "is not an equation"),
        ("dot", "<2x2x2xf32> <2xf32> -> <2x2xf32>", "", "vectors or matrices"),
        ("chlo.top_k", "<2xf32> -> <3xf32> <3xi32>", "k = 3", "the 3 largest of 2"),
        ("chlo.broadcast_add", "<2xf32> <3xf32> -> <3xf32>", "", "do not broadcast"),
        ("tanh", "<f32> -> <f32>", "hint = #stablehlo.dot<rows = [0]>", "but found rows"),
        (
            *dot("", extra=algorithm(accumulation_type="f16"))[::2],
            dot("", extra=algorithm(accumulation_type="f16"))[3],
            "no hardware",
        ),
    ],
)
def test_other_faults_are_explained(name, signature, attributes, words):
    (problem,) = irlens.verify(one_op(name, signature, attributes))
    assert words in problem.message


@pytest.mark.parametrize(("result", "is_valid"), [("4", True), ("?", True), ("5", False)])
def test_a_result_must_respect_its_operands_bound(result, is_valid):
    bounded = "tensor<?xf32, #stablehlo.bounds<4>>"
    text = function([bounded], f"%r = stablehlo.tanh %a : ({bounded}) -> <{result}xf32>", [f"<{result}xf32>"])
    assert (irlens.verify(irlens.parse(text)) == []) == is_valid


def test_a_constant_shape_operand_is_held_to_the_result():
    body = """%s = stablehlo.constant dense<[3, 2]> : <2xi32>
        %r = stablehlo.dynamic_reshape %a, %s : (<6xf32>, <2xi32>) -> <2x3xf32>"""
    assert [problem.label for problem in irlens.verify(irlens.parse(function(["<6xf32>"], body, ["<2x3xf32>"])))] == [
        "C4"
    ]


@pytest.mark.parametrize(
    ("name", "signature", "attributes", "complaint"),
    [
        ("get_dimension_size", "<2xi3> -> <i32>", "dimension = 0", "I1"),
        ("convert", "<2xq(i8:f32, 0.5)> -> <2xf32>", "", "I1"),
        ("custom_call", "<2xsi32> -> <2xf32>", 'call_target_name = "f"', "si32"),
        ("dynamic_pad", "<2xf32> <f32> <1xi32> <1xi8> <1xi32> -> <?xf32>", "", "one element type"),
        ("real_dynamic_slice", "<2xf32> <1xi32> <1xindex> <1xi32> -> <?xf32>", "", "one element type"),
    ],
)
def test_element_types_that_stablehlo_refuses(name, signature, attributes, complaint):
    (diagnostic,) = irlens.verify(one_op(name, signature, attributes))
    assert complaint in str(diagnostic)
