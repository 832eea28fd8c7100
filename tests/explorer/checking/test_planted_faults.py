"""Wrong rewrites of many kinds, each as a program and the edit that spoils it. No inputs are given."""

import re

import numpy as np
import pytest

import irlens
from irlens.explorer.checking import check
from support import outside

CLAMP = "%0 = tosa.clamp %x {min_val = 0.0 : E, max_val = 600.0 : E, nan_mode = IGNORE} : (T) -> T"
REDUCE = """%c = stablehlo.constant dense<0xFF800000> : tensor<f32>
%r = stablehlo.reduce(%x init: %c) applies stablehlo.maximum across dimensions = [1] : (T, tensor<f32>) -> tensor<4xf32>
%0 = stablehlo.broadcast_in_dim %r, dims = [0] : (tensor<4xf32>) -> T"""
SELECT = "%p = arith.cmpf olt, %x, %y : T\n%n = arith.negf %y : T\n%0 = arith.select %p, %x, %n : tensor<4x4xi1>, T"
ROUND_TRIP = "%h = arith.truncf %x : T to tensor<4x4x{0}>\n%0 = arith.extf %h : tensor<4x4x{0}> to T"
IDENTITY = "%0 = tensor.cast %x : T to T"
PADDED = """%s = tensor.extract_slice %x[0, 1] [4, 2] [1, 1] : T to tensor<4x2xE>
%0 = tensor.insert_slice %s into %y[0, 0] [4, 2] [1, 1] : tensor<4x2xE> into T"""


def constant(value):
    return f"%c = arith.constant dense<{value}> : T\n"


def edit(body, right, wrong):
    assert right in body
    return body, body.replace(right, wrong)


GROSS = {
    "swapped operands": ("f32", *edit("%0 = stablehlo.subtract %x, %y : T", "%x, %y", "%y, %x")),
    "an operand used twice": ("f32", *edit("%0 = stablehlo.multiply %x, %y : T", "%y", "%x")),
    "a dropped nan_mode": ("f32", *edit(CLAMP, ", nan_mode = IGNORE", "")),
    "a bound off by one, far from the usual inputs": ("f32", *edit(CLAMP, "600.0", "601.0")),
    "an integer bound off by one": ("i32", *edit(constant(1000) + "%0 = arith.minsi %x, %c : T", "1000", "999")),
    "a removed cast to f16": ("f32", ROUND_TRIP.format("f16"), IDENTITY),
    "a removed cast to bf16": ("f32", ROUND_TRIP.format("bf16"), IDENTITY),
    "log(exp(x)) to x": ("f32", "%e = math.exp %x : T\n%0 = math.log %e : T", IDENTITY),
    "exp(log(x)) to x": ("f32", "%l = math.log %x : T\n%0 = math.exp %l : T", IDENTITY),
    "sqrt(x x) to x": ("f32", "%s = arith.mulf %x, %x : T\n%0 = math.sqrt %s : T", IDENTITY),
    "x 0 to 0": ("f32", constant(0.0) + "%0 = arith.mulf %x, %c : T", "%0 = arith.constant dense<0.0> : T"),
    "x - x to 0": ("f32", "%0 = arith.subf %x, %x : T", "%0 = arith.constant dense<0.0> : T"),
    "x / x to 1": ("f32", "%0 = arith.divf %x, %x : T", "%0 = arith.constant dense<1.0> : T"),
    "x y / y to x": ("f32", "%p = arith.mulf %x, %y : T\n%0 = arith.divf %p, %y : T", IDENTITY),
    "a maximum that ignores NaN": ("f32", *edit("%0 = arith.maximumf %x, %y : T", "maximumf", "maxnumf")),
    "less than to at most": ("f32", *edit(SELECT, "olt", "ole")),
    "an ordered comparison made unordered": ("f32", *edit(SELECT, "olt", "ult")),
    "swapped branches": ("f32", *edit(SELECT, "%p, %x, %n", "%p, %n, %x")),
    "a finite seed for a maximum": ("f32", *edit(REDUCE, "0xFF800000", "0xFF7FFFFF")),
    "zero as the seed of a maximum": ("f32", *edit(REDUCE, "0xFF800000", "0.0")),
    "a reduction along the wrong axis": ("f32", *edit(REDUCE, "dimensions = [1]", "dimensions = [0]")),
    "a broadcast along the wrong axis": ("f32", *edit(REDUCE, "dims = [0]", "dims = [1]")),
    "a slice off by one": ("f32", *edit(PADDED, "%x[0, 1]", "%x[0, 2]")),
    "a mistyped constant": ("f32", *edit(constant(0.044715) + "%0 = arith.mulf %x, %c : T", "0.044715", "0.04715")),
    "ties rounded away from zero": ("f16", *edit("%0 = math.roundeven %x : T", "roundeven", "round")),
    "a division as a shift": (
        "i32",
        constant(4) + "%0 = arith.divsi %x, %c : T",
        constant(2) + "%0 = arith.shrsi %x, %c : T",
    ),
    "a signed maximum made unsigned": ("i32", *edit("%0 = arith.maxsi %x, %y : T", "maxsi", "maxui")),
    "wrapping ignored": ("i32", constant(2) + "%d = arith.muli %x, %c : T\n%0 = arith.divsi %d, %c : T", IDENTITY),
}
SLIGHT = {
    "x + 0 to x": ("f32", constant(0.0) + "%0 = arith.addf %x, %c : T", IDENTITY),
    "0 - x to -x": ("f32", constant(0.0) + "%0 = arith.subf %c, %x : T", "%0 = arith.negf %x : T"),
    "a bound off by an ulp": ("f32", *edit(CLAMP, "600.0", "600.00006")),
    "x / 3 as a product": (
        "f32",
        constant(3.0) + "%0 = arith.divf %x, %c : T",
        constant(1 / 3) + "%0 = arith.mulf %x, %c : T",
    ),
    "subnormals lost": ("f32", constant(0.5) + "%h = arith.mulf %x, %c : T\n%0 = arith.addf %h, %h : T", IDENTITY),
}


