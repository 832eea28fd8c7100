"""Blame and tuning on all-MiniLM-L6-v2, with ONNX Runtime as the judge of the outputs."""

import numpy as np
import pytest

import irlens
from support import minilm
from support.outside import package

TUNED_ON, HELD_OUT = minilm.SENTENCES[:2], minilm.SENTENCES[3:7]


@pytest.fixture(scope="module")
def model():
    package("onnx")
    return irlens.load(minilm.model_path())


def error_against_onnx_runtime(analysis, inputs):
    (expected,) = minilm.reference_session().run(None, inputs)
    return np.linalg.norm(np.float64(analysis.outputs[0]) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("precision", "half_an_ulp"), [("f16", 2**-11), ("bf16", 2**-8), (irlens.Scaled("f8E4M3FN", "channel"), 2**-4)]
)
def test_the_layers_that_lose_most_are_named(model, precision, half_an_ulp):
    inputs = minilm.batch(TUNED_ON)
    analysis = irlens.analyze(model, inputs, precision=precision)
    assert analysis.output_error == pytest.approx(error_against_onnx_runtime(analysis, inputs), rel=0.01)
    worst = analysis.worst(20, depth=2)
    layers = {"/".join(value.scope.split("/")[:2]) for value in worst}
    assert layers >= {f"encoder/layer.{number}" for number in range(6)}
    assert half_an_ulp / 4 < worst[5].own_error <= worst[0].own_error < 2 * half_an_ulp
    assert worst[0].scope in repr(analysis)


def test_unscaled_fp8_overflows_in_a_layer_norm(model):
    finding = irlens.analyze(model, minilm.batch(TUNED_ON), precision="f8E4M3FN").findings[0]
    assert (finding.kind, finding.op) == ("overflow", "onnx.Pow")


def test_a_tuned_assignment_holds_on_other_sentences(model):
    budget, inputs = 0.01, minilm.batch(HELD_OUT)
    tuned = irlens.tune(model, minilm.batch(TUNED_ON), budget=budget, formats=["f16", "bf16"], progress=False)
    analysis = irlens.analyze(model, inputs, precision=tuned.precision)
    formats = [str(value.format) for value in analysis.values() if value.format]
    assert formats.count("f32") < len(formats) / 10
    assert error_against_onnx_runtime(analysis, inputs) < budget
