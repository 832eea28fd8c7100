"""What follows from an immutable object alone is worked out once, and kept for as long as that object lives."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

Function = TypeVar("Function", bound=Callable[..., Any])


def kept_with_owner(function: Function) -> Function:
    """`functools.cache`, but it does not keep the first argument alive. No result may refer to that."""
    known: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def kept(owner: Any, *arguments: Hashable, **keywords: Hashable) -> Any:
        if (key := (arguments, *keywords.items())) not in (results := known.setdefault(owner, {})):
            results[key] = function(owner, *arguments, **keywords)
        return results[key]

    return cast(Function, kept)
