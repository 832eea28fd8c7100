"""Boxes keep their places from step to step, and the picture stays legible."""

from itertools import combinations, pairwise

import pytest

import irlens
from irlens.explorer.graph.flow import graph_of
from irlens.explorer.graph.layout import lay_out
from irlens.explorer.graph.scene import opened_at_first, scene_of, with_stubs
from irlens.explorer.graph.steady import SteadyLayout
from support.outside import corpus
from support.programs import program

DIAMOND = """%a = stablehlo.sine %x : T
%same = stablehlo.convert %a : T
%b = stablehlo.cosine %same : T
%c = stablehlo.abs %x : T
%y = stablehlo.add %b, %c : T"""


def scene(module):
    graph = graph_of(module)
    return with_stubs(scene_of(graph, opened_at_first(graph)))


def places(modules):
    """For each module in turn, the centre of each box by its title."""
    place = SteadyLayout()
    return [
        {each.boxes[key].title: tuple(map(round, box.centre)) for key, box in place(each).boxes.items()}
        for each in map(scene, modules)
    ]


def test_a_removed_op_leaves_a_gap_that_it_fills_again():
    first, second = (step.module for step in irlens.pipeline(program("tensor<4xf32>", DIAMOND), "canonicalize"))
    before, after, back = places([first, second, first])
    assert after == {title: place for title, place in before.items() if title != "stablehlo.convert"}
    assert back == before


def test_a_replacement_takes_the_place_of_what_it_replaces():
    module = program("tensor<4xf32>", '%a = "onnx.Exp"(%x) : (T) -> T\n%y = "onnx.Add"(%a, %x) : (T, T) -> T')
    before, after = places(step.module for step in irlens.pipeline(module, "convert-onnx-to-stablehlo"))
    assert after["stablehlo.exponential"] == before["onnx.Exp"]
    assert after["stablehlo.add"] == before["onnx.Add"]


def test_only_what_is_below_new_ops_makes_room():
    module = program(
        "tensor<2x4xf32>",
        """%a = "onnx.Sin"(%x) : (T) -> T
        %b = "onnx.Cos"(%a) : (T) -> T
        %y = "onnx.Softmax"(%b) : (T) -> T""",
    )
    before, after = places(step.module for step in irlens.pipeline(module, "decompose-onnx"))
    assert [title for title in before if title in after and after[title] != before[title]] == ["return"]


def test_a_graph_that_has_mostly_gone_closes_up():
    lines = [f"%v{number + 1} = stablehlo.convert %v{number} : T" for number in range(9)]
    steps = irlens.pipeline(program("tensor<4xf32>", "\n".join(lines).replace("%v0", "%x")), "canonicalize")
    place = SteadyLayout()
    place(scene(steps[0].module))
    assert place(scene(steps[1].module)) == lay_out(scene(steps[1].module), with_badges=True)


def test_real_programs_stay_legible_and_mostly_still(capfd):
    kept = still = 0
    for path in sorted(corpus("run/jax").glob("*.mlir")):
        place = SteadyLayout()
        scenes = [scene(step.module) for step in irlens.pipeline(irlens.load(path), "inline,canonicalize,cse")[1:]]
        layouts = list(map(place, scenes))
        for each, layout in zip(scenes, layouts, strict=True):
            assert not any(a.overlaps(b) for a, b in combinations(layout.boxes.values(), 2)), path.name
            for arrow, curve in zip(each.arrows, layout.curves, strict=True):
                source, target = layout.boxes[arrow.source], layout.boxes[arrow.target]
                assert touches(curve.points[0], source), path.name
                assert touches(curve.tip, target), path.name
        for before, after in pairwise(layouts):
            both = before.boxes.keys() & after.boxes.keys() if before != after else ()
            kept += len(both)
            still += sum(before.boxes[key].centre == pytest.approx(after.boxes[key].centre) for key in both)
    assert still > 0.75 * kept > 0
    assert capfd.readouterr().err == ""  # where Graphviz complains


def touches(point, box):
    return abs(point[0] - box.centre[0]) < box.width / 2 + 3 and abs(point[1] - box.centre[1]) < box.height / 2 + 3
