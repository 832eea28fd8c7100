"""Small ONNX models for tests, the standard's own cases, and ONNX Runtime as the oracle."""

import warnings
from collections import defaultdict
from functools import cache

import ml_dtypes
import numpy as np

import irlens

from .outside import package

onnx = package("onnx")
LOWER = ["decompose-onnx", "convert-onnx-to-stablehlo"]


def model(text, opset=21, functions=""):
    """From ONNX's text syntax: `(inputs) => (outputs) { nodes }`."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnx.parser.parse_model(f"{header} graph {text} {functions}")


def by_runtime(proto, *inputs):
    runtime = package("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = runtime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {info.name: x for info, x in zip(session.get_inputs(), inputs, strict=True)})


def onnx_ops(module):
    return [op.name.removeprefix("onnx.") for op in module.walk() if op.dialect == "onnx"]


def lowered(module):
    step = irlens.pipeline(module, LOWER)[-1]
    assert onnx_ops(step.module) == [], step.declined
    assert irlens.verify(step.module) == []
    return step.module


def every_form(proto):
    """As imported, read back from its text, and lowered to StableHLO."""
    module = irlens.load(proto)
    assert irlens.verify(module) == []
    return [module, irlens.parse(irlens.to_text(module)), lowered(module)]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@cache
def standard_cases():
    """The node tests of the `onnx` package that are one node on tensors of numbers, by op."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = package("onnx.backend.test.case.node").collect_testcases(None)
    by_op = defaultdict(list)
    for case in cases:
        graph = case.model.graph
        types = {info.type.tensor_type.elem_type for info in (*graph.input, *graph.output)}
        if len(graph.node) == 1 and "expanded" not in case.name and not types & {0, onnx.TensorProto.STRING}:
            by_op[graph.node[0].op_type].append(case)
    return by_op


def arrays_of(case):
    """Its inputs and its expected outputs."""
    return [
        [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x) for x in side]
        for side in case.data_sets[0]
    ]


def assert_matches(got, expected, rtol=1e-5, atol=1e-5, name=""):
    """Results in a 16-bit float get two units in the last place, since the order of a sum is open."""
    assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in expected], name
    for x, y in zip(got, expected, strict=True):
        if "float" not in y.dtype.name:
            assert x.tolist() == y.tolist(), name
            continue
        slack = 2 * float(ml_dtypes.finfo(y.dtype).eps) if y.itemsize == 2 else 0
        np.testing.assert_allclose(x.astype(float), y.astype(float), max(rtol, slack), atol, err_msg=name)


def expectation(case):
    """The case's inputs and outputs, but for the few where the standard's numbers are not the only right ones."""
    inputs, outputs = arrays_of(case)
    if case.name.startswith("test_cast") and "float" in inputs[0].dtype.name and "int" in outputs[0].dtype.name:
        # A float that is out of an integer's range is undefined; these cases hold 0 for it.
        inputs[0] = np.where(inputs[0] == outputs[0].astype(inputs[0].dtype), inputs[0], 0).astype(inputs[0].dtype)
    if case.name == "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True":
        # This one counts what ceil_mode adds as padding. ONNX Runtime does not.
        outputs = by_runtime(case.model, *inputs)
    return inputs, outputs


def is_random(case):
    return case.name.startswith("test_training_dropout") and "zero_ratio" not in case.name
