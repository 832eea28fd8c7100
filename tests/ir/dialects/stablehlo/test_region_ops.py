"""What the ops with regions compute, against NumPy, jax, or the specification's definition written as a loop."""

import functools
import itertools

import ml_dtypes
import numpy as np
import pytest

import irlens
from support import outside
from support.region_ops import ADD, TOKEN, VALID, body, comparator, program

RANDOM = np.random.default_rng(0)
OVERWRITE = "{ ^bb0(%l: tensor<f32>, %r: tensor<f32>): stablehlo.return %r : tensor<f32> }"
AT_INDICES = (
    "scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], "
    "index_vector_dim = 1>"
)


@pytest.fixture(autouse=True)
def _same_draws_in_any_order():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def whole_numbers(*shape):
    return RANDOM.integers(-9, 10, shape).astype(np.float32)


def awkward_floats(*shape):
    return RANDOM.choice(np.array([0.0, -0.0, 1, -1, 2, np.inf, -np.inf, np.nan], np.float32), shape)


@pytest.mark.parametrize(
    ("op", "type", "dtype", "function", "init"),
    [
        ("multiply", "i32", np.int32, np.multiply, 3),
        ("xor", "ui8", np.uint8, np.bitwise_xor, 5),
        ("add", "i1", bool, np.logical_or, False),
        ("subtract", "i32", np.int32, np.subtract, 7),
        ("add", "bf16", ml_dtypes.bfloat16, np.add, 1000),
        ("multiply", "f16", np.float16, np.multiply, 0.001),
        ("minimum", "i4", ml_dtypes.int4, lambda a, b: np.where(a < b, a, b), 7),
    ],
)
@pytest.mark.parametrize("length", [0, 1, 9])
def test_reduce_is_a_fold_in_index_order(run, op, type, dtype, function, init, length):
    x, init = RANDOM.integers(1, 6, (length, 3)).astype(dtype), np.array(init, dtype)
    text = program("reduce", f"{length}x3x{type} {type}", f"3x{type}", [body(op, type)], "dimensions = array<i64: 0>")
    np.testing.assert_array_equal(run(text, x, init)[0], functools.reduce(function, x, np.full(3, init)))


def test_a_wider_body_adds_in_its_own_type(run):
    text = program("reduce", "1000xbf16 bf16", "f32", [ADD], "dimensions = array<i64: 0>")
    assert run(text, np.ones(1000), 0)[0] == 1000


def test_a_quantized_body_requantizes_its_inputs(run):
    narrow, wide = "!quant.uniform<i8:f32,2.0:1>", "!quant.uniform<i16:f32,0.5:10>"
    text = program("reduce", f"3x{narrow} SCALAR", "WIDE", [body("add", wide)], "dimensions = array<i64: 0>")
    (stored,) = run(text.replace("SCALAR", narrow).replace("WIDE", wide), [100, 101, 102], 1)
    assert (stored - 10) * 0.5 == (99 + 100 + 101) * 2


@pytest.mark.parametrize("op", ["add", "overwrite", "subtract", "maximum"])
def test_scatter_applies_repeated_updates_in_order_and_skips_those_outside(run, op):
    x, indices, updates = whole_numbers(5), RANDOM.integers(-1, 7, 90), whole_numbers(90)
    function = {"add": np.add, "subtract": np.subtract, "maximum": max, "overwrite": lambda _, new: new}[op]
    expected = x.copy()
    for index, update in zip(indices, updates, strict=True):
        if 0 <= index < 5:
            expected[index] = function(expected[index], update)
    text = program(
        "scatter", "5xf32 90xi64 90xf32", "5xf32", [OVERWRITE if op == "overwrite" else body(op)], AT_INDICES
    )
    np.testing.assert_array_equal(run(text, x, indices, updates)[0], expected)


@pytest.mark.parametrize(("accumulate", "total"), [("declared", 256), ("wide", 1000)])
def test_a_bf16_scatter_add_rounds_as_the_settings_say(run, accumulate, total):
    text = program("scatter", "2xbf16 1000xi32 1000xbf16", "2xbf16", [body("add", "bf16")], AT_INDICES)
    (result,) = run(text, [0, 0], np.ones(1000), np.ones(1000), numerics=irlens.Numerics(accumulate=accumulate))
    assert result.tolist() == [0, total]


