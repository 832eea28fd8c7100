"""The custom syntax that nearly every TOSA op has: operands, attributes, and a functional type."""

from collections.abc import Mapping

from ...core.attributes import UNIT, Attribute
from ...core.schema import SCHEMAS, Field, fields_of
from ...syntax.attribute_text import name_text
from ...syntax.fields import Choice, Spelled
from ...syntax.format_elements import Signature
from ...syntax.forms import ALL_OPERANDS, Draft
from ...syntax.parser import Parser
from ...syntax.printer import Printer
from ...syntax.scanner import IDENTIFIER
from ..base import OpView


class RegularForm:
    """Writes `{axis = 1 : i32, nan_mode = IGNORE}`, and also reads LLVM 24's `axis(1) nan_mode<IGNORE>`."""

    def read(self, parser: Parser, draft: Draft) -> None:
        schema = SCHEMAS[draft.name]
        fields = fields_of(schema).by_key
        draft.operands[ALL_OPERANDS] = parser.operands()
        entries = []
        while parser.peek(IDENTIFIER):
            entries.append(_keyword(parser, fields))
        if parser.at("{"):
            entries += parser.enclosed("{", lambda: _entry(parser, fields))
        for name, value in entries:
            if name in draft.attributes:
                parser.fail(f"the attribute {name} is given twice")
            draft.attributes[name] = value
        parser.expect(":")
        Signature(schema).read(parser, draft)

    def write(self, printer: Printer, view: OpView) -> None:
        fields = fields_of(type(view)).by_key

        def entry(name: str, value: Attribute) -> str:
            codec = _codec(fields, name)
            if value is UNIT:
                return name_text(name)
            return (
                f"{name_text(name)} = {codec.decode(value) if isinstance(codec, Choice) else printer.attribute(value)}"
            )

        printer.values(view.op.operands)
        if view.op.attributes:
            printer.word("{" + ", ".join(entry(name, value) for name, value in view.op.attributes.items()) + "}")
        printer.literal(":")
        Signature(type(view)).write(printer, view)


def _codec(fields: Mapping[str, Field], name: str) -> Spelled[object]:
    kind = fields[name].kind if name in fields else None
    return kind if isinstance(kind, Spelled) else Spelled()


def _keyword(parser: Parser, fields: Mapping[str, Field]) -> tuple[str, Attribute]:
    name = parser.identifier()
    codec = _codec(fields, name)
    opener, closer = ("<", ">") if isinstance(codec, Choice) else ("(", ")")
    parser.expect(opener)
    value = codec.read(parser)
    parser.expect(closer)
    return name, value


def _entry(parser: Parser, fields: Mapping[str, Field]) -> tuple[str, Attribute]:
    name = parser.string() if parser.at('"') else parser.identifier()
    if not parser.accept("="):
        return name, UNIT
    codec = _codec(fields, name)
    return name, codec.read(parser) if isinstance(codec, Choice) and parser.peek(IDENTIFIER) else parser.attribute()


SYNTAX = RegularForm()
