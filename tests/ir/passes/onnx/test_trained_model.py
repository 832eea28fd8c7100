"""A trained transformer against ONNX Runtime, as imported and at every step of its lowering."""

import numpy as np
import pytest

import irlens
from support import minilm
from support.outside import opt, package

LOWER = ["decompose-onnx", "convert-onnx-to-stablehlo", "canonicalize", "cse"]


@pytest.fixture(scope="module")
def module():
    package("onnx")
    return irlens.load(minilm.model_path())


@pytest.fixture(scope="module")
def expected():
    session = minilm.reference_session()
    return lambda inputs: session.run(None, inputs)[0]


def test_it_matches_as_imported(run, module, expected):
    inputs = minilm.batch()
    assert not inputs["attention_mask"].all()
    distance = np.abs(run(module, inputs)[0] - expected(inputs))
    assert distance[inputs["attention_mask"] == 1].max() < 1e-4
    assert distance.max() < 2e-4  # at the padding, ONNX Runtime 1.26 is itself 8e-5 from f64


@pytest.mark.parametrize("first", [[], ["infer-shapes{inputs=2x16,2x16,2x16}", "fold-onnx"]], ids=["dynamic", "static"])
def test_it_matches_at_every_step(module, expected, first):
    inputs, timeline = minilm.batch(minilm.SENTENCES[:2], 16), irlens.pipeline(module, [*first, *LOWER])
    for step in timeline:
        assert irlens.verify(step.module) == []
        np.testing.assert_allclose(irlens.run(step.module, inputs)[0], expected(inputs), rtol=0, atol=1e-4)
    result = timeline[-1].module
    assert {op.dialect for op in result.walk()} == {"func", "stablehlo", "chlo"}
    without_weights = irlens.to_text(result).partition("{-#")[0]
    opt("iree-opt", without_weights)


def test_folding_clears_away_its_shape_arithmetic(module):
    folded = irlens.pipeline(module, ["infer-shapes{inputs=1x8,1x8,1x8}", "fold-onnx"])[-1].module
    assert {"onnx.Shape", "onnx.Concat", "onnx.Slice"}.isdisjoint(op.name for op in folded.walk())
    assert all(value.type.is_static for value in folded.op.defined_values())
