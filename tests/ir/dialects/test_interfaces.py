"""Ops say what they are, and what they say is true of what they compute."""

import numpy as np
import pytest

import irlens
from irlens.ir.core.attributes import Elements
from irlens.ir.core.editing import map_blocks, with_ops
from irlens.ir.core.paths import called_function
from irlens.ir.core.schema import SCHEMAS
from irlens.ir.core.types import f32, tensor
from irlens.ir.dialects.base import OpView, view_as, view_of
from irlens.ir.dialects.hooks import HOOKS
from irlens.ir.dialects.interfaces import (
    CallLike,
    Cast,
    Constant,
    Contraction,
    Elementwise,
    Quantize,
    Reduction,
    Role,
    ScalarBody,
    Softmax,
)
from irlens.ir.numerics import find_format
from irlens.ir.passes.builder import Builder, fresh_names

T, B, S = "tensor<2x2xf32>", "tensor<2x2xi1>", "tensor<2xf32>"
A = np.array([[1, -2], [3, 0.5]], np.float32)
C = np.array([[4, -8], [-1, 2]], np.float32)
MEANINGS = {
    Role.ADD: A + C,
    Role.SUBTRACT: A - C,
    Role.MULTIPLY: A * C,
    Role.DIVIDE: A / C,
    Role.MAXIMUM: np.maximum(A, C),
    Role.MINIMUM: np.minimum(A, C),
    Role.EXPONENTIATE: np.exp(A),
    Role.NEGATE: -A,
    Role.COMPARE: A > C,
    Role.SELECT: np.where(A > 0, A, C),
}


def program(text, result=T):
    """`text` defines %r from %a, %b and the predicate %p."""
    module = irlens.parse(f"func.func @main(%a: {T}, %b: {T}, %p: {B}) -> {result} {{\n{text}\nreturn %r : {result} }}")
    return module, module.functions["main"].regions[0].block.ops[-2]


def generic(name, operands="%a, %b", attributes="", result=T):
    types = ", ".join(B if operand == "%p" else T for operand in operands.split(", "))
    return f'%r = "{name}"({operands}) {{{attributes}}} : ({types}) -> {result}'


def named(name, operands="%a, %b"):
    types = ", ".join(B if operand == "%p" else T for operand in operands.split(", "))
    return f"%r = linalg.{name} ins({operands} : {types}) outs(%b : {T}) -> {T}"


def constant(name, value, type):
    return f"{name} = arith.constant dense<{value}> : {type}\n"


def binaries(role, *names):
    return [(role, generic(name)) for name in names]


ZERO = constant("%z", "0.0", "tensor<1xf32>")
ELEMENTWISE = [
    *binaries(Role.ADD, "stablehlo.add", "chlo.broadcast_add", "tosa.add", "onnx.Add", "onnx.Sum", "arith.addf"),
    *binaries(Role.SUBTRACT, "stablehlo.subtract", "chlo.broadcast_subtract", "tosa.sub", "onnx.Sub", "arith.subf"),
    *binaries(Role.MULTIPLY, "stablehlo.multiply", "chlo.broadcast_multiply", "onnx.Mul", "arith.mulf"),
    *binaries(Role.DIVIDE, "stablehlo.divide", "onnx.Div", "arith.divf"),
    *binaries(Role.MAXIMUM, "stablehlo.maximum", "tosa.maximum", "onnx.Max", "arith.maximumf", "arith.maxnumf"),
    *binaries(Role.MINIMUM, "stablehlo.minimum", "tosa.minimum", "onnx.Min", "arith.minimumf", "arith.minnumf"),
    *[
        (Role.EXPONENTIATE, generic(name, "%a"))
        for name in ("stablehlo.exponential", "tosa.exp", "onnx.Exp", "math.exp")
    ],
    *[
        (Role.SELECT, generic(name, "%p, %a, %b"))
        for name in ("stablehlo.select", "chlo.broadcast_select", "tosa.select", "onnx.Where", "arith.select")
    ],
    (Role.MULTIPLY, constant("%s", 0, "tensor<1xi8>") + f"%r = tosa.mul %a, %b, %s : ({T}, {T}, tensor<1xi8>) -> {T}"),
    (Role.NEGATE, f"{ZERO}%r = tosa.negate %a, %z, %z : ({T}, tensor<1xf32>, tensor<1xf32>) -> {T}"),
    (Role.ADD, named("add")),
    (Role.MAXIMUM, named("max")),
    (Role.EXPONENTIATE, named("exp", "%a")),
    (Role.SELECT, named("select", "%p, %a, %b")),
    (Role.SUBTRACT, named("elementwise kind=#linalg.elementwise_kind<sub>")),
    (Role.COMPARE, f"%r = stablehlo.compare GT, %a, %b : ({T}, {T}) -> {B}"),
    (Role.COMPARE, f"%r = arith.cmpf ogt, %a, %b : {T}"),
    (Role.COMPARE, generic("tosa.greater", result=B)),
    (Role.COMPARE, generic("onnx.Greater", result=B)),
]


