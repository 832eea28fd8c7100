"""Limits that turn a hang or an exhausted machine into a clear error."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace

from .errors import LimitExceeded, unknown_name


@dataclass(frozen=True)
class Limits:
    nesting: int = 64
    call_depth: int = 64
    loop_iterations: int = 1_000_000
    tensor_bytes: int = 8 << 30
    rewrites: int = 2_000_000
    subprocess_seconds: int = 120


_DEFAULTS = Limits()
_current = ContextVar("limits", default=_DEFAULTS)


def current_limits() -> Limits:
    return _current.get()


@contextmanager
def limits(**changes: int) -> Iterator[None]:
    """Change limits inside a `with` block: `with irlens.limits(call_depth=100): ...`."""
    known = asdict(_DEFAULTS)
    for name in changes.keys() - known.keys():
        raise unknown_name("limit", name, known)
    token = _current.set(replace(_current.get(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


def enforce(limit: str, amount: int, what: str) -> None:
    """Refuse `what` if `amount` is over the named limit."""
    allowed = getattr(_current.get(), limit)
    if amount > allowed:
        raise LimitExceeded(
            f"{what} passes the limit {limit}={allowed:,}; to allow it, use `with irlens.limits({limit}=...)`"
        )
