"""Long chains and deep nests go through everything, with Python's recursion limit as it is."""

import sys

import pytest

import irlens
from support.long_chain import T, chain

PASSES = "inline,canonicalize,cse,infer-shapes"


def test_a_chain_far_longer_than_the_stack(run, backend):
    pairs = 2 * sys.getrecursionlimit()
    module = irlens.parse(chain(2 * pairs))
    assert irlens.verify(module) == []
    timeline = irlens.pipeline(module, "canonicalize")
    assert len(timeline[-1].rewrites) == pairs
    assert run(irlens.to_text(timeline[-1].module), [1, 2])[0].tolist() == [pairs + 1, 2 * pairs + 2]
    if backend == "numpy":
        assert irlens.analyze(module, [1, 2]).findings == []
        assert "<svg" in irlens.draw(module).svg


def nested_regions(opening, closing, depth):
    """Gives -x, from inside `depth` ops, each of which stands in the region of the one before."""
    text = f"%v{depth} = stablehlo.negate %x : {T}"
    for level in reversed(range(depth)):
        text = f"%v{level} = {opening.replace('N', str(level))}\n{text}\n{closing.replace('INNER', f'%v{level + 1}')}"
    constants = "%no = arith.constant 0 : index\n%one = arith.constant 1 : index\n%true = arith.constant true"
    first = "%first = stablehlo.constant dense<0> : tensor<i32>"
    return f"func.func @main(%x: {T}) -> {T} {{\n{constants}\n{first}\n{text}\nreturn %v0 : {T}\n}}"


def nested_calls(depth):
    names = ["main", *(f"f{level}" for level in range(depth))]
    bodies = [*(f"call @{name}(%x) : ({T}) -> {T}" for name in names[1:]), f"stablehlo.negate %x : {T}"]
    return "\n".join(
        f"func.func @{name}(%x: {T}) -> {T} {{\n%y = {body}\nreturn %y : {T}\n}}"
        for name, body in zip(names, bodies, strict=True)
    )


DEPTH = 60  # the module, the function and the brackets of a type take the rest of the 64
NESTS = {
    "loops": nested_regions(
        f"scf.for %iN = %no to %one step %one iter_args(%aN = %x) -> ({T}) {{", f"scf.yield INNER : {T} }}", DEPTH
    ),
    "branches": nested_regions(
        f"scf.if %true -> ({T}) {{", f"scf.yield INNER : {T} }} else {{ scf.yield %x : {T} }}", DEPTH
    ),
    "cases": nested_regions(
        '"stablehlo.case"(%first) ({', f"stablehlo.return INNER : {T} }}) : (tensor<i32>) -> {T}", DEPTH
    ),
    "calls": nested_calls(63),
}


@pytest.mark.parametrize("text", NESTS.values(), ids=NESTS)
def test_the_deepest_nest_allowed_works_everywhere(text, run, backend):
    module = irlens.parse(text)
    assert irlens.verify(module) == []
    for generic in (False, True):
        assert run(irlens.to_text(module, generic), [1, 2])[0].tolist() == [-1, -2]
    assert irlens.analyze(module, [1, 2], precision="f16", backend=backend).outputs[0].tolist() == [-1, -2]
    if backend == "numpy":
        timeline = irlens.pipeline(module, PASSES)
        assert [step.error for step in timeline] == [None] * 5
        assert irlens.check([module, timeline[-1].module], [1, 2]).verdicts == ["identical"]
        assert "<svg" in irlens.draw(module, depth=99).svg
