"""Bodies with loops and tensors in them run on whole arrays: a limit far below the number of elements shows it."""

import numpy as np
import pytest

import irlens
from support import outside
from support.region_ops import program

SHAPE = (20, 30)
X = np.random.default_rng(0).uniform(0.5, 9, SHAPE).astype(np.float32)


def scalar_functions(jax):
    jnp, lax, table = jax.numpy, jax.lax, np.arange(10, dtype=np.float32) ** 2

    def doubled_past_ten(x):
        return lax.while_loop(lambda c: c < 10, lambda c: c * 2, x)

    def fibonacci(x):
        return lax.fori_loop(0, x.astype(int), lambda _, p: jnp.stack([p[1], p.sum()]), jnp.array([0.0, 1.0]))[0]

    def rearranged(x):
        rows = jnp.pad(x * jnp.arange(6.0).reshape(2, 3), 1, constant_values=x).T[::-1]
        return jnp.where(x > 4, rows, -rows)[1:, 1].max() + jnp.argmax(rows[2])

    return {
        "a loop": doubled_past_ten,
        "a loop that would never end in the other branch": lambda x: lax.cond(x > 4, doubled_past_ten, abs, x - 4),
        "a loop over a table": lambda x: jnp.polyval(table[:4], x, unroll=1),
        "a loop that carries a tensor": fibonacci,
        "a look-up": lambda x: jnp.asarray(table)[x.astype(int)],
        "an update": lambda x: lax.dynamic_update_slice(table, jnp.stack([x, -x]), [x.astype(int)])[4],
        "rearrangements": rearranged,
        "branches that give tensors": lambda x: lax.cond(x > 4, lambda: x + table, lambda: jnp.asarray(table)).sum(),
        "a long search in a branch": lambda x: lax.cond(
            x > 4, lambda: jnp.argmin(abs(jnp.arange(37) - x)) + x, lambda: x
        ),
        "a dot": lambda x: (x * table) @ table,
    }


def mapped(jax, function):
    """A module that applies jax's IR for one element to all of X."""
    lines = jax.jit(function).lower(X[0, 0]).as_text().replace("public @main", "private @one").strip().splitlines()
    region = """{ ^bb0(%x: tensor<f32>):
      %y = func.call @one(%x) : (tensor<f32>) -> tensor<f32>
      stablehlo.return %y : tensor<f32> }"""
    main = program("map", "20x30xf32", "20x30xf32", [region], "dimensions = array<i64: 0, 1>")
    return irlens.parse("\n".join([*lines[1:-1], main]))


@pytest.mark.parametrize(
    "name",
    [
        *("a loop", "a loop that would never end in the other branch", "a loop over a table"),
        *("a loop that carries a tensor", "a look-up", "an update", "rearrangements", "branches that give tensors"),
        *("a long search in a branch", "a dot"),
    ],
)
def test_a_body_gives_what_jax_gives_for_each_element(run, backend, name):
    jax = outside.package("jax")
    function = scalar_functions(jax)[name]
    module, expected = mapped(jax, function), jax.lax.map(function, X.ravel()).reshape(SHAPE)
    with irlens.limits(loop_iterations=X.size if name == "a dot" else 40):
        np.testing.assert_allclose(run(module, X)[0], expected, rtol=1e-6)
        assert irlens.analyze(module, X, backend=backend).output_error < 1e-6
        assert irlens.analyze(module, X, precision="f64", backend=backend).output_error < 1e-12


def test_a_reduction_whose_body_loops(run):
    jax, x = outside.package("jax"), 6 * np.random.default_rng(1).integers(1, 50, (200, 3), np.int32)

    def gcd(a, b):
        return jax.lax.while_loop(lambda p: p[1] != 0, lambda p: (p[1], p[0] % p[1]), (a, b))[0]

    text = jax.jit(lambda x: jax.lax.reduce(x, 0, gcd, [1])).lower(x).as_text()
    with irlens.limits(loop_iterations=20):
        np.testing.assert_array_equal(run(text, x)[0], np.gcd.reduce(x, 1))


