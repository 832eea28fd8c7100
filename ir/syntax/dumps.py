"""Finds the dumps in what `--mlir-print-ir-*` prints, without parsing them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

HEADER = re.compile(r"// (?:-----//|\*\*\*) IR Dump (Before|After) ([^\n]*+)")
_TITLE_END = re.compile(r" (?://-----|\*\*\*)[ /]*$")
_SCOPE = re.compile(r" \('([\w.]+)' operation(?:: (@.*))?\)$")
# `Canonicalizer (canonicalize)` until LLVM 22; `CanonicalizerPass: canonicalize{options}` since.
_FLAG = re.compile(r"\(([\w.-]++)\)$|(?<!:): ([\w.-]++)")
_ALIAS_LINES = r"(?:[#!][\w$]++ = [^\n]*+\n|\n)*+"
_FIRST_LINE = re.compile(r'^(?:[#!][\w$]++ = |"[\w.]++"\(|module\b|[a-z_]\w*+\.[\w.]++(?: |$))', re.MULTILINE)
_ALIASES = re.compile(_ALIAS_LINES)
_LAST_LINE = re.compile(r"\n\}[^\n]*+(?<!\{)")
_COMPLAINT = re.compile(r"^.{0,1000}?\berror: ", re.MULTILINE)
LONGEST_MESSAGE_LINE, MOST_MESSAGE_LINES = 300, 20


@dataclass(frozen=True, slots=True)
class Dump:
    """`text` is the op with its aliases and resources, or None if it is cut short. `line` is where it starts."""

    pass_name: str
    is_before: bool
    text: str | None
    file: str
    line: int
    target: str = ""  # what the pass ran on, if the header says
    failure: str | None = None


def find_dumps(log: str, file: str) -> Iterator[Dump]:
    headers = list(HEADER.finditer(log))
    line, counted, chatter_start = 1, 0, 0
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        limit = following.start() if following else len(log)
        first_line = _FIRST_LINE.search(log, header.end(), limit)
        start = first_line.start() if first_line else limit
        end = _end_of_op(log, start, limit) if first_line else None
        line, counted = line + log.count("\n", counted, start), start

        title = _TITLE_END.sub("", header[2][:2000].rstrip())
        if scope := _SCOPE.search(title):
            title = title[: scope.start()]
        failed = " Failed" in title.partition("{")[0] or title.endswith(" Failed")
        title = title.replace(" Failed", "")
        flag = _FLAG.search(title)
        yield Dump(
            pass_name=flag[1] or flag[2] if flag else title,
            is_before=header[1] == "Before",
            text=None if end is None else log[start:end].rstrip("\n") + "\n",
            file=file,
            line=line,
            target=scope[2] or scope[1] if scope and scope[1] != "builtin.module" else "",
            failure=complaint_in(log[chatter_start : header.start()]) or "the pass failed" if failed else None,
        )
        chatter_start = end or limit


def complaint_in(output: str) -> str:
    """What a compiler printed from its first error on, bounded: it quotes lines that can hold whole tensors."""
    first_error = _COMPLAINT.search(output)
    lines = output[first_error.start() if first_error else 0 :].strip().split("\n", MOST_MESSAGE_LINES)
    shown = lines[:MOST_MESSAGE_LINES]
    return "\n".join(
        line if len(line) <= LONGEST_MESSAGE_LINE else f"{line[:LONGEST_MESSAGE_LINE]} …" for line in shown
    )


def op_start(text: str, start: int = 0) -> int:
    """Where the op begins, after the aliases."""
    return _ALIASES.match(text, start).end()  # type: ignore[union-attr]


def _end_of_op(log: str, start: int, limit: int) -> int | None:
    """Diagnostics and timing tables may follow it."""
    start = min(op_start(log, start), limit)
    end = log.find("\n", start, limit)
    if end < 0:
        return None
    if log[end - 1] == "{":
        if not (last_line := _LAST_LINE.search(log, end, limit)):
            return None
        end = last_line.end()
    end = min(op_start(log, end), limit)
    if log.startswith("{-#", end):
        closing = log.find("#-}", end, limit)
        return closing + 3 if closing >= 0 else None
    return end
