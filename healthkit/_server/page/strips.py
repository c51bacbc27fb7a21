"""A check's recent history as a row of cells, in which the worst of each cell's time shows."""

import sqlite3
import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

from healthkit._system.times import roughly
from healthkit._views.timeline import RETRACTED, UNOBSERVED
from healthkit._views.uptime import MAINTENANCE, Tally, Uptime

_PARTLY_OK = "partly_ok"
_WORST_FIRST = ("failed", "could_not_run", "degraded", RETRACTED, MAINTENANCE, "ok", UNOBSERVED)
_OPEN_CELLS = 2
_MOST_KEPT = 300
# Runs are dated to the millisecond and start on a grid, so less than this is no gap to draw.
_SHORTEST_GAP_SECONDS = 0.5


class Scale(NamedTuple):
    key: str
    name: str
    cells: int
    seconds: int
    """The length of one cell."""

    @property
    def length(self) -> int:
        return self.cells * self.seconds


HOUR, DAY = Scale("1h", "Last hour", 60, 60), Scale("24h", "Last 24 hours", 48, 1800)
MONTH = Scale("30d", "Last 30 days", 60, 43200)


class Cell(NamedTuple):
    label: str
    title: str


class Strip(NamedTuple):
    cells: list[Cell]
    total: Tally
    """For exactly the scale's length up to now, so that it equals `report --since`."""
    summary: str


class Strips:
    """Keeps the cells that are over, until a retraction or a maintenance period changes them."""

    def __init__(self) -> None:
        self._past: dict[tuple[object, ...], tuple[list[Cell], Tally]] = {}
        self._lock = threading.Lock()

    def of_checks(
        self, db: sqlite3.Connection, checks: Iterable[str], scale: Scale, now: float
    ) -> dict[str, Strip]:
        uptime = Uptime(db, now - scale.length, now)
        start = (int(now // scale.seconds) + 1 - scale.cells) * scale.seconds
        edges: list[float] = [*range(start, int(now) + 1, scale.seconds), now]
        closed, recent = edges[:-_OPEN_CELLS], edges[-_OPEN_CELLS - 1 :]
        strips = {}
        for check in checks:
            cells, past = self._closed(uptime, check, closed)
            tallies = uptime.tallies(check, recent)
            total = Tally.sum([uptime.tally(check, now - scale.length, start), past, *tallies])
            strips[check] = Strip([*cells, *map(_cell, recent, tallies)], total, _in_words(total))
        return strips

    def _closed(self, uptime: Uptime, check: str, edges: list[float]) -> tuple[list[Cell], Tally]:
        key = (check, edges[0], edges[-1], uptime.revision(check, edges[-1]))
        if (found := self._past.get(key)) is None:
            tallies = uptime.tallies(check, edges)
            found = list(map(_cell, edges, tallies)), Tally.sum(tallies)
            with self._lock:
                if len(self._past) >= _MOST_KEPT:
                    del self._past[next(iter(self._past))]
                self._past[key] = found
        return found


def _cell(start: float, tally: Tally) -> Cell:
    worst = next((label for label in _WORST_FIRST if tally.seconds.get(label)), UNOBSERVED)
    has_gap = tally.seconds.get(UNOBSERVED, 0) >= _SHORTEST_GAP_SECONDS
    begins = time.strftime("%b %d %H:%M", time.localtime(start))
    return Cell(
        _PARTLY_OK if worst == "ok" and has_gap else worst, f"From {begins}: {_in_words(tally)}"
    )


def _in_words(tally: Tally) -> str:
    spent = ((label, tally.seconds[label]) for label in _WORST_FIRST if tally.seconds.get(label))
    return ", ".join(f"{label.replace('_', ' ')} {roughly(seconds)}" for label, seconds in spent)
