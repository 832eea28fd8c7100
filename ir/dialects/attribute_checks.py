"""Checks of dialect attributes that hold wherever the attribute stands, even on an op that does not use it."""

from collections.abc import Callable

from ..core.attributes import DialectAttr
from ..core.constraints import Invalid
from ..core.ops import Op

# By the attribute's name. Each raises `Invalid` on a malformed body.
ATTRIBUTE_CHECKS: dict[str, Callable[[DialectAttr], object]] = {}


def check_attributes(op: Op) -> None:
    for key, attribute in op.attributes.items():
        if isinstance(attribute, DialectAttr) and attribute.name in ATTRIBUTE_CHECKS:
            try:
                ATTRIBUTE_CHECKS[attribute.name](attribute)
            except Invalid as error:
                raise Invalid(f"attribute {key}: {error}", error.label) from None
