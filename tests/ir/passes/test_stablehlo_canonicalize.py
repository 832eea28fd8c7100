import numpy as np
import pytest

import irlens
from support.hlo_text import function

X = np.array([[1.001, -2, 70000], [np.inf, -0.0, 1e-7]], np.float32)
GATHER = "#stablehlo.gather<offset_dims = [0, 1], start_index_map = [1]>"
CONV = "#stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1, batch_group_count = 1"


def converts(*types):
    steps = zip(("%a", "%0", "%1"), ("f32", *types), types, strict=False)
    lines = [f"%{n} = stablehlo.convert {x} : (<2x3x{a}>) -> <2x3x{b}>" for n, (x, a, b) in enumerate(steps)]
    return "\n".join(lines).replace(f"%{len(types) - 1} =", "%r ="), f"<2x3x{types[-1]}>"


def sizes(**constants):
    return "".join(f"%{name} = stablehlo.constant dense<{v}> : <{len(v)}xi32>\n" for name, v in constants.items())


# The body, its result's type, and the ops that must be left, constants aside.
CASES = {
    "round trip of reshapes": (
        "%0 = stablehlo.reshape %a : (<2x3xf32>) -> <6xf32>\n%r = stablehlo.reshape %0 : (<6xf32>) -> <2x3xf32>",
        "<2x3xf32>",
        "",
    ),
    "broadcasts and transposes": (
        """%0 = stablehlo.broadcast_in_dim %a, dims = [2, 0] : (<2x3xf32>) -> <3x1x2xf32>
        %1 = stablehlo.broadcast_in_dim %0, dims = [1, 0, 2] : (<3x1x2xf32>) -> <2x3x2xf32>
        %2 = stablehlo.transpose %1, dims = [1, 2, 0] : (<2x3x2xf32>) -> <3x2x2xf32>
        %r = stablehlo.transpose %2, dims = [1, 0, 2] : (<3x2x2xf32>) -> <2x3x2xf32>""",
        "<2x3x2xf32>",
        "broadcast_in_dim transpose",
    ),
    "a broadcast that transposes a square": (
        """%0 = stablehlo.slice %a [0:2, 0:2] : (<2x3xf32>) -> <2x2xf32>
        %r = stablehlo.broadcast_in_dim %0, dims = [1, 0] : (<2x2xf32>) -> <2x2xf32>""",
        "<2x2xf32>",
        "slice broadcast_in_dim",
    ),
    "a pad that shifts, among idle ops": (
        """%z = stablehlo.constant dense<5.0> : <f32>
        %0 = stablehlo.slice %a [0:2, 0:3] : (<2x3xf32>) -> <2x3xf32>
        %1 = stablehlo.concatenate %0, dim = 0 : (<2x3xf32>) -> <2x3xf32>
        %2 = stablehlo.reverse %1, dims = [] : <2x3xf32>
        %r = stablehlo.pad %2, %z, low = [1, 0], high = [-1, 0], interior = [0, 0] : (<2x3xf32>, <f32>) -> <2x3xf32>""",
        "<2x3xf32>",
        "pad",
    ),
    "widening and back": (*converts("f64", "f32"), ""),
    "narrowing and back": (*converts("bf16", "f32"), "convert convert"),
    "through a format without infinity": (*converts("f8E3M4", "f8E5M2FNUZ", "f32"), "convert convert convert"),
    "through an unsigned integer": (*converts("i8", "ui16", "i32"), "convert convert convert"),
    "through a float, to a narrower integer": (*converts("i16", "f32", "i8"), "convert convert convert"),
    "computed sizes": (
        sizes(one=[1])
        + """%0 = stablehlo.get_dimension_size %a, dim = 1 : (<2x3xf32>) -> <i32>
        %1 = stablehlo.add %0, %0 : <i32>
        %2 = stablehlo.reshape %1 : (<i32>) -> <1xi32>
        %3 = stablehlo.concatenate %one, %2, dim = 0 : (<1xi32>, <1xi32>) -> <2xi32>
        %r = stablehlo.dynamic_reshape %a, %3 : (<2x3xf32>, <2xi32>) -> <?x6xf32>""",
        "<?x6xf32>",
        "reshape cast",
    ),
    "the shape dialect": (
        """%0 = shape.shape_of %a : <2x3xf32> -> <2xindex>
        %1 = shape.num_elements %0 : <2xindex> -> index
        %2 = shape.from_extents %1, %1, %1 : index, index, index
        %3 = shape.to_extent_tensor %2 : !shape.shape -> <3xindex>
        %r = stablehlo.dynamic_iota %3, dim = 1 : (<3xindex>) -> <6x6x6xf32>""",
        "<6x6x6xf32>",
        "iota",
    ),
    "every other dynamic op": (
        sizes(zeros=[0, 0], ones=[1, 1], whole=[2, 3], part=[2, 2], at=[1], spread=[1, 3, 3])
        + f"""%z = stablehlo.constant dense<5.0> : <f32>
        %w = stablehlo.constant dense<2.0> : <1x3x1xf32>
        %edges = stablehlo.constant dense<[[1, 0]]> : <1x2xi32>
        %0 = "stablehlo.dynamic_gather"(%a, %at, %part) {{dimension_numbers = {GATHER}}}
            : (<2x3xf32>, <1xi32>, <2xi32>) -> <2x2xf32>
        %1 = stablehlo.real_dynamic_slice %0, %ones, %part, %ones : (<2x2xf32>, <2xi32>, <2xi32>, <2xi32>) -> <1x1xf32>
        %2 = stablehlo.dynamic_pad %1, %z, %part, %zeros, %ones
            : (<1x1xf32>, <f32>, <2xi32>, <2xi32>, <2xi32>) -> <3x3xf32>
        %3 = stablehlo.dynamic_broadcast_in_dim %2, %spread, dims = [1, 2] : (<3x3xf32>, <3xi32>) -> <1x3x3xf32>
        %r = "stablehlo.dynamic_conv"(%3, %w, %edges) {{dimension_numbers = {CONV}}}
            : (<1x3x3xf32>, <1x3x1xf32>, <1x2xi32>) -> <1x4x1xf32>""",
        "<1x4x1xf32>",
        "gather slice pad broadcast_in_dim convolution",
    ),
}


