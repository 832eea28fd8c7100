"""The affine dialect's arithmetic on indices, which tiled code needs."""

from functools import reduce
from typing import Annotated, ClassVar

from ..core import affine as expressions
from ..core.affine import AffineMap
from ..core.constraints import require
from ..core.schema import Operands
from ..core.types import Type, index
from ..numerics import Array
from ..syntax.format import directive
from ..syntax.forms import Draft, Unprintable
from ..syntax.parser import Parser
from ..syntax.printer import Printer
from .base import Dialect, OpView
from .machine import Machine
from .spellings import AFFINE_MAP, require_indices

affine = Dialect("affine")


@directive
class DimensionsAndSymbols:
    """`(%i, %j)[%n]`, after a map."""

    def read(self, parser: Parser, draft: Draft) -> None:
        dimensions = parser.enclosed("(", parser.operand)
        symbols = parser.enclosed("[", parser.operand) if parser.at("[") else []
        map = AFFINE_MAP.decode(draft.attributes["map"])
        require(len(dimensions) == map.dimension_count, "", f"{map} takes {map.dimension_count} dimensions")
        draft.operands["operands"] = operands = dimensions + symbols
        parser.declare(operands, [index] * len(operands))

    def write(self, printer: Printer, view: "Application") -> None:
        names, count = list(map(printer.name, view.operands)), view.map.dimension_count
        if len(names) < count or any(operand.type != index for operand in view.operands):
            raise Unprintable
        printer.word(f"({', '.join(names[:count])})" + (f"[{', '.join(names[count:])}]" if names[count:] else ""))


class Application(OpView):
    operands: Operands
    map: Annotated[AffineMap, AFFINE_MAP]
    combiner: ClassVar[str] = "minimum"  # of its map's results
    lanewise = plumbing = True

    def infer(self) -> Type:
        require_indices(self.operands)
        count = self.map.dimension_count + self.map.symbol_count
        require(len(self.operands) == count, "", f"{self.map} takes {count} operands")
        require(self.map.results and all(map(expressions.is_affine, self.map.results)), "", "needs affine results")
        return index

    def detail(self) -> str:
        return ", ".join(map(str, self.map.results))

    def evaluate(self, machine: Machine, operands: list[Array]) -> Array:
        dimensions, symbols = operands[: self.map.dimension_count], operands[self.map.dimension_count :]
        values = (expressions.evaluate(result, dimensions, symbols) for result in self.map.results)
        arrays = (machine.index_array(index.wrap(x)) if isinstance(x, int) else x for x in values)
        return reduce(getattr(machine.xp, self.combiner), arrays)


_SYNTAX = "$map `` custom<DimensionsAndSymbols> attr-dict"


@affine.op("apply", _SYNTAX, results=lambda _: [index])
class Apply(Application):
    def verify(self) -> None:
        require(len(self.map.results) == 1, "", "its map must give one result")


Min = affine.row("min", Application, _SYNTAX, results=lambda _: [index], combiner="minimum")
affine.row("max", Application, _SYNTAX, results=lambda _: [index], combiner="maximum")
