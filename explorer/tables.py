"""Rows of text as a table, for a terminal and for a notebook."""

from collections.abc import Sequence
from html import escape

Row = Sequence[object]
_CELL_STYLE = "text-align: left; vertical-align: top; white-space: pre-wrap"


def text_table(heading: Row, rows: Sequence[Row]) -> str:
    cells = [list(map(str, row)) for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def html_table(heading: Row, rows: Sequence[Row]) -> str:
    def line(tag: str, row: Row) -> str:
        return "<tr>" + "".join(f'<{tag} style="{_CELL_STYLE}">{escape(str(cell))}</{tag}>' for cell in row) + "</tr>"

    return f"<table>{line('th', heading)}{''.join(line('td', row) for row in rows)}</table>"
