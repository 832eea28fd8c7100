"""What jax lowers or exports."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.attributes import Dictionary, Elements
from ..core.editing import map_blocks, with_ops
from ..core.module import Module
from ..core.ops import Block, Op, Region, Value
from ..core.paths import called_function
from ..core.source import Source
from ..core.types import FunctionType, TensorType, i32, i64, tensor
from ..support.errors import Error
from ..support.foreign_arrays import on_host
from .registry import front_end
from .text import read_source


@front_end("a jax Lowered", lambda source: hasattr(source, "compiler_ir"))
def read_lowered(lowered: Any) -> Module:
    module = read_source(Source(lowered.as_text(debug_info=True), "<jax>"))
    return _with_constants(module, getattr(getattr(lowered, "_lowering", None), "const_args", ()))


@front_end("a jax Exported", lambda source: hasattr(source, "mlir_module"))
def read_exported(exported: Any) -> Module:
    return read_source(Source(exported.mlir_module(), "<jax>"))


def dimension_variables(body: Block) -> range:
    """jax passes the sizes of a function's dynamic dimensions as its first arguments."""
    types = body.argument_types
    is_dynamic = any(isinstance(type, TensorType) and not type.is_static for type in types)
    if not is_dynamic or not any(op.dialect == "stablehlo" or called_function(op) for op in body.ops):
        return range(0)
    return range(next(place for place, type in enumerate(types) if type not in (tensor((), i32), tensor((), i64))))


def _with_constants(module: Module, arrays: Sequence[Any]) -> Module:
    """The module with the arrays that its function closes over put back in. Newer versions of jax pass them as
    arguments of @main that are marked `jax.const`."""
    main = module.functions.get("main")
    attributes = main.attributes.get("arg_attrs") if main else None
    if main is None or not isinstance(attributes, tuple):
        return module
    block = main.regions[0].block
    by_argument = dict(zip(block.arguments, attributes, strict=True))
    hidden = [value for value, each in by_argument.items() if isinstance(each, Dictionary) and "jax.const" in each]
    if not hidden:
        return module
    constants = _constants(hidden, [np.asarray(on_host(array)) for array in arrays])
    for value in hidden:
        del by_argument[value]
    block = replace(block, arguments=tuple(by_argument), ops=(*constants, *block.ops))
    signature = FunctionType(block.argument_types, tuple(value.type for value in block.yielded))
    changed = main.attributes.updated(function_type=signature, arg_attrs=tuple(by_argument.values()) or None)
    whole = main.replace(regions=(Region((block,)),), attributes=changed)

    def with_main(outer: Block) -> Block:
        return with_ops(outer, tuple(whole if op is main else op for op in outer.ops))

    return module.with_op(map_blocks(module.op, with_main))


def _constants(values: Sequence[Value], arrays: Sequence[np.ndarray]) -> list[Op]:
    if [value.shape for value in values] != [array.shape for array in arrays]:
        raise Error("irlens cannot find the constants of this jax function; load `jax.export.export(f)(...)` instead")
    return [
        Op("stablehlo.constant", (), (value,), Dictionary({"value": Elements.of(array, value.tensor)}))
        for value, array in zip(values, arrays, strict=True)
    ]
