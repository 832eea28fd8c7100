"""Invalid programs get a message that names the cause, and the real MLIR refuses them too."""

import re
import subprocess

import numpy as np
import pytest

import irlens
from support.mlir_runner import assert_both_forms_are_read_back, function
from support.outside import corpus, program

PREAMBLE = """!m = tensor<3x4xf32>  !v = tensor<4xf32>  !i = tensor<3x4xi32>  !h = tensor<3x4xf16>
!b = memref<3x4xf32>  !s = tensor<4x4xf32>  !d = tensor<?x4xf32>  !u = tensor<*xf32>
func.func @main(%m: !m, %v: !v, %i: !i, %h: !h, %b: !b, %s: !s, %x: f32, %z: i32, %n: index, %c: i1,
  %d: !d, %any: !u) {"""


def program_of(line):
    return f"{PREAMBLE}\n{line}\nreturn }}"


def generic(first, second, body="linalg.yield %p : f32"):
    return f"""%r = linalg.generic {{indexing_maps = [affine_map<(i) -> ({first})>, affine_map<(i) -> ({second})>],
        iterator_types = ["parallel"]}} ins(%v : !v) outs(%v : !v) {{ ^bb0(%p: f32, %q: f32): {body} }} -> !v"""


INVALID = {
    "%r = linalg.softmax dimension(0) ins(%any : !u) outs(%m : !m) -> !m": "must have a rank",
    "%r = linalg.softmax dimension(0) ins(%m : !m) outs(%d : !d) -> !m": "types of its outs",
    "%r = linalg.exp ins(%m : !m) outs(%m : !m) -> !d": "types of its outs",
    "%r = linalg.map { math.exp } ins(%d : !d) outs(%m : !m)": "in %m it has 3",
    "%r = linalg.reduce { arith.addf } ins(%d : !d) outs(%v : !v) dimensions = [1]": "in %v it has 4",
    "%r = linalg.broadcast ins(%v : !v) outs(%d : !d) dimensions = [1]": "in %d it has",
    "%r = linalg.transpose ins(%d : !d) outs(%s : !s) permutation = [1, 0]": "in %s it has 4",
    "%r = linalg.softmax dimension(2) ins(%m : !m) outs(%m : !m) -> !m": "incorrect dimension",
    "%r = linalg.softmax dimension(-1) ins(%m : !m) outs(%m : !m) -> !m": "incorrect dimension",
    "%r = linalg.softmax dimension(0) ins(%m : !m) outs(%s : !s) -> !s": "incompatible output shape",
    "%r = linalg.softmax dimension(0) ins(%v : !v) outs(%m : !m) -> !m": "incompatible output shape",
    "%r = linalg.softmax dimension(0) ins(%b : !b) outs(%b : !b) -> !m": "its result is declared",
    "linalg.softmax dimension(0) ins(%m : !m) outs(%m : !m)": "its result is declared",
    generic("i + 1", "i"): "reaches 4",
    generic("2 - i", "i"): "reaches -1",
    generic("i + 0 * i + 1", "0"): "every loop needs",
    generic("i", "i", "linalg.yield %z : i32"): "must yield (f32)",
    generic("i", "i", "%k = linalg.index 1 : index  linalg.yield %p : f32"): "no loop 1",
    "%r = linalg.index 0 : index": "directly in a Linalg op",
    "%r = linalg.matmul ins(%m, %m : !m, !m) outs(%m : !m) -> !m": "has length 4",
    "%r = linalg.matmul ins(%m : !m) outs(%m : !m) -> !m": "takes 2 ins",
    "linalg.matmul ins(%m, %s : !m, !s) outs(%b : !b)": "not some of each",
    """%r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, n)>, affine_map<(m, n, k) -> (k, n)>,
       affine_map<(m, n, k) -> (m, n)>] ins(%s, %s : !s, !s) outs(%s : !s) -> !s""": "no transpose or broadcast",
    "%r = linalg.conv_1d ins(%v, %v : !v, !v) outs(%v : !v) -> !v": "reaches 6",
    "%r = linalg.add ins(%m, %h : !m, !h) outs(%m : !m) -> !m": "cannot add (f32, f16)",
    "%r = linalg.exp ins(%i : !i) outs(%i : !i) -> !i": "no exp of i32",
    "%r = linalg.abs ins(%h : !h) outs(%m : !m) -> !m": "gives f16",
    "%r = linalg.transpose ins(%m : !m) outs(%m : !m) permutation = [1, 0]": "has length",
    "%r = linalg.transpose ins(%s : !s) outs(%s : !s) permutation = [1, 1]": "must be a permutation",
    "%r = linalg.broadcast ins(%v : !v) outs(%m : !m) dimensions = [1]": "has length",
    "%r = linalg.broadcast ins(%v : !v) outs(%m : !m) dimensions = [2]": "different axes",
    "%r = linalg.reduce { arith.addf } ins(%m : !m) outs(%v : !v) dimensions = [2]": "increasing axes",
    "%r = linalg.map { arith.addf } ins(%m, %s : !m, !s) outs(%m : !m)": "has length",
    "%r = linalg.pack %v inner_dims_pos = [0] inner_tiles = [4] into %m : !v -> !m": "tiles give 1×4",
    "%r = tensor.collapse_shape %m [[1, 0]] : !m into tensor<12xf32>": "in order",
    "%r = tensor.expand_shape %v [[0, 1]] output_shape [3, 4] : !v into !m": "its groups hold 12",
    "%r = tensor.extract_slice %m[1, 0] [3, 4] [1, 1] : !m to !m": "leaves dimension 0",
    "%r = tensor.insert_slice %v into %m[0, 0] [1, 3] [1, 1] : !v into !m": "does not fit",
    "%r = tensor.extract %m[%n] : !m": "needs 2 indices",
    "%r = tensor.concat dim(1) %m, %s : (!m, !s) -> tensor<3x8xf32>": "differ in dimension 0",
    "%r = tensor.pad %v low[1] high[0] { ^bb0(%k: index): tensor.yield %x : f32 } : !v to !v": "tensor<5xf32>",
    "%u = tensor.cast %v : !v to tensor<*xf32>  %r = linalg.exp ins(%u : tensor<*xf32>) outs(%v : !v) -> !v": "a rank",
    "%r = tensor.from_elements %x : !v": "for each element",
    "%r = arith.addi %x, %x : f32": "must hold signless integers",
    "%r = arith.extsi %z : i32 to i8": "wider than",
    "%r = arith.index_cast %z : i32 to i8": "must be index",
    "%r = arith.sitofp %i : !i to !v": "its operand's shape",
    "%r = arith.addf %b, %b : !b": "a scalar or a tensor",
    "%r = scf.if %c -> f32 { scf.yield %x : f32 }": "needs an else",
    "%r = scf.for %k = %n to %n step %n iter_args(%p = %x) -> f32 { scf.yield %z : i32 }": "must yield (f32)",
    """%r = scf.forall (%k) in (4) shared_outs(%o = %v) -> !v { scf.forall.in_parallel {
       tensor.parallel_insert_slice %v into %v[0] [4] [1] : !v into !v } }""": "only write to its shared outputs",
    "%r = affine.apply affine_map<(i) -> (i, i)>(%n)": "one result",
    "memref.store %z, %b[%n, %n] : !b": "cannot store i32",
    "cf.br ^next(%z : i32)  ^next(%p: f32):": "^next takes (f32)",
}


