"""Reads locations. Their aliases usually stand at the end of the file, after their uses."""

import re

from ..core.locations import Location
from ..core.source import Source
from .attribute_reader import AttributeReader

_DEFINITION = re.compile(r"^[ \t]*(#[\w$]+)\s*=\s*loc\(", re.MULTILINE)
_ALIAS = re.compile(r"#[\w$]+")
_POSITION = re.compile(r":\s*([0-9]+(?::[0-9]+)?(?: to [0-9]*:[0-9]+)?)")
_NAMED_ALIAS = re.compile(r'"([^"\\\n]*)"\((#[\w$]+)\)')
_UNKNOWN = Location("unknown")


class LocationReader(AttributeReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._definitions = {found[1]: found.end() for found in _DEFINITION.finditer(self.text)}
        self._locations: dict[str, Location] = {}
        resume = self.position, self.token_end
        # In the file's order, children come before their parents, so a long call stack needs no recursion.
        for alias in self._definitions:
            self.aliased_location(alias)
        self.position, self.token_end = resume

    def optional_location(self) -> Location | None:
        if not self.accept("loc("):
            return None
        location = self._location()
        self.expect(")")
        return location

    def aliased_location(self, alias: str) -> Location:
        """An undefined alias is an unknown location: excerpts and logs often lack the definitions."""
        if alias not in self._locations:
            self._locations[alias] = _UNKNOWN
            if alias in self._definitions:
                resume, self.position = (self.position, self.token_end), self._definitions[alias]
                self._locations[alias] = self._location()
                self.position, self.token_end = resume
        return self._locations[alias]

    def _location(self) -> Location:
        if (named := self.peek(_NAMED_ALIAS)) and named[2] in self._locations:  # most of jax's
            self.advance_to(named.end())
            return Location("name", named[1], children=(self._locations[named[2]],))
        with self.nested():
            if alias := self.match(_ALIAS):
                return self.aliased_location(alias[0])
            if self.accept("unknown"):
                return _UNKNOWN
            if self.accept("callsite"):
                self.expect("(")
                callee = self._location()
                self.expect("at")
                caller = self._location()
                self.expect(")")
                return Location("callsite", children=(callee, caller))
            if self.accept("fused"):
                metadata = self.expand_aliases(self.balanced()) if self.at("<") else ""
                return Location("fused", metadata, children=tuple(self.enclosed("[", self._location)))
            text = self.string()
            if position := self.match(_POSITION):
                return Location("file", text, position[1])
            return Location("name", text, children=tuple(self.enclosed("(", self._location)) if self.at("(") else ())
