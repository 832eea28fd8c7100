import numpy as np
import pytest

import irlens
from irlens.explorer.checking import check, check_step
from irlens.ir.core.schema import SCHEMAS
from irlens.ir.dialects import arith
from irlens.ir.passes.registry import RulePass
from irlens.ir.passes.rules import rule
from irlens.testing import assert_equivalent
from support.programs import program

F32, F16, F64 = "tensor<4x8xf32>", "tensor<4x8xf16>", "tensor<4x8xf64>"
SOFTMAX = '%0 = "onnx.Softmax"(%x) {axis = 1 : si64} : (T) -> T'
SAME = "%c = arith.constant dense<1.0> : T\n%0 = arith.mulf %x, %c : T"
TWICE = "%c = arith.constant dense<2.0> : T\n%0 = arith.mulf %x, %c : T"
DOUBLED = "%0 = arith.addf %x, %x : T"
TENTH = "%c = arith.constant dense<10.0> : T\n%0 = arith.divf %x, %c : T"
TIMES_A_TENTH = "%c = arith.constant dense<0.1> : T\n%0 = arith.mulf %x, %c : T"
UNKNOWN = '%0 = "acme.mystery"(%x) : (T) -> T'
CHAIN = """%0 = math.tanh %x : T
%1 = arith.addf %0, %x : T
%2 = math.sin %1 : T
%3 = arith.subf %2, %1 : T
%4 = math.cos %x : T
%5 = arith.addf %3, %4 : T"""


def programs(type, *bodies):
    return [program(type, body) for body in bodies]


def with_rules(module, *rules):
    return irlens.pipeline(module, [RulePass("planted", "", rules=list(rules))])


def reciprocal_rule(exact):
    @rule(arith.DivF, exact=exact)
    def multiply_by_reciprocal(op, build):
        elements = build.constant(op.operands[1])
        reciprocal = build(arith.Constant, value=elements.of(1 / elements.array, elements.type))
        return build(arith.MulF, op.operands[0], reciprocal)

    return multiply_by_reciprocal


@rule(arith.AddF, exact=False)
def add_as_subtraction(op, build):
    return build.raw("arith.subf", [op.operands[0], build(arith.NegF, op.operands[1])], op.op.result_types).results


def test_each_step_gets_its_verdict(backend):
    checked = check(programs(F32, TWICE, DOUBLED, TENTH, TIMES_A_TENTH), backend=backend)
    assert checked.verdicts == ["identical", "different", "rounding"]
    assert (checked.first_divergence.step, checked.passed) == (2, False)
    assert "testing, not proof" in str(checked)
    assert "seeded" in str(checked)


def test_f64_programs_can_round_differently_though_they_are_their_own_reference(backend):
    assert check(programs(F64, TENTH, TIMES_A_TENTH), backend=backend).verdicts == ["rounding"]
    slightly_off = TIMES_A_TENTH.replace("0.1", "0.100000000001")
    assert check(programs(F64, TENTH, slightly_off), backend=backend).verdicts == ["different"]


def test_the_sign_of_a_zero_is_a_bit_but_no_distance(backend):
    plus_zero = "%c = arith.constant dense<0.0> : T\n%0 = arith.addf %x, %c : T"
    checked = check(programs(F32, plus_zero, SAME), backend=backend)
    assert checked.verdicts == ["rounding"]
    assert "goes from 0 to -0" in checked.reasons[0]


def test_an_overflow_in_both_steps_excuses_nothing_elsewhere():
    bodies = [f"%c = arith.constant dense<{scale}> : T\n%0 = arith.mulf %x, %c : T" for scale in (100.0, 150.0)]
    x = np.ones((4, 8), np.float16)
    x[0, 0] = 60000
    assert check(programs(F16, *bodies), x).reasons[0].startswith("On the given inputs")


@pytest.mark.parametrize("type", [F16, "tensor<7xbf16>", "tensor<f8E5M2>"])
def test_one_narrow_elementwise_input_is_tried_on_every_value(backend, type):
    (step,) = check(programs(type, TWICE, DOUBLED), backend=backend).steps
    assert (step.verdict, step.exhaustive) == ("identical", True)


