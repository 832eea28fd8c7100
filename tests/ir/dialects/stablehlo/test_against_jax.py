"""What jax lowers gives jax's results, and real MLIR reads what we print for it."""

import functools

import ml_dtypes
import numpy as np
import pytest

import irlens
from support import outside

jax = outside.package("jax")
jnp, lax, special = jax.numpy, jax.lax, outside.package("jax.scipy.special")
RANDOM = np.random.default_rng(0)
EDGES = np.array([0.0, -0.0, 1.0, -1.5, 2.5, 3.0, 6.0, 0.75, 1e-5, 65520.0, 3e38, np.inf, -np.inf, np.nan], np.float32)


@pytest.fixture(autouse=True)
def _same_draws_in_any_order():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def floats(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def complexes(*shape):
    return (floats(*shape) + 1j * floats(*shape)).astype(np.complex64)


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def positive_definite(x):
    return (x @ x.conj().swapaxes(-1, -2) + np.eye(x.shape[-1])).astype(x.dtype)


def convolution(layout=("NCHW", "OIHW", "NCHW"), strides=(1, 1), padding="VALID", **options):
    return lambda x, w: lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=layout, **options)


def gather(sizes, **numbers):
    return lambda x, at: lax.gather(x, at, lax.GatherDimensionNumbers(**numbers), sizes, mode="clip")


def all_solves(a, b):
    switches = [
        dict(zip(("left_side", "lower", "transpose_a"), map(bool, on), strict=True)) for on in np.ndindex(2, 2, 2)
    ]
    solve = functools.partial(lax.linalg.triangular_solve, a, b)
    return [*(solve(**each) for each in switches), solve(transpose_a=True, conjugate_a=True), solve(unit_diagonal=True)]


def all_bits(algorithm):
    cases = [((), "u4"), ((3, 5), "u4"), ((3, 4, 2), "u4"), ((5, 1), "u8"), ((7,), "u2"), ((2, 3), "u1")]
    return lambda key: [lax.rng_bit_generator(key, shape, np.dtype(code), algorithm) for shape, code in cases]


EXACT = {
    "integer arithmetic": (
        lambda a, b: [lax.div(a, b), lax.rem(a, b), a * b, lax.clz(a), lax.population_count(a), lax.sign(a), abs(a)],
        np.array([-128, -128, 7, -7, 5, 0], np.int8),
        np.array([-1, 3, -2, 2, 0, 0], np.int8),
    ),
    "shifts": (
        lambda a, b: [lax.shift_left(a, b), lax.shift_right_logical(a, b), lax.shift_right_arithmetic(a, b)],
        integers(np.int16, 6),
        np.array([0, 1, 15, 16, 40, -1], np.int16),
    ),
    "mulhi": (
        lambda *xs: [lax.mulhi(x, x[::-1]) for x in xs],
        *(integers(dtype, 9) for dtype in (np.int8, np.uint32, np.int64, np.uint64)),
    ),
    "rounding": (
        lambda x: [lax.round(x), jnp.round(x), lax.floor(x), lax.ceil(x), lax.sign(x), lax.is_finite(x)],
        EDGES,
    ),
    "reduce_precision": (
        lambda x: [lax.reduce_precision(x, *bits) for bits in ((5, 10), (8, 2), (2, 30))],
        EDGES,
    ),
    "no mantissa": (lambda x: lax.reduce_precision(x, 4, 0), EDGES[:-1]),
    "next_after": (
        lambda x: [lax.nextafter(x, x[::-1]), lax.nextafter(x, -x)],
        np.array([1, 2, -4, 0.1, np.inf, 65504, np.nan, 6e-5, 0], np.float16),
    ),
    "converts": (lambda x: [x.astype(dtype) for dtype in (bool, np.int8, np.uint32, ml_dtypes.float8_e5m2)], EDGES),
    "bitcasts": (
        lambda x, y: [lax.bitcast_convert_type(x, np.uint8), lax.bitcast_convert_type(y, np.float32)],
        EDGES,
        np.array([[1, 16256], [2, -16384]], np.int16),
    ),
    "top_k": (lambda x, y: [lax.top_k(x, 14), lax.top_k(y, 3)], EDGES, np.array([[3, 255, 3, 0]], np.uint8)),
    "clamp": (lambda x: lax.clamp(np.float32(-1), x, x[::-1]), EDGES),
    "pad": (lambda x: lax.pad(x, np.float32(7), [(1, -1, 2), (-2, 3, 1)]), floats(3, 4)),
    "slices": (
        lambda x, i: [
            x[1::2, ::-1].T,
            lax.dynamic_slice(x, (i, i), (2, 2)),
            lax.dynamic_update_slice(x, x[:2], (i, i)),
        ],
        floats(5, 4),
        np.uint8(200),
    ),
    "gather with batching": (
        gather(
            (1, 1, 2, 2),
            offset_dims=(1, 4),
            collapsed_slice_dims=(1,),
            start_index_map=(2, 1),
            operand_batching_dims=(0,),
            start_indices_batching_dims=(1,),
        ),
        floats(2, 3, 4, 3),
        RANDOM.integers(-2, 6, (2, 2, 3, 2)),
    ),
    "threefry": (all_bits(lax.RandomAlgorithm.RNG_THREE_FRY), np.array([1, 2**32 - 1, 2**32 - 2, 7], np.uint32)),
    "philox": (all_bits(lax.RandomAlgorithm.RNG_PHILOX), np.array([1, 9, 2**32 - 1, 2**32 - 1], np.uint32)),
    "integer dot": (
        lambda a, b: [jnp.dot(a, b, preferred_element_type=np.int32), (a > 90) @ (b > 0)],
        integers(np.int8, 3, 40),
        integers(np.int8, 40, 2),
    ),
}
CLOSE = {
    "complex functions": (
        lambda z: [f(z) for f in (lax.log1p, lax.expm1, lax.rsqrt, lax.tanh, lax.tan, lax.sign, lax.abs, lax.asinh)],
        np.append(complexes(6), np.complex64(1e-12 + 1e-12j)),
    ),
    "complex atan2 and power": (lambda a, b: [lax.atan2(a, b), lax.pow(a, b)], complexes(5), complexes(5)),
    "special functions": (
        lambda x: [
            special.erfinv(x / 9),
            special.digamma(x),
            special.i1e(x),
            special.zeta(x + 1, x),
            special.polygamma(2, x),
        ],
        np.array([0.5, 1.0, 2.25, 7.0], np.float32),
    ),
    "dot_general": (
        lambda a, b: lax.dot_general(a, b, (((3, 0), (0, 2)), ((2,), (1,)))),
        floats(2, 3, 4, 5),
        floats(5, 4, 2, 6),
    ),
    "empty dot": (jnp.matmul, floats(2, 0), floats(0, 3)),
    "dilated convolution": (
        convolution(("HNWC", "WIHO", "CWNH"), (2, 1), [(2, -1), (0, 3)], lhs_dilation=(1, 2), rhs_dilation=(2, 1)),
        floats(7, 2, 5, 3),
        floats(2, 3, 3, 4),
    ),
    "feature groups": (convolution(feature_group_count=2), floats(2, 4, 5, 5), floats(6, 2, 2, 3)),
    "batch groups": (convolution(batch_group_count=3), floats(6, 2, 5, 5), floats(6, 2, 2, 3)),
    "complex convolution": (convolution(), complexes(1, 2, 3, 3), complexes(2, 2, 2, 2)),
    "fft": (
        lambda x, z: [jnp.fft.rfft2(x), jnp.fft.irfft2(z, (3, 7)), jnp.fft.fftn(z), jnp.fft.ifft(z)],
        floats(2, 3, 5),
        complexes(3, 4),
    ),
    "triangular solves": (all_solves, positive_definite(complexes(2, 3, 3)), complexes(2, 3, 3)),
    "cholesky": (lambda a: lax.linalg.cholesky(a, symmetrize_input=False), positive_definite(complexes(2, 4, 4))),
    "ragged dot": (lax.ragged_dot, floats(7, 3), floats(3, 3, 2), np.array([2, 0, 4], np.int32)),
    "ragged contraction": (
        lambda a, b, sizes: lax.ragged_dot_general(
            a, b, sizes, lax.RaggedDotDimensionNumbers((([1], [0]), ([], [])), [1], [])
        ),
        floats(2, 7),
        floats(7, 3),
        np.array([2, 1, 4], np.int32),
    ),
}
CASES = EXACT | CLOSE


