"""The explorer as one HTML file: the same view, with the kernel's answers worked out in advance."""

import base64
import json
from collections.abc import Callable, Mapping
from html import escape
from string import Template
from typing import Any

from ...explorer.graph.model import Group, Node, ancestors
from ...explorer.graph.scene import opened_at_first, with_open
from ...explorer.graph.steady import SteadyLayout
from ...explorer.timeline import Step, Timeline
from ..assets import read_asset, script, style
from . import inspector, panels
from .moment import ALL_REWRITES, Moment, reports_on
from .overview import selection_data, status_data, strip_data
from .picture import Picture
from .runs import Run, Runs

# For each step. These keep a report on a large model to a few megabytes.
MOST_GROUPS = 60
MOST_OPS = 1500
MOST_TILES = 100
MOST_CHECKLISTS = 200


def report_html(
    timeline: Timeline,
    runs: Runs,
    step: int,
    overlay: str,
    depth: int | None,
    custom: Mapping[str, Callable[[Node], float | None]],
    runs_heavy: bool,
) -> str:
    pages: list[dict[str, Any] | None] = []
    place = SteadyLayout()
    for index, each in enumerate(timeline):
        is_idle = index > 0 and each.source is None and not each.changed and not each.error
        pages.append(None if is_idle else _page(each, runs, depth, custom, runs_heavy, place))
    data = {"strip": strip_data(timeline, runs), "pages": pages, "step": step, "overlay": overlay}
    return Template(read_asset("report.html")).substitute(
        title=escape(" → ".join(each.name for each in timeline[:8])),
        style=style("explorer.css", "panels.css"),
        script=script("report.js"),
        data=json.dumps(data).replace("<", "\\u003c"),  # so that no text can close the script element
    )


def _page(
    step: Step,
    runs: Runs,
    depth: int | None,
    custom: Mapping[str, Callable[[Node], float | None]],
    runs_heavy: bool,
    place: SteadyLayout,
) -> dict[str, Any]:
    moment = Moment(step, ALL_REWRITES, everything=False)
    graph, run, earlier = moment.graph, Run(problem="the model is large, and no inputs were given"), None
    if runs_heavy or not runs.is_heavy(moment.module):
        earlier, run = moment.before and runs.known(moment.before), runs.run(moment.module)
        if step.previous and step.enabled:
            runs.verdict(step)
    culprits = [node for finding in run.findings if (node := moment.node_of(finding))]
    at_first = opened_at_first(graph, depth)

    def picture(opened: list[str], place: SteadyLayout) -> dict[str, Any]:
        return Picture(moment, opened, run, earlier or Run(), custom=custom, place=place).data() | {"opened": opened}

    groups = _groups_to_keep(graph.groups, culprits, at_first)
    pictures = {
        group.key: picture(with_open(graph, at_first, [*ancestors(group), group]), SteadyLayout()) for group in groups
    }
    shown = {"", *at_first, *pictures}
    reachable = [node for node in graph.nodes if (group := (node.folded_into or node).group) and group.key in shown]
    nodes = list(dict.fromkeys([*culprits, *reachable]))[:MOST_OPS]
    return {
        "pictures": {"": picture(at_first, place), **pictures},
        "parents": {key: group.group.key for key, group in graph.groups.items() if group.group and key in shown},
        "status": status_data(moment, run, runs),
        "text": panels.text_panel(moment),
        "diff": panels.diff_panel(moment),
        "rules": panels.rules_panel(moment),
        "nodes": {node.path: _node(moment, node, run, position) for position, node in enumerate(nodes)},
    }


def _groups_to_keep(groups: Mapping[str, Group], culprits: list[Node], at_first: list[str]) -> list[Group]:
    """Those on the way to a finding, then the outermost, with the first of each repeat before its siblings."""

    def rank(group: Group) -> tuple[int, int]:
        way = [*ancestors(group), group]
        repeated = sum(each.group.kind == "repeat" and each is not each.group.children[0] for each in way if each.group)
        return repeated, len(way)

    wanted = [group for node in culprits for group in ancestors(node.folded_into or node)]
    return [
        group for group in dict.fromkeys([*wanted, *sorted(groups.values(), key=rank)]) if group.key not in at_first
    ][:MOST_GROUPS]


def _node(moment: Moment, node: Node, run: Run, position: int) -> dict[str, Any]:
    tiles = []
    for report in reports_on(node, run.analysis) if position < MOST_TILES else ():
        if report.record.sample is not None and 0 not in report.shape:
            tile = inspector.tile_of(report, None, None)
            tiles.append({"data": tile.data, "buffers": [base64.b64encode(buffer).decode() for buffer in tile.buffers]})
    return {
        "selection": selection_data(node),
        "description": panels.description_of(node),
        "op": inspector.op_panel(moment, node, run),
        "verifier": inspector.verifier_panel(moment, node) if position < MOST_CHECKLISTS else None,
        "tiles": tiles,
    }
