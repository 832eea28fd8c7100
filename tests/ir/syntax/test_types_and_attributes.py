"""Real MLIR must read what we print exactly as it reads what we were given."""

import ml_dtypes
import numpy as np
import pytest

import irlens
from irlens.ir.syntax.printer import print_op
from support.outside import opt

FLOATS = [
    "f64",
    "f32",
    "tf32",
    "f16",
    "bf16",
    "f8E5M2",
    "f8E4M3",
    "f8E3M4",
    "f8E4M3FN",
    "f8E5M2FNUZ",
    "f8E4M3FNUZ",
    "f8E4M3B11FNUZ",
    "f8E8M0FNU",
    "f6E2M3FN",
    "f6E3M2FN",
    "f4E2M1FN",
]
TYPES = [
    *FLOATS,
    *[
        "f80",
        "f128",
        "i1",
        "i4",
        "i7",
        "si8",
        "ui16",
        "i64",
        "i128",
        "index",
        "none",
        "complex<f32>",
        "complex<i8>",
        "tuple<>",
    ],
    "tuple<i1, tuple<f32>>",
    "tensor<f32>",
    "tensor<0x0xi1>",
    "tensor<?x4x?xbf16>",
    "tensor<*xf8E4M3FN>",
    "tensor<2 x 3 x index>",
    "tensor<2xcomplex<f64>>",
    "tensor<2xvector<4xf16>>",
    'tensor<4xf32, "encoding">',
    "tensor<4xf32, #my.layout<a -> b, [1, 2]>>",
    "memref<*xf32, 1>",
    "memref<4x?xf32, strided<[?, 1], offset: ?>, 3>",
    "memref<4x4xf32, affine_map<(i, j) -> (j, i)>>",
    "vector<f32>",
    "vector<2x[4]xf32>",
    "() -> ()",
    "(i1) -> ((f32) -> f32)",
    "(i1, f32) -> (i1, f32)",
    "!my.type",
    '!my.type<"a>b", (x) -> {y}>',
    "tensor<2x!quant.uniform<i8:f32, 0.1:-3>>",
    "tensor<2x!quant.uniform<u8<1:200>:f32:0, {0.5:1, 2.0e-3}>>",
]
ATTRIBUTES = [
    *[
        "unit",
        "true",
        "false",
        "7",
        "-7",
        "0x10",
        "1.5",
        "-0.0",
        "1.0e-3",
        "@a",
        "@a::@b",
        "f32",
        "#my.flag",
        "[]",
        "{}",
    ],
    *(f"{number} : {type}" for type in FLOATS for number in ("1.0", "0.7", "0x1")),
    "255 : i8",
    "-128 : si8",
    "18446744073709551615 : ui64",
    "170141183460469231731687303715884105727 : i128",
    "3 : index",
    "0.1 : f128",
    "0x7FC00000 : f32",
    "0xFF80 : bf16",
    "4.9406564584124654e-324 : f64",
    "3.40282347e+38 : f32",
    r'"tab\t quote\" backslash\\ byte\FF é"',
    '"typed" : i32',
    '@"a name"',
    "[1, 2 : i32, 0.5, [unit], {a}]",
    '{b = 1, a, "not a name" = {c = [f32]}}',
    "array<i1: true, false>",
    "array<i64>",
    "array<i8: -1, 127>",
    "array<f32: 0.1, 0x7F800000>",
    "#my.attribute<a = [1], b = <c>> : i32",
    "affine_map<() -> ()>",
    "affine_map<(i, j)[n] -> (i * 2 + j - 1, (i + n) floordiv 4, i mod 3, -j ceildiv 2, i - (j - n))>",
    "affine_set<(i)[n] : (i >= 0, n - i - 1 >= 0, i == 2)>",
    "strided<[4, 1], offset: 2>",
    "sparse<[[0, 1]], [2.0]> : tensor<2x2xf32>",
    "dense<> : tensor<0xf32>",
    "dense<[[], []]> : tensor<2x0xf32>",
    "dense<true> : tensor<3xi1>",
    "dense<[true, false]> : tensor<2xi1>",
    "dense<[-8, 7]> : tensor<2xi4>",
    "dense<[[1, 2], [3, 4]]> : vector<2x2xindex>",
    "dense<(1.0, -2.0)> : tensor<2xcomplex<f32>>",
    "dense<[(1.0, 2.0), (0x7FF0000000000000, 4.0)]> : tensor<2xcomplex<f64>>",
    'dense<["a", "b"]> : tensor<2x!my.string>',
    'dense<"0x0000803F"> : tensor<4xf32>',
    'dense<"0x803F0040"> : tensor<2xbf16>',
    'dense<"0x0F01"> : tensor<2xi4>',
    'dense<"0x0502"> : tensor<10xi1>',
    "dense_resource<__elided__> : tensor<4xf32>",
    *(f"dense<[0.5, 1.0, 3.1, 0x1]> : tensor<4x{type}>" for type in FLOATS if type != "tf32"),
    f"dense<{[index / 7 for index in range(120)]}> : tensor<120xf16>",
    f"dense<{[index % 3 for index in range(120)]}> : tensor<120xi2>",
]


