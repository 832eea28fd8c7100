"""Reads, unpacks, decodes and writes files. A failure is an `Error` that names the file."""

import gzip
import io
import os
import secrets
import zlib
from pathlib import Path

from .errors import Error
from .limits import current_limits, enforce

_GZIP = b"\x1f\x8b"
_GZIP_PIECE = 1 << 24
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_whole(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        raise Error(f"cannot read {os.fspath(path)[:200]}: {getattr(error, 'strerror', None) or error}") from None


def unzipped(data: bytes, name: str) -> bytes:
    """What gzip data unpacks to; any other data, as it is."""
    if not data.startswith(_GZIP):
        return data
    pieces: list[bytes] = []
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while piece := file.read(min(_GZIP_PIECE, current_limits().tensor_bytes + 1)):
                pieces.append(piece)
                enforce("tensor_bytes", sum(map(len, pieces)), f"unpacking {name}")
    except (OSError, EOFError, zlib.error) as error:
        raise Error(f"{name} is a damaged gzip file: {error}") from None
    return b"".join(pieces)


def decoded(data: bytes) -> str:
    """The text in bytes whose encoding nobody declared. What is no character becomes U+FFFD."""
    import chardet  # slow to import

    # It reads all the data but believes that more follows, and so allows for a file that was cut inside a character.
    found = chardet.detect(data + b" ", max_bytes=len(data) or 1, include_encodings=_ENCODINGS, prefer_superset=True)
    return data.decode(found["encoding"] or "utf-8", errors="replace")  # binary data has no encoding


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file whole or not at all."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # such as /dev/stdout, which must not be replaced
            target.write_bytes(content)
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None
