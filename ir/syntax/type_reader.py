"""Reads types."""

import math
import re
from collections.abc import Callable

from ..core.attributes import Attribute
from ..core.source import Source
from ..core.types import (
    FLOAT_TYPES,
    ComplexType,
    Extent,
    FloatType,
    FunctionType,
    IntType,
    MemRefType,
    OpaqueType,
    QuantType,
    ShapedType,
    TensorType,
    TupleType,
    Type,
    VectorType,
    index,
)
from .attribute_text import attribute_text
from .scanner import IDENTIFIER, SKIPPED_STRING, Scanner

_PLAIN_TYPE = re.compile(r"tensor<[\w?*]*>|[a-z]{1,5}[0-9]\w*")
_INTEGER_TYPE = re.compile(r"(i|si|ui)([0-9]{1,8})")
_STORAGE_TYPE = re.compile(r"(i|si|ui|u)([0-9]{1,2})\b")
_DIMENSION = re.compile(r"(\?|[0-9]{1,19})\s*x")
_UNRANKED = re.compile(r"\*\s*x")
_EXTENT = re.compile(r"(?:([0-9]{1,19})|\[\s*([0-9]{1,19})\s*\])\s*x")
_SCALE = re.compile(r"[-+]?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?")
_PLAIN_QUANTIZED = re.compile(r"<\s*[siu]+[0-9]+\s*(?:<[^<>]*>)?\s*:\s*\w+\s*(?:,|:\s*[0-9])")
ALIAS_USE = re.compile(rf"{SKIPPED_STRING}|(?<![\w%])[#!][\w$]++(?![.<])")
BEFORE_ATTRIBUTE = tuple("=[,<(")
_STRING_OR_COMMENT = re.compile(rf"({SKIPPED_STRING})|(?<![ \t])[ \t]*+//.*")
_ALIAS_USE_OR_PARENTHESIS = re.compile(rf"{ALIAS_USE.pattern}|\bloc\(|[()]")
_PRINTED_LOCATION = re.compile(r"#loc[0-9]*")
_SHAPED: dict[str, type[ShapedType]] = {"tensor": TensorType, "memref": MemRefType, "vector": VectorType}
_WITHOUT_PARAMETERS: dict[str, Type] = {"index": index, **FLOAT_TYPES} | {
    name: OpaqueType(name) for name in ("none", "f80", "f128")
}
STARTS_TYPE = re.compile(rf"[!(]|(?:[su]?i[0-9]+|{'|'.join([*_SHAPED, *_WITHOUT_PARAMETERS])}|complex|tuple)(?![\w.])")

# For the dialect types that are more than text, by name: what reads the brackets. If it gives None, they stay text.
DIALECT_TYPES: dict[str, Callable[["TypeReader", str], Type | None]] = {}


