"""Finds, in another step's graph, the node that a selected one became or came from."""

from collections.abc import Callable

from ...ir.dialects.base import definition_of
from .model import Graph, Node


def counterpart(node: Node, graph: Graph) -> Node | None:
    op = node.op
    if op is None:
        return next((other for other in graph.nodes if other.key == node.key), None) or graph.at(node.path)
    # From the closest relation to the loosest. Ops that a pass makes keep the source span of what they replace.
    relations: list[Callable[[Node], object]] = [
        lambda other: other.key == node.key,
        lambda other: other.op and other.op.id == op.id,
        lambda other: op.results and other.values == op.results,
        lambda other: other.op and op.span and other.op.span == op.span and _same_function(node, other),
        lambda other: other.op and (op.id in other.op.origins or other.op.id in op.origins),
        lambda other: other.op and op.span and other.op.span == op.span,
    ]
    for related in relations:
        if found := [other for other in graph.nodes if related(other)]:
            return max(reversed(found), key=lambda other: (other.group is not None, -len(other.parents)))
    return None


def _same_function(a: Node, b: Node) -> bool:
    first, second = (definition_of(node.op) if node.op else None for node in (a, b))
    return first is not None and second is not None and (first.function or first) is (second.function or second)
