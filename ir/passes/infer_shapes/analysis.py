"""Finds the most specific type of every value. It edits nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...core.attributes import Attribute, Dictionary, Elements, SymbolRef
from ...core.constraints import Invalid, Unranked
from ...core.editing import substitute
from ...core.module import Module
from ...core.ops import Block, Op, Region, Value, types_of
from ...core.shapes import all_types_agree, least_specific, most_specific, shapes_agree
from ...core.types import FunctionType, TensorType, Type
from ...dialects.base import OpView, definition_of, view_of
from ...support.errors import Error
from ...support.limits import enforce
from ...verifier.stages import check_view, inferred_types
from ..facts import Facts
from ..facts.fact import Fact

# MLIR lets these dialects' ops take and give types that are only compatible. Others need theirs to match exactly.
_LENIENT_DIALECTS = ("stablehlo", "chlo", "tosa", "onnx", "shape")
_SYMBOL = re.compile(r'@"?([\w$.-]+)')


@dataclass
class Refinements:
    """What shape inference found.

    `refined` maps a value to its better-typed successor. By op id, `operand_types` are those that an op must still
    be given, `faults` what is wrong with it under the refined types, and `obstacles` why it refines nothing.
    """

    refined: dict[Value, Value] = field(default_factory=dict)
    operand_types: dict[int, Sequence[Type]] = field(default_factory=dict)
    faults: dict[int, Invalid] = field(default_factory=dict)
    obstacles: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Passed:
    """What is known of a value that enters or leaves a function or a region. Symbols mean nothing on the other side."""

    type: Type
    elements: Elements | None = None

    def join(self, other: "Passed") -> "Passed":
        return Passed(least_specific(self.type, other.type), self.elements if self.elements == other.elements else None)


def analyze_shapes(module: Module, given: Mapping[str, Sequence[Type]]) -> Refinements:
    """The most specific types in `module`. `given` has argument types for some functions."""
    calls = _Calls(module, {name: list(map(Passed, types)) for name, types in given.items()})
    while True:
        analysis = _Analysis(module, calls)
        calls.is_settled = True
        analysis.run()
        for name in calls.fixed.intersection(given):
            raise Error(f"cannot refine @{name}: it recurses, has several blocks, or is used other than by a call")
        if calls.is_settled:
            return analysis.refinements


class _Calls:
    """What holds at every call of each function. That only ever gets vaguer, so repeating the analysis ends."""

    def __init__(self, module: Module, arguments: dict[str, list[Passed]]) -> None:
        self.arguments, self.is_settled, self._functions = arguments, True, module.functions
        self.fixed = {name for name, op in module.functions.items() if not _is_plain_function(op)}
        self.called: set[str] = set()
        for op in module.walk():
            callee = view.callee() if (view := view_of(op)) else None
            self.called.update([callee] if callee else [])
            self.fixed.update(name for name in _symbols_in(op.attributes) if name != callee)
            for piece in op.verbatim or ():
                self.fixed.update(_SYMBOL.findall(piece) if isinstance(piece, str) else ())
        for name, op in module.functions.items():
            is_private = op.attributes.get("sym_visibility") == "private"
            if name in self.fixed or (name not in arguments and not (is_private and name in self.called)):
                arguments[name] = self.declared(name)

    def note(self, function: str, facts: list[Passed]) -> None:
        before = self.arguments.setdefault(function, facts)
        self.arguments[function] = list(map(Passed.join, before, facts))
        self.is_settled &= self.arguments[function] == before

    def declared(self, function: str) -> list[Passed]:
        return list(map(Passed, self._functions[function].entry_block.argument_types))

    def fix(self, function: str) -> None:
        """Note that `function` must keep its signature."""
        self.is_settled &= function in self.fixed
        self.fixed.add(function)
        self.arguments[function] = self.declared(function)


def _is_plain_function(op: Op) -> bool:
    """Whether the op has one block, which takes and returns what the signature says."""
    signature, blocks = op.attributes.get("function_type"), op.regions[0].blocks
    if definition_of(op) is None or not isinstance(signature, FunctionType) or len(blocks) != 1 or not blocks[0].ops:
        return False
    returns_results = all_types_agree(types_of(blocks[0].yielded), signature.results)
    return returns_results and blocks[0].argument_types == signature.inputs


def _symbols_in(attribute: Attribute) -> Iterator[str]:
    if isinstance(attribute, SymbolRef):
        yield attribute.name
    elif isinstance(attribute, tuple | Dictionary):
        for item in attribute.values() if isinstance(attribute, Dictionary) else attribute:
            yield from _symbols_in(item)


class _Analysis:
    def __init__(self, module: Module, calls: _Calls) -> None:
        self.refinements = Refinements()
        self._module, self._calls = module, calls
        self._facts = Facts(lambda _: None)  # `_op` fills it in, since types change as it goes
        self._results: dict[str, list[Passed]] = {}
        self._active: list[str] = []

    def run(self) -> None:
        functions = self._module.functions
        for name in sorted(functions, key=lambda name: name in self._calls.called):
            if name not in self._calls.arguments:  # only dead code calls it
                self._calls.note(name, self._calls.declared(name))
            self._function(name)

    def _current(self, value: Value) -> Value:
        return self.refinements.refined.get(value, value)

    def _passed(self, values: Sequence[Value]) -> list[Passed]:
        return [Passed(value.type, self._facts[value].constant) for value in map(self._current, values)]

    def _learn(self, values: Sequence[Value], facts: Sequence[Passed]) -> None:
        """Note what is known of these values, in place of whatever an earlier trip round a loop found."""
        for value, fact in zip(values, facts, strict=True):
            self.refinements.refined.pop(value, None)
            if (type := _refined(value.type, fact.type)) != value.type:
                self.refinements.refined[value] = replace(value, type=type)
            self._facts[self._current(value)] = Fact(self._current(value), constant=fact.elements)

    def _function(self, name: str) -> list[Passed]:
        if name not in self._results:
            function = self._module.functions[name]
            enforce("call_depth", len(self._active) + 1, f"following the calls to @{name}")
            self._active.append(name)
            is_fixed = name in self._calls.fixed
            if len(blocks := function.regions[0].blocks) == 1:
                self._learn(blocks[0].arguments, self._calls.arguments[name])
                self._block(blocks[0], may_yield_refined=not is_fixed)
            else:
                self._leave(function, "it has several blocks")
            self._results[name] = [] if is_fixed else self._passed(blocks[0].yielded)
            self._active.pop()
        return self._results[name]

    def _block(self, block: Block, may_yield_refined: bool) -> None:
        for op in block.ops:
            for table in (self.refinements.operand_types, self.refinements.faults, self.refinements.obstacles):
                table.pop(op.id, None)
            self._learn(op.results, list(map(Passed, op.result_types)))
            view = view_of(op)
            if view is None or any(len(region.blocks) > 1 for region in op.regions):
                self._leave(op, "irlens cannot infer this op's types")
            elif view.terminator:
                if not may_yield_refined:
                    self._keep_operands(op)
            elif (callee := view.callee()) is not None:
                self._call(op, callee)
            else:
                self._op(view)

    def _keep_operands(self, op: Op) -> None:
        self.refinements.operand_types[op.id] = op.operand_types

    def _leave(self, op: Op, reason: str) -> None:
        """Let `op`, and all that is in it, keep their types."""
        self.refinements.obstacles[op.id] = reason
        for inner in op.walk():
            self._keep_operands(inner)
            callee = view.callee() if (view := view_of(inner)) else None
            if callee in self._module.functions:
                self._calls.fix(callee)

    def _call(self, op: Op, callee: str) -> None:
        function, calls = self._module.functions.get(callee), self._calls
        if function is None:
            self._leave(op, f"@{callee} has no body in this module")
            return
        parameters = function.entry_block.arguments
        fits = function.attributes.get("function_type") == FunctionType(op.operand_types, op.result_types)
        if callee in self._active or not fits:
            calls.fix(callee)
        if callee in calls.fixed:
            self._leave(op, f"@{callee} must keep its signature")
            return
        calls.note(callee, self._passed(op.operands))
        self._learn(op.results, self._function(callee))
        self.refinements.operand_types[op.id] = types_of(map(self._current, parameters))

    def _op(self, view: OpView) -> None:
        op = view.op
        is_lenient = op.dialect in _LENIENT_DIALECTS and not view.isolated
        try:
            self._regions(view, is_lenient)
            if not is_lenient and not self._stays_exact(view):
                self._keep_operands(op)
                self.refinements.obstacles[op.id] = "MLIR needs its types to match exactly, and not all can be refined"
                self._facts.update({result: self._facts.check_and_derive(result, op) for result in op.results})
                return
            with suppress(Unranked):
                self._infer(view)
            check_view(refined := self._refined_view(view))
            self._facts.update({result: self._facts.derive(result, refined) for result in refined.op.results})
        except Invalid as fault:
            self._learn(op.results, list(map(Passed, op.result_types)))
            self.refinements.faults[op.id] = fault
            self.refinements.obstacles[op.id] = f"the IR is not valid here: {fault}"

    def _refined_view(self, view: OpView) -> OpView:
        return self._facts.inform(type(view)(substitute(view.op, self.refinements.refined)))

    def _regions(self, view: OpView, is_lenient: bool) -> None:
        """Analyse the op's regions. A loop's arguments start as its operands, and lose what its body does not keep."""
        op = view.op
        operands = tuple(map(self._current, op.operands))
        bare = type(view)(op.replace(operands=operands, regions=tuple(Region() for _ in op.regions)))
        types = bare.region_inputs() if is_lenient and op.regions else None
        while True:
            for block in op.blocks:
                fits = types is not None and len(types) == len(block.arguments)
                self._learn(block.arguments, list(map(Passed, types if types and fits else block.argument_types)))
                self._block(block, may_yield_refined=is_lenient)
            if types is None:
                return
            before, types = types, list(map(least_specific, types, self._refined_view(view).region_inputs() or types))
            if list(before) == types:
                return

    def _infer(self, view: OpView) -> None:
        inferred = inferred_types(self._refined_view(view))
        if inferred is None:
            self.refinements.obstacles[view.op.id] = "it declares its result types, and its operands do not decide them"
        elif len(inferred) == len(view.op.results):
            self._learn(view.op.results, list(map(Passed, inferred)))

    def _stays_exact(self, view: OpView) -> bool:
        """Whether an op that needs exact types can take its refined operands, given results to match."""
        refined = self._refined_view(view)
        tensors = [type for type in refined.op.operand_types if isinstance(type, TensorType)]
        declared = view.op.result_types
        if view.control_flow or view.isolated or not declared:
            return False
        try:
            inferred = inferred_types(refined)
        except Unranked:
            return False
        except Invalid:
            if tensors and all(type.is_static for type in tensors):
                raise
            return False
        if not any(isinstance(type, TensorType) for type in declared):
            return True
        if inferred is None or (view.lanewise and len({type.dims for type in tensors} - {()}) > 1):
            return False
        return list(map(_refined, declared, inferred)) == list(inferred)


def _refined(declared: Type, found: Type) -> Type:
    """`declared` with the sizes that were `found`, unless it has an encoding, such as bounds on dynamic sizes."""
    if not isinstance(declared, TensorType) or not isinstance(found, TensorType) or declared.layout:
        return declared
    return most_specific(declared, found) if shapes_agree(declared.dims, found.dims) else declared
