"""Times TOSA ops against the `linalg.generic` ops that `mlir-opt-22` lowers them to."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np

import irlens

from .rows import Missing, Row, against, best

LOWERING = "tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor,linalg-generalize-named-ops"
IMAGE, SQUARE, ZERO = "4x56x56x64xf32", "2048x2048xf32", "1xf32"
SAME = "pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>"
CONVOLUTION = f"{SAME}, acc_type = f32, dilation = array<i64: 1, 1>"
POOLING, ROWS = f"{SAME}, kernel = array<i64: 3, 3>", "axis = 1 : i32"
# The op, its attributes, its operands and its result.
CASES = [
    ("matmul", "", ["1x1024x1024xf32"] * 2 + [ZERO] * 2, "1x1024x1024xf32"),
    ("conv2d", CONVOLUTION, [IMAGE, "64x3x3x64xf32", "64xf32", ZERO, ZERO], IMAGE),
    ("depthwise_conv2d", CONVOLUTION, [IMAGE, "3x3x64x1xf32", "64xf32", ZERO, ZERO], IMAGE),
    ("max_pool2d", POOLING, [IMAGE], IMAGE),
    ("avg_pool2d", f"{POOLING}, acc_type = f32", [IMAGE, ZERO, ZERO], IMAGE),
    ("reduce_sum", ROWS, [SQUARE], "2048x1xf32"),
    ("reduce_product", ROWS, [SQUARE], "2048x1xf32"),
    ("reduce_max", ROWS, [SQUARE], "2048x1xf32"),
    ("argmax", ROWS, [SQUARE], "2048xi32"),
    ("sigmoid", "", [SQUARE], SQUARE),
]


def program(op: str, attributes: str, operands: list[str], result: str) -> str:
    names = ["%zero" if type == ZERO else f"%x{place}" for place, type in enumerate(operands)]
    types = [f"tensor<{type}>" for type in operands]
    arguments = ", ".join(f"{name}: {type}" for name, type in zip(names, types, strict=True) if name != "%zero")
    return f"""func.func @main({arguments}) -> tensor<{result}> {{
      %zero = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
      %y = "tosa.{op}"({", ".join(names)}) {{{attributes}}} : ({", ".join(types)}) -> tensor<{result}>
      return %y : tensor<{result}>
    }}"""


def lowered() -> Iterator[Row]:
    """TOSA ops, lowered."""
    if shutil.which("mlir-opt-22") is None:
        raise Missing("mlir-opt-22")
    random = np.random.default_rng(0)
    command = ["mlir-opt-22", f"--pass-pipeline=builtin.module(func.func({LOWERING}))"]
    for op, attributes, operands, result in CASES:
        source = program(op, attributes, operands, result)
        generics = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
        shapes = [list(map(int, type.split("x")[:-1])) for type in operands if type != ZERO]
        inputs = [random.standard_normal(shape, np.float32) for shape in shapes]
        before, after = (partial(irlens.run, irlens.parse(text), *inputs) for text in (source, generics))
        np.testing.assert_allclose(after()[0], before()[0], rtol=1e-3, atol=1e-3)
        yield against(f"`{op}` on {operands[0]}", best(after), "TOSA", partial(best, before))