@pytest.mark.parametrize("line", INVALID)
def test_the_message_names_the_cause(line):
    (diagnostic,) = irlens.verify(irlens.parse(program_of(line)))
    assert INVALID[line] in diagnostic.message
    assert diagnostic.line >= 4


def test_mlir_refuses_them_all():
    text = "\n// -----\n".join(map(program_of, INVALID))
    done = subprocess.run([program("mlir-opt-22"), "--split-input-file"], input=text, capture_output=True, text=True)
    assert done.returncode == 1
    assert "func.func" not in done.stdout


def test_softmax_does_not_change_the_element_type():
    line = "%r = linalg.softmax dimension(0) ins(%m : !m) outs(%h : !h) -> !h"
    assert "mismatched element types" in irlens.verify(irlens.parse(program_of(line)))[0].message


def test_softmax_memrefs_and_branches_round_trip():
    lines = """%r = linalg.softmax {note} dimension(1) ins(%m : !m) outs(%m : !m) -> !m
        linalg.softmax dimension(0) ins(%b : !b) outs(%b : !b)
        %new = memref.alloc(%n) {alignment = 64 : i64} : memref<?xf32>  %size = memref.dim %new, %n : memref<?xf32>
        %e = memref.load %b[%n, %n] : !b  memref.store %e, %new[%size] : memref<?xf32>
        %row = memref.subview %b[0, 0] [1, 4] [1, 1] : !b to memref<4xf32, strided<[1]>>
        memref.copy %row, %new : memref<4xf32, strided<[1]>> to memref<?xf32>  memref.dealloc %new : memref<?xf32>
        cf.assert %c, "must hold"  cf.cond_br %c, ^one(%x : f32), ^two
        ^one(%p: f32): cf.br ^two
        ^two:"""
    assert_both_forms_are_read_back(program_of(lines))


