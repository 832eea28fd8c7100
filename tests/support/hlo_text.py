"""Short ways to write StableHLO programs in tests."""

import re

import irlens

_SHORT_TENSOR = re.compile(r"(?<![\w.#])<((?:[\d?*]+x)*(?:[a-z]+\d\w*|index|c64|c128|q\([^()]*\)))>")


def _spelled_out(found):
    text = found[1].replace("c64", "complex<f32>").replace("c128", "complex<f64>")
    return "tensor<" + re.sub(r"q\((.*)\)", r"!quant.uniform<\1>", text) + ">"


def expand(text):
    """`<2xf32>` stands for a tensor type, `c64` for complex<f32>, and `q(...)` for a quantized type."""
    return _SHORT_TENSOR.sub(_spelled_out, text)


def function(arguments, body, results):
    """@main, which takes %a, %b, ... and returns %r0, %r1, ..., or %r if there is one result."""
    inputs = ", ".join(f"%{name}: {type}" for name, type in zip("abcdefgh", arguments, strict=False))
    names = ["%r"] if len(results) == 1 else [f"%r{place}" for place in range(len(results))]
    ending = f"return {', '.join(names)} : {', '.join(results)}" if results else "return"
    return expand(f"func.func @main({inputs}) -> ({', '.join(results)}) {{\n{body}\n{ending}\n}}")


def one_op(name, signature, attributes=""):
    """A module of one op in generic form. `signature` is as in `<2xf32> <2xf32> -> <2xi1>`."""
    arguments, results = (re.findall(r"\S*<.*?>(?=\s|$)", side.strip()) for side in signature.split("->"))
    names = "%r" if len(results) == 1 else ", ".join(f"%r{place}" for place in range(len(results)))
    operands = ", ".join(f"%{letter}" for letter in "abcdefgh"[: len(arguments)])
    attributes = re.sub(r"= \[([-\d, ]+)\]!", r"= array<i64: \1>", attributes)
    op = f'"{name if "." in name else "stablehlo." + name}"({operands}) {{{attributes}}}'
    line = f"{names}{' = ' * bool(results)}{op} : ({', '.join(arguments)}) -> ({', '.join(results)})"
    return irlens.parse(function(arguments, line, results))
