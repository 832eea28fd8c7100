"""Each numbered constraint of the ops with regions and of the collectives, broken in an otherwise valid program."""

import json
import subprocess
import sys

import pytest

import irlens
from irlens.ir.core.ops import Region, Value
from irlens.ir.core.types import bf16, f32, tensor
from irlens.ir.dialects.stablehlo import Reduce
from irlens.ir.passes.builder import Builder
from support import outside
from support.region_ops import ADD, GLOBAL, GROUPS, TOKEN, VALID, body, comparator, program, table

DIMENSIONS = "dimensions = array<i64: 1>"
WINDOW = "window_dimensions = array<i64: 1>"
SCATTER = "scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>"  # noqa: E501
TWO = """{ ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>):
    stablehlo.return %a, %b : tensor<f32>, tensor<f32> }"""
NEITHER = TWO.replace("stablehlo.return %a, %b : tensor<f32>, tensor<f32>", "")
FALSE = NEITHER.replace("}", "%no = stablehlo.constant dense<false> : tensor<i1>\n stablehlo.return %no : tensor<i1> }")

# The op, the label, and either a whole program or an edit of the valid one.
BROKEN = [
    ("reduce", "C1", program("reduce", "4x6xf32 4x5xf32 f32 f32", "4xf32 4xf32", [TWO], DIMENSIONS)),
    ("reduce", "C2", program("reduce", "4x6xf32 i32", "4xf32", [ADD], DIMENSIONS)),
    ("reduce", "C3", program("reduce", "", "", [ADD], DIMENSIONS)),
    ("reduce", "C4", ("i64: 1", "i64: 2")),
    ("reduce", "C5", ("i64: 1", "i64: 1, 1")),
    ("reduce", "C6", program("reduce", "4x6xi32 i32", "4xi8", [body("add", "i8")], DIMENSIONS)),
    ("reduce", "C7", ("<4xf32>", "<6xf32>")),
    ("reduce", "C8", ("<4xf32>", "<4xf64>")),
    ("reduce_window", "C1", program("reduce_window", "", "", [ADD], WINDOW)),
    ("reduce_window", "C2", program("reduce_window", "4xf32 5xf32 f32 f32", "4xf32 4xf32", [TWO], WINDOW)),
    ("reduce_window", "C3", program("reduce_window", "4xf32 i32", "4xf32", [ADD], WINDOW)),
    ("reduce_window", "C4", ("i64: 2, 3", "i64: 2")),
    ("reduce_window", "C5", ("i64: 2, 3", "i64: 2, 0")),
    ("reduce_window", "C6", ("strides = array<i64: 1, 2", "strides = array<i64: 1")),
    ("reduce_window", "C7", ("strides = array<i64: 1, 2", "strides = array<i64: 1, 0")),
    ("reduce_window", "C8", ("base_dilations = array<i64: 1, 2", "base_dilations = array<i64: 1")),
    ("reduce_window", "C9", ("base_dilations = array<i64: 1, 2", "base_dilations = array<i64: 0, 2")),
    ("reduce_window", "C10", ("i64: 1, 1>", "i64: 1>")),
    ("reduce_window", "C11", ("i64: 1, 1>", "i64: 1, -1>")),
    ("reduce_window", "C12", (table("padding", [[0, 0], [1, 0]]), table("padding", [[0, 0]]))),
    ("reduce_window", "C13", (ADD, TWO)),
    ("reduce_window", "C15", ("3x5xf32", "3x4xf32")),
    ("reduce_window", "C16", ("3x5xf32", "3x5xf64")),
    ("select_and_scatter", "C1", ("2x3xf32", "2x3xi32")),
    ("select_and_scatter", "C2", ("2x3xf32", "2x2xf32")),
    (
        "select_and_scatter",
        "C3",
        program("select_and_scatter", "4xf32 4xf32 i32", "4xf32", [comparator("GE"), ADD], WINDOW),
    ),
    ("select_and_scatter", "C4", ("i64: 2, 3", "i64: 2")),
    ("select_and_scatter", "C5", ("i64: 2, 3", "i64: 0, 3")),
    ("select_and_scatter", "C6", ("i64: 2, 2", "i64: 2")),
    ("select_and_scatter", "C7", ("i64: 2, 2", "i64: 2, 0")),
    ("select_and_scatter", "C8", (table("padding", [[0, 0], [1, 0]]), table("padding", [[0], [1]]))),
    ("select_and_scatter", "C9", (comparator("GE"), ADD)),
    ("select_and_scatter", "C10", (ADD, body("add", "i32"))),
    (
        "select_and_scatter",
        "C11",
        program("select_and_scatter", "4xf32 4xf32 f32", "5xf32", [comparator("GE"), ADD], WINDOW),
    ),
    ("select_and_scatter", "C12", (ADD, body("add", "f64"))),
    ("scatter", "C1", program("scatter", "4xf32 5xf32 3xi32 3xf32 3xf32", "4xf32 5xf32", [TWO], SCATTER)),
    ("scatter", "C2", ("inserted_window_dims = [2, 3]", "inserted_window_dims = [2]")),
    ("scatter", "C3", program("scatter", "4xf32 4xf32 3xi32 3xf32 2xf32", "4xf32 4xf32", [TWO], SCATTER)),
    ("scatter", "C4", ("2x3x4x7xf32", "2x3x4x8xf32")),
    ("scatter", "C4", ("2x3x4x7xf32", "2x3x5x7xf32")),
    ("scatter", "C5", program("scatter", "3xi32", "", [ADD], SCATTER)),
    ("scatter", "C6", ("2x3x4x7xf32", "2x3x4x7xi32")),
    ("scatter", "C7", ("update_window_dims = [3]", "update_window_dims = [3, 3]")),
    ("scatter", "C8", ("update_window_dims = [3]", "update_window_dims = [4]")),
    ("scatter", "C9", ("inserted_window_dims = [2, 3]", "inserted_window_dims = [1, 3]")),
    ("scatter", "C10", ("inserted_window_dims = [2, 3]", "inserted_window_dims = [3, 2]")),
    ("scatter", "C11", ("inserted_window_dims = [2, 3]", "inserted_window_dims = [2, 5]")),
    ("scatter", "C12", ("input_batching_dims = [0, 1]", "input_batching_dims = [1, 0]")),
    ("scatter", "C13", ("input_batching_dims = [0, 1]", "input_batching_dims = [0, 5]")),
    ("scatter", "C14", ("indices_batching_dims = [0, 1]", "indices_batching_dims = [1, 1]")),
    ("scatter", "C15", ("indices_batching_dims = [0, 1]", "indices_batching_dims = [0, 4]")),
    ("scatter", "C16", ("indices_batching_dims = [0, 1]", "indices_batching_dims = [0, 3]")),
    ("scatter", "C17", ("indices_batching_dims = [0, 1]", "indices_batching_dims = [0]")),
    ("scatter", "C18", ("indices_batching_dims = [0, 1]", "indices_batching_dims = [1, 0]")),
    ("scatter", "C19", ("operand_dims = [3, 2]", "operand_dims = [3]")),
    ("scatter", "C20", ("operand_dims = [3, 2]", "operand_dims = [3, 0]")),
    ("scatter", "C21", ("operand_dims = [3, 2]", "operand_dims = [3, 5]")),
    ("scatter", "C22", ("index_vector_dim = 3", "index_vector_dim = 5")),
    ("scatter", "C23", (ADD, TWO)),
    ("scatter", "C24", program("scatter", "4xf32 3xi32 3xf32", "5xf32", [ADD], SCATTER)),
    ("scatter", "C25", (ADD, body("add", "f64"))),
    ("scatter", "I2", ("xi32", "xf32")),
    ("sort", "C1", program("sort", "", "", [comparator("LT")])),
    ("sort", "C2", program("sort", "4xf32", "4xi32", [comparator("LT")])),
    ("sort", "C3", program("sort", "4xf32 5xf32", "4xf32 5xf32", [FALSE])),
    ("sort", "C4", ("dimension = 1", "dimension = -3")),
    ("sort", "C5", (comparator("LT"), ADD)),
    ("map", "C1", program("map", "4xf32 5xf32", "4xf32", [ADD], "dimensions = array<i64: 0>")),
    ("map", "C2", program("map", "", "4xf32", [ADD], "dimensions = array<i64: 0>")),
    ("map", "C3", ("i64: 0, 1", "i64: 1, 0")),
    ("map", "C4", (ADD, body("add", "f64"))),
    ("while", "I1", program("while", "tuple<>", "tuple<>", [comparator("LT"), ADD])),
    ("while", "C1", (comparator("LT"), ADD)),
    ("while", "C2", ("%v, %r : tensor<f32>, ", "%v : ")),
    (
        "while",
        "C3",
        ("-> (tensor<f32>, tensor<f32>)\n", "-> (tensor<f32>, tensor<f32>, tensor<f32>)\n"),
        ("%o1 =", "%o1, %o2 ="),
    ),
    ("if", "I1", ("<i1>", "<1xi1>")),
    ("if", "C1", ("{ stablehlo.return %a1", "{ ^bb0(%z: tensor<f32>): stablehlo.return %a1")),
    ("if", "C2", ("%a2 : tensor<2xf32>", "%a3 : tensor<3xf32>")),
    ("if", "C3", ("%a2 : tensor<2xf32>", "%a3 : tensor<3xf32>"), ("%a1 : tensor<2xf32>", "%a3 : tensor<3xf32>")),
    ("case", "I1", ("<i32>", "<i64>")),
    ("case", "C1", program("case", "i32", "")),
    ("case", "C2", ("{ stablehlo.return %a1", "{ ^bb0(%z: tensor<f32>): stablehlo.return %a1")),
    ("case", "C3", ("%a2 : tensor<2xf32>", "%a3 : tensor<3xf32>")),
    ("case", "C4", ("%a2 : tensor<2xf32>", "%a3 : tensor<3xf32>"), ("%a1 : tensor<2xf32>", "%a3 : tensor<3xf32>")),
    ("tuple", "C1", ("tuple<tensor<2xf32>>", "tuple<tensor<3xf32>>")),
    ("get_tuple_element", "C1", ("index = 0", "index = 1")),
    ("get_tuple_element", "C2", ("tuple<tensor<2xf32>>", "tuple<tensor<3xf32>>")),
    ("optimization_barrier", "C1", program("optimization_barrier", "2xf32", "3xf32")),
    ("composite", "C1", ("my.op", "op")),
    ("composite", "C2", ("= @inner", "= @absent")),
    ("composite", "C3", ("@inner(tensor<2xf32>)", "@inner(tensor<?xf32>)")),
    ("composite", "C4", ("@inner(tensor<2xf32>) -> tensor<3xf32>", "@inner(tensor<2xf32>)")),
    ("after_all", "I1", program("after_all", "f32", TOKEN)),
    ("infeed", "C1", program("infeed", TOKEN, "")),
    ("infeed", "C2", program("infeed", TOKEN, f"{TOKEN} {TOKEN}")),
    ("infeed", "C3", program("infeed", TOKEN, "f32")),
    ("outfeed", "I2", program("outfeed", "f32 f32", TOKEN)),
    ("send", "C1", ("type = 1", "type = 2")),
    ("recv", "C1", ("type = 1>", "type = 2>, is_host_transfer = true")),
    ("recv", "C3", ("2xf32", "?xf32")),
    ("all_reduce", "I2", ("[[0, 1]]> : tensor<1x2", "[0, 1]> : tensor<2")),
    ("all_reduce", "C1", ("[[0, 1]]", "[[0, 0]]")),
    ("all_reduce", "C3", ("[[0, 1]]", "[[0, 2]]")),
    ("all_reduce", "C4", ("handle = 1", "handle = 0")),
    ("all_reduce", "C5", (ADD, TWO)),
    ("all_reduce", "C6", program("all_reduce", "4xf32", "5xf32", [ADD], GROUPS)),
    ("all_reduce", "C7", (ADD, body("add", "f64"))),
    ("all_gather", "C1", ("dim = 0", "dim = 2")),
    ("all_gather", "C2", ("[[0, 1]]", "[[1, 1]]")),
    ("all_gather", "C3", ("[[0, 1]]> : tensor<1x2", "> : tensor<0x2")),
    ("all_gather", "C4", ("[[0, 1]]", "[[0, -1]]")),
    ("all_gather", "C5", ("handle = 1", "handle = -1")),
    ("all_gather", "C6", ("8x6", "9x6")),
    ("reduce_scatter", "C1", ("4x5", "5x5")),
    ("reduce_scatter", "C2", ("dimension = 0", "dimension = 2")),
    ("reduce_scatter", "C3", ("[[0, 1]]", "[[1, 1]]")),
    ("reduce_scatter", "C5", ("[[0, 1]]", "[[1, 2]]")),
    ("reduce_scatter", "C6", ("handle = 1", "handle = 0")),
    ("reduce_scatter", "C7", (ADD, TWO)),
    ("reduce_scatter", "C8", ("2x5", "2x4")),
    ("reduce_scatter", "C9", program("reduce_scatter", "4xf32", "2xf64", [ADD], f"{GLOBAL}, scatter_dimension = 0")),
    ("all_to_all", "C1", ("split_dimension = 0", "split_dimension = 2")),
    ("all_to_all", "C2", ("4x5", "5x5")),
    ("all_to_all", "C3", ("concat_dimension = 1", "concat_dimension = -1")),
    ("all_to_all", "C4", ("split_count = 2", "split_count = 0")),
    ("all_to_all", "C5", ("[[0, 1]]", "[[0, 0]]")),
    ("all_to_all", "C7", ("[[0, 1]]", "[[0, 3]]")),
    ("all_to_all", "C8", ("split_count = 2", "split_count = 4")),
    ("all_to_all", "C9", ("2x10", "2x5")),
    ("collective_broadcast", "C1", ("[[0, 1]]", "[[1, 1]]")),
    ("collective_broadcast", "C2", ("[[0, 1]]", "[[1, -1]]")),
    ("collective_broadcast", "C3", program("collective_broadcast", "4xf32", "5xf32", (), GROUPS)),
    ("collective_permute", "C1", ("[[0, 1], [1, 2]]> : tensor<2x2", "[[0, 1, 2]]> : tensor<1x3")),
    ("collective_permute", "C2", ("[1, 2]]", "[0, 2]]")),
    ("collective_permute", "C3", ("[1, 2]]", "[2, 1]]")),
    ("collective_permute", "C4", ("[1, 2]]", "[1, -2]]")),
]


