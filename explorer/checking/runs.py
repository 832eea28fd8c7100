"""Runs of a module, as declared or in another format, whose results stay as wide as they were computed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from ...ir.backends import find_backend
from ...ir.core.module import Module
from ...ir.interpreter import Event, Interpreter
from ...ir.interpreter.inputs import bind_inputs
from ...ir.interpreter.run import upload
from ...ir.numerics import FloatFormat, Numerics
from ..analysis.cache import ResultCache
from ..analysis.twins import Twin

# Gives a program's results with every float computed in a format, or as declared for None.
Evaluation: TypeAlias = Callable[[FloatFormat | None], list[np.ndarray]]


@dataclass(frozen=True)
class Runner:
    entry: str | None
    backend: str
    numerics: Numerics
    cache: ResultCache | None = None

    def results(
        self,
        module: Module,
        inputs: Sequence[Any],
        format: FloatFormat | None = None,
        observer: Callable[[Event], None] | None = None,
    ) -> list[np.ndarray]:
        """Every tensor that the function returns, with tuples taken apart."""
        function = module.entry_name(self.entry)
        backend = self.cache.backend(self.backend) if self.cache else find_backend(self.backend)
        machine = (
            Interpreter(module, backend, self.numerics) if format is None else Twin(module, backend, self.numerics.seed)
        )
        machine.override, machine.observer = format, observer
        with backend.running():
            if self.cache and observer is None and self.cache.serves(inputs):
                results = self.cache.results(machine, function)
            else:
                results = machine.call(function, upload(machine, function, bind_inputs(module, function, inputs)))
            return [backend.download(x) for x in leaves(results)]

    def evaluation(self, module: Module, inputs: Sequence[Any]) -> Evaluation:
        return cache(lambda format: self.results(module, inputs, format))


def leaves(values: Sequence[Any]) -> Iterator[Any]:
    """The arrays among values that may also be tuples or tokens."""
    for value in values:
        if isinstance(value, tuple | list):
            yield from leaves(value)
        elif hasattr(value, "shape"):
            yield value
