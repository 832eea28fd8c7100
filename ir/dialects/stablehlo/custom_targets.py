"""What custom calls do: the targets that jax and StableHLO's tests use, and the user's own."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ...core.attributes import Attribute, DenseArray, Dictionary, Elements, FloatAttr, IntAttr
from ...core.constraints import require
from ...core.ops import Op, Value
from ...core.types import FloatType
from ...errors import Error, RunError
from ...kernels import expectations, functions, ordering
from ...kernels.functions import Function
from ...numerics import Array
from ..families import FLOATS
from ..machine import Machine
from .base import require_length

Target = Callable[[Machine, Op, list[Array]], list[Array]]
UserFunction = TypeVar("UserFunction", bound=Callable[..., Any])
_USERS: dict[str, Target] = {}


def custom_call(target: str) -> Callable[[UserFunction], UserFunction]:
    """Decorates a NumPy function, to run in place of `stablehlo.custom_call @target`.

    It gets an array for each operand, and gives an array for each result. A keyword-only parameter gets the entry of
    that name in the call's `backend_config`, or else the call's attribute of that name.
    """
    if not isinstance(target, str):
        raise Error('custom_call takes the name of the target, as in @irlens.custom_call("my_kernel")')

    def register(function: UserFunction) -> UserFunction:
        _USERS[target] = lambda machine, op, inputs: _call_user(target, function, machine, op, inputs)
        return function

    return register


def find_target(name: str) -> Target:
    if found := _USERS.get(name) or _BUILT_IN.get(name):
        return found
    raise RunError(
        f'irlens does not know what @{name} does; give it a NumPy function with @irlens.custom_call("{name}")'
    )


def _call_user(name: str, function: Callable[..., Any], machine: Machine, op: Op, inputs: list[Array]) -> list[Array]:
    arrays = [_for_user(machine, x, value) for x, value in zip(inputs, op.operands, strict=True)]
    try:
        returned = function(*arrays, **_keywords_for(function, op))
    except Exception as error:
        raise RunError(f"the function for @{name} raised {type(error).__name__}: {error}") from error
    outputs = [] if returned is None else list(returned) if isinstance(returned, tuple) else [returned]
    if len(outputs) != len(op.results):
        raise RunError(f"the function for @{name} must give {len(op.results)} arrays, but gave {len(outputs)}")
    return [_from_user(machine, np.array(x), value) for x, value in zip(outputs, op.results, strict=True)]


def _for_user(machine: Machine, x: Array, operand: Value) -> np.ndarray:
    """A copy in the declared dtype; in a run at another precision, floats stay as wide as they are."""
    is_overridden = machine.override is not None and x.dtype.kind in "fc"
    return np.array(machine.backend.download(x) if is_overridden else machine.to_host(x, operand.tensor.element))


def _from_user(machine: Machine, x: np.ndarray, result: Value) -> Array:
    element = result.tensor.element
    wide = np.float64 if isinstance(element, FloatType) else np.complex128 if element.dtype.kind == "c" else np.int64
    if not np.can_cast(x.dtype, wide, "same_kind") and x.dtype != element.dtype:
        raise RunError(f"{result.name} is declared as {result.type}, but the function gave {x.dtype}")
    return machine.backend.upload(x.astype(wide))


def _settings(op: Op) -> dict[str, Attribute]:
    configs = (op.attributes.get(key) for key in ("mhlo.attributes", "mhlo.backend_config", "backend_config"))
    return {
        **op.attributes,
        **{k: v for config in configs if isinstance(config, Dictionary) for k, v in config.items()},
    }


def _keywords_for(function: Callable[..., Any], op: Op) -> dict[str, Any]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some compiled functions have no signature
        return {}
    settings = _settings(op)
    wanted = (each.name for each in parameters if each.kind is each.KEYWORD_ONLY)
    return {name: _plain(settings[name]) for name in wanted if name in settings}


def _plain(attribute: Any) -> Any:
    match attribute:
        case IntAttr() | FloatAttr():
            return attribute.value
        case DenseArray(items) | (tuple() as items):
            return tuple(map(_plain, items))
        case Elements():
            return attribute.array
        case Mapping():
            return {name: _plain(member) for name, member in attribute.items()}
    return attribute


def _identity(machine: Machine, op: Op, inputs: list[Array]) -> list[Array]:
    return inputs


def _elementwise(function: Function) -> Target:
    def apply(machine: Machine, op: Op, inputs: list[Array]) -> list[Array]:
        require_length(inputs, function.arity, "", "its list of operands")
        FLOATS.require(op.operands[0])
        return [function(machine, op.operands[0].element, *inputs)]

    return apply


def _expectation(expect: Callable[..., None]) -> Target:
    def apply(machine: Machine, op: Op, inputs: list[Array]) -> list[Array]:
        require_length(inputs, 2, "", "its list of operands")
        element = op.operands[0].tensor.element
        require(op.operands[1].element == element, "", "its operands must have the same element type")
        expect(machine, *inputs, element)
        return []

    return apply


def _shape_assertion(machine: Machine, op: Op, inputs: list[Array]) -> list[Array]:
    require(inputs and all(getattr(x, "shape", None) == () for x in inputs), "", "it takes a condition and some sizes")
    if not bool(inputs[0]):
        sizes = {str(place): str(machine.ints(x)[0]) for place, x in enumerate(inputs[1:])}
        message = str(op.attributes.get("error_message", "a shape assertion failed"))
        raise RunError(re.sub(r"\{(\d+)\}", lambda found: sizes.get(found[1], found[0]), message))
    return []


def _top_k(machine: Machine, op: Op, inputs: list[Array]) -> list[Array]:
    """`k` is a setting, or for a dynamic call the last operand."""
    require(len(inputs) in (1, 2) and op.operands[0].rank > 0, "", "it takes a tensor with at least one axis")
    x, settings = inputs[0], _settings(op)
    k = machine.ints(inputs[1])[0] if len(inputs) == 2 and inputs[1].size == 1 else _plain(settings.get("k"))
    require(isinstance(k, int) and 0 <= k <= x.shape[-1], "", f"k must lie between 0 and {x.shape[-1]}, but is {k}")
    require(settings.get("largest", True), "", "irlens only runs it with largest = true")
    return list(ordering.top_k(machine, x, k, op.operands[0].element))


_PLACEMENT_HINTS = ("Sharding", "LayoutConstraint", "annotate_device_placement", "xla.sdy.FuncResultSharding")
_BUILT_IN: dict[str, Target] = {
    **dict.fromkeys(_PLACEMENT_HINTS, _identity),
    **{
        f"mhlo.{name}": _elementwise(getattr(functions, name))
        for name in ("erf", "tan", "sinh", "cosh", "asin", "acos", "asinh", "acosh", "atanh")
    },
    "mhlo.topk": _top_k,
    "stablehlo.dynamic_top_k": _top_k,
    "shape_assertion": _shape_assertion,
    "check.eq": _expectation(expectations.expect_equal),
    "check.expect_eq": _expectation(expectations.expect_equal),
    "check.expect_almost_eq": _expectation(partial(expectations.expect_within, tolerance=1e-3)),
    "check.expect_close": _expectation(partial(expectations.expect_ulps, most=3)),
}