def holding(attribute):
    return f'"my.op"() {{value = {attribute}}} : () -> ()\n'


def read(attribute):
    return next(irlens.parse(holding(attribute)).walk()).attributes["value"]


@pytest.mark.parametrize("spellings", [TYPES, ATTRIBUTES], ids=["types", "attributes"])
def test_real_mlir_sees_no_change(spellings):
    text = "".join(map(holding, spellings))
    ours = irlens.to_text(irlens.parse(text))
    theirs = opt("mlir-opt-22", text, "--allow-unregistered-dialect")
    for printed in (ours, irlens.to_text(irlens.parse(theirs))):
        assert opt("mlir-opt-22", printed, "--allow-unregistered-dialect").splitlines() == theirs.splitlines()


@pytest.mark.parametrize("spelling", TYPES + ATTRIBUTES, ids=lambda spelling: spelling[:50])
def test_printing_twice_changes_nothing(spelling):
    once = irlens.to_text(irlens.parse(holding(spelling)))
    assert irlens.to_text(irlens.parse(once)) == once


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("dense<[[1, 2], [3, 255]]> : tensor<2x2xi8>", np.array([[1, 2], [3, -1]], np.int8)),
        ("dense<0.1> : tensor<2xf16>", np.full(2, 0.1, np.float16)),
        ("dense<[0xFF800000, 1.5]> : tensor<2xf32>", np.array([-np.inf, 1.5], np.float32)),
        ('dense<"0x0000803F000000C0"> : tensor<2xf32>', np.array([1, -2], np.float32)),
        ('dense<"0x803F"> : tensor<3xbf16>', np.ones(3, ml_dtypes.bfloat16)),
        ('dense<"0x0F07"> : tensor<2xi4>', np.array([-1, 7], ml_dtypes.int4)),
        ('dense<"0x05"> : tensor<3xi1>', np.array([True, False, True])),
        ('dense<"0x010001"> : tensor<3xi1>', np.array([True, False, True])),
        ("dense<[0.4, 6.0]> : tensor<2xf4E2M1FN>", np.array([0.5, 6], ml_dtypes.float4_e2m1fn)),
        ("dense<9007199254740993> : tensor<1xi64>", np.array([2**53 + 1])),
        ("dense<(1.0, -2.0)> : tensor<1xcomplex<f32>>", np.array([1 - 2j], np.complex64)),
    ],
)
def test_dense_constants_hold_their_values(spelling, expected):
    elements = read(spelling)
    assert elements.data.dtype == expected.dtype
    assert np.broadcast_to(elements.data, expected.shape).tobytes() == expected.tobytes()


def test_a_splat_is_not_expanded():
    assert read("dense<1.0> : tensor<100000x100000x100000xf32>").data.size == 1


RESOURCES = """
"my.op"() {value = dense_resource<conv.weight> : tensor<2xf32>} : () -> ()
{-# dialect_resources: { builtin: { conv.weight: "0x040000000000803F000000C0" } } #-}
"""


def test_a_resource_is_read_and_printed():
    printed = irlens.to_text(irlens.parse(RESOURCES))
    for text in (RESOURCES, printed, opt("mlir-opt-22", printed, "--allow-unregistered-dialect")):
        assert next(irlens.parse(text).walk()).attributes["value"].array.tolist() == [1, -2]


def test_abridged_text_leaves_out_large_values():
    module = irlens.parse(holding(f"dense<{list(range(101))}> : tensor<101xi8>") + RESOURCES)
    text = print_op(module.op, abridged=True).text
    assert "dense<…> : tensor<101xi8>" in text
    assert "0x" not in text


@pytest.mark.parametrize(
    ("spelling", "complaint"),
    [
        ("256 : i8", "does not fit in i8"),
        ("-1 : ui8", "does not fit in ui8"),
        ("1.5 : i32", "not an integer"),
        ("0x10000 : f16", "its 16 bits"),
        ("dense<[1, 2, 3]> : tensor<2xi8>", "do not have the shape"),
        ("dense<[[1], [2, 3]]> : tensor<3x1xi8>", "do not have the shape"),
        ("dense<[1 2]> : tensor<1xi8>", "commas between"),
        ("dense<1 2> : tensor<1xi8>", "commas between"),
        ("dense<1> : tensor<?xi8>", "static shape"),
        ('dense<"0x000000"> : tensor<2xf32>', "3 bytes do not fit"),
        ('dense<"0xZZ"> : tensor<1xi8>', "hexadecimal"),
        ("{a, a}", "same name twice"),
        ("affine_map<(i) -> (j)>", "j is not one of"),
        ("#nowhere", "not defined"),
        ("tensor<4xf33>", "expected a type"),
    ],
)
def test_a_bad_attribute_is_refused(spelling, complaint):
    with pytest.raises(irlens.ParseError, match=complaint):
        read(spelling)
