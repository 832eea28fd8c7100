"""A body of scalars runs on whole arrays, a lane for each element. Branches and loops switch some lanes off."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..errors import RunError
from ..numerics import Array
from .machine import Machine

_active: ContextVar[Array | None] = ContextVar("active_lanes", default=None)


def among_active(condition: Array) -> Array:
    active = _active.get()
    return condition if active is None else condition & active


@contextmanager
def only_where(condition: Array) -> Iterator[None]:
    """The other lanes are computed too, but their results are dropped, so they cannot be at fault."""
    token = _active.set(among_active(condition))
    try:
        yield
    finally:
        _active.reset(token)


def checked_index(machine: Machine, position: Array, length: int) -> Array:
    """`position`, which must lie in an axis of this length wherever its lane is active."""
    xp = machine.xp
    outside = (position < 0) | (position >= length)
    if not bool(outside.any()):
        return position
    if bool((at_fault := among_active(outside)).any()) or length == 0:
        first = int(xp.broadcast_to(position, at_fault.shape).reshape(-1)[at_fault.argmax()])
        raise RunError(f"index {first} is outside a dimension of size {length}")
    return xp.where(outside, 0, position)
