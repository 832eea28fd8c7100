import numpy as np
import pytest

import irlens
from irlens.ir.passes.sweep import replay
from support import outside


def refined(text, inputs=None):
    step = irlens.pipeline(irlens.parse(text), f"infer-shapes{{inputs={inputs}}}" if inputs else "infer-shapes")[1]
    assert step.error is None
    return step


def signature(step, name="main"):
    return str(step.module.functions[name].attributes["function_type"]).replace("tensor", "")


def casts(step):
    return sum(op.name == "tensor.cast" for op in step.module.walk())


LATE_FAULT = """func.func @main(%x: tensor<4x8xf32>, %zero: tensor<f32>) -> tensor<*xf32> {
  %0 = stablehlo.exponential %x : (tensor<4x8xf32>) -> tensor<*xf32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [2]
    : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}"""


def test_ir_that_passes_as_written_fails_once_an_operand_is_ranked():
    timeline = irlens.pipeline(irlens.parse(LATE_FAULT), "verify-inputs,infer-shapes,verify-inputs")
    found = [[(each.op.name, each.label, each.line) for each in step.diagnostics] for step in timeline[1:]]
    assert found == [[], *[[("stablehlo.reduce", "C4", 3)]] * 2]
    assert not timeline.toggle("infer-shapes")[3].diagnostics


def test_ranks_flow_to_the_signature():
    step = refined(LATE_FAULT.replace("[2]", "[1]"))
    assert signature(step) == "(<4x8xf32>, <f32>) -> <4xf32>"
    assert [each.rule for each in step.rewrites] == ["refine-results", "refine-results", "refine-signature"]
    assert not irlens.pipeline(step.module, "infer-shapes")[1].changed


CALLS = """
func.func private @twice(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = arith.addf %x, %x : tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %0 = call @twice(%a) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %1 = call @twice(%b) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0, %1 : tensor<?x?xf32>, tensor<?x?xf32>
}"""
RECURSION = "call @twice(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>"
RECURSIVE = CALLS.replace("arith.addf %x, %x : tensor<?x?xf32>", RECURSION)
EXACT_USERS = """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>)
    -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %e = math.exp %a : tensor<?xf32>
  %sum = arith.addf %e, %b : tensor<?xf32>
  %n = tensor.dim %e, %c0 : tensor<?xf32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %mapped = linalg.add ins(%e, %b : tensor<?xf32>, tensor<?xf32>) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %looped = scf.for %i = %c0 to %n step %c1 iter_args(%t = %e) -> (tensor<?xf32>) {
    %u = arith.mulf %t, %a : tensor<?xf32>
    scf.yield %e : tensor<?xf32>
  }
  return %sum, %mapped, %looped : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}"""
TOSA = """func.func @main(%x: tensor<?x?xf32>) -> tensor<*xf32> {
  %0 = tosa.exp %x : (tensor<?x?xf32>) -> tensor<*xf32>
  %shape = tosa.const_shape {values = dense<[3, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %1 = tosa.reshape %0, %shape : (tensor<*xf32>, !tosa.shape<2>) -> tensor<?x?xf32>
  %2 = tosa.reduce_sum %1 {axis = 0 : i32} : (tensor<?x?xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}"""
UPSTREAM = [
    (CALLS, "2x3,2x3", "<2x3xf32>, <2x3xf32>)"),
    (CALLS, "2x3,5x3", "<?x3xf32>, <?x3xf32>)"),
    (CALLS.replace("private ", ""), "2x3,2x3", "<?x?xf32>, <?x?xf32>)"),
    (RECURSIVE, "2x3,2x3", "<?x?xf32>, <?x?xf32>)"),
    (EXACT_USERS, "4,4", "(<4xf32>, <?xf32>, <?xf32>)"),
    (EXACT_USERS, "4,*", "(<?xf32>, <?xf32>, <?xf32>)"),
    (TOSA, "2x6", "<1x4xf32>"),
]


@pytest.mark.parametrize(("text", "inputs", "results"), UPSTREAM, ids=range(len(UPSTREAM)))
def test_types_are_refined_as_far_as_every_user_allows(text, inputs, results):
    step = refined(text, inputs)
    assert signature(step).endswith(results)
    assert not step.diagnostics
    assert irlens.verify(step.module) == []
    assert irlens.to_text(replay(step.before, step.rewrites)) == irlens.to_text(step.module)


