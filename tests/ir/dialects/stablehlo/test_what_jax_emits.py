"""LAPACK calls, callbacks and trees of inputs, as jax emits them."""

import functools

import numpy as np
import pytest

import irlens
from support import outside
from support.hlo_text import one_op

PARTS = np.random.default_rng(0).normal(size=(2, 2, 4, 4)).astype(np.float32)


def factorisations(jax):
    """Where LAPACK leaves signs open, these give something that does not depend on them."""
    jnp, linalg, lax = jax.numpy, jax.numpy.linalg, jax.lax.linalg

    def eig(a):
        values, left, right = lax.eig(a)
        return values, abs(left), a @ right - right * values[..., None, :]

    def schur(a):
        form, vectors = lax.schur(a)
        return vectors @ form @ vectors.mT.conj(), jnp.tril(form, -2)

    def tridiagonal(a):
        return lax.tridiagonal_solve(a[:, 0].at[:, 0].set(0), a[:, 1] + 9, a[:, 2].at[:, -1].set(0), a)

    return {
        "solve": lambda a: (linalg.inv(a), linalg.det(a), lax.triangular_solve(a, a, transpose_a=True), tridiagonal(a)),
        "cholesky": lambda a: (linalg.cholesky(a @ a.mT.conj()), linalg.cholesky(-a @ a.mT.conj())),
        "qr": lambda a: (linalg.qr(a[..., :3], "complete"), lax.qr(a, pivoting=True), lax.hessenberg(a)),
        "eigh": lambda a: ([abs(x) for x in linalg.eigh(a)], lax.tridiagonal(a)[1:]),
        "svd": lambda a: (linalg.pinv(a[..., :3]), linalg.svdvals(a), linalg.svdvals(a * jnp.nan)),
        "eig": lambda a: (eig(a), schur(a)),
    }


@functools.cache
def from_jax(name, kind):
    jax = outside.package("jax")
    a, function = PARTS[0] + 1j * PARTS[1] if kind == "complex" else PARTS[0], jax.jit(factorisations(jax)[name])
    return irlens.load(function.lower(a)), a, jax.tree.leaves(function(a))


@pytest.mark.parametrize("kind", ["real", "complex"])
@pytest.mark.parametrize("name", ["solve", "cholesky", "qr", "eigh", "svd", "eig"])
def test_linear_algebra_agrees_with_jax(run, name, kind):
    module, a, expected = from_jax(name, kind)
    for got, wanted in zip(run(module, a), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4, strict=True)


@functools.cache
def for_accelerators():
    jax, a = outside.package("jax"), PARTS[0] + 1j * PARTS[1]
    linalg = jax.numpy.linalg

    @jax.jit
    def function(a):
        return linalg.inv(a), linalg.qr(a), linalg.eigvalsh(a), linalg.cholesky(a @ a.mT.conj()), linalg.pinv(a[0, :3])

    return function.trace(a), a, jax.tree.leaves(function(a))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_what_is_lowered_for_an_accelerator_agrees_with_jax_on_the_cpu(run, platform):
    traced, a, expected = for_accelerators()
    for got, wanted in zip(run(irlens.load(traced.lower(lowering_platforms=(platform,))), a), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4, strict=True)


def test_a_solve_with_a_symbolic_size(run):
    jax, a = outside.package("jax"), PARTS[0, 0]
    square = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, n"), np.float32)
    module = irlens.load(jax.export.export(jax.jit(jax.numpy.linalg.inv))(square))
    np.testing.assert_allclose(run(module, a)[0] @ a, np.eye(4), atol=1e-4)


@pytest.mark.parametrize(
    ("target", "signature", "message"),
    [
        ("sgetrf", "<2x2xf32> -> <2x2xf32>", "it gives 3 results"),
        ("sgetrf", "<2xf32> -> <2xf32>", "must have the ranks"),
        ("sgeqrf", "<2x2xf32> -> <2x2xf32> <3xf32>", "not declared as LAPACK gives them"),
        ("spotrf", "<2x2xf32> -> <2x2xf32> <i32>", "uplo must be"),
    ],
)
def test_a_malformed_lapack_call_is_refused(run, target, signature, message):
    module = one_op("custom_call", signature, f'call_target_name = "lapack_{target}_ffi"')
    with pytest.raises(irlens.RunError, match=message):
        run(module, np.eye(2) if signature.startswith("<2x2") else np.ones(2))


def test_a_debug_print_is_skipped_and_a_callback_with_results_must_be_supplied(run):
    jax, x = outside.package("jax"), np.ones(3, np.float32)

    def printing(x):
        jax.debug.print("{}", x, ordered=True)
        return 2 * x

    assert run(irlens.load(jax.jit(printing).lower(x)), x)[-1].tolist() == [2, 2, 2]
    with pytest.raises(irlens.RunError, match="calls back into Python"):
        run(irlens.load(jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).lower(x)), x)


def test_inputs_may_be_trees_and_keys(run):
    jax = outside.package("jax")
    function = jax.jit(lambda p, key: p["w"][1] - p["b"] + jax.random.uniform(key, (4,)))
    inputs = {"w": list(PARTS[0, 0]), "b": PARTS[1, 0, 0], "unused": PARTS}, jax.random.key(7)
    np.testing.assert_allclose(run(irlens.load(function.lower(*inputs)), *inputs)[0], function(*inputs), atol=1e-6)


def test_inputs_may_be_taken_by_star_args(run):
    jax, (a, b) = outside.package("jax"), PARTS[:2]
    function = jax.jit(lambda *args: args[0]["w"] - 2 * args[1][1])
    inputs = {"w": a}, (a, b)
    np.testing.assert_allclose(run(irlens.load(function.lower(*inputs)), *inputs)[0], a - 2 * b, atol=1e-6)
    inputs = (a, a), b  # `args[1]` could be the second input, or the second member of the first
    with pytest.raises(irlens.RunError, match="keep_unused"):
        run(irlens.load(jax.jit(lambda *args: -args[1]).lower(*inputs)), *inputs)


def test_inputs_are_not_guessed_when_jax_has_dropped_one_of_two_alike(run):
    jax, trees = outside.package("jax"), ({"w": PARTS[0]}, {"w": PARTS[1]})
    with pytest.raises(irlens.RunError, match="keep_unused"):
        run(irlens.load(jax.jit(lambda _, used: -used["w"]).lower(*trees)), *trees)