def test_a_fault_at_one_value_that_nothing_names_is_found_by_trying_all(backend):
    # 1234 is no constant of the program: it is the only f16 whose quarter is 308.5 = 617 / 2.
    body = """%q = arith.constant dense<0.25> : T
    %k = arith.constant dense<308.5> : T
    %0 = arith.mulf %x, %q : T
    %1 = arith.cmpf oeq, %0, %k : T
    %2 = arith.select %1, %q, %x : tensor<4x8xi1>, T"""
    (x,) = check(programs(F16, SAME, body), backend=backend).first_divergence.inputs
    assert x[x != 0].tolist() == [1234]


def test_every_value_is_tried_through_a_generic(backend):
    generic = """%0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : T) outs(%x : T) {
      ^bb0(%a: f16, %b: f16):
        %s = arith.addf %a, %a : f16
        linalg.yield %s : f16
    } -> T
    %1 = arith.maximumf %0, %0 : T"""
    assert check(programs("tensor<3xf16>", TWICE, generic), backend=backend).steps[0].exhaustive


@pytest.mark.parametrize("body", [SOFTMAX, "%c = arith.constant dense<[[1.0, 2.0]]> : T\n%0 = arith.mulf %x, %c : T"])
def test_it_is_not_called_exhaustive_where_elements_are_not_alike_and_apart(body):
    (step,) = check(programs("tensor<1x2xf16>", body, body)).steps
    assert (step.verdict, step.exhaustive) == ("identical", False)


def test_the_direct_softmax_is_different_and_the_counterexample_says_for_which_inputs(backend):
    timeline = irlens.pipeline(program(F16, SOFTMAX), ["convert-onnx-to-stablehlo"])
    usual = np.random.default_rng(0).standard_normal((4, 8)).astype(np.float16)
    assert check_step(timeline[1], [usual], backend=backend, edge_inputs=False).verdict == "rounding"

    divergence = check(timeline, backend=backend).first_divergence
    assert (divergence.step, divergence.rewrite.rule, divergence.op.name) == (1, "softmax-directly", "onnx.Softmax")
    (x,) = divergence.inputs
    assert x[x != 0].tolist() == [12]  # the first whole number above ln 65504 = 11.09
    assert np.isfinite(divergence.before[0]).all()
    assert np.isnan(divergence.after[0]).any()


@pytest.mark.parametrize("type", [F16, F32, F64])
def test_the_stable_softmax_is_not_different(backend, type):
    timeline = irlens.pipeline(program(type, SOFTMAX), ["decompose-onnx", "convert-onnx-to-stablehlo", "cse"])
    assert check(timeline, backend=backend).passed


@pytest.mark.parametrize("others", [[], [add_as_subtraction]])
def test_a_rule_that_claims_to_be_exact_may_change_nothing(others):
    module = program(F32, f"{TENTH}\n%1 = arith.addf %0, %0 : T")
    assert check(with_rules(module, reciprocal_rule(exact=False), *others)).verdicts == ["rounding"]
    checked = check(with_rules(module, reciprocal_rule(exact=True), *others))
    assert checked.verdicts == ["different"]
    assert checked.first_divergence.rewrite.rule == "multiply-by-reciprocal"


def test_a_claim_to_be_exact_is_not_held_to_other_arithmetic():
    @rule(arith.MulF, exact=True)
    def drop_times_one(op, build):
        return op.operands[0]

    timeline = with_rules(program(F32, SAME), drop_times_one)
    assert check(timeline).verdicts == ["identical"]
    assert check(timeline, numerics=irlens.Numerics(flush_subnormals=True)).verdicts == ["rounding"]