def test_a_switch_and_a_table_in_a_linalg_body(run):
    text = """func.func @main(%x: tensor<90xi32>) -> tensor<90xi32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%x : tensor<90xi32>) {
      ^bb0(%a: i32):
        %i = arith.index_cast %a : i32 to index
        %square = arith.muli %a, %a : i32
        %y = scf.index_switch %i -> i32
        case 7 { scf.yield %square : i32 }
        default {
          %twice = arith.addi %a, %a : i32
          %row = tensor.from_elements %a, %square, %twice : tensor<3xi32>
          %picked = tensor.extract %row[%i] : tensor<3xi32>
          scf.yield %picked : i32
        }
        linalg.yield %y : i32
      } -> tensor<90xi32>
      return %r : tensor<90xi32>
    }"""
    with irlens.limits(loop_iterations=5):
        assert run(text, [7, 2, 1] * 30)[0].tolist() == [49, 4, 1] * 30
        with pytest.raises(irlens.Error, match="index 5 is outside"):
            run(text, [7, 2, 5] * 30)


def test_lanes_that_have_left_a_loop_are_not_counted(backend):
    """Squaring 300 again would overflow f16, but its lane has stopped."""
    region = """{ ^bb0(%x: tensor<f16>):
      %y = stablehlo.while(%c = %x) : tensor<f16> cond {
        %limit = stablehlo.constant dense<10.0> : tensor<f16>
        %more = stablehlo.compare LT, %c, %limit : (tensor<f16>, tensor<f16>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %square = stablehlo.multiply %c, %c : tensor<f16>
        stablehlo.return %square : tensor<f16>
      }
      stablehlo.return %y : tensor<f16> }"""
    module = irlens.parse(program("map", "2xf16", "2xf16", [region], "dimensions = array<i64: 0>"))
    analysis = irlens.analyze(module, [2, 300], backend=backend)
    assert analysis.outputs[0].tolist() == [16, 300]
    assert (analysis["%o0/%y/%square"].overflow, analysis["%o0/%y/%square"].own_error) == (0, 0)


@pytest.mark.parametrize("unused", [4000, 1e-9])
def test_precision_is_not_blamed_for_operands_in_lanes_that_are_switched_off(backend, unused):
    """f8E4M3FN can hold neither number. It makes 2**-8 of 0.003, which is error enough for a finding."""
    region = """{ ^bb0(%x: tensor<f32>, %taken: tensor<i1>):
      %y = "stablehlo.if"(%taken) ({
        %root = stablehlo.sqrt %x : tensor<f32>
        stablehlo.return %root : tensor<f32>
      }, {
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        stablehlo.return %zero : tensor<f32>
      }) : (tensor<i1>) -> tensor<f32>
      stablehlo.return %y : tensor<f32> }"""
    module = irlens.parse(program("map", "2xf32 2xi1", "2xf32", [region], "dimensions = array<i64: 0>"))
    precision = {"stablehlo.sqrt": "f8E4M3FN"}
    analysis = irlens.analyze(module, [0.003, unused], [True, False], precision=precision, backend=backend)
    assert analysis.outputs[0].tolist() == [2**-4, 0]
    assert analysis.findings == []


def test_an_overflow_is_found_where_lanes_meet_a_table(backend):
    jax = outside.package("jax")
    module = mapped(jax, lambda x: (x * np.float32([1, 2, 1e38])).max())
    finding, *_ = irlens.analyze(module, X, backend=backend).findings
    assert f"multiply overflows f32 in {(np.finfo('f4').max / 1e38 < X).sum()} of 1,800 elements" in finding.sentence


def test_a_nan_in_a_lane_that_is_switched_off_does_not_excuse_an_invalid_sum(backend):
    jax, x = outside.package("jax"), np.where(X > 4, np.inf, np.nan).astype(np.float32)
    module = mapped(jax, lambda x: jax.lax.cond(x > 4, lambda: jax.numpy.stack([x, -x]).sum(), lambda: np.float32(0)))
    (finding,) = irlens.analyze(module, x, backend=backend).findings
    assert (finding.kind, finding.op) == ("invalid operation", "stablehlo.reduce")
