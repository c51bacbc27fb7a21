"""A series of measurements as the lines and axes of a chart, and numbers with their units."""

import functools
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from healthkit._store.samples import DURATION, Bucket
from healthkit._system.times import local_time, roughly

# The drawing is stretched to fit, so these only set its precision.
_WIDTH, _HEIGHT = 1000, 200
_UNITS: dict[str, dict[str, float]] = {
    "_seconds": {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400},
    "_bytes": {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40},
    "_ratio": {"%": 0.01},
}
_ROUND_STEPS = (1, 2, 3, 4, 5, 6, 8, 10)

Point = tuple[float, Bucket]


class Chart(NamedTuple):
    title: str
    line: str
    """An SVG path through the means. It breaks where nothing was measured."""
    band: str
    """An SVG path around the least and the most."""
    values: list[str]
    """The vertical axis: top, middle and bottom."""
    times: list[str]
    summary: str


def is_timestamp(name: str) -> bool:
    return name.endswith("_timestamp_seconds")


def with_unit(name: str, value: float) -> str:
    """By the name's suffix, as Prometheus names its units."""
    unit, size = _unit(name, abs(value))
    return _number(value / size, unit)


def moment_in_words(moment: float, now: float) -> str:
    if not 0 <= moment < 1e11:
        return f"{moment:g}"
    distance = roughly(round(abs(moment - now)))
    return f"{local_time(moment)}, {f'in {distance}' if moment > now else f'{distance} ago'}"


def _unit(name: str, largest: float) -> tuple[str, float]:
    units = next((u for end, u in _UNITS.items() if f"_{name or 'seconds'}".endswith(end)), {"": 1})
    fitting = [(unit, size) for unit, size in units.items() if largest >= 2 * size]
    return fitting[-1] if fitting else next(iter(units.items()))


def _number(value: float, unit: str) -> str:
    digits = f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
    return f"{digits}{unit}" if unit in ("", "%") else f"{digits} {unit}"


def chart(name: str, points: list[Point], since: float, until: float, gap: float) -> Chart:
    """Points that are more than `gap` seconds apart are not joined."""
    whole = functools.reduce(Bucket.merged, (bucket for _, bucket in points))
    least, most = whole.least, whole.most
    unit, size = _unit(name, max(abs(least), abs(most)))
    bottom, top = -_rounded_up(-least / size), _rounded_up(most / size)
    top = top if top > bottom else 1

    def place(moment: float, value: float) -> str:
        x = min(max((moment - since) / (until - since), 0), 1) * _WIDTH
        return f"{x:.1f},{(top - value / size) / (top - bottom) * _HEIGHT:.1f}"

    lines, bands = [], []
    for run in _unbroken(points, gap):
        # With round ends, a line of no length shows as a dot.
        lines.append(f"M{' '.join(place(at, b.mean) for at, b in run)}h0")
        outline = [*((at, b.most) for at, b in run), *((at, b.least) for at, b in reversed(run))]
        bands.append(f"M{' '.join(place(*point) for point in outline)}z")
    figures = {"min": least, "mean": whole.mean, "max": most}
    clock_format = "%H:%M" if until - since <= 86400 else "%b %d"
    moments = (since + (until - since) * quarter / 4 for quarter in range(5))
    return Chart(
        "duration" if name == DURATION else name,
        "".join(lines),
        "".join(bands),
        [_number(value + 0.0, unit) for value in (top, (top + bottom) / 2, bottom)],
        [time.strftime(clock_format, time.localtime(moment)) for moment in moments],
        ", ".join(f"{word} {with_unit(name, value)}" for word, value in figures.items()),
    )


def _rounded_up(value: float) -> float:
    """A round number at or above a value. The axis always takes in 0."""
    if value <= 0:
        return 0
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in _ROUND_STEPS if step * power >= value * 0.999999)


def _unbroken(points: list[Point], gap: float) -> Iterator[list[Point]]:
    run = points[:1]
    for point in points[1:]:
        if point[0] - run[-1][0] > gap:
            yield run
            run = []
        run.append(point)
    yield run
