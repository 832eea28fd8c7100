"""Linalg, tensor and scf programs give what the real MLIR computes. Inputs are small integers, so sums are exact."""

import numpy as np
import pytest

import irlens
from irlens.ir.core.schema import SCHEMAS
from irlens.ir.dialects.linalg.contractions import Contract, Product
from irlens.ir.dialects.linalg.windows import Convolution
from support.mlir_runner import assert_both_forms_are_read_back, function, one_module, run_all
from support.outside import opt

RANDOM = np.random.default_rng(0)
CASES = {}


def t(shape, element="f32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def drawn(type):
    low, high = (0, 2) if type.element.bits == 1 else (-9, 10)
    return RANDOM.integers(low, high, type.shape).astype(type.element.dtype)


def case(name, types, body, result=None):
    text = function(types, body, result or types[-1])
    CASES[name] = text, list(map(drawn, irlens.parse(text).functions["main"].attributes["function_type"].inputs))


def operands(types, outputs=1):
    names, split = [f"%{name}" for name in "abcdefgh"[: len(types)]], len(types) - outputs
    ins = f"ins({', '.join(names[:split])} : {', '.join(types[:split])}) " if split else ""
    return f"{ins}outs({', '.join(names[split:])} : {', '.join(types[split:])})"


def named(name, head, types, tail=None):
    case(name, types, f"%r = linalg.{head} {operands(types)} {f'-> {types[-1]}' if tail is None else tail}")


def maps(loops, *results):
    return "[" + ", ".join(f"affine_map<({loops}) -> ({each})>" for each in results) + "]"


def generic(name, loops, results, types, body, outputs=1, pick=0):
    """The body takes %x, %y, %z, %w. Loops from k on are reductions."""
    iterators = ", ".join('"reduction"' if loop.strip() >= "k" else '"parallel"' for loop in loops.split(","))
    arguments = ", ".join(
        f"%{x}: {type[:-1].split('x')[-1].removeprefix('tensor<')}" for x, type in zip("xyzw", types, strict=False)
    )
    names = ", ".join("%r" if place == pick else f"%unused{place}" for place in range(outputs))
    case(
        name,
        types,
        f"""{names} = linalg.generic {{indexing_maps = {maps(loops, *results)}, iterator_types = [{iterators}]}}
        {operands(types, outputs)} {{ ^bb0({arguments}): {body} }} -> ({", ".join(types[-outputs:])})""",
        types[pick - outputs],
    )


def named_product(name, definition):
    """Each loop has its own length, so MLIR refuses operands whose axes are not in the order that it expects."""
    lengths = {loop: 2 + place % 4 for place, loop in enumerate(definition.loops)}
    spatial = [axis for axis in "dhw" if axis in lengths] if issubclass(definition, Convolution) else []
    is_strided = name.count("_") > 1 and spatial
    steps = {axis: (2 + place, 3 - place) if is_strided else (1, 1) for place, axis in enumerate(spatial)}
    image = lengths | {a: (lengths[a] - 1) * s + (lengths[a.upper()] - 1) * d + 1 for a, (s, d) in steps.items()}
    narrow, wide = ("i8", "i32") if definition.input_count == 4 or "unsigned" in name else ("f32", "f32")
    lhs, rhs, output = definition.subscripts
    types = [t(map(image.get, lhs), narrow), t(map(lengths.get, rhs), narrow), t(map(lengths.get, output), wide)]
    attributes = ", ".join(
        f"{key} = dense<{[step[place] for step in steps.values()]}> : {t([len(steps)], 'i64')}"
        for place, key in enumerate(("strides", "dilations") if is_strided else ())
    )
    ins = (
        f"%a, %b, %p, %q : {types[0]}, {types[1]}, i32, i32"
        if definition.input_count == 4
        else f"%a, %b : {types[0]}, {types[1]}"
    )
    zero_points = "%p = arith.constant 3 : i32\n%q = arith.constant -5 : i32"
    case(name, types, f"{zero_points}\n%r = {name} {{{attributes}}} ins({ins}) outs(%c : {types[2]}) -> {types[2]}")


for op_name, definition in SCHEMAS.items():
    is_from_llvm_19 = "matmul_" in op_name
    if issubclass(definition, Product) and definition is not Contract and not is_from_llvm_19:
        named_product(op_name, definition)

M, V, INTS = t([3, 4]), t([4]), t([3, 4], "i32")
for op_name in ("abs", "ceil", "floor", "negf", "round", "square", "reciprocal"):
    named(op_name, op_name, [M, M])
for op_name in ("add", "sub", "mul", "max", "min"):
    named(op_name, op_name, [M, M, M])
    named(f"{op_name} of integers", op_name, [INTS] * 3)
named("select", "select", [t([3, 4], "i1"), M, M, M])
named("copy", "copy", [t([3, 4], "i8"), M])
named("unsigned copy", "copy {cast = #linalg.type_fn<cast_unsigned>}", [t([3, 4], "i8"), INTS])
named("boolean matmul", "matmul", [t([3, 2], "i1"), t([2, 4], "i1"), t([3, 4], "i1")])
named("wrapping matmul", "matmul", [t([3, 9], "i8"), t([9, 4], "i8"), t([3, 4], "i8")])
named("transposed matmul", f"matmul indexing_maps = {maps('m,n,k', 'k,m', 'n,k', 'm,n')}", [t([2, 3]), t([4, 2]), M])
named("broadcast matmul", f"matmul indexing_maps = {maps('m,n,k', 'k', 'k', 'm,n')}", [t([2]), t([2]), M])
named("contract", f"contract indexing_maps = {maps('m,k,n,l', 'l,m,k', 'k,l', 'm,n')}", [t([5, 3, 2]), t([2, 5]), M])
named(
    "elementwise",
    f"elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = {maps('i,j', 'j', 'j,i', 'i,j')}",
    [V, t([4, 3]), M],
)
named("map", "map { arith.subf }", [M, M, M], "")
named("reduce in order", "reduce { arith.subf }", [M, V], "dimensions = [0]")
named("product", "reduce { arith.mulf }", [M, V], "dimensions = [0]")
named("wrapping product", "reduce { arith.muli }", [t([3, 4], "i8"), t([4], "i8")], "dimensions = [0]")
named("narrow product", "reduce { arith.mulf }", [t([3, 3], "f16"), t([3], "f16")], "dimensions = [1]")
named("unsigned maximum", "reduce { arith.maxui }", [INTS, t([3], "i32")], "dimensions = [1]")
named("signed maximum of i1", "reduce { arith.maxsi }", [t([9, 2], "i1"), t([9], "i1")], "dimensions = [1]")
named("broadcast", "broadcast", [M, t([3, 2, 4, 5])], "dimensions = [1, 3]")
named("transpose", "transpose", [t([2, 3, 4]), t([3, 4, 2])], "permutation = [1, 2, 0]")
case(
    "fill_rng_2d",
    [M],
    f"""%low = arith.constant -1.0 : f64  %high = arith.constant 3.0 : f64  %seed = arith.constant 7 : i32
    %r = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32) outs(%a : {M}) -> {M}""",
)

COPY, ADD = "linalg.yield %x : f32", "%s = arith.addf %x, %y : f32  linalg.yield %s : f32"
generic("reverse", "i,j", ["2 - i, 3 - j", "i,j"], [M, M], COPY)
generic("dividing read", "i", ["i floordiv 4, i mod 4", "i"], [M, t([12])], COPY)
generic("diagonal read", "i", ["i,i", "i"], [t([4, 4]), V], COPY)
generic("diagonal write", "i", ["i", "i,i"], [V, t([4, 4])], ADD)
generic("strided write", "i", ["i", "1, 2 * i + 1"], [V, t([2, 9])], ADD)
generic("overlapping write", "i,j", ["i,j", "i + j"], [M, t([6])], ADD)
generic("dividing write", "i,j", ["i,j", "i, j floordiv 2"], [M, t([3, 2])], ADD)
generic("transposed sum", "i,k,j", ["i,k,j", "j,0,i"], [t([2, 3, 4]), t([4, 1, 2])], ADD)
generic("last write wins", "i,k", ["i,k", "i"], [M, t([3])], COPY)
generic("sum of squares", "i,k", ["i,k", "i"], [M, t([3])], "%p = arith.mulf %x, %x : f32  " + ADD.replace("%x", "%p"))
for picked in (0, 1):
    generic(
        f"a map and a sum {picked}",
        "i,k",
        ["i,k", "i,k", "i"],
        [M, M, t([3])],
        "%p = arith.mulf %x, %y : f32  %s = arith.addf %p, %z : f32  linalg.yield %p, %s : f32, f32",
        2,
        picked,
    )
    generic(
        f"running sum {picked}",
        "i,k",
        ["i,k", "i,k", "i"],
        [M, M, t([3])],
        "%s = arith.addf %x, %z : f32  linalg.yield %s, %s : f32, f32",
        2,
        picked,
    )
    for predicate, loops, axes in (("ogt", "i,k", "i,k"), ("oge", "k,i,l", "k,i,l"), ("olt", "i,k", "k,i")):
        generic(
            f"argmax by {predicate} {picked}",
            loops,
            [axes, "i", "i"],
            [t([7, 7, 7][: axes.count(",") + 1]), t([7], "i32"), t([7])],
            f"""%k = linalg.index {axes.count(",")} : index  %n = arith.index_cast %k : index to i32
            %m = arith.maximumf %x, %z : f32  %wins = arith.cmpf {predicate}, %x, %z : f32
            %s = arith.select %wins, %n, %y : i32  linalg.yield %s, %m : i32, f32""",
            2,
            picked,
        )

INDICES = "\n".join(f"%c{number} = arith.constant {number} : index" for number in range(5))
generic(
    "guarded lookup",
    "i,j",
    ["i,j", "i,j"],
    [INTS, INTS],
    f"""{INDICES}  %i = linalg.index 0 : index  %j = arith.index_cast %x : i32 to index
    %inside = arith.cmpi ult, %j, %c4 : index
    %s = scf.if %inside -> i32 {{ %e = tensor.extract %a[%i, %j] : {INTS}  scf.yield %e : i32 }}
      else {{ scf.yield %y : i32 }}
    linalg.yield %s : i32""",
)
generic(
    "a loop per element",
    "i,j",
    ["i,j", "i,j"],
    [INTS, INTS],
    """%two = arith.constant 2 : i32
    %s = scf.for %n = %x to %y step %two iter_args(%sum = %two) -> i32 : i32 {
      %next = arith.addi %sum, %n : i32  scf.yield %next : i32 }
    linalg.yield %s : i32""",
)
generic(
    "a while per element",
    "i,j",
    ["i,j", "i,j"],
    [INTS, INTS],
    """%two = arith.constant 2 : i32
    %s = scf.while (%n = %x) : (i32) -> i32 {
      %more = arith.cmpi slt, %n, %y : i32  %less = arith.subi %n, %two : i32  scf.condition(%more) %less : i32
    } do { ^bb0(%n: i32): %five = arith.constant 5 : i32  %next = arith.addi %n, %five : i32  scf.yield %next : i32 }
    linalg.yield %s : i32""",
)

for case_name, (result, body) in {
    "slice": (t([2]), f"%r = tensor.extract_slice %a[%c1, 0] [1, 2] [1, %c3] : {M} to {t([2])}"),
    "insert_slice": (M, f"%r = tensor.insert_slice %b into %a[%c2, 0] [1, 4] [1, 1] : {V} into {M}"),
    "insert": (M, f"%e = tensor.extract %b[%c3] : {V}  %r = tensor.insert %e into %a[%c1, %c2] : {M}"),
    "concat": (t([3, 8]), f"%r = tensor.concat dim(1) %a, %a : ({M}, {M}) -> {t([3, 8])}"),
    "splat": (t([2]), f"%e = tensor.extract %b[%c1] : {V}  %r = tensor.splat %e : {t([2])}"),
    "reshape": (
        t([4, 3]),
        f"""%s = tensor.from_elements %c4, %c3 : tensor<2xindex>
        %r = tensor.reshape %a(%s) : ({M}, tensor<2xindex>) -> {t([4, 3])}""",
    ),
    "collapse and expand": (
        t("?3"),
        f"""%f = tensor.collapse_shape %a [[0, 1]] : {M} into {t([12])}  %d = tensor.cast %f : {t([12])} to {t("?")}
        %r = tensor.expand_shape %d [[0, 1]] output_shape [%c4, 3] : {t("?")} into {t("?3")}""",
    ),
    "pad": (
        t("?7"),
        f"""%r = tensor.pad %a nofold low[%c1, 2] high[0, 1] {{
          ^bb0(%i: index, %j: index): %e = tensor.extract %b[%i] : {V}  tensor.yield %e : f32 }} : {M} to {t("?7")}""",
    ),
    "generate": (
        t("?3"),
        f"""%n = tensor.dim %a, %c1 : {M}  %r = tensor.generate %n {{
          ^bb0(%i: index, %j: index): %e = tensor.extract %a[%j, %i] : {M}  tensor.yield %e : f32 }} : {t("?3")}""",
    ),
    "for": (
        M,
        f"""%r = scf.for %i = %c0 to %c3 step %c2 iter_args(%o = %a) -> {M} {{
          %n = tensor.insert_slice %b into %o[%i, 0] [1, 4] [1, 1] : {V} into {M}  scf.yield %n : {M} }}""",
    ),
    "forall": (
        M,
        f"""%r = scf.forall (%i, %j) in (%c2, 2) shared_outs(%o = %a) -> {M} {{
          %at = affine.apply affine_map<(d0)[s0] -> (d0 * 2 + s0 floordiv 4)>(%j)[%c3]
          %from = affine.max affine_map<(d0) -> (d0 * 2, 1)>(%i)
          %p = tensor.extract_slice %b[%from] [2] [1] : {V} to {t([2])}
          scf.forall.in_parallel {{
            tensor.parallel_insert_slice %p into %o[%i, %at] [1, 2] [1, 1] : {t([2])} into {M} }}
        }}""",
    ),
    "switch": (
        t([1]),
        f"""%i = scf.index_switch %c2 -> index case 1 {{ scf.yield %c0 : index }} case 2 {{ scf.yield %c3 : index }}
          default {{ scf.yield %c1 : index }}
        %e = scf.execute_region -> f32 {{ %v = tensor.extract %b[%i] : {V}  scf.yield %v : f32 }}
        %r = tensor.from_elements %e : {t([1])}""",
    ),
}.items():
    case(case_name, [M, V], f"{INDICES}\n{body}", result)


@pytest.fixture(scope="module")
def computed_by_mlir():
    return run_all(CASES)


@pytest.mark.parametrize("name", CASES)
def test_gives_what_mlir_computes(run, computed_by_mlir, name):
    text, inputs = CASES[name]
    np.testing.assert_array_equal(run(text, *inputs)[0], computed_by_mlir[name])


def test_both_printings_mean_the_same_to_mlir():
    assert_both_forms_are_read_back(one_module(CASES))


def test_nothing_falls_back_to_generic_form():
    assert '"linalg.' not in irlens.to_text(irlens.parse(one_module(CASES)))


@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic"]])
def test_reads_what_llvm_24_prints(flags):
    generalized = opt("mlir-opt-22", one_module(CASES), "--linalg-generalize-named-ops", "--mlir-print-op-generic")
    module = irlens.parse(opt("iree-opt", generalized, *flags))
    assert irlens.verify(module) == []
    assert not [op.name for op in module.walk() if op.verbatim]


def test_runs_what_llvm_19_prints(run):
    text = function(
        [M, t([2, 4]), t([3, 2])],
        f"""%two = arith.constant 2 : i8
        %m = linalg.map ins(%a : {M}) outs(%a : {M}) (%x: f32) {{ %n = arith.negf %x : f32  linalg.yield %n : f32 }}
        %e = linalg.elemwise_binary {{fun = #linalg.binary_fn<mul>}} ins(%m, %two : {M}, i8) outs(%a : {M}) -> {M}
        %r = linalg.matmul_transpose_b ins(%e, %b : {M}, {t([2, 4])}) outs(%c : {t([3, 2])}) -> {t([3, 2])}""",
        t([3, 2]),
    )
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-9, 10, shape).astype("f4") for shape in ((3, 4), (2, 4), (3, 2)))
    for flags in ([], ["--mlir-print-op-generic"]):
        np.testing.assert_array_equal(run(opt("mlir-opt-19", text, *flags), a, b, c)[0], c - 2 * a @ b.T)