def test_the_one_wrong_rewrite_among_sound_ones_is_named_and_cut_out(tmp_path):
    @rule(SCHEMAS["math.sin"], exact=False)
    def small_angles(op, build):
        return op.operands[0]

    divergence = check(with_rules(program(F32, CHAIN), add_as_subtraction, small_angles)).first_divergence
    assert (divergence.rewrite.rule, divergence.op.name) == ("small-angles", "math.sin")
    divergence.save(tmp_path)
    assert "math.sin" in (text := (tmp_path / "before.mlir").read_text())
    assert "math.tanh" not in text
    assert "math.cos" not in text


@pytest.mark.parametrize(
    ("right", "wrong", "culprit"),
    [
        ("subf %2, %1", "subf %1, %2", "%3 = arith.subf"),
        ("math.sin", "math.sinh", "%2 = math.sin"),
        ("%2 = math.sin %1", "%n = arith.negf %1 : T\n%2 = math.sin %n", "%2 = math.sin"),
        ("%3, %4 : T", "%3, %4 : T\n%6 = math.absf %5 : T", "%6 = math.absf"),
    ],
)
def test_between_unrelated_modules_the_first_op_that_differs_is_named(backend, right, wrong, culprit):
    divergence = check(programs(F32, CHAIN, CHAIN.replace(right, wrong)), backend=backend).first_divergence
    assert divergence.rewrite is None
    assert f"at {culprit} (line" in divergence.summary


def test_the_op_is_found_inside_a_call():
    callee = "func.func private @f(%x: T) -> T {\n" + CHAIN + "\nreturn %5 : T }"
    body = "%0 = call @f(%x) : (T) -> T\n%1 = math.exp %0 : T"
    modules = [program(F32, body, each) for each in (callee, callee.replace("math.sin", "math.atan"))]
    assert "at %2 = math.sin (line 9)" in check(modules).first_divergence.summary


@pytest.mark.parametrize("type", [F32, "tensor<5xbf16>"])
def test_a_saved_report_shows_the_fault_by_itself(tmp_path, monkeypatch, capsys, type):
    folder = check(programs(type, CHAIN, CHAIN.replace("subf %2, %1", "subf %1, %2"))).first_divergence.save(tmp_path)
    saved = [irlens.load(folder / name) for name in ("before.mlir", "after.mlir")]
    assert [[op.name for op in module.walk()] for module in saved] == [["func.func", "arith.subf", "func.return"]] * 2
    monkeypatch.chdir(folder)
    exec((folder / "README.md").read_text().partition("```python")[2].partition("```")[0], {})
    before, after = capsys.readouterr().out.split("[array")[1:]
    assert before != after


def test_a_step_that_cannot_run_is_no_pass_and_the_next_is_compared_across_it():
    checked = check(programs(F32, TWICE, UNKNOWN, TENTH))
    assert checked.verdicts == ["not run", "different"]
    assert "acme.mystery" in checked.reasons[0]
    assert "compared with step 0" in checked.reasons[1]
    assert check(programs(F32, UNKNOWN, TWICE, DOUBLED)).verdicts == ["not run", "identical"]
    unchanged = check(irlens.pipeline(program(F32, UNKNOWN), ["cse"]))
    assert (unchanged.verdicts, unchanged.passed, unchanged.first_divergence) == (["not run"], False, None)


def test_a_failed_pass_and_a_changed_signature_are_not_run():
    @rule(arith.AddF, exact=True)
    def give_up(op, build):
        raise irlens.Error("no luck")

    assert check(with_rules(program(F32, DOUBLED), give_up)).reasons == ["The pass failed: no luck"]
    assert check([program(F32, DOUBLED), program(F16, DOUBLED)]).verdicts == ["not run"]


def test_a_changed_result_type_is_different():
    narrowed = f"%0 = arith.extf %x : T to {F32}"
    checked = check(programs(F16, SAME, narrowed))
    assert checked.verdicts == ["different"]
    assert "f16 to f32" in checked.reasons[0]


def test_inputs_are_made_for_the_step_with_the_most_refined_shapes():
    assert check([program("tensor<?x?xf32>", DOUBLED), program("tensor<7x9xf32>", TWICE)]).verdicts == ["identical"]


