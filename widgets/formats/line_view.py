"""The number line's data: a tensor's magnitudes above a format's values, on a logarithmic axis."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...explorer.figures import number, percent
from ...ir.kernels.statistics import census, deviation, overflow_threshold
from ...ir.numerics import F64, FloatFormat, Numerics, decode, quantize
from .drawing import WIDTH, box, live_svg, still_svg, stroke, text

BINS = 120
MOST_TICKS = 512
HEIGHT, FLOOR, TALLEST = 172, 116, 80
_SATURATING = Numerics(overflow="saturate")


@dataclass(frozen=True)
class _Axis:
    """From 2^low to 2^high. It depends on the format alone, so that the tensor moves when it is scaled."""

    low: float
    high: float

    @classmethod
    def of(cls, format: FloatFormat) -> "_Axis":
        low, high = math.log2(format.smallest), math.log2(format.largest)
        margin = max((high - low) / 4, 4)
        return cls(low - margin, high + margin)

    def place(self, magnitude: Any) -> Any:
        return WIDTH * (np.log2(magnitude) - self.low) / (self.high - self.low)


def line_view(x: np.ndarray, format: FloatFormat, scale: float = 1.0) -> dict[str, Any]:
    """What rounding `x * scale` to nearest does. Infinities and NaNs in `x` are left out."""
    parts, facts = _describe(x, format, scale)
    return {"svg": live_svg(parts, HEIGHT, f"The tensor's magnitudes, above the values of {format}"), **facts}


def line_picture(x: np.ndarray, format: FloatFormat, scale: float) -> str:
    parts, facts = _describe(x, format, scale)
    counts = ", ".join(f"{count:,} {name}" for name, count in facts["counts"].items())
    return still_svg(parts, HEIGHT, [f"{format}, scale {facts['scaleText']}: {counts}.", facts["caption"]])


def _describe(x: np.ndarray, format: FloatFormat, scale: float) -> tuple[list[str], dict[str, Any]]:
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64).reshape(-1)
        magnitudes = np.abs(wide[np.isfinite(wide) & (wide != 0)])
        scaled = np.clip(magnitudes * scale, F64.smallest, F64.largest)
        held, saturated = quantize(scaled, format), quantize(scaled, format, _SATURATING)
        counts, error = census(np, held, scaled, format), deviation(np, saturated, scaled).relative
        is_lost = (held == 0) | ~np.isfinite(held) | (scaled > overflow_threshold(format))
        axis = _Axis.of(format)
        parts = [*_zones(axis, format), *_bars(axis.place(scaled), is_lost), *_ticks(axis, format)]

    overflow = counts.overflow + counts.saturated
    caption = (
        f"Rounding puts an error of {percent(error)} on the tensor{', if what overflows saturates' * bool(overflow)}."
    )
    if left_out := x.size - magnitudes.size:
        caption += f" Not drawn: {left_out:,} that are zero, inf or NaN."
    fit = format.largest / float(magnitudes.max()) if magnitudes.size else 1.0
    fit = min(max(fit, F64.smallest_normal), F64.largest)
    powers, reach = (0, math.log2(scale), math.log2(fit)), (axis.high - axis.low) / 2
    return parts, {
        "format": format.name,
        "power": math.log2(scale),
        "powers": [max(math.floor(min(powers) - reach), -1022), min(math.ceil(max(powers) + reach / 2), 1023)],
        "scaleText": number(scale, 4),
        "fit": fit,
        "counts": {
            "flushed to zero": counts.underflow,
            "subnormal": counts.subnormal,
            "normal": magnitudes.size - counts.underflow - counts.subnormal - overflow,
            "overflow": overflow,
        },
        "caption": caption,
    }


def _zones(axis: _Axis, format: FloatFormat) -> Iterator[str]:
    limit = min(overflow_threshold(format), F64.largest)
    zero, normal, overflow = axis.place([max(format.smallest / 2, F64.smallest), format.smallest_normal, limit])
    for name, start, end, color, opacity in (
        ("flushed to zero" if format.has_zero else "too small", 0, zero, "alarm", 0.13),
        ("subnormal" if format.mantissa_bits else "", zero, normal, "e1", 1),
        ("normal", normal, overflow, "box", 1),
        ("overflow", overflow, WIDTH, "alarm", 0.13),
    ):
        yield box(start, 0, end - start, FLOOR + 18, color, opacity)
        if end - start > 6.2 * len(name):
            yield text((start + end) / 2, 14, name, "middle")
    yield stroke(f"M{overflow:.1f} 0V{FLOOR + 18}", "alarm", "3 2")
    yield text(overflow + 5, FLOOR + 13, f"beyond {number(limit, 5)}", color="alarm")


def _bars(places: np.ndarray, is_lost: np.ndarray) -> Iterator[str]:
    if below := np.count_nonzero(places < 0):
        yield text(4, 29, f"← {below:,} more", color="alarm")
    if above := np.count_nonzero(places > WIDTH):
        yield text(WIDTH - 4, 29, f"{above:,} more →", "end", "alarm")
    kept, lost = (np.histogram(places[chosen], BINS, (0, WIDTH))[0] for chosen in (~is_lost, is_lost))
    unit, width = TALLEST / max((kept + lost).max(), 1), WIDTH / BINS
    for index in np.flatnonzero(kept + lost):
        top = FLOOR
        for count, color in ((kept[index], "accent"), (lost[index], "alarm")):
            if count:
                height = max(count * unit, 2)
                top -= height
                yield box(index * width, top, width - 1, height, color)


def _ticks(axis: _Axis, format: FloatFormat) -> Iterator[str]:
    if format.largest_code <= MOST_TICKS:
        values = decode(np.arange(int(format.has_zero), format.largest_code + 1), format)
        legend = f"each tick is one of the {values.size} positive values of {format}"
    else:
        powers = np.arange(format.min_exponent - format.mantissa_bits, format.max_exponent + 1)
        stride = math.ceil(powers.size / MOST_TICKS)
        values = np.exp2(powers[::stride])
        legend = f"ticks are powers of two; {format} takes {1 << format.mantissa_bits:,} steps to double a normal value"
    yield stroke("".join(f"M{x:.1f} {FLOOR + 3}v13" for x in axis.place(values)), "ink", width=0.6)
    yield stroke(f"M0 {FLOOR}H{WIDTH}", "line")
    labelled: list[float] = []
    for value, digits in ((format.smallest, 3), (format.largest, 5), (format.smallest_normal, 3), (1, 1)):
        x = axis.place(value)
        if all(abs(x - other) > 54 for other in labelled) and format.smallest <= value <= format.largest:
            labelled.append(x)
            yield text(x, FLOOR + 31, number(value, digits), "middle", "ink")
    yield text(WIDTH / 2, FLOOR + 49, legend, "middle")
