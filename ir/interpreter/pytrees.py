"""Lets a module from jax take the dicts, tuples and other trees that its Python function took."""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, TypeAlias

_NAME = re.compile(r"(\w+)(.*)", re.DOTALL)  # jax names an argument after a parameter and a path: `params['w']`

_Paths: TypeAlias = list[str]  # of the leaves that are used of one parameter
_Tree: TypeAlias = dict[str, int]  # for each path, its leaf's place among those of all inputs


def leaves_for(names: Sequence[str], inputs: Sequence[Any]) -> list[Any] | None:
    """The leaves that the arguments are named after, unless that is in doubt. jax has dropped any unused ones."""
    parts = [found.groups() for name in names if (found := _NAME.fullmatch(name))]
    if "jax" not in sys.modules or len(parts) != len(names) or not any(path for _, path in parts):
        return None
    trees, leaves = _flattened(inputs)
    if len(trees) == len(names) and all("" in tree for tree in trees):
        return leaves
    parameters = [[path for _, path in group] for _, group in groupby(parts, lambda part: part[0])]
    readings = {reading for given in _as_passed(trees) for reading in _readings(parameters, given)}
    return [leaves[place] for place in readings.pop()] if len(readings) == 1 else None


def _flattened(inputs: Sequence[Any]) -> tuple[list[_Tree], list[Any]]:
    tree_util = sys.modules["jax"].tree_util
    trees: list[_Tree] = []
    leaves: list[Any] = []
    for each in inputs:
        found = tree_util.tree_leaves_with_path(each)
        trees.append({tree_util.keystr(path): place for place, (path, _) in enumerate(found, len(leaves))})
        leaves += [leaf for _, leaf in found]
    return trees, leaves


def _as_passed(trees: Sequence[_Tree]) -> Iterator[list[_Tree]]:
    """The names do not tell whether the last parameter is `*args`, which takes any number of inputs as one tuple."""
    for count in range(len(trees) + 1):
        rest = {f"[{n}]{path}": place for n, tree in enumerate(trees[count:]) for path, place in tree.items()}
        yield [*trees[:count], rest]


def _readings(parameters: Sequence[_Paths], trees: Sequence[_Tree]) -> Iterator[tuple[int, ...]]:
    """The leaves, if each parameter is the earliest tree that it can be, and if it is the latest."""
    for direction in (1, -1):
        matched = _matched(parameters[::direction], trees[::direction])[::direction]
        if len(matched) == len(parameters):
            yield tuple(tree[path] for paths, tree in zip(parameters, matched, strict=True) for path in paths)


def _matched(parameters: Sequence[_Paths], trees: Sequence[_Tree]) -> list[_Tree]:
    """For each parameter, the next tree that has its paths, as far as there is one."""
    remaining = iter(trees)
    matched: list[_Tree] = []
    for paths in parameters:
        matched += islice((tree for tree in remaining if tree.keys() >= set(paths)), 1)
    return matched