def test_bad_arguments_are_errors():
    module = program(F32, DOUBLED)
    with pytest.raises(irlens.Error, match=r"must be an irlens\.Timeline"):
        check(module)
    with pytest.raises(irlens.Error, match="at least two"):
        check([module])
    with pytest.raises(irlens.RunError, match="needs 2 dimensions"):
        check([module, module], np.zeros(3))


def test_the_html_escapes_what_comes_from_the_ir():
    html = check(programs(F32, TWICE, UNKNOWN.replace("mystery", "<script>")))._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_assert_equivalent_fails_unless_agreement_is_shown(tmp_path):
    tenth, times, twice, unknown = programs(F32, TENTH, TIMES_A_TENTH, TWICE, UNKNOWN)
    (path := tmp_path / "after.mlir").write_text(irlens.to_text(times))
    assert assert_equivalent(tenth, path).verdicts == ["rounding"]
    with pytest.raises(AssertionError, match="not shown to be identical"):
        assert_equivalent(tenth, times, exact=True)
    with pytest.raises(AssertionError, match=r"goes from 0\.1 to 2"):
        assert_equivalent(tenth, twice)
    with pytest.raises(AssertionError, match="not run"):
        assert_equivalent(tenth, unknown)


def test_a_change_that_no_reference_can_judge_is_not_called_identical():
    # In f64 the round trip loses nothing, so the reference is 0 / 0.
    body = """%h = arith.truncf %x : T to tensor<4x8xbf16>
    %w = arith.extf %h : tensor<4x8xbf16> to T
    %d = arith.subf %x, %w : T
    %0 = arith.divf %d, %d : T"""
    checked = check(programs(F32, body, f"{body}\n%1 = arith.addf %0, %0 : T"), np.ones((4, 8)))
    assert checked.verdicts == ["not run"]
    assert "cannot be judged" in checked.reasons[0]


def test_a_wrong_way_to_break_ties_is_different():
    checked = check(programs(F32, "%0 = math.roundeven %x : T", "%0 = math.round %x : T"))
    assert checked.verdicts == ["different"]
    assert np.abs(checked.first_divergence.inputs[0]).max() % 2 == 0.5


def test_rounding_twice_is_not_identical_to_rounding_once():
    half, quarter = "tensor<4x8xf16>", "tensor<4x8xf8E4M3FN>"
    widened = f"\n%0 = arith.extf %q : {quarter} to T"
    once = f"%q = arith.truncf %x : T to {quarter}"
    twice = f"%h = arith.truncf %x : T to {half}\n%q = arith.truncf %h : {half} to {quarter}"
    checked = check(programs(F32, once + widened, twice + widened), np.zeros((4, 8)))
    assert checked.verdicts != ["identical"]


def test_a_constant_that_is_gone_is_not_blamed():
    seven = "%a = arith.constant dense<49.0> : T\n%c = math.sqrt %a : T\n%0 = arith.divf %x, %c : T"
    assert check(programs(F32, seven, TIMES_A_TENTH)).first_divergence.op.name == "arith.divf"


def test_a_token_among_the_arguments_needs_no_input(tmp_path):
    text = """func.func @main(%t: !stablehlo.token, %x: tensor<4xf32>) -> (!stablehlo.token, tensor<4xf32>) {
      %0 = stablehlo.abs %x : tensor<4xf32>
      return %t, %0 : !stablehlo.token, tensor<4xf32>
    }"""
    before, after = irlens.parse(text), irlens.parse(text.replace("abs", "negate"))
    assert check([before, irlens.parse(text)]).verdicts == ["identical"]
    saved = check([before, after]).first_divergence.save(tmp_path)
    (x,) = np.load(saved / "inputs.npz").values()
    assert irlens.run(irlens.load(saved / "after.mlir"), x)[-1].min() == -1
    assert irlens.analyze(before).findings == []
    assert irlens.tune(before, formats=["f16"], progress=False).precision == {"%0": "f16"}
