"""`infer-shapes`: refines unranked and dynamic types through a module, by asking each op's `infer`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.diagnostics import Diagnostic
from ...core.module import Module
from ...core.shapes import most_specific, shape_text, shapes_agree
from ...core.types import Shape, TensorType, Type
from ...support.errors import Error, unknown_name
from ...verifier.stages import Stage, faults
from ..driver import apply_rules
from ..registry import PASSES, PassResult
from .analysis import analyze_shapes
from .edits import Edits

_SHAPE = re.compile(r"(?:\?|[0-9]{1,18})(?:x(?:\?|[0-9]{1,18}))*")
_OPTIONS = ("inputs", "entry")


@dataclass(frozen=True)
class InferShapes:
    """The pass `infer-shapes`. `inputs` has a shape for each argument of the function `entry`, or None to leave it."""

    inputs: Sequence[Shape | None] | None = None
    entry: str | None = None
    name = "infer-shapes"
    stages = Stage.INPUTS, Stage.RESULTS
    summary = "Refines unranked and dynamic types, from the module's own or from those given as `inputs=4x8,?x8`."

    def with_options(self, options: Mapping[str, str]) -> "InferShapes":
        for option in options.keys() - set(_OPTIONS):
            raise unknown_name(f"option of {self.name} named", option, _OPTIONS)
        inputs = tuple(map(_shape_from, options["inputs"].split(","))) if "inputs" in options else self.inputs
        return InferShapes(inputs, options.get("entry", self.entry))

    def run(self, module: Module) -> PassResult:
        refinements = analyze_shapes(module, self._given_types(module))
        edits = Edits(refinements)
        # Arguments go first, so that stepping through the rewrites follows the flow of the shapes.
        started, first, _ = apply_rules(module, edits.rules_for_arguments())
        refined, rest, declined = apply_rules(started, edits.rules_for_ops())
        later = [replace(rewrite, sweep=rewrite.sweep + len(first)) for rewrite in rest]
        own = refinements.faults.keys() - _with_faulty_regions(module) if refinements.faults else set()
        found = ((op, refinements.faults[op.id]) for op in refined.walk() if op.id in own)
        diagnostics = [Diagnostic(refined, op, str(fault), fault.label) for op, fault in found]
        return PassResult(refined, [*first, *later], declined, diagnostics)

    def _given_types(self, module: Module) -> dict[str, list[Type]]:
        if self.inputs is None:
            return {}
        entry = module.entry_name(self.entry)
        types = module.functions[entry].entry_block.argument_types
        if len(types) != len(self.inputs):
            raise Error(f"@{entry} takes {len(types)} arguments, but inputs= gives {len(self.inputs)} shapes")
        return {entry: list(map(_with_shape, types, self.inputs))}


def _with_faulty_regions(module: Module) -> set[int]:
    """The ids of ops whose fault is no matter of shapes that the pass has found, and so is for `verify-regions`."""
    return {fault.diagnostic.op.id for fault in faults(module) if fault.stage is Stage.REGIONS}


def _shape_from(text: str) -> Shape | None:
    if text in ("*", "scalar"):
        return None if text == "*" else ()
    if not _SHAPE.fullmatch(text):
        raise Error(f"cannot read the shape {text!r}; write inputs=4x8,?x3,scalar, with * for one to leave as it is")
    return tuple(None if size == "?" else int(size) for size in text.split("x"))


def _with_shape(type: Type, shape: Shape | None) -> Type:
    if shape is None:
        return type
    if not shapes_agree(type.dims if isinstance(type, TensorType) else (), shape):
        raise Error(f"an argument of type {type} cannot have the shape {shape_text(shape)}")
    return most_specific(type, TensorType(shape, type))


PASSES[InferShapes.name] = InferShapes()