def broken_text(op, changes):
    if isinstance(changes[0], str):
        return changes[0]
    text = VALID[op]
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


CASES = [pytest.param(op, label, broken_text(op, changes), id=f"{op}-{label}") for op, label, *changes in BROKEN]


@pytest.fixture(scope="module")
def mlir():
    """Gives the generic form that StableHLO's own parser and verifier make of a text."""
    ir = outside.package("jaxlib.mlir.ir")
    context = outside.package("jax.interpreters.mlir").make_ir_context()

    def generic_form(text):
        return ir.Module.parse(text, context).operation.get_asm(print_generic_op_form=True)

    return generic_form


@pytest.mark.parametrize("op", VALID)
def test_a_valid_op_verifies(op):
    assert irlens.verify(irlens.parse(VALID[op])) == []


@pytest.mark.parametrize("op", VALID)
@pytest.mark.parametrize("generic", [False, True])
def test_mlir_reads_what_is_printed_as_the_same_op(mlir, op, generic):
    assert mlir(irlens.to_text(irlens.parse(VALID[op]), generic=generic)) == mlir(VALID[op])


@pytest.mark.parametrize(("op", "label", "text"), CASES)
def test_a_broken_constraint_is_named(op, label, text):
    assert [(each.op.name, each.label) for each in irlens.verify(irlens.parse(text))] == [(f"stablehlo.{op}", label)]


