"""What TOSA allows, as data: the element types of each op in the two profiles, the extensions, and level 8K."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

VERSIONS = ("1.0", "1.1")
EXTENSIONS = (
    "int16",
    "int4",
    "bf16",
    "fp8e4m3",
    "fp8e5m2",
    "fft",
    "variable",
    "controlflow",
    "doubleround",
    "inexactround",
    "dynamic",
    "shape",
)
# Wherever one of these types appears, it needs its extension.
TYPE_EXTENSIONS = {"i4": "int4", "i48": "int16", "bf16": "bf16", "f8E4M3FN": "fp8e4m3", "f8E5M2": "fp8e5m2"}
ROUNDING_EXTENSIONS = {"DOUBLE_ROUND": "doubleround", "INEXACT_ROUND": "inexactround"}


@dataclass(frozen=True)
class Level:
    rank: int
    kernel: int
    stride: int
    scale: int
    tensor_bytes: int
    nesting: int
    list_length: int


LEVEL_8K = Level(rank=6, kernel=8192, stride=8192, scale=256, tensor_bytes=2**31 - 1, nesting=6, list_length=64)


@dataclass(frozen=True)
class Signature:
    """A legal choice of element types, one for each of an op's roles."""

    types: tuple[str, ...]
    extensions: frozenset[str]
    version: str


@dataclass(frozen=True)
class Support:
    """`roles` names each type by an operand's or attribute's field; "input" is the first operand."""

    roles: tuple[str, ...]
    signatures: tuple[Signature, ...]


INTEGERS = ("i8", "i16", "i32")
FLOATS = ("f16", "bf16", "f32")
FP8 = ("f8E4M3FN", "f8E5M2")
MOVABLE = ("i1", *INTEGERS, *FLOATS, *FP8)
SUPPORT: dict[str, Support] = {}


def _allow(ops: str, roles: str, *rows: str) -> None:
    """A row lists types in the order of `roles`, then `+extension` if they need one more, or `@version`."""

    def signature(row: str) -> Signature:
        row, _, version = row.partition("@")
        listed, *extensions = row.split("+")
        types = tuple(listed.split())
        implied = (TYPE_EXTENSIONS[type] for type in types if type in TYPE_EXTENSIONS)
        return Signature(types, frozenset([*map(str.strip, extensions), *implied]), version or "1.0")

    for op in ops.split():
        SUPPORT[f"tosa.{op}"] = Support(tuple(roles.split()), tuple(map(signature, rows)))


def _each(row: str, *choices: Iterable[str]) -> list[str]:
    """A row for every combination of `choices`, which fill `{0}`, `{1}` and so on."""
    return [row.format(*chosen) for chosen in product(*choices)]


_allow(
    "conv2d conv3d depthwise_conv2d transpose_conv2d",
    "input weight acc_type result bias",
    "i8 i8 i32 i32 i32",
    "i8 i4 i32 i32 i32",
    "i16 i8 i48 i48 i48",
    "f16 f16 f16 f16 f16",
    *_each("{0} {0} f32 {0} {0}", FLOATS),
    *_each("{0} {0} f16 f16 f16", FP8),
    *_each("{0} {0} f32 {1} {1} @1.1", FP8, ("f16", "f32")),
)
_allow(
    "matmul",
    "input b result",
    "i8 i8 i32",
    "i16 i16 i48",
    "f16 f16 f16",
    *_each("{0} {0} f32", FLOATS),
    *_each("{0} {0} f16", FP8),
    *_each("{0} {1} {2} @1.1", FP8, FP8, ("f16", "f32")),
)
_allow(
    "avg_pool2d",
    "input acc_type result",
    "i8 i32 i8",
    "i16 i32 i16 +int16",
    "f16 f16 f16",
    *_each("{0} f32 {0}", FLOATS),
    *_each("{0} f16 {0}", FP8),
)
_allow("max_pool2d", "input", "i8", "i16 +int16", *FLOATS, *FP8)
_allow("argmax", "input result", "i16 i32 +int16", *_each("{0} i32", ("i8", *FLOATS, *FP8)))
_allow("fft2d rfft2d", "input", "f32 +fft")

