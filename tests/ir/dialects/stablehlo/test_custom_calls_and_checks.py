import ml_dtypes
import numpy as np
import pytest

import irlens
from irlens.ir.dialects.stablehlo import custom_targets
from irlens.ir.dialects.stablehlo.custom_targets import custom_call
from support.hlo_text import function, one_op

PAIR = np.array([1, 2], np.float32)


@pytest.fixture(autouse=True)
def _no_registered_targets(monkeypatch):
    monkeypatch.setattr(custom_targets, "_USERS", {})


def call(target, signature="<2xf32> -> <2xf32>", extra=""):
    return one_op("custom_call", signature, f'call_target_name = "{target}"{extra}')


def test_a_users_function_gets_declared_dtypes_and_settings(run):
    @custom_call("scale")
    def scale(x, *, factor, unused=None):
        assert x.dtype == ml_dtypes.bfloat16
        return x.astype(float) * factor, len(x)

    module = call("scale", "<2xbf16> -> <2xbf16> <i32>", ", api_version = 4 : i32, backend_config = {factor = 1.001}")
    scaled, length = run(module, PAIR.astype(ml_dtypes.bfloat16))
    assert (scaled.tolist(), length) == ([1, 2], 2)


def test_a_users_function_cannot_change_its_operand(run):
    custom_call("erase")(lambda x: x.fill(0))
    body = "stablehlo.custom_call @erase(%a) : (<2xf32>) -> ()\n%r = stablehlo.negate %a : <2xf32>"
    assert run(function(["<2xf32>"], body, ["<2xf32>"]), PAIR)[0].tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda x: (x, x), "must give 1 arrays, but gave 2"),
        (lambda x: x[:1], "declared as tensor<2xf32>"),
        (lambda x: x * 1j, "the function gave complex"),
        (lambda x: {}["key"], "raised KeyError"),
    ],
)
def test_a_faulty_function_is_explained(run, kernel, words):
    custom_call("faulty")(kernel)
    with pytest.raises(irlens.RunError, match=words):
        run(call("faulty"), PAIR)


def test_an_unknown_target_says_how_to_supply_it(run):
    with pytest.raises(irlens.RunError, match=r'@irlens.custom_call\("mine"\)'):
        run(call("mine"), PAIR)
    with pytest.raises(irlens.Error, match="takes the name"):
        custom_call(print)


def test_targets_that_jax_emits(run):
    assert run(call("Sharding"), PAIR)[0].tolist() == [1, 2]
    top = call("mhlo.topk", "<2xf32> -> <1xf32> <1xi32>", ", mhlo.attributes = {k = 1}")
    assert [x.tolist() for x in run(top, PAIR)] == [[2], [1]]
    assertion = call("shape_assertion", "<i1> <i32> ->", ', error_message = "b is {0}"')
    assert run(assertion, np.True_, np.int32(3)) == []
    with pytest.raises(irlens.RunError, match="b is 3"):
        run(assertion, np.False_, np.int32(3))


@pytest.mark.parametrize(
    ("line", "passing", "failing"),
    [
        ("check.expect_eq_const %a, dense<1.0> : <f16>", 1, 1 + 2**-10),
        ("check.expect_eq_const %a, dense<0x7E00> : <f16>", np.nan, 1),
        ("check.expect_almost_eq_const %a, dense<0x7C00> : <f16>", np.inf, -np.inf),
        ("check.expect_almost_eq %a, %b, tolerance = 0.25 : <f16>", 0.25, 0.26),
        ("check.expect_close %a, %b, max_ulp_difference = 2 : <f16>, <f16>", -(2**-23), -3 * 2**-24),
        ("check.expect_close %a, %b, max_ulp_difference = 2, min_ulp_difference = 1 : <f16>, <f16>", 2**-24, 0),
        ("stablehlo.custom_call @check.expect_close(%a, %b) : (<f16>, <f16>) -> ()", 3 * 2**-24, 4 * 2**-24),
        ("stablehlo.custom_call @check.expect_almost_eq(%a, %b) : (<f16>, <f16>) -> ()", 0.0009, 0.0011),
    ],
)
def test_a_check_holds_to_its_tolerance_and_survives_canonicalize(run, line, passing, failing):
    module = irlens.pipeline(irlens.parse(function(["<f16>", "<f16>"], line, [])), ["canonicalize"])[-1].module
    assert run(irlens.to_text(module), np.float16(passing), np.float16(0)) == []
    with pytest.raises(irlens.CheckFailed, match="1 of 1 elements"):
        run(irlens.to_text(module), np.float16(failing), np.float16(0))
