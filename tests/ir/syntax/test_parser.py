import re

import pytest

import irlens
from irlens.ir.syntax import parser
from support.outside import corpus, opt

STRUCTURE = """
#map = affine_map<(i) -> (i)>
#both = [#map, #map]
!vector = tensor<4xf32>
#early = loc("model.py":3:4)
module @outer attributes {my.flag} {
  func.func private @declared(i32 {my.a = 1}) -> (f32 {my.b})
  func.func @main(%x: !vector loc("x")) -> !vector {
    %pair:2, %single = "my.three"(%x) <{maps = #both}> {extra} : (!vector) -> (!vector, i32, i1) loc(#late)
    "my.regions"(%pair#1) ({
      "my.jump"(%single)[^second] : (i1) -> ()
    ^first:
      "my.use"(%defined_later) : (i32) -> () loc(unknown)
    ^second:
      %defined_later = "my.make"(%pair#0) : (!vector) -> i32 loc("name"("model.py":5:6 to :9))
      "my.jump"()[^first] : () -> () loc(fused<"why">[#early, "other"])
    }, {}, {
    ^bb0(%argument: i1):
    }) : (i32) -> () loc(#early)
    %f = call @declared(%pair#1) : (i32) -> f32 loc(#early)
    return %pair : !vector loc(#early)
  } loc(#early)
} loc(#early)
#late = loc(callsite("inner"(#early) at "caller.py":1:2))
"""


def named(module, name):
    return next(op for op in module.walk() if op.name == name)


@pytest.mark.parametrize("generic", [False, True])
def test_real_mlir_sees_the_same_structure_and_locations(generic):
    def normal(text):
        flags = ("--allow-unregistered-dialect", "--mlir-print-debuginfo", "--mlir-print-local-scope")
        return re.sub(r'"<stdin>":\d+:\d+', "", opt("mlir-opt-22", text, *flags))

    assert normal(irlens.to_text(irlens.parse(STRUCTURE), generic=generic)) == normal(STRUCTURE)


@pytest.mark.parametrize("text", ["", "module {}", "module { module {} }"])
def test_an_empty_module_has_its_block(text):
    for generic in (False, True):
        assert opt("mlir-opt-22", irlens.to_text(irlens.parse(text), generic=generic)) == opt("mlir-opt-22", text)


def test_uses_find_their_definitions():
    module = irlens.parse(STRUCTURE)
    first, second, _ = named(module, "my.three").results
    assert named(module, "my.regions").operands == (second,)
    assert named(module, "func.return").operands == (first,)
    assert named(module, "my.use").operands == named(module, "my.make").results


def test_a_location_may_be_defined_after_its_use():
    location = named(irlens.parse(STRUCTURE), "my.three").location
    assert (location.name, location.file_and_line) == ("inner", "model.py:3")


def test_a_long_call_stack_needs_no_recursion():
    frames = "".join(f"#l{n + 1} = loc(callsite(#l{n} at #l0))\n" for n in range(5000))
    module = irlens.parse(f'"my.op"() : () -> () loc(#l5000)\n#l0 = loc("a.py":1:1)\n{frames}')
    assert named(irlens.parse(irlens.to_text(module)), "my.op").location.file_and_line == "a.py:1"


