"""Places a scene with Graphviz."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .scene import Box, Scene, shortened

POINTS_PER_INCH = 72
BOX_HEIGHT = 26
LABEL_HEIGHT = 13
PADDING = 10
# Text is monospaced, so that its width is known without a font. These match graph.css.
TITLE_CHARACTER, SMALL_CHARACTER = 7.25, 6.35
BADGE_WIDTH = 62
EXPANDER_WIDTH = 16

Point = tuple[float, float]


@dataclass(frozen=True)
class Rectangle:
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Curve:
    """A Bézier spline, the point of the arrow's head, and the middle of the label."""

    points: list[Point]
    tip: Point
    label: Point | None


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    boxes: dict[str, Rectangle]
    frames: dict[str, Rectangle]
    curves: list[Curve | None]  # one for each of the scene's arrows


def width_of(box: Box, with_badge: bool) -> float:
    dialect, name = box.dialect_and_name
    small = len(dialect) + len(box.detail) + bool(box.detail)
    extras = BADGE_WIDTH * (with_badge and box.kind not in ("stub", "result")) + EXPANDER_WIDTH * (
        box.item is not box.node
    )
    return len(name) * TITLE_CHARACTER + small * SMALL_CHARACTER + 2 * PADDING + extras


def _escaped(text: str) -> str:
    import graphviz

    escaped: str = graphviz.escape(text.replace("&", "&amp;"))
    return escaped


def _room_for(text: str) -> str:
    """A blank of the text's size. With no text to measure, Graphviz loads no fonts, and every machine agrees."""
    size = f'width="{len(text) * SMALL_CHARACTER:.0f}" height="{LABEL_HEIGHT}"'
    return f'<<table border="0" cellspacing="0" cellpadding="0" {size}><tr><td></td></tr></table>>'


def digraph_of(scene: Scene, with_badges: bool = False, label_for: Callable[[str], str] = _escaped) -> Any:
    """Names in it are numbers, and labels are escaped, so that no text from a file is read as DOT."""
    import graphviz  # only when something is drawn, so that programs also run without it

    graph = graphviz.Digraph(
        graph_attr={
            "newrank": "true",
            "ranksep": "0.16",
            "nodesep": "0.25",
            "fontname": "Courier",
            "fontsize": "11",
        },
        node_attr={"shape": "box", "style": "rounded", "fixedsize": "true", "fontname": "Courier", "fontsize": "10"},
        edge_attr={"fontname": "Courier", "fontsize": "10.5", "arrowsize": "0.55"},
    )
    names = {key: f"n{position}" for position, key in enumerate(scene.boxes)}
    members: dict[str, list[Box]] = {}
    for box in scene.boxes.values():
        members.setdefault(box.frame, []).append(box)

    def fill(target: Any, frame: str) -> None:
        for box in members.get(frame, ()):
            width, height = (f"{size / POINTS_PER_INCH:.3f}" for size in (width_of(box, with_badges), BOX_HEIGHT))
            target.node(names[box.key], label_for(f"{box.title} {box.detail}".strip()), width=width, height=height)
        for position, group in enumerate(scene.frames.values()):
            if group.group is not None and group.group.key == frame:
                with target.subgraph(name=f"cluster{position}") as cluster:
                    cluster.attr(label=label_for(f"− {shortened(group.label)}"), margin="9", labeljust="l")
                    fill(cluster, group.key)

    fill(graph, "")
    for position, arrow in enumerate(scene.arrows):
        label = label_for(f" {arrow.label}") if arrow.label else None
        source, target = names[arrow.source], names[arrow.target]
        is_main_line = int(target[1:]) == int(source[1:]) + 1  # kept straight
        graph.edge(source, target, label, id=str(position), weight="8" if is_main_line else None)
    return graph


@lru_cache(maxsize=64)
def _dot(source: str) -> dict[str, Any]:
    import pygraphviz  # its wheel bundles Graphviz, and takes a moment to load

    placed: dict[str, Any] = json.loads(pygraphviz.AGraph(string=source).draw(format="json0", prog="dot"), strict=False)
    return placed


def lay_out(scene: Scene, with_badges: bool = False) -> Layout:
    placed = _dot(digraph_of(scene, with_badges, _room_for).source)
    _, _, width, height = _numbers(placed["bb"])

    def point(text: str) -> Point:
        x, y = _numbers(text.removeprefix("e,"))
        return x, height - y

    box_keys, frame_keys = list(scene.boxes), list(scene.frames)
    boxes, frames = {}, {}
    for item in placed.get("objects", ()):
        if item["name"].startswith("n"):
            (x, y), size = point(item["pos"]), float(item["width"]) * POINTS_PER_INCH
            boxes[box_keys[int(item["name"][1:])]] = Rectangle(x - size / 2, y - BOX_HEIGHT / 2, size, BOX_HEIGHT)
        elif "bb" in item:
            left, bottom, right, top = _numbers(item["bb"])
            frames[frame_keys[int(item["name"].removeprefix("cluster"))]] = Rectangle(
                left, height - top, right - left, top - bottom
            )
    curves: list[Curve | None] = [None] * len(scene.arrows)
    for edge in placed.get("edges", ()):
        if "pos" in edge:
            tip, *points = map(point, edge["pos"].partition(";")[0].split())
            curves[int(edge["id"])] = Curve(points, tip, point(edge["lp"]) if "lp" in edge else None)
    return Layout(width, height, boxes, frames, curves)


def _numbers(text: str) -> Iterator[float]:
    return map(float, text.split(","))
