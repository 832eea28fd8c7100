"""A function has a version for each way in which it is called."""

from itertools import count

from ...core.editing import map_blocks, substitute, with_ops
from ...core.module import Module
from ...core.ops import Block, Op, Value
from ...core.paths import called_function
from ...syntax.printer import print_op


class Versions:
    """`roots` are the functions that can be called from outside. The first version of each keeps its signature."""

    def __init__(self, module: Module) -> None:
        self._module = module
        called = {called_function(op) for op in module.walk()}
        self.roots = [name for name, op in module.functions.items() if name not in called or _is_public(op)]
        self._of = {name: [module.functions[name]] for name in self.roots}

    def set_root(self, name: str, function: Op) -> None:
        self._of[name][0] = function

    def add(self, name: str, function: Op) -> str:
        """Give the name of this version, which is added unless an equal one is there."""
        versions = self._of.setdefault(name, [])
        for version in versions[_is_public(function) :]:
            if _text_of(version) == _text_of(function):
                return str(version.attributes["sym_name"])
        if versions:
            taken = {*self._module.symbols, *(op.attributes["sym_name"] for ops in self._of.values() for op in ops)}
            name = next(candidate for number in count(1) if (candidate := f"{name}_{number}") not in taken)
            attributes = function.attributes.updated(sym_name=name, sym_visibility="private")
            function = _copy_of(function.replace(attributes=attributes))
        versions.append(function)
        return name

    def module(self) -> Module:
        """With each function's versions in its place."""
        versions = {self._module.functions[name]: each for name, each in self._of.items()}

        def replaced(block: Block) -> Block:
            ops = (map_blocks(op, replaced) if op.name == "builtin.module" else op for op in block.ops)
            return with_ops(block, tuple(new for op in ops for new in versions.get(op, [op])))

        return self._module.with_op(map_blocks(self._module.op, replaced))


def _is_public(function: Op) -> bool:
    return function.attributes.get("sym_visibility") != "private"


def _text_of(function: Op) -> str:
    """With values numbered in order, and without the name."""
    renamed = {value: Value(value.type, f"%{number}") for number, value in enumerate(function.defined_values())}
    unnamed = function.replace(attributes=function.attributes.updated(sym_name="", sym_visibility=None))
    return print_op(substitute(unnamed, renamed), generic=True).text


def _copy_of(function: Op) -> Op:
    """With ops and values of its own, since each stands once in a module."""

    def derived(op: Op) -> Op:
        return map_blocks(op, lambda block: with_ops(block, tuple(map(derived, block.ops)))).derive()

    renewed = {old: Value(old.type, old.name, old.location) for old in function.defined_values()}
    return derived(substitute(function, renewed))
