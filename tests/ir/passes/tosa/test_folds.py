import numpy as np
import pytest
import scipy.special

import irlens
from support import outside
from support.tosa import arrays, chain, const, names_in, one_op, same_bits

X = (np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 7) / 3


def casts(*elements):
    return chain(f"2x3x4x{elements[0]}", *(("cast", "", f"2x3x4x{element}") for element in elements[1:]))


def on_x(*lines, result="2x3x4xf32"):
    """A function of `%x`, in which T is its type and B a boolean tensor of its shape."""
    body = "\n".join(lines).replace("T", "tensor<2x3x4xf32>").replace("B", "tensor<2x3x4xi1>")
    return f"func.func @main(%x: tensor<2x3x4xf32>) -> tensor<{result}> {{\n{body}\nreturn %r : tensor<{result}>\n}}"


COMPARED = ("%y = tosa.ceil %x : (T) -> T", "%c = tosa.equal %x, %y : (T, T) -> B")
TWICE = "%d = tosa.concat %x, %x axis(0) : (T, T) -> tensor<4x3x4xf32>"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (
            on_x(*COMPARED, "%n = tosa.logical_not %c : (B) -> B", "%r = tosa.select %n, %x, %y : (B, T, T) -> T"),
            ["ceil", "equal", "select"],
        ),
        (on_x(*COMPARED, "%r = tosa.select %c, %y, %y : (B, T, T) -> T"), ["ceil"]),
        (one_op("select", [const("true", "1x1x1xi1"), "2x3x4xf32", const(0.0, "2x3x4xf32")], "2x3x4xf32"), []),
        (one_op("select", [const("false", "1x1x1xi1"), "2x3x4xf32", const(0.0, "1x3x4xf32")], "2x3x4xf32"), ["select"]),
        (
            chain(
                "2x3x4xf32",
                ("reshape", arrays(new_shape=[24]), "24xf32"),
                ("reshape", arrays(new_shape=[6, 4]), "6x4xf32"),
            ),
            ["reshape"],
        ),
        (chain("?x3x4xf32", ("reshape", arrays(new_shape=[-1, 3, 4]), "?x3x4xf32")), []),
        (
            chain(
                "2x3x4xf32",
                ("transpose", "perms([1, 2, 0])", "3x4x2xf32"),
                ("transpose", "perms([1, 0, 2])", "4x3x2xf32"),
            ),
            ["transpose"],
        ),
        (
            chain(
                "2x3x4xf32",
                ("transpose", "perms([1, 2, 0])", "3x4x2xf32"),
                ("transpose", "perms([2, 0, 1])", "2x3x4xf32"),
            ),
            [],
        ),
        (casts("f32", "f32"), []),
        (casts("f32", "f16", "f32"), ["cast"] * 2),
        (casts("f32", "f8E5M2", "f16", "f8E5M2"), ["cast"]),
        (casts("f32", "f16", "bf16", "f16"), ["cast"] * 3),
        (casts("f32", "i8", "bf16", "i8"), ["cast"]),
        (casts("f32", "i16", "f16", "i16"), ["cast"] * 3),
        (casts("f32", "i16", "i32", "i16"), ["cast"]),
        (chain("2x3x4xf32", ("concat", "axis(1)", "2x3x4xf32")), []),
        (
            on_x(
                TWICE,
                "%r = tosa.concat %d, %x axis(0) : (tensor<4x3x4xf32>, T) -> tensor<6x3x4xf32>",
                result="6x3x4xf32",
            ),
            ["concat"],
        ),
    ],
)
def test_canonicalize_folds_what_is_exact_and_no_more(run, text, left):
    before, after = (step.module for step in irlens.pipeline(irlens.parse(text), ["canonicalize"]))
    assert (names_in(after), irlens.verify(after)) == (left, [])
    assert same_bits(run(after, X)[0], run(before, X)[0])


def test_a_dynamic_branch_that_may_be_broadcast_is_not_chosen():
    text = one_op("select", [const("true", "1xi1"), "?xf32", "?xf32"], "?xf32")
    (refusal,) = irlens.pipeline(irlens.parse(text), ["canonicalize"])[-1].declined
    assert "may broadcast" in refusal.reason


SOFTMAX = ["reduce_max", "sub", "exp", "reduce_sum", "reciprocal", "mul"]


@pytest.mark.parametrize(
    ("text", "axes", "ops"),
    [
        (on_x('%r = "onnx.Softmax"(%x) : (T) -> T'), 2, SOFTMAX),
        (on_x('%r = "onnx.SoftmaxV11"(%x) : (T) -> T'), (1, 2), ["reshape", *SOFTMAX, "reshape"]),
        (on_x("%e = tensor.empty() : T", "%r = linalg.softmax dimension(1) ins(%x : T) outs(%e : T) -> T"), 1, SOFTMAX),
    ],
)
def test_softmax_becomes_legal_tosa_that_does_not_overflow(run, text, axes, ops):
    module, x = irlens.pipeline(irlens.parse(text), ["softmax-to-tosa"])[-1].module, X + 200
    assert (names_in(module), irlens.validate(module)) == (ops, [])
    np.testing.assert_allclose(run(module, x)[0], scipy.special.softmax(x.astype(np.float64), axes), rtol=1e-5)
    outside.opt("mlir-opt-22", irlens.to_text(module))