@pytest.mark.parametrize(("role", "text"), ELEMENTWISE)
def test_an_elementwise_op_computes_its_role(role, text):
    module, op = program(text, B if role is Role.COMPARE else T)
    view = view_as(Elementwise, op)
    assert view.role is role
    np.testing.assert_allclose(irlens.run(module, A, C, A > 0)[0], MEANINGS[role], rtol=1e-6)
    unary = role in (Role.EXPONENTIATE, Role.NEGATE)
    names = ["%p", "%a", "%b"] if role is Role.SELECT else ["%a"] if unary else ["%a", "%b"]
    assert [value.name for value in view.data_operands] == names
    assert [value.name for value in view.choices] == (["%a", "%b"] if role is Role.SELECT else [])


@pytest.mark.parametrize("text", [named("square", "%a"), named("reciprocal", "%a"), generic("onnx.Mean")])
def test_an_op_that_only_uses_a_role_does_not_have_it(text):
    assert view_as(Elementwise, program(text)[1]).role is None


SEED, SEEDS = constant("%s", "-100.0", "tensor<f32>"), constant("%s", "-100.0", S)
COLUMN = "tensor<2x1xf32>"
REDUCTIONS = [
    (
        f"{SEED}%r = stablehlo.reduce(%a init: %s) applies stablehlo.maximum across dimensions = [1]"
        f" : ({T}, tensor<f32>) -> {S}",
        S,
        Role.MAXIMUM,
        ["%s"],
    ),
    (f"%r = tosa.reduce_min %a {{axis = 1 : i32}} : ({T}) -> {COLUMN}", COLUMN, Role.MINIMUM, []),
    (f"%r = tosa.reduce_sum %a {{axis = 1 : i32}} : ({T}) -> {COLUMN}", COLUMN, Role.ADD, []),
    (
        constant("%x", 1, "tensor<1xi64>") + f'%r = "onnx.ReduceMax"(%a, %x) : ({T}, tensor<1xi64>) -> {COLUMN}',
        COLUMN,
        Role.MAXIMUM,
        [],
    ),
    (
        f"{SEEDS}%r = linalg.reduce {{ arith.maxnumf }} ins(%a : {T}) outs(%s : {S}) dimensions = [1]",
        S,
        Role.MAXIMUM,
        ["%s"],
    ),
]


@pytest.mark.parametrize(("text", "result", "role", "seeds"), REDUCTIONS)
def test_a_reduction_says_how_it_combines_and_from_what(text, result, role, seeds):
    module, op = program(text, result)
    view = view_as(Reduction, op)
    assert (view.reduces_with, [seed.name for seed in view.seeds]) == (role, seeds)
    expected = {Role.MAXIMUM: A.max(1), Role.MINIMUM: A.min(1), Role.ADD: A.sum(1)}[role]
    assert irlens.run(module, A, C, A > 0)[0].ravel().tolist() == expected.tolist()


def test_a_linalg_op_is_what_its_maps_and_body_make_it():
    add, matmul = (view_of(program(named(name))[1]) for name in ("add", "matmul"))
    assert (add.is_pointwise, add.contracts, add.reduces_with, list(add.seeds)) == (True, False, None, [])
    assert (matmul.is_pointwise, matmul.contracts, matmul.reduces_with) == (False, True, Role.ADD)
    assert isinstance(add, ScalarBody)


@pytest.mark.parametrize(
    ("text", "rearranges"),
    [
        (f"%r = stablehlo.transpose %a, dims = [1, 0] : ({T}) -> {T}", True),
        (f"%r = stablehlo.reverse %a, dims = [1] : {T}", True),
        (f"%r = linalg.transpose ins(%a : {T}) outs(%b : {T}) permutation = [1, 0]", True),
        (generic("onnx.Transpose", "%a"), True),
        (generic("tosa.identity", "%a"), True),
        (generic("tosa.identity", "%a", result="tensor<2x2xf16>"), False),
        (f"%r = stablehlo.broadcast_in_dim %a, dims = [0, 1] : ({T}) -> {T}", False),
        (f"%r = stablehlo.slice %a [0:2, 0:2] : ({T}) -> {T}", False),
    ],
)
def test_only_an_op_that_keeps_each_element_once_rearranges(text, rearranges):
    module, op = program(text, text.rpartition(" ")[2] if "f16" in text else T)
    assert view_of(op).rearranges is rearranges
    if rearranges:
        assert sorted(irlens.run(module, A, C, A > 0)[0].ravel()) == sorted(A.ravel())


