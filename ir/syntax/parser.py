"""Reads ops, blocks and regions. It never verifies: invalid IR must load, to be drawn with its diagnostics."""

import re
from collections.abc import Sequence
from typing import Any

from ..core.attributes import NO_ATTRIBUTES, Dictionary, OpaqueAttr
from ..core.constraints import Invalid
from ..core.module import Module
from ..core.ops import Block, Op, Region, Value
from ..core.schema import SCHEMAS, flatten_operands
from ..core.source import Source
from ..core.types import Type
from ..errors import ParseError
from .forms import ALL_OPERANDS, FORMS, Argument, Draft
from .line_cache import VALUE_USE, Line, Template
from .location_reader import LocationReader
from .scanner import IDENTIFIER
from .scope import Scope
from .unknown import read_unknown_op

_VALUE_NAME = re.compile(r"%[\w$.]+(?:-[\w$.]+)*")
_BLOCK_LABEL = re.compile(r"\^[\w$.-]+")
_ALIAS_DEFINITION = re.compile(r"([#!][\w$]+)\s*=")
_ANOTHER_VALUE = re.compile(r",\s*%")
_RESULT_LIST = re.compile(r"%[\w$.-]+(?::[0-9]+)?(?:\s*,\s*%[\w$.-]+(?::[0-9]+)?)*\s*=")
MOST_RESULTS = 1 << 16


def parse_source(source: Source) -> Module:
    return Module(Parser(source).module(), source)


