"""Lets a module from jax take the dicts, tuples and other trees that its Python function took."""

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

_PATH = re.compile(r"\w+(.*)", re.DOTALL)  # jax names an argument `params['w']`


def leaves_for(names: Sequence[str], inputs: Sequence[Any]) -> list[Any] | None:
    """The leaves that the arguments are named after, unless that is in doubt. jax has dropped any unused ones."""
    paths = [found[1] for name in names if (found := _PATH.fullmatch(name))]
    if "jax" not in sys.modules or len(paths) != len(names) or not any(paths):
        return None
    trees = sys.modules["jax"].tree_util
    leaves = [(trees.keystr(path), leaf) for tree in inputs for path, leaf in trees.tree_leaves_with_path(tree)]
    given = list(enumerate(path for path, _ in leaves))
    earliest, latest = _places(paths, given), _places(paths[::-1], given[::-1])[::-1]
    return [leaves[place][1] for place in earliest] if earliest == latest and len(earliest) == len(paths) else None


def _places(paths: Sequence[str], given: Iterable[tuple[int, str]]) -> list[int]:
    """Where each of `paths` first occurs after the one before it, as far as they do."""
    remaining = iter(given)
    places: list[int] = []
    for wanted in paths:
        places += islice((place for place, path in remaining if path == wanted), 1)
    return places
