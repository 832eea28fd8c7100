"""Small programs for tests."""

import re

import irlens


def program(type, body, others=""):
    """`@main(%x: type)`, which returns the last value that `body` defines. `T` in the text stands for `type`."""
    body, others = (re.sub(r"\bT\b", type, text) for text in (body, others))
    result = re.findall(r"^\s*(%\w+) =", body, re.MULTILINE)[-1]
    result_type = re.findall(r"tensor<[^>]*>", body)[-1]
    return irlens.parse(
        f"func.func @main(%x: {type}) -> {result_type} {{\n{body}\nreturn {result} : {result_type}\n}}\n{others}"
    )