@pytest.mark.parametrize(
    ("text", "line", "column", "complaint"),
    [
        ("func.func @f() {\n  return %x : f32\n}", 2, 10, "%x is not defined"),
        ('%a = "my.op"() : () -> i1\n%a = "my.op"() : () -> i1', 2, 1, "%a is already defined"),
        ("func.func @f(%x: f32) {\n  return %x : f16\n}", 2, 17, "%x is f32, but is used here as f16"),
        ('%a:2 = "my.op"() : () -> i1', 1, 1, "gives 1 results here, but 2 are named"),
        ("func.func @f() {\n  return\n", 2, 9, "expected '}', but the text ends"),
        ("func.func @f(%x: tensr<4xf32>)", 1, 18, "expected a type, but found 'tensr'"),
        ("#a = 1\n#a = 2", 2, 1, "already defined"),
        ("\n  hello", 2, 3, "expected an op"),
        ('my.op "open\n', 1, 7, "a string that closes"),
        ('!a = !my.type<"open\n>', 1, 15, "string is never closed"),
        ("my.op (1,\n2", 1, 7, "never closed"),
        ('%a = "my.op"() : () -> i1\nfunc.func @f() {\n  return %a : i1\n}', 3, 10, "%a is not defined"),
    ],
)
def test_an_error_points_to_its_cause(text, line, column, complaint):
    with pytest.raises(irlens.ParseError, match=complaint) as caught:
        irlens.parse(text)
    assert (caught.value.line, caught.value.column) == (line, column)
    _, excerpt, caret = str(caught.value).split("\n")
    assert (excerpt, caret.index("^")) == ("  " + text.split("\n")[line - 1], column + 1)


def test_the_excerpt_of_a_long_line_is_bounded():
    with pytest.raises(irlens.ParseError) as caught:
        irlens.parse(f'"my.op"() {{a = "{"x" * 100_000}", ?}} : () -> ()')
    assert len(str(caught.value)) < 400


def test_a_split_file_offers_its_chunks_and_keeps_their_lines():
    text = "func.func private @a()\n// -----\n// only a comment\n// -----\nfunc.func private @b()\n// -----\noops"
    with pytest.raises(irlens.Error, match="3 chunks"):
        irlens.parse(text)
    assert list(irlens.parse(text, chunk=1).symbols) == ["b"]
    with pytest.raises(irlens.ParseError) as caught:
        irlens.parse(text, chunk=2)
    assert caught.value.line == 7


LOOKALIKES = """
func.func @main(%a: tensor<4xf32>, %b: tensor<4xf32>, %z: tensor<f32>) {
  %0 = stablehlo.subtract %a, %a : tensor<4xf32>
  %1 = stablehlo.subtract %a, %b : tensor<4xf32> loc("one")
  %2 = stablehlo.subtract %b, %a : tensor<4xf32> loc("two":1:2)
  %3 = stablehlo.subtract %b, %b : tensor<4xf32> loc(#three) // a comment on %a
  %4 = stablehlo.subtract %b, %3 : tensor<4xf32> loc(#three)
  %5 = "my.op"(%a) {text = "%a"} : (tensor<4xf32>) -> i1
  %6 = "my.op"(%a) {text = "%b"} : (tensor<4xf32>) -> i1
  %7 = "my.op"(%a) {text = " loc(1)"} : (tensor<4xf32>) -> i1
  %8 = "my.op"(%a) {text = " loc(2)"} : (tensor<4xf32>) -> i1
  %9 = stablehlo.reduce(%a init: %z) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  %10 = stablehlo.reduce(%b init: %9) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  %11 = stablehlo.subtract %b, %a : tensor<4xf32>
    loc("on the next line")
  %12 = stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  %13 = stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  return
}
#three = loc("three")
"""  # noqa: E501


@pytest.mark.parametrize("file", [None, "big/gpt2_12l_forward.mlir", "draw-only/loops_net.mlir"])
def test_the_line_cache_changes_nothing(file, monkeypatch):
    def read():
        module = irlens.parse(corpus(file).read_text() if file else LOOKALIKES)
        return irlens.to_text(module, generic=True), [op.span for op in module.walk()]

    cached = read()
    monkeypatch.setattr(parser, "LINE", re.compile("(?!)"))
    assert read() == cached


def test_cached_lines_share_no_op_and_no_elided_constant():
    ops = list(irlens.parse(LOOKALIKES).walk())
    assert len({op.id for op in ops}) == len(ops)
    first, second = (op.attributes["value"] for op in ops if op.name == "stablehlo.constant")
    assert first != second
