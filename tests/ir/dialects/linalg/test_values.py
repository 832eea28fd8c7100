"""What the real MLIR cannot run for us, against NumPy."""

import numpy as np
import pytest

import irlens
from support.mlir_runner import assert_both_forms_are_read_back, function

X = np.arange(35, dtype="f4").reshape(5, 7)
PLAIN, PACKED = "tensor<5x7xf32>", "tensor<2x3x4x2xf32>"
TILING = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2]"
TILES = np.pad(X, [(0, 1), (0, 1)], constant_values=-1).reshape(3, 2, 2, 4).transpose(2, 0, 3, 1)


def test_pack_pads_and_cuts(run):
    body = f"""%p = arith.constant -1.0 : f32
        %r = linalg.pack %a padding_value(%p : f32) {TILING} into %b : {PLAIN} -> {PACKED}"""
    np.testing.assert_array_equal(run(function([PLAIN, PACKED], body, PACKED), X, 0 * TILES)[0], TILES)


def test_unpack_joins_and_crops(run):
    text = function([PACKED, PLAIN], f"%r = linalg.unpack %a {TILING} into %b : {PACKED} -> {PLAIN}", PLAIN)
    np.testing.assert_array_equal(run(text, TILES, 0 * X)[0], X)


@pytest.mark.parametrize(("slices", "shape"), [("tensor<2x5x1xf32>", (2, 5, 1)), ("tensor<2x5xf32>", (2, 5))])
def test_gather_and_scatter(run, slices, shape):
    indices, columns = "tensor<2x1xi32>", np.array([[6], [2]], "i4")
    gather = f"%r = tensor.gather %a[%b] gather_dims([1]) : ({PLAIN}, {indices}) -> {slices}"
    gathered = X[:, [6, 2]].T.reshape(shape)
    np.testing.assert_array_equal(run(function([PLAIN, indices], gather, slices), X, columns)[0], gathered)
    scatter = f"%r = tensor.scatter %a into %b[%c] scatter_dims([1]) unique : ({slices}, {PLAIN}, {indices}) -> {PLAIN}"
    text = function([slices, PLAIN, indices], scatter, PLAIN)
    np.testing.assert_array_equal(run(text, gathered, 0 * X, columns)[0], X * np.isin(np.arange(7), columns))
    assert_both_forms_are_read_back(text)


def dot(element):
    vector, scalar = f"tensor<?x{element}>", f"tensor<{element}>"
    body = f"%r = linalg.dot ins(%a, %a : {vector}, {vector}) outs(%b : {scalar}) -> {scalar}"
    return function([vector, scalar], body, scalar)


@pytest.mark.parametrize(("accumulate", "total"), [("declared", 256), ("wide", 300)])
def test_a_contraction_adds_in_the_type_of_its_body(run, accumulate, total):
    assert run(dot("bf16"), np.ones(300), 0, numerics=irlens.Numerics(accumulate=accumulate))[0] == total


def test_a_complex_contraction(run):
    assert run(dot("complex<f32>"), np.array([1 + 2j, 3j], "c8"), np.complex64(1))[0] == 1 + (1 + 2j) ** 2 - 9


def test_a_contraction_takes_no_steps_in_python(run):
    with irlens.limits(loop_iterations=1):
        assert run(dot("f32"), np.ones(1000), 0)[0] == 1000


def test_an_empty_contraction_gives_its_outs(run):
    assert run(dot("f32"), np.ones(0), 5)[0] == 5


ROWS, BEST, PLACE = "tensor<3x?xf32>", "tensor<3xf32>", "tensor<3xi32>"
ARGMAX = function(
    [ROWS, BEST, PLACE],
    f"""%best, %r = linalg.reduce ins(%a, %a : {ROWS}, {ROWS}) outs(%b, %c : {BEST}, {PLACE}) dimensions = [1]
    (%x: f32, %unused: f32, %top: f32, %at: i32) {{
      %k = linalg.index 1 : index  %n = arith.index_cast %k : index to i32
      %above = arith.cmpf ugt, %x, %top : f32  %open = arith.cmpf ord, %top, %top : f32
      %wins = arith.andi %above, %open : i1
      %new_top = arith.select %wins, %x, %top : f32  %new_at = arith.select %wins, %n, %at : i32
      linalg.yield %new_top, %new_at : f32, i32
    }}""",
    PLACE,
)


def test_an_argmax_takes_no_steps_in_python(run):
    x = np.random.default_rng(0).integers(-5, 5, (3, 100)).astype("f4")
    with irlens.limits(loop_iterations=1):
        (found,) = run(ARGMAX, x, [-np.inf, 4, 0], np.full(3, -1, "i4"))
    assert found.tolist() == [x[0].argmax(), -1, x[2].argmax()]


def test_an_argmax_follows_its_body_past_a_nan(run):
    x = np.array([[1, np.nan, 5, np.nan], [1, 3, 3, 2], [-0.0, 0, -1, 0]], "f4")
    assert run(ARGMAX, x, np.full(3, -np.inf), np.zeros(3, "i4"))[0].tolist() == [1, 1, 0]
