"""What TOSA demands of an op beyond its element types: the limits of level 8K, and legal attributes and constants."""

from collections.abc import Container, Iterable

import numpy as np

from ...core.constraints import require
from ...core.ops import Op, Value
from ...core.types import FloatType, IntType, ShapedType
from ...dialects.base import OpView
from ...dialects.tosa.base import storage
from ...dialects.tosa.control_flow import If, While
from ...dialects.tosa.elementwise import Cast, Mul
from ...dialects.tosa.fourier import Transform
from ...dialects.tosa.indexing import Scatter
from ...dialects.tosa.layout import Concat, Pad, Slice, Tile, Transpose
from ...dialects.tosa.reductions import Reduction
from ...dialects.tosa.rescale import Rescale
from ...dialects.tosa.resize import Resize
from ...dialects.tosa.support import CONSTANT_OPERANDS, LEVEL_8K, ROUNDING_EXTENSIONS
from ...dialects.tosa.windowed import Windowed
from ...syntax.fields import Integers
from .element_types import Target

LARGEST_IMAGE = 16383
LARGEST_NUMERATOR = 2048
MOST_SHRINKING = 16


def check_tensors(op: Op) -> None:
    for value in (*op.operands, *op.results):
        if isinstance(value.type, ShapedType):
            require(value.type.is_static, "", f"{value.name} must have a static shape, but is {value.type}")
            _at_most(f"the rank of {value.name}", [value.rank], LEVEL_8K.rank)
            stored = storage(value.element)
            width = -(-stored.bits // 8) if isinstance(stored, IntType | FloatType) else 1
            _at_most(f"the bytes of {value.name}", [(value.type.size or 0) * width], LEVEL_8K.tensor_bytes)
    _at_most("the number of operands or results", [len(op.operands), len(op.results)], LEVEL_8K.list_length)


def check_constant_operands(view: OpView, target: Target, constants: Container[Value]) -> None:
    for name in () if "dynamic" in target.extensions else CONSTANT_OPERANDS.get(view.op_name, ()):
        require(
            getattr(view, name) in constants, "", f"{name} must be a constant, unless the extension dynamic is chosen"
        )


def check_parameters(view: OpView, target: Target) -> None:
    match view:
        case Windowed():
            _check_windows(view)
        case Transform():
            _at_most("the height or width", [size or 0 for size in view.input_real.shape[1:]], LEVEL_8K.kernel)
        case Resize():
            _check_resize(view)
        case Rescale():
            _check_rescale(view, target)
        case Mul():
            (shift,) = view.known_ints(view.shift) or (0,)
            most = 63 if storage(view.input1.element) == IntType(32) else 0
            require(0 <= shift <= most, "", f"for {view.input1.element} the shift can be at most {most}, not {shift}")
        case Cast():
            require(not view.reads_unsigned or target.version != "1.0", "", 'input_unsigned needs version="1.1"')
        case Scatter():
            if (indices := view.known(view.indices)) is not None:
                require(np.diff(np.sort(indices.array)).all(), "", "an index repeats within a batch")
        case Reduction() | Concat() | Pad() | Slice() | Tile() | Transpose():
            require(view.op.operands[0].rank > 0, "", "its input needs at least one axis")
        case If() | While():
            captured = view.op.replace(operands=()).inputs()
            names = ", ".join(value.name for value in captured)
            require(not captured, "", f"its regions use {names} from outside; pass that as an operand")


def _at_most(what: str, amounts: Iterable[int], limit: int) -> None:
    largest = max(amounts)
    require(largest <= limit, "", f"{what} is {largest}, but level 8K allows at most {limit}")


def _check_windows(view: Windowed) -> None:
    attributes = view.op.attributes
    for window in filter(None, view.windows()):
        _at_most("the kernel, with its dilation,", [window.size * window.dilation], LEVEL_8K.kernel)
        _at_most("the stride", [window.stride, window.input_dilation], LEVEL_8K.stride)
    _at_most("the padding", Integers().decode(attributes.get("pad") or attributes["out_pad"]), LEVEL_8K.kernel)


def _check_resize(view: Resize) -> None:
    largest = max(size or 0 for value in (view.input, view.result) for size in value.shape[1:3])
    require(largest <= LARGEST_IMAGE, "", f"an image is at most {LARGEST_IMAGE} high and wide, not {largest}")
    for sampling in view.known_samplings() or ():
        unit, reach = sampling.numerator, MOST_SHRINKING * sampling.numerator
        _at_most("the scale", [unit // sampling.denominator], LEVEL_8K.scale)
        require(unit <= LARGEST_NUMERATOR, "", f"a scale's numerator is at most {LARGEST_NUMERATOR}, not {unit}")
        require(sampling.denominator < reach, "", f"it must shrink by less than {MOST_SHRINKING} times")
        require(-unit <= sampling.offset < reach, "", f"the offset {sampling.offset} must be {-unit} to {reach - 1}")
        require(-reach <= sampling.border < unit, "", f"the border {sampling.border} must be {-reach} to {unit - 1}")


def _check_rescale(view: Rescale, target: Target) -> None:
    mode, source, result = view.rounding_mode, view.source, view.target
    if extension := ROUNDING_EXTENSIONS.get(mode):
        require(extension in target.extensions, "", f"{mode} needs the extension {extension}; SINGLE_ROUND needs none")
    require(view.scale32 or mode != "DOUBLE_ROUND", "", "DOUBLE_ROUND needs scale32")
    require(not view.scale32 or source.bits < 48, "", "i48 takes a 16-bit multiplier, so scale32 must be false")
    require(not (source.is_unsigned and result.is_unsigned), "", "only one of its input and output can be unsigned")
    if source.is_unsigned or result.is_unsigned:
        require(max(source.bits, result.bits) <= 16, "", "with an unsigned side, both must have 8 or 16 bits")
