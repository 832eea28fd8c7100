"""Inputs, results, errors and limits of `run`."""

import gc
import sys
import types
import weakref

import ml_dtypes
import numpy as np
import pytest

import irlens
from irlens.ir.backends import find_backend
from irlens.ir.interpreter import Declared, Frame, Interpreter, Listener
from support import strict_cupy
from support.outside import package
from support.programs import program

DOUBLE = "%y = stablehlo.add %x, %x : T"


def identity(type):
    return f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"


def test_floats_are_rounded_once_to_the_declared_type(run):
    (y,) = run(identity("tensor<2xbf16>"), [1 + 2**-8 + 2**-40, 3])  # rounding to f32 first would make it a tie
    assert (y.dtype, y.tolist()) == (ml_dtypes.bfloat16, [1 + 2**-7, 3])


def test_dynamic_dimensions_bind_from_the_inputs(run):
    assert run(program("tensor<?x2xf32>", DOUBLE), np.ones((3, 2)))[0].tolist() == [[2, 2]] * 3


def test_dynamic_sizes_that_disagree_do_not_broadcast(run):
    text = """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
      %y = stablehlo.add %a, %b : tensor<?xf32>
      return %y : tensor<?xf32>
    }"""
    with pytest.raises(irlens.RunError, match=r"2:7: stablehlo\.add \(C1\)"):
        run(text, [1], [1, 2])


@pytest.mark.parametrize(
    ("type", "inputs", "message"),
    [
        ("tensor<4x?xf16>", [], r"@main\(tensor<4x\?xf16>\) takes 1 argument, but got 0"),
        ("tensor<4x?xf16>", [np.ones(4, "f2")], r"is tensor<4x\?xf16>, but got float16\[4\]; it needs 2 dimensions"),
        ("tensor<2xf32>", [[1, 2, 3]], r"is tensor<2xf32>, but got int64\[3\]"),
        ("tensor<2xi8>", [[1.5, 2]], "whole numbers"),
        ("tensor<2xi8>", [[1, 200]], r"outside \[-128, 127\]"),
        ("tensor<2xf32>", [["a", "b"]], "needs numbers"),
        ("tensor<2xf32>", [[1j, 2]], "real numbers"),
        ("tensor<2x2xf32>", [[[1], [2, 3]]], "different lengths"),
    ],
)
def test_a_wrong_input_is_named(type, inputs, message):
    with pytest.raises(irlens.RunError, match=message):
        irlens.run(irlens.parse(identity(type)), *inputs)


def test_any_layout_and_byte_order_is_taken_and_never_changed(run):
    x = np.arange(6, dtype=">f4").reshape(3, 2).T
    x.flags.writeable = False
    assert run(program("tensor<2x3xf32>", DOUBLE), x)[0].tolist() == [[0, 4, 8], [2, 6, 10]]


def test_a_result_shares_no_memory_with_an_input(run):
    x = np.ones(2, np.float32)
    run(identity("tensor<2xf32>"), x)[0][:] = 7
    assert x.tolist() == [1, 1]


def test_a_jax_array_is_an_input():
    x = package("jax").numpy.array([1.5, 2], "bfloat16")
    assert irlens.run(program("tensor<2xbf16>", DOUBLE), x)[0].tolist() == [3, 4]


def test_files_are_inputs_but_pickles_are_not(tmp_path):
    module = program("tensor<2xbf16>", DOUBLE)
    np.save(tmp_path / "x.npy", [1, 2])
    np.savez(tmp_path / "named.npz", x=[1, 2])
    np.savez(tmp_path / "bits.npz", **{"arg0.bfloat16": np.uint16([0x3F80, 0x4000]), "out0": [0]})
    for name in ("x.npy", "named.npz", "bits.npz"):
        assert irlens.run(module, tmp_path / name)[0].tolist() == [2, 4]
    np.save(tmp_path / "pickle.npy", np.array([1, None]))
    with pytest.raises(irlens.Error, match="never reads pickles"):
        irlens.run(module, tmp_path / "pickle.npy")


def test_the_entry_is_main_or_the_only_public_function():
    def functions(*names):
        bodies = (
            f"func.func {name}() -> i32 {{ %n = arith.constant {n} : i32  return %n : i32 }}"
            for n, name in enumerate(names)
        )
        return irlens.parse("\n".join(bodies))

    assert irlens.run(functions("@a", "@main")) == [1]
    assert irlens.run(functions("private @a", "@b")) == [1]
    assert irlens.run(functions("private @a", "@b"), entry="a") == [0]
    with pytest.raises(irlens.Error, match="entry=: a, b"):
        irlens.run(functions("@a", "@b"))


def test_a_listener_sees_every_op_and_values_are_freed_after_their_last_use():
    module = program(
        "tensor<f32>", "%a = stablehlo.add %x, %x : T\n%b = stablehlo.add %a, %a : T\n%c = stablehlo.add %b, %b : T"
    )
    seen = []

    class Observer(Listener):
        def after(self, event):
            seen.append((event.view.result.name, float(event.results[0]), [value.name for value in event.frame.values]))

    interpreter = Interpreter(module, find_backend("numpy"), Declared(), [Observer()])
    interpreter.run_block(next(module.functions["main"].blocks), [np.array(1, np.float32)], Frame({}))
    assert seen == [("%a", 2, ["%x"]), ("%b", 4, ["%a"]), ("%c", 8, ["%b"])]


def test_limits_refuse_endless_calls_and_huge_splats(run):
    with pytest.raises(irlens.LimitExceeded, match="call_depth=64"):
        run(program("tensor<f32>", "%y = call @main(%x) : (T) -> T"), 1)
    huge = program("tensor<f32>", "%y = stablehlo.constant dense<1.0> : tensor<1000000x1000000xf32>")
    with pytest.raises(irlens.LimitExceeded, match="tensor_bytes"):
        run(huge, 1)
    with irlens.limits(tensor_bytes=8), pytest.raises(irlens.LimitExceeded, match="tensor_bytes=8;"):
        run(program("tensor<f32>", "%y = stablehlo.constant dense<1.0> : tensor<3xf32>"), 1)


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        (None, "needs CuPy.*cuda12"),
        (
            types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=types.SimpleNamespace(getDeviceCount=int))),
            "no device",
        ),
    ],
)
def test_cupy_without_a_gpu_is_an_error_and_only_auto_falls_back(cupy, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    module = program("tensor<f32>", DOUBLE)
    with pytest.raises(irlens.Error, match=message):
        irlens.run(module, 1, backend="cupy")
    assert irlens.run(module, 1, backend="auto") == [2]


def test_the_stand_in_refuses_what_a_gpu_would():
    xp = strict_cupy.CUPY
    x = xp.asarray(np.ones(2))
    for misuse in (lambda: x + np.ones(2), lambda: xp.exp(np.ones(2)), lambda: np.exp(x), lambda: x.astype(np.float16)):
        with pytest.raises(TypeError):
            misuse()
    package("cupy")
    with pytest.raises(AttributeError, match="errstate"):
        xp.errstate()


def test_what_a_run_remembers_of_a_module_does_not_keep_it_alive(run):
    module = irlens.parse("""func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %0 = stablehlo.dot %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      return %0 : tensor<2x2xf32> }""")
    for precision in (None, "bf16", "fp8-tensor"):
        assert run(module, np.eye(2), precision=precision)[0] == pytest.approx(np.eye(2))
    remembered = weakref.ref(module)
    del module
    gc.collect()
    assert remembered() is None
