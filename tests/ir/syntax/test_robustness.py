"""Whatever the text, reading gives a module or an `irlens.Error`. A search that blew up would never end these."""

import contextlib
import random
import re

import pytest

import irlens

SAMPLE = """#map = affine_map<(i)[n] -> (i * 2 + n)>
!t = tensor<4xf32>
module @m attributes {a = [#map, array<i8: 1>, 1.5 : bf16], b = dense_resource<blob> : tensor<1xi8>} {
  func.func @main(%a: !t loc("a"), %q: tensor<?x!quant.uniform<i8:f32, 0.5:1>>) -> tensor<f32> {
    %c = stablehlo.constant dense<[1.0, 0x7F800000, 3.0, 4.0]> : !t loc(#l)
    %z = stablehlo.constant dense<"0x00000000"> : tensor<f32>
    %0 = stablehlo.add %a, %c : !t
    %1 = stablehlo.add %c, %0 : !t loc(callsite(#l at "f.py":1:2))
    %2:2 = "my.op"(%1) <{s = "text"}> ({
    ^bb0(%x: i1):
      my.branch %x, ^bb0(%x : i1)
    }) : (!t) -> (!t, memref<2xi1, 3>)
    %3 = my.run with(%2#0 as %y: !t{%z}) -> !t {
      my.yield %y
    }
    %4 = stablehlo.reduce(%3 init: %z) applies stablehlo.add across dimensions = [0] : (!t, tensor<f32>) -> tensor<f32>
    return %4 : tensor<f32>
  }
}
#l = loc("name"("f.py":3:4))
{-# dialect_resources: { builtin: { blob: "0x0100000007" } } #-}
"""
FUNCTION = "func.func @f() {\n  my.op {\n    my.inner\n  }\n  return\n}\n"
MODULE = "#map = 1\nmodule {\n  my.holder @h {\n    builtin.module {\n    }\n  }\n  func.func private @f()\n}\n"
LOG = "".join(
    f"// -----// IR Dump {when} Pass (pass) //----- //\n{text}\nf.mlir:1:1: error: chatter\n"
    for when, text in [("Before", FUNCTION), ("Before", MODULE), ("Before", "module {\n}\n"), ("Before", FUNCTION)]
)
WORDS = [*'(){}[]<>,:=%#@^!"-?*x\n\\é\0\ud800', "->", "0", "1e999", "9" * 5000, "loc(", "i0", "{-#", "//", "After"]


def mutations(text, count):
    chooser, original = random.Random(0), re.findall(r"\w+|\s+|.", text)
    for _ in range(count):
        tokens = list(original)
        for _ in range(chooser.randint(1, 2)):
            at, source = chooser.randrange(len(tokens)), chooser.randrange(len(tokens))
            inserted = chooser.choice([[], [chooser.choice(WORDS)], tokens[source : source + chooser.choice([1, 9])]])
            tokens[at : at + chooser.choice([0, 1, 1, 4])] = inserted
        yield "".join(tokens)


def test_mutated_text_gives_a_module_that_prints_or_an_error():
    modules = []
    for text in mutations(SAMPLE, 600):
        with contextlib.suppress(irlens.Error):
            modules.append(irlens.parse(text))
    assert 20 < len(modules) < 550
    for module in modules:
        irlens.verify(module)
        assert irlens.to_text(module, generic=True).startswith(("#", '"builtin.module"'))


def test_a_mutated_log_gives_modules_or_errors(tmp_path):
    read = 0
    for text in mutations(LOG, 300):
        (tmp_path / "log").write_text(text, "utf-8", "replace")
        with contextlib.suppress(irlens.Error):
            read += len([step.module for step in irlens.load_log(tmp_path / "log")]) > 0
    assert read > 100


def aliases(count, meaning):
    definitions = "".join(f"#a{n + 1} = {meaning.replace('_', f'#a{n}')}\n" for n in range(count))
    return f'#a0 = 1\n{definitions}"my.op"() {{a = #a{count}}} : () -> ()'


REFUSED = {
    "regions": ('"my.op"() ({' * 5000, "nested over 64"),
    "unknown regions": ("my.op {\n" * 5000, "nested over 64"),
    "arrays": ("#a = " + "[" * 5000, "nested over 64"),
    "types": ("!a = " + "tuple<" * 5000, "nested over 64"),
    "locations": ('"my.op"() : () -> () loc(' + '"a"(' * 5000, "nested over 64"),
    "affine brackets": ("#a = affine_map<(i) -> (" + "(" * 5000, "nested over 64"),
    "affine operators": ("#a = affine_map<(i) -> (" + "(" * 9 + "i" + (" + i" * 150 + ")") * 9, "200 operators"),
    "deep aliases": (aliases(60, "[" * 50 + "_" + "]" * 50), "nested over 64"),
    "doubling aliases": (aliases(60, "[_, _]"), "too many to print"),
    "two forms at every depth": ("util.func @f() {\n" * 60 + '"my.op"() : () -> ()\n%0 = ?', "expected an op"),
    "braces that may be text": ("my.op " + "{ a.b(1 } " * 100, "never closed"),
    "braces in strings": ("my.op " + '{ a.b "}" ' * 60, "the text ends"),
    "open quotes": ("\u00a0{-#\n" + '"\\' * 200_000, "never closed"),
    "too many dimensions": (f"#a = dense<1> : tensor<{'1x' * 70}i8>", "at most 64 dimensions"),
    "too many elements": ("#a = dense<> : tensor<0x9999999999999999999xi8>", "at most 64 dimensions"),
    "an infinite scale": ("!a = !quant.uniform<i8:f32, 1e999>", "finite"),
}


@pytest.mark.parametrize(("text", "complaint"), REFUSED.values(), ids=REFUSED)
def test_extreme_text_is_refused(text, complaint):
    with pytest.raises(irlens.ParseError, match=complaint):
        irlens.parse(text)


def test_a_raised_limit_still_gives_no_recursion_error():
    with irlens.limits(nesting=10**6), pytest.raises(irlens.ParseError, match="recursion limit"):
        irlens.parse("my.op {\n" * 5000)


def test_the_deepest_nesting_allowed_prints():
    text = "my.op {\n" * 62 + '"my.leaf"() : () -> ()\n' + "}\n" * 62
    assert sum(1 for _ in irlens.parse(irlens.to_text(irlens.parse(text))).walk()) == 63


def test_a_long_chain_needs_no_recursion():
    chain = "".join(f"%{n + 1} = math.exp %{n} : f32\n" for n in range(20_000))
    module = irlens.parse(f"func.func @main(%0: f32) {{\n{chain}return\n}}")
    assert irlens.to_text(module).count("math.exp") == 20_000


@pytest.mark.parametrize("name", ["é", '"a b"', r'"\22>"'])
def test_a_resource_with_an_odd_name_keeps_it_and_its_values(name):
    op = f'"my.op"() {{a = dense_resource<{name}> : tensor<1xi8>}} : () -> ()'
    module = irlens.parse(f'{op}\n{{-# dialect_resources: {{ builtin: {{ {name}: "0x0100000007" }} }} #-}}')
    first, again = (next(each.walk()).attributes["a"] for each in (module, irlens.parse(irlens.to_text(module))))
    assert (again, again.array.tolist()) == (first, [7])