class Parser(LocationReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.scope = Scope(self)
        self._templates: dict[str, Template] = {}
        self._enclosing: list[str] = []

    def module(self) -> Op:
        ops = []
        while not self.at_end:
            if alias := self.match(_ALIAS_DEFINITION):
                self.aliases[alias[1]] = self.attribute() if not self.at("loc(") else self._skipped_location()
            elif self.accept("{-#"):
                end = self.text.find("#-}", self.position)
                self.advance_to(end + 3 if end >= 0 else self.fail("the resource section is never closed with '#-}'"))
            else:
                ops.append(self.op())
        self.scope.finish()
        if len(ops) == 1 and ops[0].name == "builtin.module":
            return ops[0]
        return Op("builtin.module", regions=(Region.of((), ops),))

    def _skipped_location(self) -> OpaqueAttr:
        """Locations were read in advance; text that we keep verbatim may still name their aliases."""
        self.expect("loc")
        self.balanced()
        return OpaqueAttr("loc(unknown)")

    def op(self) -> Op:
        start, line = self.position, Line.at(self.text, self.position)
        if line is None:
            return self._op_in_full()
        values = [self.scope.values.get(name) for name in line.value_names]
        template = self._templates.get(line.key)
        if template is None or None in values:
            op = self._op_in_full()
            if template is None and (template := line.template(op, values)):
                self._templates[line.key] = template
            return op
        operands: tuple[Value, ...] = tuple([values[place] for place in template.places])  # type: ignore[misc]
        if tuple([operand.type for operand in operands]) != template.operand_types:
            return self._op_in_full()
        model = template.op
        result = self.scope.define(line.result_name, model.results[0].type, start)
        location = self.aliased_location(line.location_alias) if line.location_alias else None
        self.token_end, self.position = line.end, line.next_start
        span = (start, line.end)
        return Op(
            model.name, operands, (result,), model.attributes, (), location, span, model.successors, model.properties
        )

    def _op_in_full(self) -> Op:
        start = self.position
        names = self._result_names()
        name_start, generic = self.position, self.at('"')
        name = self.string() if generic else self._qualified(self.token(IDENTIFIER, "an op"))
        self._enclosing.append(name)
        try:
            if generic:
                fields, result_types = self._generic(name)
            elif name in FORMS:
                fields, result_types = self._custom(name)
            elif "." in name:
                fields, result_types = read_unknown_op(self, len(names))
            else:
                self.fail(f"expected an op, but found {name[:40]!r}; an op's name has the form dialect.op", name_start)
        finally:
            self._enclosing.pop()
        location = self.optional_location()
        if names and len(names) != len(result_types):
            self.fail(f"{name} gives {len(result_types)} results here, but {len(names)} are named", start)
        if names:
            results = tuple(map(self.scope.define, names, result_types, [start] * len(names)))
        else:
            results = tuple(map(Value, result_types))
        return Op(name, results=results, location=location, span=(start, self.token_end), **fields)

    def _result_names(self) -> list[str]:
        def group() -> list[str]:
            name = self.token(_VALUE_NAME, "a value's name")
            count = self.integer() if self.accept(":") else 1
            if not 1 <= count <= MOST_RESULTS:
                self.fail(f"{name} must stand for 1 to {MOST_RESULTS} results")
            return [name] if count == 1 else [f"{name}#{position}" for position in range(count)]

        if not self.at("%"):
            return []
        groups = self.separated(group)
        self.expect("=")
        return [name for names in groups for name in names]

    def _qualified(self, name: str) -> str:
        """Inside some ops, their own dialect's prefix is left out, as in `return` and `module`."""
        if "." in name:
            return name
        prefixes = ("func", "builtin", *(outer.partition(".")[0] for outer in reversed(self._enclosing)))
        known = next((f"{prefix}.{name}" for prefix in prefixes if f"{prefix}.{name}" in FORMS), None)
        if known is None and self._enclosing and self._enclosing[-1] not in SCHEMAS:
            return f"{prefixes[2]}.{name}"
        return known or name

    def _generic(self, name: str) -> tuple[dict[str, Any], Sequence[Type]]:
        operands = self.enclosed("(", self.operand)
        successors = self.enclosed("[", self.block_label) if self.at("[") else []
        properties = {}
        if self.accept("<"):
            properties = self.dictionary()
            self.expect(">")
        regions = self.enclosed("(", self.region) if self.at("(") else []
        attributes = (self.dictionary() if self.at("{") else {}) | properties
        self.expect(":")
        signature = self.function_type()
        self.declare(operands, signature.inputs)
        return {
            "operands": tuple(operands),
            "attributes": Dictionary(attributes),
            "regions": tuple(regions),
            "successors": tuple(successors),
            "properties": tuple(properties),
        }, signature.results

    def _custom(self, name: str) -> tuple[dict[str, Any], Sequence[Type]]:
        draft = self._first_form_that_fits(name)
        operands, counts = flatten_operands(SCHEMAS[name], draft.operands)
        attributes = counts | draft.attributes
        return {
            "operands": tuple(draft.operands.get(ALL_OPERANDS, operands)),
            "attributes": Dictionary(attributes) if attributes else NO_ATTRIBUTES,
            "regions": tuple(draft.regions),
            "successors": tuple(draft.successors),
        }, draft.result_types or ()

    def _first_form_that_fits(self, name: str) -> Draft:
        start, scope, mark = (self.position, self.token_end), self.scope, self.scope.mark()
        errors: list[ParseError] = []
        for form in FORMS[name]:
            try:
                try:
                    form.read(self, draft := Draft(name))
                except Invalid as error:
                    self.fail(f"{name}: {error}", start[0])
                return draft
            except ParseError as error:
                errors.append(error)
                (self.position, self.token_end), self.scope = start, scope
                scope.rewind(mark)
        raise max(errors, key=lambda error: (error.line, error.column))

    # What custom forms read with.

    def operand(self) -> Value:
        start = self.position
        return self.scope.use(self.token(VALUE_USE, "a value such as %0"), start)

    def at_operand(self) -> bool:
        """Whether a value is next, other than as the result of the next op."""
        on_new_line = self.text.find("\n", self.token_end, self.position) >= 0
        return self.at("%") and not (on_new_line and self.peek(_RESULT_LIST))

    def operands(self) -> list[Value]:
        """Zero or more values. A comma that something else follows is left unread."""
        found = [self.operand()] if self.at_operand() else []
        while found and self.peek(_ANOTHER_VALUE):
            self.expect(",")
            found.append(self.operand())
        return found

    def declare(self, values: Sequence[Value], types: Sequence[Type]) -> None:
        """The text that was just read gives these types to these operands."""
        if len(values) != len(types):
            self.fail(f"there are {len(values)} operands, but {len(types)} types for them", self.token_end - 1)
        for value, type in zip(values, types, strict=True):
            self.scope.declare(value, type, self.token_end - 1)

    def block_label(self) -> str:
        return self.token(_BLOCK_LABEL, "a block such as ^bb1")

    def argument(self, type: Type | None = None) -> Argument:
        """`%name: type`, or `%name` alone where the op's syntax gives the type."""
        start, name = self.position, self.token(_VALUE_NAME, "an argument such as %arg0")
        if type is None:
            self.expect(":")
        return Argument(name, type or self.type(), start, self.optional_location())

    def region(self, arguments: Sequence[Argument] | None = None) -> Region:
        """`arguments` are the entry block's, where the op declared them."""
        schema, outer = SCHEMAS.get(self._enclosing[-1]), self.scope
        if schema is not None and schema.isolated:
            self.scope = Scope(self)
        mark = self.scope.mark()
        self.expect("{")
        blocks = []
        with self.nested():
            if arguments is not None or not (self.at("^") or self.at("}")):
                blocks.append(self._block(arguments or (), "^bb0"))
            while self.at("^"):
                label = self.block_label()
                declared = self.enclosed("(", self.argument) if self.at("(") else []
                self.expect(":")
                blocks.append(self._block(declared, label))
        self.expect("}")
        self.scope.leave(mark)
        if self.scope is not outer:
            self.scope.finish()
            self.scope = outer
        return Region(tuple(blocks))

    def _block(self, arguments: Sequence[Argument], label: str) -> Block:
        values = tuple(self.scope.define(each.name, each.type, each.offset, each.location) for each in arguments)
        ops = []
        while self.text[self.position : self.position + 1] not in "}^":
            ops.append(self.op())
        return Block(values, tuple(ops), label)
