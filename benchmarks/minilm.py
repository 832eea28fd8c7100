"""A trained sentence encoder, imported from ONNX."""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import irlens

from .rows import PROJECT, Missing, Row, against, best, cores, duration, megabytes, package, resident_bytes

STATIC = ["infer-shapes{inputs=1x128,1x128,1x128}", "fold-onnx"]
LOWER = ["decompose-onnx", "convert-onnx-to-stablehlo"]
FORMS = {
    "as imported": [],
    "with its shapes folded": STATIC,
    "folded and lowered to StableHLO": STATIC + LOWER,
    "lowered with dynamic shapes": LOWER,
}


def _model() -> tuple[str, dict[str, np.ndarray]]:
    package("onnx")
    sys.path.insert(0, str(PROJECT / "tests"))
    pytest, support = package("pytest"), package("support.minilm")
    try:
        return support.model_path(), support.batch([" ".join(support.SENTENCES * 2)], 128)
    except (pytest.skip.Exception, pytest.fail.Exception):
        raise Missing("huggingface_hub and the model") from None


def running() -> Iterator[Row]:
    """Run it."""
    path, inputs = _model()
    imported = irlens.load(path)
    runs = {name: partial(irlens.run, irlens.pipeline(imported, FORMS[name])[-1].module, inputs) for name in FORMS}
    times = {name: best(run, 10) for name, run in runs.items()}

    @cache
    def runtime() -> float:
        library = package("onnxruntime")
        options = library.SessionOptions()
        options.intra_op_num_threads = cores()
        session = library.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        for run in runs.values():
            np.testing.assert_allclose(run()[0], session.run(None, inputs)[0], atol=1e-4)
        return best(lambda: session.run(None, inputs), 20)

    for name, seconds in times.items():
        yield against(f"run it {name}", seconds, "ONNX Runtime", runtime, at_most=5)


def _time_and_memory(name: str, work: Callable[..., Any], repeats: int) -> Iterator[Row]:
    path, inputs = _model()
    before = resident_bytes()
    module = irlens.load(path)
    seconds = best(lambda: work(module, inputs), repeats)
    yield Row(name, duration(seconds))
    yield Row("its peak memory, with the model and numba", megabytes(resident_bytes("VmHWM") - before))


def analyzing() -> Iterator[Row]:
    """Analyse it."""
    return _time_and_memory("`analyze` in bf16", partial(irlens.analyze, precision="bf16"), 3)


def tuning() -> Iterator[Row]:
    """Tune it."""
    return _time_and_memory("`tune` for an error of 1%", partial(irlens.tune, progress=False), 1)
