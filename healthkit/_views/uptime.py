"""How a check's time divides among the states. Time that nobody saw never counts as up."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import msgspec

from healthkit._model.results import WORKING, State
from healthkit._store import activity, history, retractions, silences, summaries
from healthkit._store.database import to_json
from healthkit._views.timeline import RETRACTED, UNOBSERVED, pieces

MAINTENANCE = "maintenance"
LABELS = (*(state.value for state in State), UNOBSERVED, RETRACTED, MAINTENANCE)


class Tally(msgspec.Struct, omit_defaults=True):
    """The sums of a period. Those of periods that follow each other can be added.

    An outage lasts from a failure until the check works again, but only its failed time counts.
    """

    seconds: dict[str, float] = {}
    worked: bool = False
    leading: float = 0.0
    """The failed time before it first worked. It may continue an earlier period's outage."""
    trailing: float = 0.0
    """The failed time since it last worked."""
    inner: int = 0
    """How many outages lie between those two."""
    longest_inner: float = 0.0

    @classmethod
    def of(cls, label: str, seconds: float) -> Self:
        return cls({label: seconds}, label in WORKING, seconds if label == State.FAILED else 0.0)

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> Self:
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def add(self, later: "Tally") -> None:
        for label, seconds in later.seconds.items():
            self.seconds[label] = self.seconds.get(label, 0.0) + seconds
        if self.worked:
            self.trailing += later.leading
        else:
            self.leading += later.leading
        if later.worked:
            self.inner += later.inner + (self.trailing > 0)
            self.longest_inner = max(self.longest_inner, self.trailing, later.longest_inner)
            self.worked, self.trailing = True, later.trailing

    @property
    def outages(self) -> int:
        return self.inner + (self.leading > 0) + (self.trailing > 0)

    @property
    def longest_outage(self) -> float:
        return max(self.leading, self.longest_inner, self.trailing)

    @property
    def uptime(self) -> float | None:
        """Of the time with evidence, the share in which it worked."""
        judged = self._within(*WORKING, State.FAILED)
        return self._within(*WORKING) / judged if judged else None

    @property
    def coverage(self) -> float:
        """Of the whole period, the share with evidence."""
        period = self._within(*LABELS)
        return self._within(*WORKING, State.FAILED) / period if period else 0.0

    def _within(self, *labels: str) -> float:
        return sum(self.seconds.get(label, 0.0) for label in labels)


class Span(NamedTuple):
    """A time with one label and reason, whatever its messages."""

    start: float
    end: float
    label: str
    reason: str
    runs: int


class _Summary(msgspec.Struct, omit_defaults=True):
    tally: Tally
    only: Span | None = None
    """Set if the whole half hour is one span."""


_decode = msgspec.json.Decoder(_Summary).decode


class Uptime:
    """Reads one store, within one transaction, from a given time on."""

    def __init__(self, db: sqlite3.Connection, since: float, until: float):
        self._db, self._stops = db, activity.daemon_stops(db)
        self._maintenance = silences.past_maintenance(db, since, until)

    def revision(self, check: str, until: float) -> object:
        """Changes with whatever can change the figures of a period that is over."""
        windows = (w for w, checks in self._maintenance if check in checks and w.since < until)
        marks = retractions.of_check(self._db, check)[:1]
        first = history.counted_entry_at(self._db, check, until)
        return *((w.since, min(w.until, until)) for w in windows), *marks, first and first.id

    def tally(self, check: str, since: float, until: float) -> Tally:
        [whole] = self.tallies(check, [since, until])
        return whole

    def tallies(self, check: str, edges: list[float]) -> list[Tally]:
        """One for the time between each two edges."""
        found, index = [Tally() for _ in edges[1:]], 0
        for start, end, part in self._parts_outside_maintenance(check, edges):
            while end > start and index < len(found):
                cut = min(end, edges[index + 1])
                found[index].add(part if isinstance(part, Tally) else Tally.of(part, cut - start))
                start, index = cut, index + (cut == edges[index + 1])
        return found

    def _parts_outside_maintenance(
        self, check: str, edges: list[float]
    ) -> Iterator[tuple[float, float, Tally | str]]:
        """The whole period, in order: each part is a summary's tally, or a label."""
        position, until = edges[0], edges[-1]
        windows = [(w.since, w.until) for w, checks in self._maintenance if check in checks]
        for since, over in (*windows, (until, until)):
            since, over = min(max(since, position), until), min(max(over, position), until)
            for start, end, summary in self._ranges(check, position, since, edges):
                if summary:
                    yield start, end, summary.tally
                else:
                    yield from (span[:3] for span in self._spans(check, start, end))
            yield since, over, MAINTENANCE
            position = over

    def _ranges(
        self, check: str, since: float, until: float, edges: Iterable[float] = ()
    ) -> Iterator[tuple[float, float, _Summary | None]]:
        """A period as summaries that no edge cuts, and what lies between them."""
        cut = {edge - edge % summaries.WIDTH for edge in edges if edge % summaries.WIDTH}
        for start, text in summaries.between(self._db, check, since, until):
            if start not in cut:
                if since < start:
                    yield since, start, None
                since = start + summaries.WIDTH
                yield start, since, _decode(text)
        if since < until:
            yield since, until, None

    def _spans(self, check: str, since: float, until: float) -> Iterator[Span]:
        """All of a period, from the history's own entries."""
        position = since
        entries = history.counted_entries(self._db, check, since, until)
        for piece in pieces(entries, until, self._stops):
            start, entry = max(piece.start, since), piece.first
            if entry and piece.end > start:
                if start > position:
                    yield Span(position, start, UNOBSERVED, "", 0)
                reason = entry.retracted.why if entry.retracted else entry.reason
                runs = piece.runs if piece.start >= since else 0
                yield Span(start, piece.end, piece.label, reason, runs)
                position = piece.end
        if position < until:
            yield Span(position, until, UNOBSERVED, "", 0)

    def changes(self, check: str, until: float) -> Iterator[Span]:
        """The spans before a time, each from its true start, the newest first."""
        later = None
        for span in self._spans_backwards(check, until):
            if later and (span.label, span.reason) == (later.label, later.reason):
                later = later._replace(start=span.start, runs=later.runs + span.runs)
            else:
                if later:
                    yield later
                later = span
        if later and later.label != UNOBSERVED:
            yield later

    def _spans_backwards(self, check: str, until: float) -> Iterator[Span]:
        ranges = list(self._ranges(check, history.first_time(self._db, check) or until, until))
        for start, end, summary in reversed(ranges):
            if summary and summary.only:
                yield summary.only
            else:
                yield from reversed(list(self._spans(check, start, end)))

    def summarise(self, check: str, start: int) -> None:
        """Store the sums of one half hour. Maintenance is laid over them when they are read."""
        end = start + summaries.WIDTH
        spans = list(self._spans(check, start, end))
        summary = _Summary(Tally.sum(Tally.of(s.label, s.end - s.start) for s in spans))
        if len({(span.label, span.reason) for span in spans}) == 1:
            summary.only = spans[0]._replace(end=end, runs=sum(span.runs for span in spans))
        summaries.add(self._db, check, start, to_json(summary))


def percent(share: float | None) -> str:
    """Rounded down, so that only a whole is 100%."""
    if share is None:
        return "-"
    return f"{int(share * 10_000 + 1e-9) / 100:g}%"
