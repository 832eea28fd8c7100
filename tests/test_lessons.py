"""Each lesson runs unanswered, its prose is true, and its exercises tell a wrong answer from the solution."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from support import minilm
from support.outside import PROJECT, opt, package

LESSONS = {path.name[:2]: path for path in sorted((PROJECT / "notebooks").glob("*.ipynb"))}
WRONG = {
    "01": ["largest_logit = 12", "format_name = 'f16'"],
    "02": ["centre = -20", "settings = irlens.Numerics()"],
    "03": ["first_missing = 17", "scale = 1"],
    "04": ["middle = 'i32'", "total = 1152"],
    "05": ["minimum = -1", "single = (2, 3, 'PROPAGATE')"],
    "06": ["result = '8xf32'", "shape = '2x3x5'"],
    "07": ["divisor = 3", "variance_of = lambda x: (x * x).mean(-1, keepdims=True) - x.mean(-1, keepdims=True) ** 2"],
    "08": ["scaling = 'tensor'", "glob = 'encoder/layer.*'"],
}
# What the prose states, as expressions over the lesson's own variables.
CLAIMS = {
    "01": [
        "np.finfo(np.float16).max == 65504 and round(np.log(65504), 2) == 11.09",
        "np.isnan(irlens.run(direct[-1].module, logits)[0]).all() and not explorer.analysis.findings",
    ],
    "02": [
        "round(np.log(65504), 2) == 11.09",
        "round(np.log(464), 2) == 6.14 and round(float(np.log(np.finfo(np.float32).max)), 1) == 88.7",
        "run_lowered('direct', 'f16', noise - 20).findings[0].kind == 'underflow'",
        "all(run_lowered(name, 'f8E4M3FN', noise + 100).output_error < 1 for name in list(LOWERINGS)[:3])",
        "flat.outputs[0][0].sum(dtype=float) == 2 and np.float16(2048) + np.float16(1) == 2048",
    ],
    "03": [
        "[irlens.quantize(1e9, f, irlens.Numerics(overflow='saturate')) for f in (E4M3, E5M2)] == [448, 57344]",
        "irlens.quantize([17, 19, 21, 23, 464, 1.1, 0.0015], E4M3).tolist() == [16, 20, 20, 24, 448, 1.125, 2**-9]",
        "np.isnan(irlens.quantize(464.1, E4M3)) and abs(weights.mean() - 2) < 0.02",
        "irlens.number_line([2**-6, 7 * 2**-9]).counts['subnormal'] == 1",
    ],
    "04": [
        "[t for t in types if can_cast(t, E4M3)] == ['f16', 'bf16', 'f32']",
        "not irlens.validate(convolution('f16'), extensions=EXTENSIONS)",
        "[irlens.run(convolution(t), ones, ones)[0].item() for t in ('f16', 'f32')] == [2048, 4608]",
        "255 * 16 * 16 <= 65504 < 256 * 16 * 16 < 448 * 448",
    ],
    "05": [
        "irlens.run(awkward, x)[0][0] == -1 and irlens.pipeline(awkward, 'fold-clamps')[1].declined",
        "all(irlens.check([clamps((0.0, 6.0, i), (-1.0, 4.0, o)), clamps((0.0, 4.0, i))]).passed"
        " == ((o, i) != ('IGNORE', 'PROPAGATE')) for o in MODES for i in MODES)",
        "np.isnan(irlens.check([unbounded, removed]).first_divergence.inputs[0]).any()",
    ],
    "06": [
        "list(inferred.values()) == ['tensor<4x8xf32>', 'tensor<4x3xf32>', 'tensor<4x8xi1>', 'tensor<f32>']",
        "first_complaint(vague) == 'valid' and 'C4' in first_complaint(given('4x8'))",
        "first_complaint(reduce(body='f16')).startswith('verify-regions')",
    ],
    "07": [
        "irlens.analyze(module, x).findings[0].kind == 'cancellation' and np.spacing(np.float16(400)) == 0.25",
        "set(irlens.check(logged, x).verdicts) == {'identical'} and not check_division_by(48).passed",
    ],
    "08": [
        "'LayerNorm' in naive[naive.findings[0].value].scope and np.isnan(naive.outputs[0]).all()",
        "np.isnan(irlens.quantize(22**2, E4M3)) and sum(op.name == 'onnx.MatMul' for op in model.walk()) == 48",
        "list(compared.errors.values()) == sorted(compared.errors.values())",
        "fits_six_bits('block')",
        "error_with({'onnx.MatMul': irlens.Scaled(E4M3, 'channel')}) > 0.8 * compared.errors['E4M3 matmuls']",
    ],
}


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


@pytest.mark.parametrize("number", WRONG)
def test_a_lesson_runs_and_its_exercises_check_the_answer(number):
    for name in {"07": ["jax", "iree.compiler"], "08": ["onnx"]}.get(number, []):
        package(name)
    if number == "08":
        minilm.model_path()
    notebook, code = nbformat.read(LESSONS[number], as_version=4), nbformat.v4.new_code_cell
    checks = [cell for cell in notebook.cells if "check" in cell.metadata.get("tags", [])]
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    solutions = re.findall(r"<details>.*?```python\n(.*?)```", prose, re.DOTALL)
    attempts = [
        code(f"{answer}\n{check.source}")
        for check, *answers in zip(checks, WRONG[number], solutions, strict=True)
        for answer in answers
    ]
    notebook.cells += [*(code(f"assert {claim}") for claim in CLAIMS[number]), *attempts]
    NotebookClient(notebook, timeout=600, startup_timeout=600, iopub_timeout=600).execute()
    verdicts = [printed(cell).partition(".")[0] for cell in (*checks, *attempts)]
    assert verdicts == ["Not answered yet"] * 2 + ["Not quite", "Right"] * 2


@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_is_saved_run_and_reads_without_a_kernel(number):
    text = LESSONS[number].read_text(encoding="utf-8")
    assert not re.search(r"vnd\.jupyter\.widget|/tmp/|/home/|iopub", text)
    assert all(cell.execution_count for cell in nbformat.reads(text, 4).cells if cell.cell_type == "code")
    assert all((PROJECT / "notebooks" / name).exists() for name in re.findall(r"\]\(([\w-]+\.ipynb)\)", text))


def test_the_miscompile_of_the_clamp_lesson_is_real():
    text = """func.func @main(%x: tensor<4xf16>) -> tensor<4xf16> {
      %0 = tosa.clamp %x {min_val = 0xFC00 : f16, max_val = 0x7C00 : f16, nan_mode = IGNORE}
        : (tensor<4xf16>) -> tensor<4xf16>
      return %0 : tensor<4xf16>
    }"""
    assert "tosa.clamp" not in opt("mlir-opt-22", text, "--canonicalize")
