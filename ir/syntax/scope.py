"""Which value each `%name` means while a file is being read."""

from ..core.locations import Location
from ..core.ops import Value
from ..core.types import UNKNOWN, Type
from .scanner import Scanner


class Scope:
    """The names of one function, or of any other region that is isolated from its surroundings."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self.values: dict[str, Value] = {}
        self._used_early: dict[str, tuple[Value, int]] = {}

    def use(self, name: str, offset: int) -> Value:
        """Blocks may use a value that a later block defines, so an undefined name is an error only in `finish`."""
        if value := self.values.get(name) or self.values.get(f"{name}#0") or self.values.get(name.removesuffix("#0")):
            return value
        return self._used_early.setdefault(name, (Value(UNKNOWN, name), offset))[0]

    def define(self, name: str, type: Type, offset: int, location: Location | None = None) -> Value:
        if name in self.values:
            self._scanner.fail(f"{name} is already defined", offset)
        if self._used_early and name in self._used_early:
            value = self._used_early.pop(name)[0]
            self.declare(value, type, offset)
        else:
            value = Value(type, name, location)
        self.values[name] = value
        return value

    def declare(self, value: Value, type: Type, offset: int) -> None:
        """The text says that `value` has `type`."""
        if value.type is type or type is UNKNOWN:
            return
        if value.type is UNKNOWN:
            object.__setattr__(value, "type", type)  # nobody outside the parser has seen it yet
        elif value.type != type:
            self._scanner.fail(f"{value.name} is {value.type}, but is used here as {type}", offset)

    def mark(self) -> tuple[int, int]:
        return len(self.values), len(self._used_early)

    def leave(self, mark: tuple[int, int]) -> None:
        """Forget the definitions made since `mark`."""
        while len(self.values) > mark[0]:
            self.values.popitem()

    def rewind(self, mark: tuple[int, int]) -> None:
        """Forget the uses made since `mark` too."""
        self.leave(mark)
        while len(self._used_early) > mark[1]:
            self._used_early.popitem()

    def finish(self) -> None:
        for name, (_, offset) in self._used_early.items():
            self._scanner.fail(f"{name} is not defined", offset)