@functools.cache
def lowered(name):
    """Lowered for a TPU, which keeps the ops that on a CPU become library calls."""
    f, *inputs = CASES[name]
    with jax.enable_x64(True):
        text = jax.jit(f).trace(*inputs).lower(lowering_platforms=("tpu",)).as_text()
        return irlens.parse(text), [np.asarray(x) for x in jax.tree.leaves(jax.jit(f)(*inputs))]


@pytest.mark.parametrize("name", CASES)
def test_results_are_those_of_jax(run, name):
    module, expected = lowered(name)
    assert irlens.verify(module) == []
    for got, want in zip(run(module, *CASES[name][1:]), expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if name in EXACT:
            np.testing.assert_array_equal(*(x if x.dtype.kind in "biu" else x.astype(float) for x in (got, want)))
        else:
            np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-6 * (name != "complex functions"))


@pytest.mark.parametrize("name", CASES)
def test_real_mlir_reads_both_forms_as_one_program(name):
    module, ir = lowered(name)[0], outside.package("jaxlib.mlir.ir")
    texts = [irlens.to_text(module, generic=generic) for generic in (False, True)]
    with outside.package("jax.interpreters.mlir").make_ir_context():
        custom, generic = (str(ir.Module.parse(text)) for text in texts)
    assert custom == generic
    assert irlens.to_text(irlens.parse(texts[0]), generic=True) == texts[1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.cumsum(x, 0),
        lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (x.shape[0] - 1, 2), (1, 2), "SAME", window_dilation=(1, 2)),
        lambda x: lax.approx_max_k(x, x.shape[0] - 1, reduction_dimension=0),
        lambda x: lax.approx_min_k(x, 2),
        lambda x: jax.random.bits(jax.random.key(0, impl="rbg"), x.shape),
    ],
)
def test_the_custom_calls_of_a_shape_polymorphic_export_run(run, function):
    exported = jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("b + 2, 8"), "f4"))
    x = floats(5, 8)
    for got, expected in zip(run(irlens.load(exported), x), jax.tree.leaves(function(x)), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-6, rtol=0)
