"""If and Loop: run, folded and lowered."""

import numpy as np
import pytest

import irlens
from support.onnx_models import LOWER, assert_matches, by_runtime, every_form, model, normal, onnx_ops
from support.outside import opt

THEN = "then_branch = a () => (float[?] t) { t = Add(x, half) }"
ELSE = "else_branch = b () => (float[?] e) { e = Concat<axis = 0>(x, x) }"
SQUEEZE_IF_ONE = """(float[2, n] x) => (y) <int64[1] one = {1}> {
    n = Shape<start = 1>(x)  c = Equal(n, one)
    h = If(c) <then_branch = a () => (t) { t = Squeeze(x, one) }, else_branch = b () => (e) { e = Identity(x) }>
    y = Softmax(h) }"""


def doubling(count, condition, stacks=False):
    """Its body doubles what it carries, adds the trip's number, and wants another trip while the sum is below 50."""
    body = f"""b (int64 i, bool c, float[?] v) => (bool more, float[?] w {", float[?] s" * stacks}) {{
        f = Cast<to = 1>(i)  w = Sum(v, v, f)  s = Neg(w)
        total = ReduceSum<keepdims = 0>(w)  more = Less(total, top) }}"""
    results = "y, z" if stacks else "y"
    node = f"{results} = Loop({count}, {condition}, x) <body = {body}>"
    return model(f"(float[n] x, int64 count, bool go) => ({results}) <float top = {{50}}> {{ {node} }}")


@pytest.mark.parametrize("branches", [f"{THEN}, {ELSE}", f"{ELSE}, {THEN}"])
@pytest.mark.parametrize("condition", [True, False])
def test_if_takes_its_branches_by_name(run, branches, condition):
    proto = model(f"(float[n] x, bool[1] c) => (y) <float half = {{0.5}}> {{ y = If(c) <{branches}> }}")
    x = normal(3)
    for module in every_form(proto):
        assert_matches(run(module, x, [condition]), [x + 0.5 if condition else np.tile(x, 2)])


def test_folding_an_if_keeps_what_its_branch_uses_from_outside(run):
    constants = "<float half = {0.5}, bool c = {1}>"
    module = irlens.load(model(f"(float[n] x) => (y) {constants} {{ y = If(c) <{THEN}, {ELSE}> }}"))
    folded = irlens.pipeline(module, ["fold-onnx"])[-1].module
    assert onnx_ops(folded) == ["Constant", "Add"]
    assert run(folded, [1])[0].tolist() == [1.5]


@pytest.mark.parametrize("width", [1, 3])
def test_branches_of_two_ranks_run_and_lower_once_the_shapes_choose_one(run, width):
    proto, x = model(SQUEEZE_IF_ONE), normal(2, width)
    module = irlens.load(proto)
    assert any("same shapes" in refusal.reason for refusal in irlens.pipeline(module, LOWER)[-1].declined)
    lowered = irlens.pipeline(module, [f"infer-shapes{{inputs=2x{width}}}", "fold-onnx", *LOWER])[-1].module
    assert onnx_ops(lowered) == []
    for variant in (module, lowered):
        assert_matches(run(variant, x), by_runtime(proto, x))


@pytest.mark.parametrize(
    ("count", "trips", "go"), [("count", 2, True), ("count", 9, True), ('""', 0, True), ("count", 3, False)]
)
def test_a_loop_ends_with_its_count_or_its_condition(run, count, trips, go):
    proto, inputs = doubling(count, "go"), (np.ones(2, np.float32), np.array(trips), np.array(go))
    for module in every_form(proto):
        assert_matches(run(module, *inputs), by_runtime(proto, *inputs))


def test_a_loop_without_a_condition_ignores_its_bodys(run):
    expected = np.float32(100)
    for trip in range(4):
        expected = 2 * expected + trip
    for module in every_form(doubling("count", '""')):
        assert run(module, [100], 4, True)[0].tolist() == [expected]


def test_a_loop_stacks_its_further_results(run):
    proto, inputs = doubling("count", "go", stacks=True), (np.ones(2, np.float32), np.array(3), np.array(True))
    assert_matches(run(irlens.load(proto), *inputs), by_runtime(proto, *inputs))


def test_a_body_need_not_declare_its_types(run):
    body = "b (i, c, v) => (more, w) { more = Identity(c)  w = Concat<axis = 0>(v, x) }"
    module = irlens.load(model(f'(float[2] x, int64 count) => (y) {{ y = Loop(count, "", x) <body = {body}> }}'))
    assert irlens.verify(module) == []
    assert run(module, [1, 2], 2)[0].tolist() == [1, 2] * 3


def test_a_loop_over_a_sequence_verifies_and_its_run_names_the_op_that_stops_it(run):
    body = "b (i, c, s) => (more, seq(float[2]) t) { more = Identity(c)  t = SequenceInsert(s, x) }"
    nodes = f'empty = SequenceEmpty()  y = Loop(count, "", empty) <body = {body}>'
    module = irlens.load(model(f"(float[2] x, int64 count) => (y) {{ {nodes} }}"))
    assert irlens.verify(module) == []
    with pytest.raises(irlens.RunError, match="SequenceEmpty"):
        run(module, [1, 2], 2)


def test_branches_must_agree_in_their_element_types():
    other = "else_branch = b () => (e) { e = Shape(x) }"
    module = irlens.load(model(f"(float[n] x, float half, bool c) => (y) {{ y = If(c) <{THEN}, {other}> }}"))
    assert ["same element types" in str(each) for each in irlens.verify(module)] == [True]


def test_an_endless_loop_meets_a_limit(run):
    with irlens.limits(loop_iterations=20), pytest.raises(irlens.LimitExceeded, match="never end"):
        run(irlens.load(doubling('""', '""')), [1], 0, True)


def test_real_mlir_accepts_them_once_lowered():
    branching = model(f"(float[n] x, bool[1] c) => (y) <float half = {{0.5}}> {{ y = If(c) <{THEN}, {ELSE}> }}")
    texts = [irlens.to_text(every_form(proto)[-1]) for proto in (branching, doubling("count", "go"))]
    opt("iree-opt", "\n// -----\n".join(texts), "--split-input-file")


def test_analysis_looks_inside_a_branch(backend):
    branches = "then_branch = a () => (t) { t = Exp(x) }, else_branch = b () => (e) { e = Neg(x) }"
    module = irlens.load(model(f"(float[2] x, bool c) => (y) {{ y = If(c) <{branches}> }}"))
    assert irlens.analyze(module, [1, 20], True, precision="f16", backend=backend).findings[0].op == "onnx.Exp"