def having(interface):
    return {name for name, schema in SCHEMAS.items() if issubclass(schema, interface)}


def test_every_op_that_is_named_like_an_interface_has_it():
    def named_with(*words):
        return {name for name in SCHEMAS if any(word in name.partition(".")[2].lower() for word in words)}

    products = named_with("matmul", "gemm", "einsum", "dot", "conv") - named_with("convert", "conversion", "wait")
    assert products <= having(Contraction)
    assert named_with("reduce", "pool") - named_with("precision", "unreduced") - having(Reduction) == {
        "scf.reduce",  # terminators, whose regions hold the ops that combine
        "scf.reduce.return",
        "tt.reduce.return",
        "tt.descriptor_reduce",  # these two are atomics
        "ttng.async_tma_reduce",
        "sdy.all_reduce",  # these two only change a sharding
        "sdy.reduce_scatter",
        "tosa.reduce_prod",  # a name from before TOSA 1.0, which is only read to be upgraded
    }
    assert named_with("softmax") == having(Softmax)
    assert named_with("quantize", "qlinear") - named_with("dequantize", "quantized_") == having(Quantize)
    assert having(CallLike) == {"func.call", "util.call", "tt.call", "stablehlo.composite"}
    assert {"stablehlo.convert", "tosa.cast", "onnx.Cast", "arith.truncf", "arith.index_cast"} <= having(Cast)
    assert not named_with("bitcast", "scaling_") & having(Cast)


def test_a_constant_a_callee_or_a_function_comes_with_its_interface():
    assert {name for name, schema in SCHEMAS.items() if schema.constant is not OpView.constant} == having(Constant)
    assert {name for name, schema in SCHEMAS.items() if schema.callee is not OpView.callee} == having(CallLike)
    assert {name for name, schema in SCHEMAS.items() if schema.function} <= having(Elementwise)


@pytest.mark.parametrize("text", ["call @f(%a)", 'stablehlo.composite "my.f" %a {decomposition = @f}'])
def test_a_call_names_its_function_and_can_name_another(text):
    op = program(f"%r = {text} : ({T}) -> {T}")[1]
    assert view_of(op).callee() == called_function(op) == "f"
    assert called_function(view_as(CallLike, op).calling("g")) == "g"


LOW, HIGH = constant("%low", "0.0", T), constant("%high", "2.0", T)
BOUNDS = constant("%low", "0.0", "tensor<f32>") + constant("%high", "2.0", "tensor<f32>")


@pytest.mark.parametrize(
    "text",
    [
        LOW + HIGH + generic("stablehlo.clamp", "%low, %a, %high"),
        LOW + HIGH + generic("math.clampf", "%a, %low, %high"),
        generic("tosa.clamp", "%a", "min_val = 0.0 : f32, max_val = 2.0 : f32"),
        f'{BOUNDS}%r = "onnx.Clip"(%a, %low, %high) : ({T}, tensor<f32>, tensor<f32>) -> {T}',
    ],
)
def test_a_clamp_has_its_role_in_every_dialect(text):
    module, op = program(text)
    assert view_as(Elementwise, op).role is Role.CLAMP
    np.testing.assert_array_equal(irlens.run(module, A, C, A > 0)[0], A.clip(0, 2))


@pytest.mark.parametrize("dialect", [*HOOKS, "linalg"])
def test_a_dialects_hooks_build_valid_constants_and_casts(dialect):
    """1 + 2^-8 is exact in f16, and a tie in bf16. f16 and bf16 are equally wide, which arith cannot cast between."""
    module, old = program(generic("arith.addf"))
    build = Builder(fresh_names(module.op))
    x = build.literal(dialect, Elements.of(np.array([[1 + 2**-8, 3], [1e5, -0.5]]), tensor((2, 2), f32)))
    for format in ("f16", "bf16", "f32"):
        x = build.cast(dialect, x, find_format(format))
    assert [type(view_as(Constant, op) or view_as(Cast, op)).op_name for op in build.ops] == [
        op.name for op in build.ops
    ]
    assert {op.dialect for op in build.ops} == {{"chlo": "stablehlo", "linalg": "arith"}.get(dialect, dialect)}
    ops = (*build.ops[:-1], build.ops[-1].replace(results=old.results))
    main = map_blocks(module.functions["main"], lambda block: with_ops(block, (*ops, block.ops[-1])))
    module = module.with_op(map_blocks(module.op, lambda block: with_ops(block, (main,))))
    assert irlens.verify(module) == []
    assert irlens.run(module, A, C, A > 0)[0].tolist() == [[1, 3], [np.inf, -0.5]]
