"""The history as stretches of time: what was known in each, or that nothing was."""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from healthkit._store.history import Entry
from healthkit._store.results import gist

UNOBSERVED, RETRACTED = "unobserved", "retracted"
Stops = list[tuple[float, float | None]]
"""When a daemon stopped and the next one started, in order."""


@dataclass(slots=True)
class Stretch:
    check: str
    start: float
    end: float
    first: Entry | None = None
    """The first of the entries in it, which all say the same. None where no result counted."""
    runs: int = 0

    @property
    def label(self) -> str:
        """A state, `retracted` or `unobserved`."""
        if self.first is None:
            return UNOBSERVED
        return RETRACTED if self.first.retracted else self.first.state

    @property
    def text(self) -> str:
        entry = self.first
        if entry is None:
            return "no current result"
        notes = [entry.message]
        if entry.retracted:
            notes = [f"{entry.retracted.why} [was {entry.state}: {entry.message}]"]
        if entry.by_hand:
            notes.insert(0, "[by hand]")
        if entry.attempts > 1:
            notes.append(f"[{entry.attempts} attempts]")
        if entry.overlapped:
            notes.append(f"[beside {', '.join(entry.result().overlapped)}]")
        return " ".join(notes)


def pieces(entries: Iterable[Entry], until: float, stops: Stops) -> Iterator[Stretch]:
    """The time of each entry, and the gaps between. Each check's come in order.

    An entry counts until the next one starts or a run is missed, and not while its daemon is
    stopped. Runs by hand are a track of their own, whose gaps are left out if there are others.
    """
    last: dict[tuple[str, bool], Entry] = {}

    def of(entry: Entry, end: float) -> Iterator[Stretch]:
        is_aside = entry.by_hand and (entry.check, False) in last
        return (each for each in _pieces_of(entry, end, stops) if each.first or not is_aside)

    for entry in entries:
        if before := last.get(track := (entry.check, entry.by_hand)):
            yield from of(before, entry.started_at)
        last[track] = entry
    for entry in last.values():
        yield from of(entry, max(until, entry.started_at))


def _pieces_of(entry: Entry, end: float, stops: Stops) -> Iterator[Stretch]:
    check, position, runs = entry.check, entry.started_at, entry.runs
    observed = min(entry.observed_until, end)
    first = bisect.bisect_left(stops, (position,)) if entry.source == "serve" else len(stops)
    for stopped, resumed in itertools.takewhile(lambda s: s[0] < observed, stops[first:]):
        yield Stretch(check, position, max(stopped, position), entry, runs)
        position, runs = min(resumed or end, end), 0
        yield Stretch(check, stopped, position)
    if runs or position < observed:
        yield Stretch(check, position, position := observed, entry, runs)
    if position < end:
        yield Stretch(check, position, end)


def stretches(entries: Iterable[Entry], until: float, stops: Stops) -> Iterator[Stretch]:
    """`pieces`, joined where they say the same. Each comes as soon as it is complete."""
    unfinished: dict[tuple[str, bool], Stretch] = {}
    for piece in pieces(entries, until, stops):
        stretch = unfinished.get(track := (piece.check, bool(piece.first and piece.first.by_hand)))
        if stretch and piece.start <= stretch.end and _say_the_same(stretch.first, piece.first):
            stretch.end, stretch.runs = piece.end, stretch.runs + piece.runs
        else:
            if stretch:
                yield stretch
            unfinished[track] = piece
    yield from unfinished.values()


def _say_the_same(first: Entry | None, entry: Entry | None) -> bool:
    def facts(each: Entry) -> tuple[object, ...]:
        how = (each.attempts, each.overlapped, each.tool_version, each.retracted)
        return each.state, each.reason, gist(each.state, each.message), *how

    if first is None or entry is None:
        return first is entry
    return facts(first) == facts(entry)
