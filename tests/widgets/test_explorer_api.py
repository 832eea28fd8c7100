"""The explorer and `%%mlir` from Python. tests/browser has what needs a browser."""

import re

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import irlens
from irlens.explorer.diff import changes_between, diff_lines
from irlens.explorer.matching import matched
from support.outside import corpus
from support.programs import program

SOFTMAX = program("tensor<1x2xf16>", '%y = "onnx.Softmax"(%x) : (T) -> T')
LOWERING = ["decompose-onnx", "convert-onnx-to-stablehlo"]


def test_a_new_timeline_reruns_and_the_selection_follows(backend):
    explorer = irlens.explore(SOFTMAX, [[12, 12]], passes=LOWERING, backend=backend)
    assert (explorer.step, explorer.analysis.findings) == (2, [])
    explorer.selected = next(path for path, value in explorer.analysis.items() if value.op == "stablehlo.exponential")
    explorer.timeline = explorer.timeline.toggle("decompose-onnx")
    assert [finding.value for finding in explorer.analysis.findings] == [explorer.selected]
    explorer.step = 0
    assert (explorer.selected, explorer.analysis.outputs[0].tolist()) == ("%y", [[0.5, 0.5]])


def test_settings_are_traits():
    explorer, seen = irlens.explore(SOFTMAX, [[12, 12]], passes=LOWERING[1:]), []
    explorer.observe(lambda change: seen.append(change.new), "precision")
    explorer.precision = {"*": "f32"}
    assert (seen, explorer.analysis.findings) == ([{"*": "f32"}], [])
    explorer.precision, explorer.numerics = None, irlens.Numerics(overflow="saturate")
    assert (explorer.overflow, np.isfinite(explorer.analysis.outputs[0]).all()) == ("saturate", True)


@pytest.mark.parametrize(
    ("trait", "value", "message"),
    [
        ("step", 9, "steps 0 to 0"),
        ("selected", "%yy", "did you mean '%y'"),
        ("overlay", "own eror", "did you mean 'own error'"),
        ("precision", "bf17", "did you mean 'bf16'"),
    ],
)
def test_a_wrong_setting_is_refused(trait, value, message):
    with pytest.raises(irlens.Error, match=message):
        setattr(irlens.explore(SOFTMAX), trait, value)


def test_wrong_inputs_are_refused_at_once():
    with pytest.raises(irlens.Error, match="needs 2 dimensions"):
        irlens.explore(SOFTMAX, [1, 2])


def test_a_saved_notebook_gets_a_still_picture_with_the_finding(tmp_path):
    explorer = irlens.explore(SOFTMAX, [[12, 12]], passes=LOWERING[1:])
    explorer.save_svg(tmp_path / "graph.svg")
    picture = explorer._repr_mimebundle_()[0]["image/svg+xml"]
    assert ">overflow<" in picture
    assert (tmp_path / "graph.svg").read_text(encoding="utf-8") == picture


def test_renumbered_names_are_no_difference():
    before = program("tensor<f32>", "%0 = stablehlo.sine %x : T\n%1 = stablehlo.log %0 : T\n%2 = stablehlo.abs %1 : T")
    after = matched(before, program("tensor<f32>", "%7 = stablehlo.sine %x : T\n%9 = stablehlo.abs %7 : T"))
    lines = diff_lines(before, after, changes_between(before, after))
    changed = [(line.kind, line.text.split()[2]) for line in lines if line.kind != "same"]
    assert changed == [("removed", "stablehlo.log"), ("removed", "stablehlo.abs"), ("added", "stablehlo.abs")]


def test_the_magic_names_a_module_or_opens_the_explorer():
    shell = InteractiveShell.instance()
    try:
        shell.run_line_magic("load_ext", "irlens")
        shell.user_ns["logits"], text = [[1, 1]], irlens.to_text(SOFTMAX)
        assert shell.run_cell_magic("mlir", "softmax", text) is shell.user_ns["softmax"]
        explorer = shell.run_cell_magic("mlir", "-p decompose-onnx -i logits", text)
        assert (len(explorer.timeline), explorer.analysis.outputs[0].tolist()) == (2, [[0.5, 0.5]])
    finally:
        InteractiveShell.clear_instance()


def test_a_group_stays_closed_when_a_step_makes_it_small_enough_to_open(tmp_path):
    explorer = irlens.explore(irlens.load(corpus("run/jax/cnn.mlir")), passes="inline,canonicalize", step=1)
    fresh = irlens.draw(explorer.timeline[2].module).svg
    explorer.step = 2
    explorer.save_svg(tmp_path / "graph.svg")
    assert "− bn1" in fresh
    assert "− bn1" not in (tmp_path / "graph.svg").read_text(encoding="utf-8")


def test_a_pattern_that_matches_nothing_at_this_step_gets_a_note():
    explorer = irlens.explore(SOFTMAX, [[1, 2]], passes=LOWERING, precision={"onnx.Exp": "f32"})
    notes = []
    for explorer.step in (1, 2):
        assert explorer.analysis.findings == []
        notes.append([note["text"] for note in explorer._status["notes"]])
    assert notes == [[], ["precision: 'onnx.Exp' matches no scope, op name or value in what ran at this step."]]


def test_an_open_layer_stays_in_view_when_a_step_regroups_the_layers(tmp_path):
    model = irlens.load(corpus("big/gpt2_12l_forward.mlir"))
    explorer = irlens.explore(model, passes="inline,cse", step=0, focus="h3/attn")
    explorer.step = 2  # the first layer now makes the mask for all, and so differs
    explorer.save_svg(tmp_path / "graph.svg")
    assert re.findall("− ([^<]+)", (tmp_path / "graph.svg").read_text(encoding="utf-8")) == ["h1…h11 ×11", "h3", "attn"]
