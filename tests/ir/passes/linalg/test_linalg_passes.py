"""Tiling, fusion, the online softmax and Linalg's folds. Expected values are SciPy's or NumPy's, in f64."""

import numpy as np
import pytest
import scipy.special

import irlens
from irlens.ir.numerics import FORMATS
from support.mlir_runner import assert_both_forms_are_read_back, function

TYPES = ["f64", "f32", "f16", "bf16", "f8E4M3FN", "f8E5M2"]
PIPELINES = ["tile-softmax", "online-softmax", "decompose-softmax,fuse-elementwise", "tile-softmax,online-softmax"]


def softmax(type, axis):
    return function([type], f"%r = linalg.softmax dimension({axis}) ins(%a : {type}) outs(%a : {type}) -> {type}", type)


def after(passes, text):
    step = irlens.pipeline(irlens.parse(text), passes)[-1]
    assert irlens.verify(step.module) == []
    return step


def named(module, name):
    return [op for op in module.walk() if op.name == name]


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize(("shape", "axis"), [("3x4x5", 0), ("?x4x?", 1), ("3x?x5", 2)])
@pytest.mark.parametrize("passes", PIPELINES)
def test_the_result_is_a_softmax_even_where_rows_start_with_masks(run, element, shape, axis, passes):
    format = FORMATS[element]
    x = irlens.quantize(np.random.default_rng(0).uniform(-1, 1, (3, 4, 5)), element)
    np.moveaxis(x, axis, -1)[1, :, :2] = format.lowest
    (y,) = run(after(passes, softmax(f"tensor<{shape}x{element}>", axis)).module, x)
    np.testing.assert_allclose(
        y.astype(float), scipy.special.softmax(x, axis), rtol=3 * format.epsilon, atol=format.smallest
    )


@pytest.mark.parametrize("element", TYPES)
def test_the_online_form_takes_the_widest_row(run, element):
    format = FORMATS[element]
    module = after("online-softmax", softmax(f"tensor<4x{element}>", 0)).module
    x = np.array([format.lowest, -format.largest, format.largest, format.largest])
    assert run(module, x)[0].astype(float).tolist() == [0, 0, 0.5, 0.5]


@pytest.mark.parametrize("row", [[-np.inf, -np.inf], [np.nan, 1], [1, np.nan], [np.inf, 1]])
def test_the_online_form_keeps_the_nan_of_a_row_without_a_softmax(run, row):
    assert np.isnan(run(after("online-softmax", softmax("tensor<2xf32>", 0)).module, row)[0]).all()


def test_the_online_form_reads_its_input_twice():
    assert len(named(after("online-softmax", softmax("tensor<2x3xf32>", 1)).module, "linalg.generic")) == 2


def test_real_mlir_accepts_the_results():
    types = ["tensor<3x4x5xf16>", "tensor<?x4x?xf8E4M3FN>"]
    text = "\n".join(softmax(type, 1).replace("@main", f"@f{number}") for number, type in enumerate(types))
    for passes in PIPELINES[1:]:
        assert_both_forms_are_read_back(irlens.to_text(after(passes, text).module))


@pytest.mark.parametrize(("sizes", "tile"), [("2", "2x6x?"), ("0,3", "4x6x?"), ("1,5", "1x6x5")])
def test_tiles_hold_whole_rows(sizes, tile):
    module = after(f"tile-softmax{{tile-sizes={sizes}}}", softmax("tensor<4x6x5xf32>", 1)).module
    assert [str(op.results[0].type) for op in named(module, "linalg.softmax")] == [f"tensor<{tile}xf32>"]


def test_one_row_is_not_tiled():
    assert "a row cannot be cut" in after("tile-softmax", softmax("tensor<9xf32>", 0)).declined[0].reason


def test_tiling_an_empty_tensor_runs_no_tile(run):
    assert run(after("tile-softmax", softmax("tensor<?x3xf32>", 1)).module, np.zeros((0, 3)))[0].shape == (0, 3)


