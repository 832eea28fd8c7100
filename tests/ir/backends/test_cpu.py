"""When numba is used, and that it is safe wherever the rest is."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import irlens
from irlens.ir.support.cancellation import Cancelled, cancelled_by
from support.outside import package

LARGE = "x = np.linspace(-3, 3, 5_000_000); expected = x.astype(np.float16).astype(np.float64)"


def python(*lines):
    code = "\n".join(["import os, sys, irlens, numpy as np", *lines])
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_a_small_lesson_never_loads_numba_and_a_large_array_does_without_it():
    text = """func.func @main(%a: tensor<64x512xf16>, %b: tensor<512x8xf16>) -> tensor<64x8xf16> {
      %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
        : (tensor<64x512xf16>, tensor<512x8xf16>) -> tensor<64x8xf16>
      return %0 : tensor<64x8xf16> }"""
    python(
        f"irlens.analyze(irlens.parse({text!r}), numerics=irlens.Numerics(accumulate='narrow')).findings",
        "assert 'numba' not in sys.modules",
        "sys.modules['numba'] = None",
        LARGE,
        "assert (irlens.quantize(x, 'f16') == expected).all()",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_kernels_run_from_several_threads_and_after_a_fork():
    package("numba")
    python(
        LARGE,
        "import signal, concurrent.futures as futures",
        "is_right = lambda _=None: (irlens.quantize(x, 'f16') == expected).all()",
        "assert all(futures.ThreadPoolExecutor(3).map(is_right, range(3))) and 'numba' in sys.modules",
        "if os.fork() == 0: signal.alarm(120); os._exit(0 if is_right() else 1)",
        "assert os.wait()[1] == 0",
    )


def test_a_long_accumulation_stops_when_it_is_cancelled(monkeypatch):
    package("numba")
    from irlens.ir.backends import compiled

    signal, tiles = threading.Event(), []
    module = irlens.parse("""func.func @main(%a: tensor<2048x2048xf16>) -> tensor<2048x2048xf16> {
      %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0]
        : (tensor<2048x2048xf16>, tensor<2048x2048xf16>) -> tensor<2048x2048xf16>
      return %0 : tensor<2048x2048xf16> }""")
    monkeypatch.setattr(compiled, "add_products", lambda *_: (tiles.append(1), signal.set()))
    with cancelled_by(signal), pytest.raises(Cancelled):
        irlens.run(module, np.ones((2048, 2048), np.float16), numerics=irlens.Numerics(accumulate="narrow"))
    assert 0 < len(tiles) <= 2048**3 // compiled.TERMS_IN_PIECE // 4