def test_a_huge_unsigned_index_is_out_of_bounds(run):
    text = program("scatter", "2xf32 2xui64 2xf32", "2xf32", [ADD], AT_INDICES)
    assert run(text, [0, 0], np.array([2**64 - 1, 1], np.uint64), [5, 6])[0].tolist() == [0, 6]


def test_scatter_with_batching_dimensions(run):
    x, indices, updates = whole_numbers(2, 3, 5, 6, 7), RANDOM.integers(0, 5, (2, 3, 4, 2)), whole_numbers(2, 3, 4, 7)
    expected = x.copy()
    for a, b, point in np.ndindex(2, 3, 4):
        column, row = indices[a, b, point]
        expected[a, b, row, column] += updates[a, b, point]
    np.testing.assert_array_equal(run(VALID["scatter"], x, indices, updates)[0], expected)


def test_reduce_window_pads_and_dilates_with_the_initial_value(run):
    x = whole_numbers(4, 6)
    padded = np.full((4, 12), 100.0)
    padded[:, 1::2] = x
    expected = [[100 + padded[i : i + 2, 2 * j : 2 * j + 3].sum() for j in range(5)] for i in range(3)]
    np.testing.assert_array_equal(run(VALID["reduce_window"], x, 100)[0], expected)


def test_select_and_scatter_never_selects_padding(run):
    x, source, expected = -1 - np.abs(whole_numbers(4, 6)), whole_numbers(2, 3), np.ones((4, 6))
    for i, j in np.ndindex(2, 3):
        window = itertools.product((2 * i, 2 * i + 1), range(max(2 * j - 1, 0), 2 * j + 2))
        expected[max(window, key=x.__getitem__)] += source[i, j]
    np.testing.assert_array_equal(run(VALID["select_and_scatter"], x, source, 1)[0], expected)


@pytest.mark.parametrize("length", [1, 2, 7, 37])
@pytest.mark.parametrize("direction", ["LT", "LE", "GT", "GE"])
def test_sort_is_stable_whether_or_not_its_comparator_is_recognised(run, direction, length):
    keys, positions = whole_numbers(length, 3), np.arange(3 * length).reshape(length, 3)
    keys[keys == 9] = -0.0
    region = comparator(direction).replace("):\n", ", %i: tensor<i64>, %j: tensor<i64>):\n")
    types = f"{length}x3xf32 {length}x3xi64"
    _, got = run(program("sort", types, types, [region], "dimension = 0"), keys, positions)
    order = np.argsort(keys if direction[0] == "L" else -keys, axis=0, kind="stable")
    np.testing.assert_array_equal(got, np.take_along_axis(positions, order, 0))


def test_sort_keeps_every_element_when_nan_leaves_no_order(run):
    x = awkward_floats(4, 6)
    np.testing.assert_array_equal(np.sort(run(VALID["sort"], x)[0]), np.sort(x))


def test_total_order_puts_negative_zero_and_negative_nan_first(run):
    expected = np.array([-np.nan, -np.inf, -0.0, 0.0, 1, np.nan], np.float32)
    (got,) = run(program("sort", "6xf32", "6xf32", [comparator("LT", kind=", TOTALORDER")]), expected[::-1])
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got), np.signbit(expected))


def jax_programs(jax):
    jnp, lax = jax.numpy, jax.lax

    def pooled(x):
        return lax.reduce_window(x, -jnp.inf, lax.max, (2, 3), (1, 2), "SAME")

    return {
        "argmax": lambda x, y: (jnp.argmax(y, 1), jnp.argmin(x, 1), jnp.argmax(x)),
        "two keys": lambda x, y: lax.sort((y, x, jnp.arange(x.size).reshape(x.shape)), num_keys=2),
        "pooling's gradient": lambda x, y: jax.grad(lambda x: pooled(x).sum())(x),
        "switch": lambda x, y: [lax.switch(n, [jnp.abs, jnp.negative, jnp.square], x) for n in jnp.arange(-1, 4)],
        "scan": lambda x, y: lax.scan(lambda total, row: (total + row, total * row), x[0], x),
        "segments": lambda x, y: jax.ops.segment_max(x.T, x[0].astype(int), 7),
    }


