"""Arrays of an element type on a backend: how they are made, rounded and read."""

from collections import deque
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from math import inf, prod
from typing import Any, Self

import numpy as np

from ..backends import Backend
from ..backends.layout import keeping_broadcast
from ..core.attributes import Elements
from ..core.types import ComplexType, FloatType, IntType, PointerType, QuantType, ShapedType, Type, VectorType
from ..numerics import F32, F64, Array, FloatFormat, Numerics, Quantizer, Recipe, from_storage, to_storage
from ..support.cancellation import stop_if_cancelled
from ..support.errors import RunError
from ..support.limits import current_limits, enforce
from . import complex_numbers
from .terms import Summation

SMALLEST_WEIGHTS = 1 << 10


@dataclass(frozen=True, slots=True)
class OpPrecision:
    """How one op computes, where that is not as it declares.

    `format` stands for every float format in it. The operands at the positions `narrowed` are first rounded to that, or
    to their declared formats. Values that are infinite or at most `mask_level` are masks, which no format overflows.
    A reference keeps what the program means to lose in a cast, and makes no checks. If it `is_unquantized`, it does the
    same for a quantization, whose integers then travel as floats, neither rounded nor clipped. `stores` is empty, or
    says for each result how it is stored.
    """

    format: FloatFormat | None = None
    recipe: Recipe | None = None
    narrowed: tuple[int, ...] = ()
    mask_level: float | None = None
    is_reference: bool = False
    is_unquantized: bool = False
    stores: tuple[Quantizer | None, ...] = ()


AS_DECLARED = OpPrecision()


def declared_format(element: Type) -> FloatFormat:
    """Of a float, or of a complex number's parts."""
    part = element.part if isinstance(element, ComplexType) else element
    if not isinstance(part, FloatType):
        raise RunError(f"expected a float type, but got {element}")
    return part.format


