"""Makes a counterexample as simple as it can be: mostly zeros, and otherwise round numbers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from ...ir.core.types import ComplexType, FloatType, IntType, QuantType, Type
from .edge_inputs import Inputs, Number, as_elements


def shrunk(inputs: Inputs, still_fails: Callable[[Inputs], bool], most_runs: int) -> Inputs:
    shrinker = _Shrinker(inputs, still_fails, most_runs)
    places = range(len(inputs.arrays))
    needed = [place for place in places if not shrinker.try_setting(place, slice(None), 0)]
    for place in needed:
        shrinker.try_setting(place, slice(None), 1)
    survivors = [(place, position) for place in needed for position in shrinker.zero_most(place)]
    for place, position in survivors:
        shrinker.simplify(place, position)
    return shrinker.best


class _Shrinker:
    def __init__(self, inputs: Inputs, still_fails: Callable[[Inputs], bool], most_runs: int) -> None:
        self.best = inputs
        self._elements = inputs.elements
        self._still_fails = still_fails
        self._runs_left = most_runs

    def try_setting(self, place: int, span: slice, number: Number) -> bool:
        """Whether these elements of one array now hold `number`."""
        element, current = self._elements[place], self.best.arrays[place]
        if self._runs_left <= 0 or (
            isinstance(element, IntType | QuantType) and not element.min <= number <= element.max
        ):
            return False
        flat = current.flatten()
        flat[span] = as_elements([number], element)[0]
        if flat.tobytes() == current.tobytes():
            return True
        arrays = [*self.best.arrays[:place], flat.reshape(current.shape), *self.best.arrays[place + 1 :]]
        self._runs_left -= 1
        if is_kept := self._still_fails(candidate := replace(self.best, arrays=tuple(arrays))):
            self.best = candidate
        return is_kept

    def zero_most(self, place: int) -> list[int]:
        """Zero halves, later ones first, and the halves of those that are needed. Gives the elements that remain."""
        pending, needed = [range(self.best.arrays[place].size)], []
        while pending and self._runs_left > 0:
            span = pending.pop()
            if self.try_setting(place, slice(span.start, span.stop), 0):
                continue
            if len(span) == 1:
                needed.append(span.start)
            else:
                pending += [span[: len(span) // 2], span[len(span) // 2 :]]
        return needed

    def simplify(self, place: int, position: int) -> None:
        element = self._elements[place]
        if not isinstance(element, ComplexType):
            value = self.best.arrays[place].flat[position]
            for number in _simpler(float(value) if isinstance(element, FloatType) else int(value), element):
                if self.try_setting(place, slice(position, position + 1), number):
                    return


def _simpler(value: Number, element: Type) -> Iterator[Number]:
    """Simplest first: ±1, small whole numbers, powers of two from 1 towards the value, and then its leading digits."""
    yield from (1, -1)
    if not math.isfinite(value) or value == 0:
        return
    sign, exponent = (1 if value > 0 else -1), math.frexp(value)[1] - 1
    yield from (sign * whole for whole in range(2, 17) if whole <= math.ceil(abs(value)))
    powers = range(5, exponent + 1) if exponent >= 0 else range(-1, exponent - 1, -1)
    yield from (sign * 2**power for power in powers[:: max(1, len(powers) // 16)])
    if isinstance(element, FloatType):
        yield from filter(math.isfinite, (float(f"{value:.{digits}g}") for digits in range(1, 4)))
