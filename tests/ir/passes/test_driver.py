"""The rewrite driver, the passes that know no dialect, and timelines."""

import pytest

import irlens
from irlens.ir.dialects import stablehlo
from irlens.ir.passes.registry import RulePass
from irlens.ir.passes.rules import Declined, rule
from support.programs import program

SOFTMAX = program("tensor<2x3xf32>", '%y = "onnx.Softmax"(%x) : (T) -> T\n%z = stablehlo.add %y, %y : T')
LOWERING = ["decompose-onnx", "convert-onnx-to-stablehlo"]


def names(module):
    return [op.name.partition(".")[2] for op in module.walk()]


def after(module, passes):
    return irlens.pipeline(module, passes)[-1].module


def only(*rules):
    return [RulePass("trial", "", rules=list(rules))]


def test_a_step_shares_what_it_did_not_change_and_knows_where_new_ops_came_from():
    before = irlens.to_text(SOFTMAX)
    _, softmax, add, _ = SOFTMAX.walk()
    *new, same_add, _ = list(after(SOFTMAX, ["decompose-onnx"]).walk())[1:]
    assert same_add is add
    assert {op.origins for op in new} == {(softmax.id,)}
    assert irlens.to_text(SOFTMAX) == before


def test_the_module_after_each_rewrite_is_valid_and_has_fewer_onnx_ops(run):
    step = irlens.pipeline(SOFTMAX, LOWERING)[2]
    modules = [step.after(count) for count in range(len(step.rewrites) + 1)]
    left = [sum(op.dialect == "onnx" for op in module.walk()) for module in modules]
    assert (left[0] >= 5, left[-1], left) == (True, 0, sorted(set(left), reverse=True))
    for module in modules:
        assert irlens.verify(module) == []
        assert run(module, [[0, 0, 0]] * 2)[0].ravel().tolist() == pytest.approx([2 / 3] * 6)


def test_toggling_gives_a_new_timeline():
    timeline = irlens.pipeline(SOFTMAX, LOWERING)
    off = timeline.toggle("decompose-onnx")
    assert [(step.name, step.enabled) for step in off] == [("input", True), (LOWERING[0], False), (LOWERING[1], True)]
    assert ["subtract" in names(each[-1].module) for each in (timeline, off, off.toggle(1))] == [True, False, True]
    with pytest.raises(irlens.Error, match="did you mean 'decompose-onnx'"):
        timeline.toggle("decompose")


def test_a_refusal_is_recorded_once_with_its_reason():
    @rule(stablehlo.Add, exact=True)
    def never(add, build):
        return Declined("not today")

    (refusal,) = irlens.pipeline(SOFTMAX, only(never))[1].declined
    assert (refusal.rule, refusal.op.name, refusal.reason) == ("never", "stablehlo.add", "not today")


def test_a_rule_that_never_stops_is_a_failed_step():
    @rule(stablehlo.Add, exact=True)
    def swap(add, build):
        return build(stablehlo.Add, *reversed(add.operands))

    with irlens.limits(rewrites=50):
        step = irlens.pipeline(SOFTMAX, only(swap))[1]
    assert "rule swap, which may never stop" in step.error
    assert step.module is SOFTMAX


def test_canonicalize_takes_only_exact_rules():
    with pytest.raises(irlens.Error, match="only bit-exact"):
        irlens.ir.passes.PASSES["canonicalize"].add(rule(stablehlo.Add, exact=False)(lambda *_: None))


def test_dce_keeps_what_might_have_an_effect():
    body = """%a = stablehlo.log %x : T
        %b = stablehlo.log %a : T
        %c = "my.op"(%x) : (T) -> T
        %y = stablehlo.add %x, %x : T"""
    assert names(after(program("tensor<f32>", body), "dce")) == ["func", "op", "add", "return"]


def test_cse_merges_equal_ops_but_not_the_two_zeros(run):
    module = program(
        "tensor<f32>",
        """%plus = stablehlo.constant dense<0.0> : T
        %minus = stablehlo.constant dense<-0.0> : T
        %a = stablehlo.divide %x, %plus : T
        %b = stablehlo.divide %x, %plus : T
        %c = stablehlo.divide %x, %minus : T
        %d = stablehlo.multiply %a, %b : T
        %y = stablehlo.multiply %d, %c : T""",
    )
    assert names(after(module, "cse")).count("divide") == 2
    assert run(after(module, "cse"), 1)[0] == float("-inf")


def test_inline_copies_nested_calls_and_drops_their_functions(run):
    functions = """
        func.func private @square(%x: T) -> T { %0 = stablehlo.multiply %x, %x : T  return %0 : T }
        func.func private @fourth(%x: T) -> T { %0 = call @square(%x) : (T) -> T
          %1 = call @square(%0) : (T) -> T  return %1 : T }"""
    inlined = after(program("tensor<f32>", "%0 = call @fourth(%x) : (T) -> T", functions), "inline")
    assert names(inlined) == ["func", "multiply", "multiply", "return"]
    assert run(irlens.to_text(inlined), 3)[0] == 81


def test_inline_declines_recursion():
    step = irlens.pipeline(program("tensor<f32>", "%y = call @main(%x) : (T) -> T"), "inline")[1]
    assert "calls itself" in step.declined[0].reason


def test_a_mistyped_pass_gets_a_suggestion():
    with pytest.raises(irlens.Error, match="did you mean 'canonicalize'"):
        irlens.pipeline(SOFTMAX, "cse,canonicalise")
