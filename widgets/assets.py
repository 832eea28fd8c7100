"""The JavaScript and CSS in `static/`."""

import re
from functools import cache
from importlib.resources import files

from ..explorer.graph.svg import graph_style

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)


def read_asset(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text(encoding="utf-8")


@cache
def script(entry: str) -> str:
    """An ES module with those that it imports joined in before it, since a widget can load only one.

    They share a scope, so their top-level names must differ. That spares a build step, which a git install lacks.
    """
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in sources:
            text = read_asset(name)
            for imported in _IMPORT.findall(text):
                add(imported)
            sources[name] = _EXPORT.sub("", _IMPORT.sub("", text))

    add(entry)
    return "\n".join(sources.values())


def style(*names: str) -> str:
    return "\n".join([graph_style(), *map(read_asset, ("base.css", *names))])
