"""Known ops as old versions and other projects write them."""

import subprocess

import numpy as np
import pytest

import irlens
from support.outside import opt, package, program


def printings(module):
    assert irlens.verify(module) == []
    return [module, *(irlens.parse(irlens.to_text(module, generic=generic)) for generic in (False, True))]


def test_old_mlir_runs_as_the_ops_that_it_became(run):
    module = irlens.parse("""func @main(%x: tensor<2xf32>) -> tensor<2xi32> {
      %two = constant dense<2.0> : tensor<2xf32>
      %a = mulf %x, %two : tensor<2xf32>
      %b = "std.floorf"(%a) : (tensor<2xf32>) -> tensor<2xf32>
      %less = cmpf "olt", %b, %two : tensor<2xf32>
      %c = select %less, %two, %b : tensor<2xi1>, tensor<2xf32>
      %i = std.fptosi %c : tensor<2xf32> to tensor<2xi32>
      %j = shift_left %i, %i : tensor<2xi32>
      "std.return"(%j) : (tensor<2xi32>) -> ()
    }""")
    for each in printings(module):
        assert run(each, [0.2, 1.7])[0].tolist() == [2 << 2, 3 << 3]


def test_an_old_op_with_no_successor_keeps_its_text_and_its_neighbours():
    module = irlens.parse("""func @main(%m: memref<?xf32>, %x: f32, %i: index) {
      %n = dim %m, 0 : memref<?xf32>
      store %x, %m[%i] : memref<?xf32>
      %f = constant @main : (memref<?xf32>, f32, index) -> ()
      return
    }""")
    names = ["func.func", "std.dim", "memref.store", "std.constant", "func.return"]
    for each in printings(module):
        assert [op.name for op in each.walk()] == names


def checking(line):
    return irlens.parse(f"""func.func @main() {{
      %x = util.unfoldable_constant dense<[1.0, 100.0]> : tensor<2xf32>
      %y = util.unfoldable_constant dense<[1.0, 101.0]> : tensor<2xf32>
      %some = util.unfoldable_constant dense<[3, 0]> : tensor<2xi32>
      %zero = util.unfoldable_constant 0 : i32
      %seven = util.unfoldable_constant 7 : i32
      check.{line}
      return
    }}""")


@pytest.mark.parametrize(
    ("line", "holds"),
    [
        ("expect_eq(%x, %x) : tensor<2xf32>", True),
        ("expect_eq(%x, %y) : tensor<2xf32>", False),
        ("expect_eq_const(%some, dense<[3, 0]> : tensor<2xi32>) : tensor<2xi32>", True),
        ("expect_eq_const(%some, dense<3> : tensor<2xi32>) : tensor<2xi32>", False),
        ("expect_almost_eq(%x, %y) : tensor<2xf32>", False),
        ("expect_almost_eq(%x, %y, atol 1.0) : tensor<2xf32>", True),
        ("expect_almost_eq(%x, %y, rtol 0.00995) : tensor<2xf32>", True),  # of the second operand
        ("expect_almost_eq(%y, %x, rtol 0.00995) : tensor<2xf32>", False),
        ("expect_almost_eq_const(%x, dense<[1.0, 101.0]> : tensor<2xf32>, atol 0.5, rtol 0.006) : tensor<2xf32>", True),
        ("expect_true(%seven) : i32", True),
        ("expect_true(%zero) : i32", False),
        ("expect_false(%zero) : i32", True),
        ("expect_false(%seven) : i32", False),
        ("expect_all_true(%some) : tensor<2xi32>", False),
    ],
)
def test_irees_checks_check(line, holds, run):
    for module in printings(checking(line)):
        if holds:
            assert run(module) == []
        else:
            with pytest.raises(irlens.CheckFailed):
                run(module)


@pytest.mark.parametrize(
    "line",
    ["check.expect_eq<%x>(%x, %x) : tensor<2xf32>", "%y = stablehlo.convert(%x) : (tensor<2xf32>) -> tensor<2xf16>"],
)
def test_a_bracket_after_the_name_keeps_the_op_as_text(line):
    module = irlens.parse(f"func.func @main(%x: tensor<2xf32>) {{\n{line}\nreturn\n}}")
    assert line in irlens.to_text(module)
    assert "<svg" in irlens.draw(module).svg


def test_a_typing_error_is_still_an_error():
    with pytest.raises(irlens.ParseError, match="expected ':', but found '%x'"):
        irlens.parse("func.func @main(%x: f32) {\n%y = arith.addf %x %x : f32\nreturn\n}")


