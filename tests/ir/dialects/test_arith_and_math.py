"""arith and math against the real MLIR, on edge values, and against exact arithmetic where MLIR cannot run them."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from support.mlir_runner import assert_both_forms_are_read_back, function, one_module, run_all

FLOATS = np.array([0.0, -0.0, 0.5, -0.5, 1, 1.5, -2.5, 3.25, 1e-40, 80, -1e30, np.inf, -np.inf, np.nan], "f4")
CASES = {}


def integers(bits):
    low = -(1 << bits - 1)
    return (
        np.array([False, True])
        if bits == 1
        else np.array([0, 1, -1, 2, 7, -7, 100, low, low + 1, -low - 1], f"i{bits // 8}")
    )


def case(line, elements, result, columns, keep=lambda *_: True):
    """`line` makes %r from %a, %b and %c, which take every combination of `columns` whose result is defined."""
    rows = [row for row in product(*columns) if keep(*row)]
    inputs = [np.array(column) for column in zip(*rows, strict=True)]
    *types, result = (f"tensor<{len(rows)}x{element}>" for element in (*elements, result))
    CASES[f"{line} {elements[0]} {result}"] = function(types, line.format(*types, r=result), result), inputs


def can_divide(a, b):
    return b != 0 and not (b == -1 and a == np.iinfo(a.dtype).min)


for bits in (1, 8, 64):
    element, values = f"i{bits}", integers(bits)
    binary = ([element] * 2, element, [values] * 2)
    for name in ("addi", "subi", "muli", "maxsi", "maxui", "minsi", "minui", "andi", "ori", "xori"):
        case(f"%r = arith.{name} %a, %b : {{r}}", *binary)
    for predicate in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
        case(f"%r = arith.cmpi {predicate}, %a, %b : {{0}}", [element] * 2, "i1", [values] * 2)
    for name in ("sitofp", "uitofp"):
        case(f"%r = arith.{name} %a : {{0}} to {{r}}", [element], "f32", [values])
    for name in ("extsi", "extui") if bits < 32 else ("trunci",):
        case(f"%r = arith.{name} %a : {{0}} to {{r}}", [element], "i32", [values])
    if bits == 1:
        continue
    for name in ("divsi", "divui", "floordivsi", "ceildivsi", "ceildivui", "remsi", "remui"):
        case(f"%r = arith.{name} %a, %b : {{r}}", *binary, can_divide)
    for name in ("arith.shli", "arith.shrsi", "arith.shrui"):
        case(f"%r = {name} %a, %b : {{r}}", *binary, lambda _, b: 0 <= b < 8)
    for name in ("absi", "ctlz", "cttz", "ctpop"):
        case(f"%r = math.{name} %a : {{r}}", [element], element, [values])
    for name in ("mulsi_extended", "mului_extended"):
        case(f"%low, %r = arith.{name} %a, %b : {{r}}", *binary)
    case("%sum, %r = arith.addui_extended %a, %b : {0}, {r}", [element] * 2, "i1", [values] * 2)

for name in ("addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf", "maxnumf", "minnumf"):
    case(f"%r = arith.{name} %a, %b fastmath<contract> : {{r}}", ["f32"] * 2, "f32", [FLOATS] * 2)
for predicate in ("false", "true", "ord", "uno", *map("".join, product("ou", ("eq", "ne", "lt", "le", "gt", "ge")))):
    case(f"%r = arith.cmpf {predicate}, %a, %b : {{0}}", ["f32"] * 2, "i1", [FLOATS] * 2)
for name in ("isnan", "isfinite"):
    case(f"%r = math.{name} %a : {{0}}", ["f32"], "i1", [FLOATS])
for name in ("absf", "ceil", "floor", "trunc", "round", "roundeven", "sqrt"):
    case(f"%r = math.{name} %a : {{r}}", ["f32"], "f32", [FLOATS])
case("%r = arith.fptosi %a : {0} to {r}", ["f32"], "i8", [FLOATS], lambda a: abs(a) < 128)
case("%r = arith.fptoui %a : {0} to {r}", ["f32"], "i8", [FLOATS * np.float32(3)], lambda a: 0 <= a < 256)
case("%r = arith.bitcast %a : {0} to {r}", ["f32"], "i32", [FLOATS])
case("%r = arith.select %a, %b, %c : {0}, {r}", ["i1", "f32", "f32"], "f32", [integers(1), FLOATS[:3], FLOATS[-3:]])
case("%r = math.copysign %a, %b : {r}", ["f32"] * 2, "f32", [FLOATS] * 2)
EXACT = set(CASES)
for name in (
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan", "tanh"),
    *("cbrt", "rsqrt", "erf", "erfc", "exp", "exp2", "expm1", "log", "log10", "log1p", "log2"),
):
    case(f"%r = math.{name} %a : {{r}}", ["f32"], "f32", [FLOATS])
for name in ("atan2", "powf"):
    case(f"%r = math.{name} %a, %b : {{r}}", ["f32"] * 2, "f32", [FLOATS] * 2)
case("%r = math.fpowi %a, %b : {0}, {1}", ["f32", "i32"], "f32", [FLOATS[:8], integers(32)[:6]])


@pytest.fixture(scope="module")
def computed_by_mlir():
    return run_all(CASES)


@pytest.mark.parametrize("name", CASES)
def test_gives_what_mlir_computes(run, computed_by_mlir, name):
    text, inputs = CASES[name]
    (result,) = run(text, *inputs)
    if name in EXACT:
        np.testing.assert_array_equal(result, computed_by_mlir[name])
    else:
        np.testing.assert_allclose(result, computed_by_mlir[name], rtol=1e-6, atol=1e-37)


def test_both_printings_mean_the_same_to_mlir():
    assert_both_forms_are_read_back(one_module(CASES))


def apply(run, line, *inputs, result=None):
    elements = [x.dtype.kind + str(8 * x.itemsize) for x in inputs]
    *types, result = (f"tensor<?x{element}>" for element in (*elements, result or elements[0]))
    return run(function(types, line.format(*types, r=result), result), *inputs)[0]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_fma_rounds_once(run, dtype):
    a, b = np.random.default_rng(0).normal(size=(2, 50)).astype(dtype)
    c = -(a * b)
    exact = [Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z)) for x, y, z in zip(a, b, c, strict=True)]
    assert apply(run, "%r = math.fma %a, %b, %c : {r}", a, b, c).tolist() == exact


def test_fma_of_f32_does_not_round_by_way_of_f64(run):
    # The product is 2**-24 - 2**-70, so the sum is just under a tie, which f64 would round it to.
    a, b, c = (np.array([x], "f4") for x in (2.0**-24 * (1 + 2.0**-23), 1 - 2.0**-23, 1 + 2.0**-23))
    assert apply(run, "%r = math.fma %a, %b, %c : {r}", a, b, c) == c


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("to_nearest_even", [2048, -2048, 2048, 2050, np.inf, 0]),
        ("to_nearest_away", [2050, -2050, 2048, 2050, np.inf, 0]),
        ("toward_zero", [2048, -2048, 2048, 2050, 65504, 0]),
        ("upward", [2050, -2048, 2050, 2050, np.inf, 2.0**-24]),
        ("downward", [2048, -2050, 2048, 2050, 65504, 0]),
    ],
)
def test_truncf_follows_its_rounding_mode(run, mode, expected):
    x = np.array([2049, -2049, 2048.5, 2050, 1e6, 1e-10], "f4")
    assert apply(run, f"%r = arith.truncf %a {mode} : {{0}} to {{r}}", x, result="f16").tolist() == expected


def test_the_ops_that_mlir_only_expands(run):
    x, low, high = np.array([[-3, 0.5, 7, 1e-40], [0, 0, 0, 0], [1, 1, 1, 1]], "f4")
    assert apply(run, "%r = math.clampf %a to [%b, %c] : {r}", x, low, high).tolist() == np.clip(x, 0, 1).tolist()
    assert apply(run, "%r = math.isnormal %a : {0}", x, result="i1").tolist() == [True, True, True, False]
    assert apply(run, "%r = math.isinf %a : {0}", FLOATS, result="i1").tolist() == np.isinf(FLOATS).tolist()
    np.testing.assert_allclose(apply(run, "%sin, %r = math.sincos %a : {0}", x), np.cos(x), rtol=1e-6)
    assert apply(run, "%r = math.ipowi %a, %b : {r}", *np.array([[2, -1, 5], [10, -3, -1]], "i4")).tolist() == [
        1024,
        -1,
        0,
    ]
    scaled = apply(run, "%r = arith.scaling_truncf %a, %b : {0}, {1} to {r}", x, 4 * high, result="f16")
    assert scaled.tolist() == [-0.75, 0.125, 1.75, 0]
