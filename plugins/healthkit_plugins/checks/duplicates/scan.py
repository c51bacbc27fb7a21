"""One pass over the records, in any order, with memory that does not grow with their number."""

import contextlib
import itertools
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import healthkit
from healthkit import Context
from healthkit_plugins.checks.duplicates.records import Reader, Unreadable, text_of

LONGEST_LINE = 16 << 20
_ROWS_AT_ONCE = 190
# A local time that is taken for the wrong zone is off by less than this.
_FUTURE_SECONDS = 26 * 3600
_CLOCK_SLACK_SECONDS = 300
# What an empty file may hold: a byte-order mark, a hole, or an array without an element.
_NOTHING = b"\xef\xbb\xbf\0[] \t\r\n"
_REPEATED = """
    SELECT * FROM messages WHERE digest IN (
        SELECT digest FROM messages GROUP BY digest HAVING count(*) > 1
    ) ORDER BY digest, time, source, line
"""
# What stands in two files with the same time was copied from one to the other.
_DROP_COPIES = """
    DELETE FROM messages WHERE rowid IN (
        SELECT id FROM (
            SELECT rowid AS id, source, max(source) OVER (PARTITION BY digest, time) AS newest
            FROM messages WHERE time IS NOT NULL
        ) WHERE source < newest
    )
"""


class Position(NamedTuple):
    offset: int = 0
    lines_before: int = 0


@dataclass
class Source:
    file: BinaryIO
    label: str = ""
    """What follows a line's number in a message."""
    old: Position = field(default_factory=Position)
    """Nothing before here is recent enough to matter, now or later. The scan starts here."""


class Row(NamedTuple):
    digest: int
    time: float | None
    source: int
    line: int
    offset: int


class Pair(NamedTuple):
    first: Row
    second: Row


@dataclass
class Scan:
    """Once `run` returns, the fields after `give_up` say what was found."""

    read: Reader
    window: float
    since: float
    now: float
    give_up: Callable[[], bool]
    sources: Sequence[Source] = ()
    records: int = 0
    duplicates: int = 0
    newest: Pair | None = None
    skipped: int = 0
    first_skipped: str = ""
    doubt: str = ""
    """Why a duplicate may have been missed."""
    keys_seen: set[int] = field(default_factory=set)
    ahead: str = ""
    """A record that is dated ahead. It is compared, but does not show that any are coming in."""
    other_lines: int = 0
    any_record: bool = False
    finished: bool = False
    _recent: bool = False

    def run(self, *sources: Source) -> None:
        """Read a file after those that it was rotated to, the oldest first.

        SQLite sorts on disk what outgrows its cache, and lets other threads run meanwhile.
        """
        self.sources, self.finished = sources, True
        with contextlib.closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE messages (digest, time, source, line, offset)")
            db.set_progress_handler(self.give_up, 1_000_000)
            rows = itertools.chain.from_iterable(map(self._rows, range(len(sources))))
            while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                values = ",".join(["(?,?,?,?,?)"] * len(batch))
                db.execute(f"INSERT INTO messages VALUES {values}", [*itertools.chain(*batch)])
            if self.finished and len(sources) > 1:
                db.execute(_DROP_COPIES)
            if self.finished:
                self._compare(map(Row._make, db.execute(_REPEATED)))

    def lines_of(self, pair: Pair) -> str:
        first, second = sorted(pair, key=lambda row: (row.source, row.line))
        labels = [self.sources[row.source].label for row in (first, second)]
        if first.source == second.source:
            return f"lines {first.line} and {second.line}{labels[0]}"
        return f"line {first.line}{labels[0]} and line {second.line}{labels[1]}"

    def _rows(self, index: int) -> Iterator[tuple[int, float | None, int, int, int]]:
        source, earliest, now = self.sources[index], self.since - self.window, self.now
        label, read_time = source.label, healthkit.read_time
        for number, offset, line in self._lines(source):
            try:
                record = self.read(text_of(line))
            except Unreadable as error:
                # A last line without its end is still being written, unless it is the only one.
                if line.endswith(b"\n") or number == 1 or b"\0" in line.strip(b"\0"):
                    self.skip(f"line {number}{label} {error}", error.may_be_a_message)
                continue
            if record is None:
                self.other_lines += bool(line.strip(_NOTHING))
                continue
            written, text, keys = record
            self.any_record = True
            at = read_time(written)
            if at is None or at > now + _FUTURE_SECONDS:
                self.skip(f"line {number}{label} {_bad_time(written, at)}", False)
                at = None
            elif at < earliest:
                self._pass_old(source, Position(offset, number - 1))
                continue
            else:
                self._recent = True
                if at > now + _CLOCK_SLACK_SECONDS:
                    self.ahead = self.ahead or f"line {number}{label} {_bad_time(written, at)}"
                elif at >= self.since:
                    self.records += 1
            if len(self.keys_seen) < len(keys):
                self.keys_seen.update(i for i, key in enumerate(keys) if key is not None)
            yield hash((text, keys)), at, index, number, offset

    def _lines(self, source: Source) -> Iterator[tuple[int, int, bytes]]:
        (offset, number), file, label = source.old, source.file, source.label
        file.seek(offset)
        while line := file.readline(LONGEST_LINE + 1):
            number += 1
            if (not number % 1024 or len(line) > 4096) and self.give_up():
                self.finished = False
                return
            if len(line) <= LONGEST_LINE:
                yield number, offset, line
                offset += len(line)
            elif line.strip(b"\0"):
                self.skip(f"line {number}{label} is longer than the limit of 16 MiB", True)
                while line and not line.endswith(b"\n") and not self.give_up():
                    line = file.readline(LONGEST_LINE)
                offset = file.tell()
            else:  # the hole that copy-and-truncate leaves under a writer that does not append
                offset, number = file.tell(), number - 1

    def skip(self, why: str, may_be_a_message: bool) -> None:
        self.skipped += 1
        self.first_skipped = self.first_skipped or why
        if may_be_a_message:
            self.doubt = self.doubt or why

    def _pass_old(self, source: Source, position: Position) -> None:
        """What could not be read among the old records at the start is taken to be old too."""
        if not self._recent:
            source.old = position
            self.skipped, self.other_lines, self.first_skipped, self.doubt = 0, 0, "", ""

    def _compare(self, rows: Iterator[Row]) -> None:
        current = (row for row in rows if row.line > self.sources[row.source].old.lines_before)
        for first, second in itertools.pairwise(current):
            if first.digest != second.digest:
                continue
            if first.time is None or second.time is None:
                same = f"{self.lines_of(Pair(first, second))} have the same text"
                self.doubt = self.doubt or f"{same}, but {self.first_skipped}"
            elif second.time >= self.since and round(second.time - first.time, 6) <= self.window:
                self.duplicates += 1
                if not self.newest or second.time > (self.newest.second.time or 0):
                    self.newest = Pair(first, second)


def _bad_time(written: object, at: float | None) -> str:
    if written is None:
        return "has no time; is time_field right?"
    shown = Context.mask(str(written)[:8192])[:60]
    if at is not None:
        return f"has the time {shown!r}, which is in the future"
    return f"has the time {shown!r}, which is not ISO 8601 or epoch seconds"