class TypeReader(Scanner):
    """A scanner that reads types."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.aliases: dict[str, Attribute] = {}
        self.location_aliases: dict[str, int] = {}  # where each is defined
        self._plain_types: dict[str, Type] = {}

    def type(self) -> Type:
        if not (plain := self.peek(_PLAIN_TYPE)):
            with self.nested():
                return self._any_type()
        if (known := self._plain_types.get(plain[0])) is None:
            known = self._plain_types[plain[0]] = self._any_type()
        self.advance_to(plain.end())
        return known

    def types(self) -> list[Type]:
        """One or more types, with commas between."""
        return self.separated(self.type)

    def result_types(self) -> list[Type]:
        """What follows an arrow: one type, or a list in parentheses."""
        return self.enclosed("(", self.type) if self.at("(") else [self.type()]

    def function_type(self) -> FunctionType:
        inputs = self.enclosed("(", self.type)
        self.expect("->")
        return FunctionType(tuple(inputs), tuple(self.result_types()))

    def tensor_parameters(self) -> ShapedType:
        """Brackets that hold what a tensor type's do."""
        return self._shaped("tensor")

    def expand_aliases(self, text: str) -> str:
        """The text with the file's aliases spelled out, so that it can be kept without them."""
        in_location = [False]  # outside all parentheses, and in each that is open

        def expanded(found: re.Match[str]) -> str:
            if found[0] in ("(", "loc("):
                in_location.append(found[0] == "loc(" or in_location[-1])
            elif found[0] == ")" and in_location[1:]:
                in_location.pop()
            return self._expansion(found, in_location[-1])

        return _ALIAS_USE_OR_PARENTHESIS.sub(expanded, text) if "#" in text or "!" in text else text

    def _expansion(self, use: re.Match[str], in_location: bool) -> str:
        is_undefined_location = use[0] not in self.aliases and _PRINTED_LOCATION.fullmatch(use[0])
        if use[0] in self.location_aliases or is_undefined_location:  # a printed file numbers its locations afresh
            is_attribute = not in_location and use.string[: use.start()].rstrip().endswith(BEFORE_ATTRIBUTE)
            return "loc(unknown)" if is_attribute else "unknown"
        return attribute_text(self.aliases[use[0]]) if use[0] in self.aliases else use[0]

    def _any_type(self) -> Type:
        start = self.position
        if self.at("("):
            return self.function_type()
        if self.accept("!"):
            return self._dialect_type(start)
        word = self.token(IDENTIFIER, "a type")
        if word in _WITHOUT_PARAMETERS:
            return _WITHOUT_PARAMETERS[word]
        if integer := _INTEGER_TYPE.fullmatch(word):
            return IntType(int(integer[2]), integer[1])  # type: ignore[arg-type]
        if word == "vector":
            return self._vector()
        if word in _SHAPED:
            return self._shaped(word)
        if word == "tuple":
            return TupleType(tuple(self.enclosed("<", self.type)))
        if word == "complex" and len(parts := self.enclosed("<", self.type)) == 1:
            return ComplexType(parts[0])
        self.fail(f"expected a type, but found {word[:40]!r}", start)

    def _shaped(self, keyword: str) -> ShapedType:
        opening = self.position
        self.expect("<")
        ranked = not self.match(_UNRANKED)
        dims = []
        while ranked and (found := self.match(_DIMENSION)):
            dims.append(None if found[1] == "?" else int(found[1]))
        element, layout = self.type(), ""
        if self.accept(","):
            layout_start, self.position = self.position, opening
            written = self.balanced()[layout_start - opening - 1 :]
            layout = self.expand_aliases(_STRING_OR_COMMENT.sub(r"\1", written).strip())
        else:
            self.expect(">")
        return _SHAPED[keyword](tuple(dims) if ranked else None, element, layout)

    def _vector(self) -> VectorType:
        self.expect("<")
        start, extents = self.position, []
        while found := self.match(_EXTENT):
            extents.append(Extent(int(found[1] or found[2]), is_scalable=found[1] is None))
        if self.at("?") or self.at("*") or not all(extent.size for extent in extents):
            self.fail("a vector's sizes must be positive numbers", start)
        element = self.type()
        self.expect(">")
        return VectorType.of(extents, element)

    def _dialect_type(self, start: int) -> Type:
        name = "!" + self.identifier()
        has_body = self.text.startswith("<", self.token_end)
        if name == "!quant.uniform" and self.peek(_PLAIN_QUANTIZED):
            return self._quantized()
        if has_body:
            opening = self.position
            if name in DIALECT_TYPES and (known := DIALECT_TYPES[name](self, name)):
                return known
            self.position = opening
            return OpaqueType(f"{name}<{self.expand_aliases(self.balanced())}>")
        if "." in name:
            return OpaqueType(name)
        if not isinstance(aliased := self.aliases.get(name), Type):
            self.fail(f"the type alias {name} is not defined", start)
        return aliased

    def _quantized(self) -> QuantType:
        start = self.position
        self.expect("<")
        found = self.match(_STORAGE_TYPE) or self.expected("a storage type such as i8")
        storage = IntType(int(found[2]), "ui" if "u" in found[1] else "i")
        if not 1 <= storage.bits <= 32:
            self.fail("a quantized type's storage has 1 to 32 bits", start)
        low, high = storage.min, storage.max
        if self.accept("<"):
            low = self.integer()
            self.expect(":")
            high = self.integer()
            self.expect(">")
        self.expect(":")
        expressed = self.type()
        axis = self.integer() if self.accept(":") else None
        self.expect(",")
        pairs = [self._scale_and_zero_point()] if axis is None else self.enclosed("{", self._scale_and_zero_point)
        self.expect(">")
        if not isinstance(expressed, FloatType) or not pairs or not storage.min <= low < high <= storage.max:
            self.fail("a quantized type needs a float type, a scale, and a range within its storage type", start)
        scales, zero_points = zip(*pairs, strict=True)
        return QuantType(storage, expressed, scales, zero_points, axis, low, high)

    def _scale_and_zero_point(self) -> tuple[float, int]:
        start, scale = self.position, float(self.token(_SCALE, "a scale"))
        if math.isinf(scale):
            self.fail("a scale must be finite", start)
        return scale, self.integer() if self.accept(":") else 0
