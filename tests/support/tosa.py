"""Short ways to write TOSA programs."""

import re

import numpy as np

EXTENSIONS = ["int16", "int4", "bf16", "fp8e4m3", "fp8e5m2", "fft", "variable", "controlflow", "doubleround"]


def tensor(short):
    """`2x3xf32` as a tensor type. Any other type is written out."""
    return short if short.startswith(("!", "tensor<")) else f"tensor<{short}>"


def const(values, short):
    """An operand that is a constant."""
    return f'"tosa.const"() <{{values = dense<{values}> : {tensor(short)}}}> : () -> {tensor(short)}'


def old_const(values, short):
    return const(values, short).replace("values =", "value =")


def zero(element):
    return const("0.0" if "f" in element else "0", f"1x{element}")


def shape(*sizes):
    values = f"dense<{list(sizes)}> : tensor<{len(sizes)}xindex>"
    return f"tosa.const_shape {{values = {values}}} : () -> !tosa.shape<{len(sizes)}>"


def one_op(name, operands, result, attributes=""):
    """A function of one op. An operand that is a type is an argument; any other is the op that defines it."""
    arguments, lines, types = [], [], []
    for place, operand in enumerate(operands):
        if " -> " in operand:
            lines.append(f"%{place} = {operand}")
            types.append(operand.rpartition(" -> ")[2])
        else:
            arguments.append(f"%a{place}: {tensor(operand)}")
            types.append(tensor(operand))
    names = ", ".join(f"%{'' if ' -> ' in operand else 'a'}{place}" for place, operand in enumerate(operands))
    lines.append(f"%r = tosa.{name} {names} {attributes} : ({', '.join(types)}) -> {tensor(result)}")
    body = "\n  ".join([*lines, f"return %r : {tensor(result)}"])
    return f"func.func @main({', '.join(arguments)}) -> {tensor(result)} {{\n  {body}\n}}\n"


def chain(source, *steps):
    """A function that applies `(op, attributes, result)` steps, each to the result of the one before."""
    lines, value, type = [], "%x", tensor(source)
    for place, (name, attributes, result) in enumerate(steps):
        lines.append(f"%{place} = tosa.{name} {value} {attributes} : ({type}) -> {tensor(result)}")
        value, type = f"%{place}", tensor(result)
    body = "\n  ".join([*lines, f"return {value} : {type}"])
    return f"func.func @main(%x: {tensor(source)}) -> {type} {{\n  {body}\n}}\n"


def arrays(**values):
    """Attributes such as `stride = array<i64: 1, 1>`; a string stands as it is."""
    texts = (
        f"{name} = {value}" if isinstance(value, str) else f"{name} = array<i64: {', '.join(map(str, value))}>"
        for name, value in values.items()
    )
    return "{" + ", ".join(texts) + "}"


def names_in(module):
    """Its TOSA ops, apart from constants."""
    return [op.name[5:] for op in module.walk() if re.match(r"tosa\.(?!const)", op.name)]


def same_bits(a, b):
    """NaN payloads aside."""
    with np.errstate(invalid="ignore"):
        x, y = a.astype(np.float64), b.astype(np.float64)
    same = ((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y))
    return (a.shape, a.dtype) == (b.shape, b.dtype) and bool(same.all())
