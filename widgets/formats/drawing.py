"""SVG in the palette's colours, which follow the theme inside a widget."""

from collections.abc import Iterable, Sequence
from html import escape

from ...explorer.graph.svg import graph_style

WIDTH = 720
LINE_HEIGHT = 17


def text(x: float, y: float, words: str, anchor: str = "start", color: str = "faint") -> str:
    style = f"fill:var(--{color});font-size:11px"
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" style="{style}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, color: str, opacity: float = 1) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} style="fill:var(--{color})" opacity="{opacity}"/>'


def stroke(path: str, color: str, dashes: str = "none", width: float = 1) -> str:
    style = f"fill:none;stroke:var(--{color});stroke-dasharray:{dashes};stroke-width:{width}"
    return f'<path d="{path}" style="{style}"/>'


def live_svg(parts: Iterable[str], height: int, label: str) -> str:
    return f'<svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{escape(label)}">{"".join(parts)}</svg>'


def still_svg(parts: Iterable[str], height: int, captions: Sequence[str]) -> str:
    """A picture that carries its own palette, with lines of text below it."""
    lines = [text(0, height + LINE_HEIGHT * row, words, color="ink") for row, words in enumerate(captions, 1)]
    width, height = WIDTH + 24, height + LINE_HEIGHT * len(lines) + 28
    size = f'width="{width}" height="{height}" viewBox="-12 -12 {width} {height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="irlens-graph standalone" {size}>'
        f"<style>{graph_style()}</style>{''.join([*parts, *lines])}</svg>"
    )