class Noise:
    """What stochastic rounding draws from in one run. It is on the host, so that every backend gives the same bits."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._generator: np.random.Generator | None = None

    def draw(self, shape: Sequence[int]) -> np.ndarray:
        self._generator = self._generator or np.random.default_rng(self._seed)
        return np.asarray(self._generator.random(shape))


class Arithmetic:
    """Floats travel in a wider carrier that always holds a value of their format; integers in a standard dtype.

    `summations` are the last sums that it has added up, one for each of its op's results.
    """

    def __init__(
        self,
        backend: Backend,
        numerics: Numerics,
        precision: OpPrecision = AS_DECLARED,
        noise: Noise | None = None,
        results: int = 1,
    ) -> None:
        self.backend, self.xp, self.numerics, self.precision = backend, backend.xp, numerics, precision
        self.summations: deque[Summation] = deque(maxlen=results)
        self._noise = noise or Noise(numerics.seed)

    @property
    def factor_types(self) -> Sequence[Type]:
        """The element types that its op multiplies, if that is a product of two factors."""
        return ()

    def with_numerics(self, numerics: Numerics) -> Self:
        """The same, with other settings."""
        changed = copy(self)
        changed.numerics = numerics
        return changed

    def format_of(self, element: Type) -> FloatFormat:
        """The format in which a float, or a complex number's parts, are computed now."""
        declared = declared_format(element)
        return self.precision.format or declared

    def carrier(self, element: Type) -> np.dtype[Any]:
        if isinstance(element, IntType):
            return element.carrier
        if isinstance(element, QuantType):
            return element.storage.carrier
        if not isinstance(element, FloatType | ComplexType):
            return element.dtype
        carrier = self.backend.carrier(self.format_of(element), self.numerics)
        return carrier.dtype if isinstance(element, FloatType) else np.dtype("c8" if carrier is F32 else "c16")

    @property
    def rounds_plainly(self) -> bool:
        """Whether `round` depends on nothing but the format and the settings, so that a kernel may stand in for it."""
        return self.numerics.rounding != "stochastic" and self.precision.mask_level is None

    def round(self, x: Array, format: FloatFormat) -> Array:
        """Real `x` rounded to exactly this format, whichever one the op computes in."""
        stop_if_cancelled()
        noise = self.backend.upload(self._noise.draw(x.shape)) if self.numerics.rounding == "stochastic" else None
        rounded, level = self.backend.round(x, format, self.numerics, noise), self.precision.mask_level
        if level is None or rounded is x:
            return rounded

        def spared(x: Array, rounded: Array) -> Array:
            is_mask = ((x <= level) & (x < -format.largest)) | (x == inf)
            return self.xp.where(is_mask, x.astype(rounded.dtype, copy=False), rounded)

        return keeping_broadcast(self.xp, spared, x, rounded)

    def round_to_type(self, x: Array, element: Type) -> Array:
        """An exact or wider result as a value of `element`: floats round, and integers wrap."""
        x = self.xp.asarray(x)
        if isinstance(element, FloatType):
            return self.round(x, self.precision.format or element.format)
        if isinstance(element, QuantType):
            element = element.storage
        if isinstance(element, IntType):
            return x if self.precision.is_unquantized and x.dtype.kind == "f" else self._wrap(x, element)
        if isinstance(element, ComplexType):
            format = self.format_of(element)
            return self.complex(self.round(x.real, format), self.round(x.imag, format))
        return x

    def _wrap(self, x: Array, element: IntType) -> Array:
        stop_if_cancelled()
        if element.bits == 1:
            return x if x.dtype == bool else self.xp.asarray((x & 1) != 0)
        x = x.astype(element.carrier, copy=False)
        spare = 8 * x.itemsize - element.bits
        return self.xp.asarray((x << spare) >> spare) if spare else x

    def complex(self, real: Array, imaginary: Array) -> Array:
        return complex_numbers.from_parts(self.xp, real, imaginary)

    def from_host(self, stored: np.ndarray, element: Type) -> Array:
        """An array of `element.dtype`, in its carrier on the backend."""
        if isinstance(element, FloatType):
            carrier = self.backend.carrier(element.format, self.numerics)
            return self.backend.upload(from_storage(stored, element.format, carrier))
        if isinstance(element, IntType):
            return self.backend.upload(stored.astype(element.carrier, copy=False))
        return self.backend.upload(stored.astype(Arithmetic(self.backend, self.numerics).carrier(element), copy=False))

    def to_host(self, x: Array, element: Type) -> np.ndarray:
        """`x` as an array of `element.dtype`. It may share memory with `x`."""
        array = self.backend.download(x)
        if isinstance(element, FloatType):
            return to_storage(array, element.format)
        return array.astype(element.dtype, copy=False)

    def shape_of(self, type: ShapedType) -> tuple[int, ...]:
        """The shape of a value of a static type, which for a scalable vector depends on the settings."""
        return type.shape_at(self.numerics.vscale) if isinstance(type, VectorType) else type.static_shape

    def constant(self, elements: Elements) -> Array:
        """Weights are converted and uploaded once for each backend, however many runs it serves."""
        stored, element = elements.stored, elements.type.element
        if stored.size < SMALLEST_WEIGHTS or not isinstance(element, FloatType):
            return self.broadcast(self.from_host(stored, element), self.shape_of(elements.type))
        key, known = (id(stored), self.backend.carrier(element.format, self.numerics).dtype), self.backend.constants
        if key not in known:
            known[key] = stored, self.from_host(stored, element)  # holding `stored` keeps its id from being reused
        return self.broadcast(known[key][1], elements.type.static_shape)

    def full(self, shape: Sequence[int], value: float, element: Type) -> Array:
        """A read-only splat."""
        exact = np.asarray(value, self.carrier(element) if isinstance(element, IntType | PointerType) else F64.dtype)
        return self.broadcast(self.round_to_type(self.backend.upload(exact), element), shape)

    def broadcast(self, x: Array, shape: Sequence[int]) -> Array:
        """A view, which is refused if a tensor of its size could not be made."""
        if x.shape == tuple(shape):
            return x
        self.check_size(shape, x.itemsize)
        return self.xp.broadcast_to(x, tuple(shape))

    def check_size(self, shape: Sequence[int], itemsize: int = 8) -> None:
        """Call before making a tensor whose shape comes from values or attributes."""
        if shape and min(shape) < 0:
            raise RunError(f"the shape {list(shape)} has a negative size")
        if (size := prod(shape) * itemsize) > current_limits().tensor_bytes:
            enforce("tensor_bytes", size, f"a tensor of shape {list(shape)}")

    def ints(self, x: Array) -> tuple[int, ...]:
        """A small array, such as a shape, as Python integers."""
        return tuple(map(int, self.backend.download(x).reshape(-1)))

    def index_array(self, values: int | Sequence[int]) -> Array:
        return self.backend.upload(np.asarray(values, np.int64))