def canonicalized(body, result):
    return irlens.pipeline(irlens.parse(function(["<2x3xf32>"], body, [result])), ["canonicalize"])


@pytest.mark.parametrize("name", CASES)
def test_it_leaves_the_expected_ops_and_changes_no_bit(run, name):
    body, result, left = CASES[name]
    before, after = (step.module for step in canonicalized(body, result))
    names = [op.name.partition(".")[2] for op in after.walk() if op.dialect != "func"]
    assert [name for name in names if name != "constant"] == left.split()
    assert irlens.verify(after) == []
    assert run(after, X)[0].tobytes() == run(before, X)[0].tobytes()


def test_a_lossy_convert_is_kept_with_a_reason():
    (refusal,) = canonicalized(*converts("bf16", "f32"))[-1].declined
    assert (refusal.rule, refusal.reason.partition(",")[0]) == ("merge-converts", "bf16 cannot hold every f32")


def test_an_op_that_would_fail_is_kept():
    body = sizes(wrong=[5]) + "%r = stablehlo.dynamic_reshape %a, %wrong : (<2x3xf32>, <1xi32>) -> <?xf32>"
    step = canonicalized(body, "<?xf32>")[-1]
    assert not step.rewrites
    assert "cannot reshape 6 elements into 5" in step.declined[0].reason


@pytest.mark.parametrize("value", ["dense<1.0> : <1xf32>", "dense<1> : <3xi32>"])
def test_nothing_is_folded_from_a_constant_that_is_not_of_its_declared_type(value):
    body = f'%0 = "stablehlo.constant"() <{{value = {value}}}> : () -> <1xi32>\n%r = stablehlo.xor %0, %0 : <1xi32>'
    assert not irlens.pipeline(irlens.parse(function([], body, ["<1xi32>"])), ["canonicalize"])[-1].rewrites
