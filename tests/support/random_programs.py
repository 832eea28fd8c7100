"""Seeded, well-typed programs. Their types are worked out here, with no help from irlens."""

import math
import random
from typing import NamedTuple

import numpy as np

DTYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "i8": np.int8, "i1": np.bool_}
MOST_ELEMENTS = 200


class Tensor(NamedTuple):
    name: str
    shape: tuple
    element: str
    type: str

    @property
    def rank(self):
        return len(self.shape)

    @property
    def is_float(self):
        return self.element.startswith("f")


def tensor_type(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def array(values):
    return f"array<i64: {', '.join(map(str, values))}>"


class Program(random.Random):
    """With `hide_sizes`, results are declared with `?` for every size that an op can infer."""

    def __init__(self, seed, steps, elements=("f32", "f16", "i32", "i8"), hide_sizes=False, length=12):
        super().__init__(seed)
        self.elements, self.hide_sizes = elements, hide_sizes
        self.arguments, self.lines, self.values = [], [], []
        x = self.argument([self.randint(1, 4) for _ in range(self.randint(1, 3))], self.choice(elements))
        step = self.choice(steps)
        while len(self.values) < length:
            step = step if self.random() < 0.3 else self.choice(steps)  # rules are mostly about two of a kind
            x = step(self, x) if math.prod(x.shape) <= MOST_ELEMENTS else self.arguments[0]
            self.values.append(x)

    def argument(self, shape, element):
        self.arguments.append(Tensor(f"%a{len(self.arguments)}", tuple(shape), element, tensor_type(shape, element)))
        return self.arguments[-1]

    def other(self, shape, element):
        """An earlier value of this type, or a new argument."""
        earlier = [each for each in self.values if (each.shape, each.element) == (tuple(shape), element)]
        return self.choice(earlier) if earlier and self.random() < 0.7 else self.argument(shape, element)

    def line(self, text, shape=(), element="", type=None):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return Tensor(f"%{len(self.lines) - 1}", tuple(shape), element, type or tensor_type(shape, element))

    def op(self, name, operands, shape, element=None, attributes="", region="", static=False):
        """In generic form. By default its elements are those of its last operand."""
        element = element or operands[-1].element
        type = tensor_type(["?"] * len(shape) if self.hide_sizes and not static else shape, element)
        names, types = (", ".join(getattr(each, part) for each in operands) for part in ("name", "type"))
        properties = attributes and f"<{{{attributes}}}>"
        return self.line(f'"{name}"({names}) {properties} {region} : ({types}) -> {type}', shape, element, type)

    def literal(self, shape, element):
        """A splat or not, of the small numbers that rules look for."""
        values = np.array(self.choices([0, 1, -1, 2], k=math.prod(shape))).astype(DTYPES[element]).reshape(shape)
        text = str((values if self.random() < 0.5 else values.flat[0]).tolist()).lower()
        return f"dense<{text}> : {tensor_type(shape, element)}"

    def order(self, rank):
        return self.sample(range(rank), rank)

    def regrouped(self, shape):
        count = math.prod(shape)
        first = self.choice([size for size in range(1, count + 1) if count % size == 0])
        return self.choice([shape, (count,), (first, count // first), (first, 1, count // first)])

    def window(self, shape):
        """The starts and sizes of a slice, which is often the whole."""
        sizes = [self.choice([size, size, self.randint(1, size)]) for size in shape]
        return [self.randint(0, whole - size) for whole, size in zip(shape, sizes, strict=True)], sizes

    def text(self, results=None):
        results = results or self.values
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self.arguments)
        names, types = (", ".join(getattr(each, part) for each in results) for part in ("name", "type"))
        return "\n".join([f"func.func @main({arguments}) -> ({types}) {{", *self.lines, f"return {names} : {types} }}"])

    def inputs(self, floats=(-3, -2, -1, -0.5, 0, 0.5, 1, 2, 3)):
        """By default, numbers whose sums are exact in any order."""
        generator = np.random.default_rng(0)
        return [
            generator.choice(floats if each.is_float else range(-5, 6), each.shape).astype(DTYPES[each.element])
            for each in self.arguments
        ]