def test_a_typing_error_after_a_bracket_that_belongs_there_is_still_an_error():
    reduce = "stablehlo.reduce(%x init: %c) applies stablehlo.add acros dimensions = [0]"
    with pytest.raises(irlens.ParseError, match="acros"):
        irlens.parse(f"func.func @main(%x: tensor<2xf32>, %c: tensor<f32>) {{\n%y = {reduce}\nreturn\n}}")


MODEL = """(float[N,2,2] x, bool c, int64[2] i) => (float[N,2,2] y, int32[2] z, float[N,1,2] r)
<float[2] w = {1, 2}, float high = {2}, int64[2] offsets = {-5, 7}> {
  a = Add(x, w)
  b = Clip(a, , high)
  j = Add(i, offsets)
  z = Cast<to = 6>(j)
  r = ReduceMax<axes = [1]>(b)
  y = If(c) <then_branch = t () => (float[N,2,2] p) { p = Softmax(b) },
             else_branch = e () => (float[N,2,2] q) { q = LeakyRelu<alpha = 0.5>(b) }>
}"""


@pytest.mark.parametrize("opset", [12, 17])
def test_what_iree_imports_from_onnx_gives_onnx_runtimes_results(opset, tmp_path, run):
    models = package("support.onnx_models")
    proto = models.model(MODEL, opset)
    (path := tmp_path / "model.onnx").write_bytes(proto.SerializeToString())
    text = subprocess.run([program("iree-import-onnx"), path], capture_output=True, check=True).stdout
    for module in printings(irlens.load(text)):
        for condition in (True, False):
            inputs = np.linspace(-3, 3, 12, dtype="f4").reshape(3, 2, 2), np.array(condition), np.array([1, 2])
            for ours, theirs in zip(run(module, *inputs), models.by_runtime(proto, *inputs), strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)


WRAPPED = """func.func @main(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %y = torch.operator "onnx.Relu"(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}"""


def test_an_attribute_that_would_be_ignored_stops_the_run():
    with pytest.raises(irlens.RunError, match=r"onnx\.Relu\.with_slope"):
        irlens.run(irlens.parse(WRAPPED.replace("(%x) :", "(%x) {torch.onnx.slope = 2.0 : f32} :")), [1, -1])


def test_a_model_that_is_partly_lowered_stays_as_it_is():
    module = irlens.parse(WRAPPED.replace("  return", "  %n = torch.constant.int 1\n  return"))
    for each in printings(module):
        assert WRAPPED.split("\n")[1] in irlens.to_text(each)


@pytest.mark.parametrize(
    ("sparse", "type", "dense"),
    [
        ("[[0, 1], [1, 2]], [2.5, -1.0]", "2x3xf32", [[0, 2.5, 0], [0, 0, -1]]),
        ("[[2], [0]], 7", "3xi8", [7, 0, 7]),
        ("[0, 2], [1.0, 3.0]", "3xbf16", [1, 0, 3]),
        ("1, 5", "2x2xi32", [[0, 0], [0, 5]]),
        ("[[1], [1]], [4, 9]", "2xi64", [0, 4]),
        ('[[0], [2]], "0x0000803F00000040"', "3xf32", [1, 0, 2]),
        ("[[1]], [(1.0, 2.0)]", "2xcomplex<f32>", [0, 1 + 2j]),
        ("[[0]], true", "2xi1", [True, False]),
        ("", "2xf32", [0, 0]),
        ("[], []", "2xf32", [0, 0]),
    ],
)
def test_a_sparse_constant_runs_and_prints(sparse, type, dense, run):
    constant = f"sparse<{sparse}> : tensor<{type}>"
    module = irlens.parse(
        f"func.func @main() -> tensor<{type}> {{\n%c = arith.constant {constant}\nreturn %c : tensor<{type}>\n}}"
    )
    assert constant in irlens.to_text(module)
    assert "sparse<" in opt("mlir-opt-22", irlens.to_text(module))
    for each in printings(module):
        assert run(each)[0].tolist() == dense


@pytest.mark.parametrize(
    ("sparse", "complaint"),
    [("[[2, 0]], [1]", "outside"), ("[[0, 0]], [1, 2]", "shape"), ("[0, 1], [1]", "shape"), ("[[0, 0]]", "a list of")],
)
def test_a_malformed_sparse_constant_is_refused(sparse, complaint):
    with pytest.raises(irlens.ParseError, match=complaint):
        irlens.parse(f"%c = arith.constant sparse<{sparse}> : tensor<2x2xi32>")


