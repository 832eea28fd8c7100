"""From text or a file to a module."""

import os
import re
from pathlib import Path

from .core.module import Module
from .core.source import Source
from .errors import Error
from .passes.upgrade import upgrade
from .syntax.parser import parse_source
from .syntax.scanner import BLANKS

_SPLIT_MARKER = re.compile(r"^[ \t]*// -----[ \t\r]*$", re.MULTILINE)


def parse(text: str, *, chunk: int | None = None) -> Module:
    """The module in MLIR text. Of a text that `// -----` splits into several, `chunk` chooses one, counting from 0."""
    return read_source(Source(text), chunk)


def load(source: str | os.PathLike[str], *, chunk: int | None = None) -> Module:
    """The module in a file."""
    return read_source(read_file(source), chunk)


def read_file(path: str | os.PathLike[str]) -> Source:
    try:
        return Source(Path(path).read_text(encoding="utf-8-sig", errors="replace"), os.fspath(path))
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)[:200]}: {error.strerror}") from None


def split_source(source: Source) -> list[Source]:
    """The chunks between `// -----` lines that hold more than comments."""
    chunks, line = [], source.first_line
    for text in _SPLIT_MARKER.split(source.text) if "// -----" in source.text else [source.text]:
        if not BLANKS.fullmatch(text):
            chunks.append(Source(text, source.name, line))
        line += text.count("\n")
    return chunks or [source]


def read_source(source: Source, chunk: int | None = None) -> Module:
    chunks = split_source(source)
    if (chunk is None and len(chunks) > 1) or not 0 <= (chunk or 0) < len(chunks):
        raise Error(
            f"{source.name} has {len(chunks)} chunks split by `// -----`; choose one with chunk=0 to {len(chunks) - 1}"
        )
    return upgrade(parse_source(chunks[chunk or 0]))