def verdict(element, right, wrong, backend):
    def module(body):
        arguments = "%x: T, %y: T" if "%y" in right else "%x: T"
        text = f"func.func @main({arguments}) -> T {{\n{body}\nreturn %0 : T\n}}"
        return irlens.parse(re.sub(r"E\b(?<!IGNORE)", element, re.sub(r"\bT\b", "tensor<4x4xE>", text)))

    return check([module(right), module(wrong)], backend=backend).verdicts[0]


@pytest.mark.parametrize("kind", GROSS)
def test_a_fault_that_changes_more_than_the_last_bits_is_different(backend, kind):
    assert verdict(*GROSS[kind], backend) == "different"


@pytest.mark.parametrize("kind", SLIGHT)
def test_a_fault_in_the_last_bits_is_not_identical(backend, kind):
    assert verdict(*SLIGHT[kind], backend) in ("rounding", "different")


@pytest.mark.parametrize("kind", GROSS)
def test_the_program_without_its_fault_is_identical(kind):
    element, right, _ = GROSS[kind]
    assert verdict(element, right, right, "numpy") == "identical"


def test_the_clamp_that_mlir_22_removes_is_caught_with_no_inputs(backend, tmp_path):
    modules = [irlens.load(outside.corpus(f"blame/clamp_noop_ignore{end}.mlir")) for end in ("", ".canonicalized")]
    divergence = check(modules, backend=backend).first_divergence
    assert (divergence.step, divergence.op.name) == (1, "tosa.clamp")
    np.testing.assert_array_equal(divergence.inputs, [[np.nan, 0, 0, 0, 0, 0]])
    np.testing.assert_array_equal(divergence.before, [[-np.inf, 0, 0, 0, 0, 0]])
    np.testing.assert_array_equal(divergence.after, divergence.inputs)
    saved = (divergence.save(tmp_path) / "before.mlir").read_text()
    assert "tosa.clamp" in outside.opt("mlir-opt-22", saved)


@pytest.mark.parametrize("folder", ["fold", "run"])
def test_canonicalize_is_identical_wherever_it_changes_a_module_of_the_corpus(monkeypatch, folder):
    monkeypatch.setattr("irlens.explorer.checking.edge_inputs.MOST_ROUNDS", 1)  # each kind of edge input, but once
    verdicts = {}
    for values in sorted(outside.corpus(folder).rglob("*.npz")):
        if (path := values.with_suffix(".mlir")).exists():
            timeline = irlens.pipeline(irlens.load(path), "canonicalize")
            if timeline[1].changed:
                (verdicts[path.name],) = check(timeline, *outside.recorded(values, "arg")).verdicts
    assert verdicts
    assert verdicts == dict.fromkeys(verdicts, "identical")