def test_a_huge_sparse_constant_is_never_made():
    constant = "sparse<[[5, 5]], [1.0]> : tensor<1000000x1000000xf32>"
    assert constant in irlens.to_text(irlens.parse(f"%c = arith.constant {constant}"))


def test_a_location_s_alias_in_the_midst_of_an_unknown_op_is_refused():
    with pytest.raises(irlens.ParseError, match="#here stands outside loc"):
        irlens.parse('#here = loc("a.py":1:1)\n%0 = my.op #here : i32')
    assert "loc(unknown)" in irlens.to_text(irlens.parse('#here = loc("a.py":1:1)\n%0 = my.op {at = #here} : i32'))


def test_an_excerpt_s_undefined_location_does_not_become_another_op_s():
    printed = irlens.to_text(irlens.parse('%0 = my.op {at = #loc} : i32 loc("a.py":1:1)'))
    assert '#loc = loc("a.py":1:1)' in printed
    assert "{at = loc(unknown)}" in printed


def test_a_location_that_is_an_attribute_is_not_taken_for_an_argument_s():
    assert "{at = loc(unknown)}" in irlens.to_text(irlens.parse("my.op(%x: i32) {at = loc(unknown)}"))


def test_an_excerpt_s_undefined_map_does_not_become_another_op_s():
    text = "%i = my.op #map\n%j = affine.apply affine_map<(d0) -> (d0 + 2)>(%i)"
    printed = irlens.to_text(irlens.parse(text))
    assert printed.startswith("#map1 = affine_map<(d0) -> (d0 + 2)>\n")
    assert "my.op #map\n" in printed


def test_a_comment_after_a_layout_is_no_part_of_the_type():
    printed = irlens.to_text(irlens.parse("func.func private @f(memref<4xf32, strided<[2]> // every other\n>)"))
    assert "memref<4xf32, strided<[2]>>" in printed


@pytest.mark.parametrize("definitions", ["", '#loc1 = loc("a.py":1:1)\n#loc2 = loc("b.py":1:1)\n'])
@pytest.mark.parametrize("op", ["my.op {{a = {}}}", '"my.op"() {{a = {}}} : () -> ()'])
@pytest.mark.parametrize("attribute", ["#my.at<loc(callsite(#loc1 at #loc2))>", "#my.at<line: #loc1>"])
def test_a_location_s_alias_may_stand_anywhere_in_an_attribute(definitions, op, attribute):
    printed = irlens.to_text(irlens.parse(definitions + op.format(attribute)))
    assert "#my.at<" in printed
    assert "#loc" not in printed
    assert irlens.to_text(irlens.parse(printed)) == printed


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("loc(callsite(#loc1 at #loc2))", "loc(callsite(unknown at unknown))"),
        ('loc(fused[#loc1, "f)"(#loc2)])', 'loc(fused[unknown, "f)"(unknown)])'),
        ("loc(#loc1), (#loc2)", "loc(unknown), (loc(unknown))"),
    ],
)
def test_a_location_s_alias_inside_another_location_is_printed_by_mlir_s_grammar(written, printed):
    assert f"#my.at<{printed}>" in irlens.to_text(irlens.parse(f"my.op {{a = #my.at<{written}>}}"))


def test_a_comment_inside_a_layout_leaves_no_blanks_that_reading_again_would_drop():
    printed = irlens.to_text(irlens.parse("func.func private @f(memref<4xf32, strided<[2],  // step\n offset: 1>>)"))
    assert "strided<[2],\n" in printed


def test_a_type_that_is_never_closed_does_not_take_in_the_end_of_its_region():
    with pytest.raises(irlens.ParseError, match=r"2:31: this '<' is never closed"):
        irlens.parse("module {\n  %0 = tensor.empty() : tensor<4xf32, #my.layout<1>\n}")


def test_brackets_of_two_kinds_pair_up_only_within_a_line():
    assert "#my.range<[0, 4)>" in irlens.to_text(irlens.parse('"my.op"() {a = #my.range<[0, 4)>} : () -> ()'))
    with pytest.raises(irlens.ParseError, match=r"1:27: this '<' is never closed"):
        irlens.parse('%0 = "a.b"() : () -> !my.t<[1\n"c.d"(%0)) : (!my.t<[1]>>) -> ()')
