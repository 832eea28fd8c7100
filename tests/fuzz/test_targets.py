"""The fuzz targets, on seeded mutations that mostly still parse, and so reach the passes and the interpreter."""

import random
import re

import pytest

import irlens
from fuzz import targets
from support.random_ops import STEPS
from support.random_programs import Program

REPLACEMENTS = {
    r"(?<![\w%.])-?[0-9]+(?![\w.])": ["0", "1", "-1", "7", "1000000007", "9223372036854775807"],
    r"[0-9]+x": ["0x", "1x", "?x", "", "2x3x", "99999999999x"],
    r"(?<=tensor<)(?:[0-9]+x)+": ["*x", ""],
    r"[fi][0-9]+(?=>)": ["i1", "i4", "ui64", "f8E4M3FN", "complex<f32>", "index", "i128", "f80", "!my.type"],
    r"%\w+": ["%0", "%1", "%2", "%a0"],
    r"(?m)^%.*\n": [""],
}


def mutated(text, chooser):
    pattern = chooser.choice([pattern for pattern in REPLACEMENTS if re.search(pattern, text)])
    found, new = chooser.choice(list(re.finditer(pattern, text))), chooser.choice(REPLACEMENTS[pattern])
    if found[0][0] in "fi" or found[0].endswith("x"):  # types must change together, or the text does not parse
        return text.replace(found[0], new)
    return text[: found.start()] + new + text[found.end() :]


@pytest.mark.parametrize("dialect", STEPS)
def test_mutated_programs_give_answers_or_errors(dialect):
    verdicts = []
    for seed in range(25):
        text = mutated(Program(seed, STEPS[dialect], length=3).text(), random.Random(seed))
        targets.parser(text.encode())
        targets.everything(text.encode())
        try:
            verdicts.append("invalid" if irlens.verify(irlens.parse(text)) else "valid")
        except irlens.ParseError:
            verdicts.append("unread")
    assert set(verdicts) == {"valid", "invalid", "unread"}


def test_a_log_cut_short_anywhere_gives_steps_or_an_error():
    dumps = ["module {\n  func.func private @f()\n}\n", "func.func @f() {\n  return\n}\n"]
    log = "".join(f"// -----// IR Dump Before Pass (pass) //----- //\n{dump}\n" for dump in dumps).encode()
    for length in range(len(log)):
        targets.log(log[:length])
        targets.parsed_log(log[:length])
