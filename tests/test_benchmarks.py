"""The benchmark's own logic. Nothing is timed here."""

import importlib

import pytest

import irlens
from support.outside import PROJECT, corpus


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT)
    return lambda name: importlib.import_module(f"benchmarks.{name}")


@pytest.mark.parametrize(
    ("ours", "target", "result", "is_met"),
    [
        (2.0, {"at_most": 2.5}, "2.00×", True),
        (3.0, {"at_most": 2.5}, "3.00×", False),
        (0.1, {"faster_by": 8}, "10.0× faster", True),
        (0.2, {"faster_by": 8}, "5.0× faster", False),
    ],
)
def test_a_row_is_held_to_its_target(benchmark_module, ours, target, result, is_met):
    row = benchmark_module("rows").against("work", ours, "peer", lambda: 1.0, **target)
    assert (row.result, row.is_met) == (result, is_met)


def test_a_row_whose_peer_or_input_is_missing_says_so(benchmark_module, monkeypatch, tmp_path):
    rows = benchmark_module("rows")
    row = rows.against("work", 1.0, "peer", lambda: rows.package("absent_peer"), at_most=2)
    assert (row.peer, row.is_met) == ("peer: not measured, needs the package absent_peer", None)
    monkeypatch.setattr(rows, "CORPUS", tmp_path)
    assert [row.ours for row in rows.measured("gpt2.on_cpu")] == ["not measured, needs the corpus"]


def test_every_group_exists_and_the_page_has_a_place_for_the_table(benchmark_module):
    main = benchmark_module("__main__")
    for module, function in (group.split(".") for groups in main.SECTIONS.values() for group in groups):
        assert getattr(benchmark_module(module), function).__doc__
    page = main.PAGE.read_text(encoding="utf-8")
    assert page.index(main.START) < page.index(main.END)


def test_gpt2_is_valid_at_the_length_that_a_gpu_is_measured_on(benchmark_module):
    corpus()
    module = irlens.parse(benchmark_module("gpt2").text_for(1024))
    assert not irlens.verify(module)
    assert module.functions["main"].regions[0].block.yielded[0].shape == (1, 1024, 50257)