@pytest.mark.parametrize("name", ["named-ops", "roundtrip", "tile-softmax", "transform-op-decompose"])
def test_llvms_own_cases_get_its_verdicts_and_print_back(name):
    for text in re.split(r"^// -----.*$", corpus(f"llvm-linalg/{name}.mlir").read_text("utf-8"), flags=re.M):
        module = irlens.parse(text)
        assert bool(irlens.verify(module)) == ("expected-error" in text), text
        generic_form = irlens.to_text(module, generic=True)
        assert irlens.to_text(irlens.parse(irlens.to_text(module)), generic=True) == generic_form


ANY = "tensor<?xf32>"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%r = linalg.add ins(%a, %b : {ANY}, {ANY}) outs(%a : {ANY}) -> {ANY}", "has length 3"),
        (f"%r = linalg.conv_1d ins(%a, %a : {ANY}, {ANY}) outs(%a : {ANY}) -> {ANY}", "reaches 4"),
        (f"%r = tensor.extract_slice %a[%n] [%n] [1] : {ANY} to {ANY}", "leaves dimension 0"),
        (f"%r = tensor.insert_slice %b into %a[0] [%n] [1] : {ANY} into {ANY}", "does not fit"),
        (f"%e = tensor.extract %a[%n] : {ANY}  %r = tensor.splat %e[%n] : {ANY}", "index 3 is outside"),
        (f"%r = scf.for %i = %z to %n step %z iter_args(%o = %a) -> {ANY} {{ scf.yield %o : {ANY} }}", "positive"),
        (f"%q = affine.apply affine_map<()[s] -> (1 mod s)>()[%z]  %r = tensor.empty(%q) : {ANY}", "positive"),
    ],
)
def test_what_only_a_run_can_find(run, body, message):
    text = function([ANY, ANY], f"%z = arith.constant 0 : index  %n = tensor.dim %a, %z : {ANY}\n{body}", ANY)
    with pytest.raises(irlens.RunError, match=message):
        run(text, np.zeros(3), np.zeros(1))


@pytest.mark.parametrize(
    ("keywords", "attributes"),
    [
        ("%0 = memref.alloca() alignment = 64", "%0 = memref.alloca() {alignment = 64}"),
        (
            "%0 = memref.load %m[] alignment(4) nontemporal(true)",
            "%0 = memref.load %m[] {alignment = 4, nontemporal = true}",
        ),
        ("memref.store %x, %m[] alignment(4)", "memref.store %x, %m[] {alignment = 4}"),
    ],
)
def test_the_keywords_of_llvm_24_are_attributes(keywords, attributes):
    new, old = (
        irlens.to_text(
            irlens.parse(f"func.func @f(%m: memref<f32>, %x: f32) {{\n{op} : memref<f32>\nreturn\n}}"), generic=True
        )
        for op in (keywords, attributes)
    )
    assert new == old