_allow("clamp", "input", "i8", "i16 +int16", *FLOATS)
_allow("erf sigmoid tanh ceil floor exp log reciprocal rsqrt sin cos pow reduce_product", "input", *FLOATS)
_allow("add sub abs maximum minimum equal greater greater_equal reduce_sum", "input", "i32", *FLOATS)
_allow("negate reduce_max reduce_min", "input", *INTEGERS, *FLOATS)
_allow("bitwise_and bitwise_or bitwise_xor bitwise_not", "input", *INTEGERS)
_allow("logical_left_shift logical_right_shift arithmetic_right_shift", "input", *INTEGERS)
_allow("logical_and logical_or logical_xor logical_not reduce_all reduce_any", "input", "i1")
_allow("intdiv clz", "input", "i32")
_allow("mul", "input result", *_each("{0} i32", INTEGERS), *_each("{0} {0}", FLOATS))
_allow("table", "input table result", "i8 i8 i8", "i16 i16 i32 +int16")
_allow("select", "result", "i1", *INTEGERS, *FLOATS)

_allow("pad reshape reverse slice tile transpose", "input", *MOVABLE)
_allow("concat", "input", "i1", "i8", "i16 +int16", "i32", *FLOATS, *FP8)
_allow("gather scatter", "input indices", *_each("{0} i32", (*INTEGERS, *FLOATS, *FP8)))
_allow("const", "result", *MOVABLE, "i4", "i48")
_allow("identity", "input result", *_each("{0} {0}", (*MOVABLE, "i4", "i48")))
_allow(
    "resize",
    "input mode result",
    "i8 BILINEAR i32",
    "i8 NEAREST_NEIGHBOR i8",
    "i16 BILINEAR i48",
    "i16 NEAREST_NEIGHBOR i16 +int16",
    *_each("{0} {1} {0}", FLOATS, ("BILINEAR", "NEAREST_NEIGHBOR")),
)

_CAST_GROUPS = (
    (("i1",), INTEGERS),
    (("i8",), ("i16", "i32")),
    (("i16",), ("i32",)),
    (INTEGERS, FLOATS),
    (("f16", "bf16"), ("f32",)),
    (FP8, FLOATS),
)
_allow(
    "cast",
    "input result",
    *(row for pair in _CAST_GROUPS for way in ("{0} {1}", "{1} {0}") for row in _each(way, *pair)),
)
_allow("rescale", "input result", *_each("{0} {1}", (*INTEGERS, "i48"), INTEGERS))

_allow("variable", "type", *_each("{0} +variable", ("i8", "f16", "f32")))
_allow("variable_read", "result", *_each("{0} +variable", ("i8", "f16", "f32")))
_allow("variable_write", "input", *_each("{0} +variable", ("i8", "f16", "f32")))
_allow("cond_if while_loop", "", "+controlflow")
_allow("const_shape yield custom", "", "")
_allow("dim", "input", *_each("{0} +shape @1.1", MOVABLE))
_allow("add_shape sub_shape mul_shape div_floor_shape div_ceil_shape mod_shape", "", "+shape @1.1")
_allow("max_shape min_shape exp2_shape log2_floor_shape log2_ceil_shape concat_shape slice_shape", "", "+shape @1.1")

# Operands that must be constants, unless the extension "dynamic" is chosen.
CONSTANT_OPERANDS = {
    "tosa.conv2d": ("input_zp", "weight_zp"),
    "tosa.conv3d": ("input_zp", "weight_zp"),
    "tosa.depthwise_conv2d": ("input_zp", "weight_zp"),
    "tosa.transpose_conv2d": ("input_zp", "weight_zp"),
    "tosa.avg_pool2d": ("input_zp", "output_zp"),
    "tosa.matmul": ("a_zp", "b_zp"),
    "tosa.negate": ("input1_zp", "output_zp"),
    "tosa.mul": ("shift",),
    "tosa.table": ("table",),
    "tosa.pad": ("pad_const",),
    "tosa.rescale": ("multiplier", "shift", "input_zp", "output_zp"),
}
