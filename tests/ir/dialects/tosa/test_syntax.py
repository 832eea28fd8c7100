import pytest

import irlens
from support import outside
from support.tosa import EXTENSIONS, one_op

IRREGULAR = """
!T = tensor<2xf32>
!B = tensor<i1>
tosa.variable @set = dense<1.0> : tensor<2xf32>
tosa.variable @unset : tensor<2x?xf32>
func.func @main(%x: !T, %c: !B, %n: i32, %s: i8) {
  %0 = tosa.variable_read @set : !T
  tosa.variable_write @set, %x : !T
  %1 = tosa.custom %x {operator_name = "f", domain_name = "acme", implementation_attrs = ""} : (!T) -> !T
  %2 = tosa.apply_scale %n, %n, %s {rounding_mode = DOUBLE_ROUND} : (i32, i32, i8) -> i32
  %3 = tosa.cond_if %c : !B -> !T { tosa.yield %x : !T } else { tosa.yield %0 : !T } {note}
  %4:2 = tosa.cond_if %c (%a = %x) : !B (!T) -> (!T, !T) {
    ^bb0(%a: !T): tosa.yield %a, %a : !T, !T
  } else {
    ^bb0(%b: !T): tosa.yield %b, %b : !T, !T
  }
  %5 = tosa.while_loop (%a = %c) : (!B) -> !B { tosa.yield %a : !B } do {
    ^bb0(%b: !B): tosa.yield %b : !B
  } attributes {note}
  %6 = tosa.const_shape {values = dense<> : tensor<0xindex>} : () -> !tosa.shape<0>
  %7 = tosa.reduce_sum %x {axis = 0 : i32, note} : (!T) -> tensor<1xf32>
  return
}
"""


@pytest.mark.parametrize("generic", [False, True])
def test_llvm_22_reads_the_printed_text_as_it_reads_the_original(generic):
    module = irlens.parse(IRREGULAR)
    assert irlens.verify(module) == []
    printed = irlens.to_text(module, generic=generic)
    assert ('"tosa.' in printed) == generic
    assert outside.opt("mlir-opt-22", printed) == outside.opt("mlir-opt-22", IRREGULAR)


def test_validate_refuses_only_the_lowering_step_and_the_captured_values():
    diagnostics = irlens.validate(irlens.parse(IRREGULAR), EXTENSIONS)
    assert [diagnostic.op.name for diagnostic in diagnostics] == ["tosa.apply_scale", "tosa.cond_if"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("read @set", "read @other", "there is no tosa.variable @other"),
        ("read @set", "read @unset", "@unset is a tensor<2x?xf32>"),
        ("tosa.yield %b, %b : !T, !T", "tosa.yield %b : !T", "the else branch yields"),
        ("{ tosa.yield %a : !B }", "{ tosa.yield %x : !T }", "one tensor of one boolean"),
        ("tosa.yield %b : !B", "tosa.yield %x : !T", "the body yields"),
    ],
)
def test_variables_and_regions_must_fit(old, new, complaint):
    (diagnostic,) = irlens.verify(irlens.parse(IRREGULAR.replace(old, new)))
    assert complaint in diagnostic.message


@pytest.mark.parametrize(
    ("attributes", "complaint"),
    [("axis(0) nan_mode<SKIP>", "one of PROPAGATE, IGNORE"), ("axis(0) {axis = 1 : i32}", "axis is given twice")],
)
def test_bad_attributes_are_parse_errors(attributes, complaint):
    with pytest.raises(irlens.ParseError, match=complaint):
        irlens.parse(one_op("reduce_max", ["2xf32"], "1xf32", attributes))
