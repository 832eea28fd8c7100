"""The ops that lowering and tiling leave beside Linalg, against the real MLIR."""

import numpy as np
import pytest

import irlens
from support.mlir_runner import assert_both_forms_are_read_back, function, one_module, run_all
from support.outside import opt

INTEGERS, FLOATS = "tensor<6xi32>", "tensor<6xf32>"
A, B = np.int32([0, 7, -7, 23, -100, 5]), np.int32([1, 2, 3, 5, 7, 5])
CASES = {}


def case(name, type, body, a, b):
    """`body` makes %v from the elements %x and %y."""
    element, same = type[9:-1], "affine_map<(i) -> (i)>"
    generic = f"""%r = linalg.generic {{indexing_maps = [{same}, {same}], iterator_types = ["parallel"]}}
      ins(%a : {type}) outs(%b : {type}) {{
      ^bb0(%x: {element}, %y: {element}):\n{body}\nlinalg.yield %v : {element} }} -> {type}"""
    CASES[name] = function([type] * 2, generic, type), [a, b]


def index_case(name, body, cast="casts"):
    """`body` makes %k from %i and %j."""
    lines = f"""%i = index.{cast} %x : i32 to index\n%j = index.casts %y : i32 to index
      {body}\n%v = index.casts %k : index to i32"""
    case(name, INTEGERS, lines, A, B)


DIVISIONS = ("divs", "divu", "floordivs", "ceildivs", "ceildivu", "rems", "remu")
for op in ("add", "sub", "mul", *DIVISIONS, "maxs", "maxu", "mins", "minu", "and", "or", "xor", "shl", "shrs"):
    index_case(op, f"%k = index.{op} %i, %j")
for cast in ("casts", "castu"):
    index_case(cast, "%n = index.constant 29\n%k = index.shru %i, %n", cast)
for predicate in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
    index_case(predicate, f"%c = index.cmp {predicate}(%i, %j)\n%k = index.castu %c : i1 to index")
index_case("bool", "%c = index.bool.constant false\n%k = arith.select %c, %i, %j : index")
for basis in ("%j, 4", "99, %j, 4"):
    index_case(f"linearize {basis}", f"%k = affine.linearize_index [%i, %j, %i] by ({basis}) : index")
    for results in ("%k, %m, %n", "%m, %k, %n", "%m, %n, %k"):
        body = f"%p = index.mul %i, %i\n{results} = affine.delinearize_index %p into ({basis}) : index, index, index"
        index_case(f"delinearize {basis} {results}", body.replace("99", "9999"))

COMPLEX = "%z = complex.create %x, %y : complex<f32>\n{}\n%v = complex.{} %w : complex<f32>"
PARTS = np.float32([0.5, -1.25, 2, 0.125, -0.75, 1]), np.float32([0.25, 0.5, -1, -2, 1.5, 0])
for op in (*(f"{name} %z" for name in ("sign", "expm1", "log1p", "rsqrt", "sin", "cos", "tan", "tanh")), "pow %z, %z"):
    for part in ("abs", "angle"):
        case(f"{op} {part}", FLOATS, COMPLEX.format(f"%w = complex.{op} : complex<f32>", part), *PARTS)

CASES["bufferization"] = (
    function(
        [FLOATS],
        f"""%n = arith.constant 6 : index
        %new = bufferization.alloc_tensor(%n) : tensor<?xf32>
        %any = tensor.cast %a : {FLOATS} to tensor<?xf32>
        %copy = bufferization.alloc_tensor() copy(%any) : tensor<?xf32>
        %m = bufferization.materialize_in_destination %copy in %new
          : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        %r = tensor.cast %m : tensor<?xf32> to {FLOATS}""",
        FLOATS,
    ),
    PARTS[:1],
)


@pytest.fixture(scope="module")
def computed_by_mlir():
    return run_all(CASES)


def test_gives_what_mlir_computes(run, computed_by_mlir):
    for name, (text, inputs) in CASES.items():
        (result,), exact = run(text, *inputs), inputs[0].dtype.kind == "i"
        np.testing.assert_allclose(result, computed_by_mlir[name], 0 if exact else 1e-5, 1e-6, err_msg=name)


def test_both_printings_mean_the_same_to_mlir():
    assert_both_forms_are_read_back(one_module(CASES))
    assert '"(' not in irlens.to_text(irlens.parse(one_module(CASES)))


def test_a_lowered_fourier_transform_runs(run):
    text = """func.func @main(%x: tensor<1x2x4xf32>) -> (tensor<1x2x3xf32>, tensor<1x2x3xf32>) {
      %re, %im = tosa.rfft2d %x : (tensor<1x2x4xf32>) -> (tensor<1x2x3xf32>, tensor<1x2x3xf32>)
      return %re, %im : tensor<1x2x3xf32>, tensor<1x2x3xf32> }"""
    lowering = "--pass-pipeline=builtin.module(func.func(tosa-to-linalg, empty-tensor-to-alloc-tensor))"
    x = np.float32([[[1, 2, -3, 4], [0, 5, 6, -7]]])
    real, imaginary = run(opt("mlir-opt-22", text, lowering), x)
    np.testing.assert_allclose(real + 1j * imaginary, np.fft.rfft2(x), atol=1e-4)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("%r:3 = affine.delinearize_index %i into (4) : index, index, index", "needs a size for each index"),
        ("%r = affine.linearize_index [%i, %i] by (0) : index", "must be positive"),
        ('%r = "index.add"(%n, %n) : (i32, i32) -> i32', "must be of type index"),
        ("%r = index.casts %i : index to index", "come from index"),
        ("%r = bufferization.alloc_tensor() : tensor<?xf32>", "need 1 operands"),
        ("%r = bufferization.alloc_tensor(%i) copy(%t) : tensor<?xf32>", "takes no sizes"),
    ],
)
def test_what_is_malformed_is_named(line, complaint):
    (fault,) = irlens.verify(irlens.parse(f"func.func @f(%i: index, %n: i32, %t: tensor<?xf32>) {{\n{line}\nreturn }}"))
    assert complaint in fault.message


def test_unsigned_tosa_runs_once_it_is_lowered(run):
    text = """func.func @main(%x: tensor<3xui8>) -> tensor<3xui8> {
      %0 = tosa.clamp %x {min_int = 10, max_int = 200, min_fp = 0.0 : f32, max_fp = 0.0 : f32}
        : (tensor<3xui8>) -> tensor<3xui8>
      return %0 : tensor<3xui8> }"""
    lowered = opt("mlir-opt-19", text, "--pass-pipeline=builtin.module(func.func(tosa-to-linalg))")
    assert "unrealized_conversion_cast" in lowered
    assert run(lowered, [3, 150, 255])[0].tolist() == [10, 150, 200]
    assert_both_forms_are_read_back(lowered)


@pytest.mark.parametrize("target", ["tensor<2xi16>", "tensor<2xf8E5M2>", "tensor<1x2xi8>", "i8"])
def test_any_other_conversion_cast_stops_the_run(run, target):
    cast = f"%0 = builtin.unrealized_conversion_cast %x : tensor<2xi8> to {target}"
    with pytest.raises(irlens.RunError, match="cannot tell what becomes of"):
        run(f"func.func @main(%x: tensor<2xi8>) -> {target} {{\n{cast}\nreturn %0 : {target} }}", [1, 2])