@pytest.mark.parametrize(("passes", "generics"), [("fuse-elementwise", 3), ("fuse-elementwise{recompute=0}", 4)])
def test_a_cheap_value_with_two_users_is_computed_twice(passes, generics):
    module = after(f"decompose-softmax,{passes}", softmax("tensor<2x3xf32>", 1)).module
    assert len(named(module, "linalg.generic")) == generics


M, N, V = "tensor<3x4xf16>", "tensor<4x3xf16>", "tensor<4xf16>"
CHAIN = function(
    [M, V, N],
    f"""%wide = linalg.broadcast ins(%b : {V}) outs(%a : {M}) dimensions = [0]
    %scaled = linalg.generic {{
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}} ins(%wide : {M}) outs(%a : {M}) {{
      ^bb0(%x: f16, %old: f16):
      %j = linalg.index 1 : index  %n = arith.index_cast %j : index to i32  %f = arith.sitofp %n : i32 to f16
      %p = arith.mulf %x, %f : f16  %s = arith.addf %p, %old : f16  linalg.yield %s : f16 }} -> {M}
    %flipped = linalg.generic {{
      indexing_maps = [affine_map<(i, j) -> (j, 3 - i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}} ins(%scaled : {M}) outs(%c : {N}) {{
      ^bb0(%x: f16, %old: f16): linalg.yield %x : f16 }} -> {N}
    %r = linalg.mul ins(%flipped, %flipped : {N}, {N}) outs(%c : {N}) -> {N}""",
    N,
)


def test_a_chain_fuses_into_one_generic_with_the_same_bits(run):
    step, random = after("fuse-elementwise", CHAIN), np.random.default_rng(0)
    assert [op.name for op in step.module.walk() if op.regions] == ["func.func", "linalg.generic"]
    assert all(rewrite.exact for rewrite in step.rewrites)
    a, b = random.normal(size=(3, 4)).astype("f2"), random.normal(size=4).astype("f2")
    expected = np.square((b * np.arange(4, dtype="f2") + a).T[::-1])
    np.testing.assert_array_equal(run(step.module, a, b, a.T)[0], expected)
    assert_both_forms_are_read_back(irlens.to_text(step.module))


def test_fusion_keeps_the_operand_that_gives_a_loop_its_length():
    body = f"""%wide = linalg.broadcast ins(%b : {V}) outs(%a : {M}) dimensions = [0]
        %r = linalg.reduce {{ arith.addf }} ins(%wide : {M}) outs(%b : {V}) dimensions = [0]"""
    assert "length of one of the loops" in after("fuse-elementwise", function([M, V], body, V)).declined[0].reason


ON_MEMREFS = """func.func @main(%a: memref<2x3xf32>, %b: memref<2x3xf32>) {
  %c = memref.cast %a : memref<2x3xf32> to memref<?x?xf32>
  linalg.softmax dimension(1) ins(%c : memref<?x?xf32>) outs(%b : memref<2x3xf32>)
  return
}"""


@pytest.mark.parametrize("passes", ["tile-softmax", "online-softmax", "decompose-softmax"])
def test_a_softmax_on_memrefs_is_declined(passes):
    assert "memrefs" in after(passes, ON_MEMREFS).declined[0].reason


def test_canonicalize_folds_a_memref_cast_into_softmax():
    module = after("canonicalize", ON_MEMREFS).module
    assert not named(module, "memref.cast")
    assert [operand.name for operand in named(module, "linalg.softmax")[0].operands] == ["%a", "%b"]


def test_canonicalize_asks_outs_for_the_size_of_a_softmax():
    type = "tensor<?x3xf32>"
    body = f"""%s = linalg.softmax dimension(1) ins(%a : {type}) outs(%b : {type}) -> {type}
        %zero = arith.constant 0 : index  %r = tensor.dim %s, %zero : {type}"""
    module = after("canonicalize", function([type, type], body, "index")).module
    assert not named(module, "linalg.softmax")
    assert named(module, "tensor.dim")[0].operands[0].name == "%b"