JUDGE = """
import json, sys
from jax.interpreters.mlir import ir, make_ir_context
context = make_ir_context()
for text in json.load(sys.stdin):
    try:
        ir.Module.parse(text, context)
        print("accepted", flush=True)
    except ir.MLIRError:
        print("refused", flush=True)
"""


def test_mlir_accepts_none_of_the_broken_programs():
    """In another process, since its verifier may crash on one."""
    outside.package("jax")
    texts, verdicts = [VALID["scatter"], *(case.values[2] for case in CASES)], []
    while len(verdicts) < len(texts):
        rest = json.dumps(texts[len(verdicts) :])
        done = subprocess.run([sys.executable, "-c", JUDGE], input=rest, capture_output=True, text=True, timeout=120)
        assert done.returncode != 1, done.stderr
        verdicts += done.stdout.split() + ["crashed"] * bool(done.returncode)
    assert [text for text, verdict in zip(texts, verdicts, strict=True) if verdict == "accepted"] == [VALID["scatter"]]


def test_a_body_may_widen_floats_but_not_narrow_them():
    assert (
        irlens.verify(irlens.parse(program("reduce", "4x6xf32 f32", "4xf64", [body("add", "f64")], DIMENSIONS))) == []
    )
    (fault,) = irlens.verify(irlens.parse(program("reduce", "4x6xf32 f32", "4xf16", [body("add", "f16")], DIMENSIONS)))
    assert fault.label == "C6"
    assert "narrower" in fault.message


def test_a_builder_gets_the_shape_of_a_reduce_before_its_body_exists():
    x, init = Value(tensor((4, 6), bf16), "%x"), Value(tensor((), bf16), "%init")
    build = Builder(iter(["%0", "%1"]))
    assert build(Reduce, [x], [init], body=Region(), dimensions=[0]).type == tensor((6,), bf16)
    wide = next(op for op in irlens.parse(VALID["reduce"]).walk() if op.name == "stablehlo.reduce").regions[0]
    assert build(Reduce, [x], [init], body=wide, dimensions=[0]).type == tensor((6,), f32)