@pytest.mark.parametrize(("text", "inputs", "results"), UPSTREAM, ids=range(len(UPSTREAM)))
def test_real_mlir_accepts_the_result(text, inputs, results):
    assert "func.func" in outside.opt("mlir-opt-22", irlens.to_text(refined(text, inputs).module))


def test_values_are_unchanged(run):
    a, b = np.arange(4, dtype=np.float32), np.ones(4, np.float32)
    for inputs in ("4,4", "4,*"):
        got = run(refined(EXACT_USERS, inputs).module, a, b)
        np.testing.assert_allclose(got, [np.exp(a) + b, np.exp(a) + b, np.exp(a)], rtol=1e-6)


def test_an_unknown_op_keeps_its_operand_types_and_says_so():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = my.op %x : tensor<?xf32> -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    step = refined(text, "4")
    assert (signature(step), casts(step)) == ("(<4xf32>) -> <?xf32>", 1)
    assert [each.reason for each in step.declined] == ["irlens cannot infer this op's types"]
    irlens.parse(irlens.to_text(step.module))


@pytest.mark.parametrize(
    "user",
    [
        "my.launch @twice",
        '"my.launch"() {target = @twice} : () -> ()',
        f'"my.scope"() ({{ ^bb0(%x: tensor<?x?xf32>): %9 = func.{RECURSION} }}) : () -> ()',
    ],
)
def test_a_function_that_an_unknown_op_uses_keeps_its_signature(user):
    step = refined(CALLS.replace("return %0, %1", f"{user}\n return %0, %1"), "2x3,2x3")
    assert signature(step, "twice") == "(<?x?xf32>) -> <?x?xf32>"
    assert irlens.verify(step.module) == []


def test_inputs_for_a_function_that_cannot_change_fail_the_step():
    step = irlens.pipeline(irlens.parse(RECURSIVE), "infer-shapes{inputs=2x3 entry=twice}")[1]
    assert "cannot refine @twice" in step.error


def test_a_loop_keeps_only_the_sizes_that_its_body_keeps(run):
    text = """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>, %go: tensor<i1>) -> (tensor<?xf32>, tensor<?xf32>) {
      %0:3 = stablehlo.while(%x = %a, %y = %b, %again = %go) : tensor<?xf32>, tensor<?xf32>, tensor<i1>
      cond { stablehlo.return %again : tensor<i1> } do {
        %same = stablehlo.negate %x : tensor<?xf32>
        %longer = stablehlo.concatenate %y, %y, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        %no = stablehlo.not %again : tensor<i1>
        stablehlo.return %same, %longer, %no : tensor<?xf32>, tensor<?xf32>, tensor<i1>
      }
      return %0#0, %0#1 : tensor<?xf32>, tensor<?xf32>
    }"""
    step = refined(text, "2,1,scalar")
    assert signature(step).endswith("-> (<2xf32>, <?xf32>)")
    assert irlens.verify(step.module) == []
    assert [x.tolist() for x in run(step.module, [1, 2], [3], True)] == [[-1, -2], [3, 3]]


def test_a_shape_polymorphic_export_becomes_static(run):
    jax, ir = outside.package("jax"), outside.package("jaxlib.mlir.ir")

    def function(x):
        looped = jax.lax.fori_loop(0, 2, lambda _, y: jax.nn.softmax(y), x)
        return jax.numpy.concatenate([looped, x]).reshape(-1)

    shape, x = jax.export.symbolic_shape("b, 4"), np.arange(12, dtype=np.float32).reshape(3, 4)
    step = refined(jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(shape, x.dtype)).mlir_module(), "3x4")
    text = irlens.to_text(step.module)
    assert signature(step) == "(<3x4xf32>) -> <24xf32>"
    assert "tensor<?" not in text
    ir.Module.parse(text, outside.package("jax.interpreters.mlir").make_ir_context())
    np.testing.assert_allclose(run(step.module, x)[0], function(x), rtol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "message"), [("4x8", "takes 2 arguments"), ("4x9,scalar", "cannot have the shape 4×9")]
)
def test_inputs_that_do_not_fit_fail_the_step(inputs, message):
    assert message in irlens.pipeline(irlens.parse(LATE_FAULT), f"infer-shapes{{inputs={inputs}}}")[1].error


@pytest.mark.parametrize(("option", "message"), [("inputs=4y8", "cannot read the shape"), ("input=4", "did you mean")])
def test_a_mistyped_option_is_explained(option, message):
    with pytest.raises(irlens.Error, match=message):
        irlens.pipeline(irlens.parse(LATE_FAULT), f"infer-shapes{{{option}}}")
