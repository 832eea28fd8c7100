"""A row of the table, and what every measurement needs."""

import gc
import importlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
CORPUS = PROJECT.parent / "shared" / "corpus"
ONE_CORE = "IRLENS_BENCHMARK_ONE_CORE"
clock = time.process_time if os.environ.get(ONE_CORE) else time.perf_counter


class Missing(Exception):
    """Something outside the project that a measurement needs."""


@dataclass(frozen=True)
class Row:
    """`is_met` is None where there is no target, or nothing to hold against it."""

    work: str
    ours: str = ""
    peer: str = ""
    result: str = ""
    target: str = ""
    is_met: bool | None = None


def measured(group: str) -> list[Row]:
    """The rows of a group, such as `gpt2.memory`, as far as it gets."""
    module, function = group.split(".")
    measure, rows = getattr(importlib.import_module(f"benchmarks.{module}"), function), []
    try:
        for row in measure():
            rows.append(row)
    except Missing as missing:
        rows.append(Row(measure.__doc__.splitlines()[0].rstrip("."), f"not measured, needs {missing}"))
    return rows


def package(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(f"the package {name.partition('.')[0]}") from None


def corpus(relative: str) -> Path:
    if not (CORPUS / relative).exists():
        raise Missing("the corpus")
    return CORPUS / relative


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def best(work: Callable[..., object], repeats: int = 5, prepare: Callable[[], object] | None = None) -> float:
    """The least of several times, in seconds. What `prepare` gives is passed on, and is not timed."""
    times = []
    for _ in range(repeats):
        arguments = () if prepare is None else (prepare(),)
        gc.collect()
        start = clock()
        work(*arguments)
        times.append(clock() - start)
    return min(times)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def against(
    work: str,
    ours: float,
    peer: str,
    measure_peer: Callable[[], float],
    *,
    at_most: float | None = None,
    faster_by: float | None = None,
) -> Row:
    """Our time as a multiple of the peer's; or, with `faster_by`, the other way round."""
    target = f"≥ {faster_by:g}× faster" if faster_by else f"≤ {at_most:g}×" if at_most else ""
    try:
        theirs = measure_peer()
    except Missing as missing:
        return Row(work, duration(ours), f"{peer}: not measured, needs {missing}", "", target)
    ratio = ours / theirs
    result = f"{1 / ratio:.1f}× faster" if faster_by or ratio < 0.1 else f"{ratio:.2f}×"
    limit = 1 / faster_by if faster_by else at_most
    is_met = None if limit is None else ratio <= limit
    return Row(work, duration(ours), f"{peer}: {duration(theirs)}", result, target, is_met)


def within(work: str, amount: float, limit: float, show: Callable[[float], str] = duration) -> Row:
    return Row(work, show(amount), target=f"≤ {show(limit)}", is_met=amount <= limit)


def resident_bytes(field: str = "VmRSS") -> int:
    """This process's memory now; or, for `VmHWM`, at its peak."""
    if not (status := Path("/proc/self/status")).exists():
        raise Missing("Linux, to read the peak memory")
    line = next(line for line in status.read_text().splitlines() if line.startswith(field))
    return 1024 * int(line.split()[1])