@pytest.mark.parametrize("name", ["argmax", "two keys", "pooling's gradient", "switch", "scan", "segments"])
def test_programs_from_jax_agree_with_it(run, name):
    jax = outside.package("jax")
    function, inputs = jax.jit(jax_programs(jax)[name]), (whole_numbers(5, 77), awkward_floats(5, 77))
    lowered = jax.jit(function, keep_unused=True).lower(*inputs)
    for got, expected in zip(run(lowered.as_text(), *inputs), jax.tree.leaves(function(*inputs)), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_usual_bodies_take_no_step_for_each_element(run):
    jax, x = outside.package("jax"), RANDOM.permutation(5000).astype(np.float32)
    text = jax.jit(lambda x: (jax.numpy.argmax(x), jax.numpy.zeros(1).at[0 * x.astype(int)].add(1))).lower(x).as_text()
    with irlens.limits(loop_iterations=40):
        assert [each.item() for each in run(text, x)] == [x.argmax(), 5000]


def test_while_if_case_and_map(run):
    assert [x.item() for x in run(VALID["while"], -7, 3)] == [5, 3]
    for op, selector, expected in [("if", True, 1), ("if", False, 2), ("case", 0, 1), ("case", -1, 2), ("case", 9, 2)]:
        assert run(VALID[op], selector, [1, 1], [2, 2], [0, 0, 0])[0].tolist() == [expected] * 2
    x, y = whole_numbers(4, 6), whole_numbers(4, 6)
    np.testing.assert_array_equal(run(VALID["map"], x, y)[0], x + y)


def test_a_body_that_branches_still_runs_on_whole_arrays(run):
    region = """{ ^bb0(%x: tensor<f32>, %n: tensor<i32>):
      %0 = "stablehlo.case"(%n) ({
        %1 = stablehlo.negate %x : tensor<f32>
        stablehlo.return %1 : tensor<f32>
      }, { stablehlo.return %x : tensor<f32> }) : (tensor<i32>) -> tensor<f32>
      stablehlo.return %0 : tensor<f32> }"""
    text = program("map", "4xf32 4xi32", "4xf32", [region], "dimensions = array<i64: 0>")
    with irlens.limits(loop_iterations=1):
        assert run(text, [1, 2, 3, 4], [0, 1, -1, 0])[0].tolist() == [-1, 2, 3, -4]


def test_a_loop_that_never_ends_is_stopped(run):
    with irlens.limits(loop_iterations=10), pytest.raises(irlens.LimitExceeded, match="never end"):
        run(VALID["while"], -1, 0)


def test_tuples_tokens_barriers_and_composites_hand_values_on(run):
    text = f"""
    func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {{
      %0 = stablehlo.add %x, %x : tensor<2xf32>
      return %0 : tensor<2xf32>
    }}
    func.func @main(%x: tensor<2xf32>, %given: {TOKEN}) -> tensor<2xf32> {{
      %made = stablehlo.after_all : {TOKEN}
      %both = stablehlo.after_all %made, %given : {TOKEN}
      %0:2 = stablehlo.optimization_barrier %x, %both : tensor<2xf32>, {TOKEN}
      %1 = stablehlo.tuple %0#1, %0#0 : tuple<{TOKEN}, tensor<2xf32>>
      %2 = stablehlo.get_tuple_element %1[1] : (tuple<{TOKEN}, tensor<2xf32>>) -> tensor<2xf32>
      %3 = stablehlo.composite "my.twice" %2 {{decomposition = @twice}} : (tensor<2xf32>) -> tensor<2xf32>
      return %3 : tensor<2xf32>
    }}"""
    assert run(text, [1, 2], None)[0].tolist() == [2, 4]


def test_host_io_says_that_it_cannot_run(run):
    with pytest.raises(irlens.RunError, match=r"stablehlo\.infeed.*cannot run"):
        run(VALID["infeed"], None)


def test_inputs_may_be_given_by_name(run):
    assert [x.item() for x in run(VALID["while"], {"a1": 3, "a0": -7})] == [5, 3]
    with pytest.raises(irlens.RunError, match="also needs a1"):
        run(VALID["while"], {"a0": 1})


def test_inputs_may_be_files(run, tmp_path):
    np.save(tmp_path / "step.npy", np.float32(3))
    assert [x.item() for x in run(VALID["while"], -7, tmp_path / "step.npy")] == [5, 3]
