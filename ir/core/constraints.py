"""How an op's checks report a broken constraint."""

from typing import TypeVar

from ..errors import Error

T = TypeVar("T")


class Invalid(Error):
    """An op breaks a constraint. `label` is the constraint's name in its specification, such as "C2", or ""."""

    def __init__(self, message: str, label: str = "") -> None:
        super().__init__(message)
        self.label = label


class Unranked(Error):
    """A check needs the shape of an unranked tensor, so it and the checks after it cannot be decided yet."""


def require(condition: object, label: str, message: str) -> None:
    if not condition:
        raise Invalid(message, label)


def require_kind(found: object, kind: type[T], what: str) -> T:
    """`found`, which must be a `kind`; `what` says so in words, as in "a tensor"."""
    if not isinstance(found, kind):
        raise Invalid(f"expected {what}, but got {found}")
    return found
