"""One pass over the records, in any order, with memory that does not grow with their number."""

import contextlib
import itertools
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import healthkit
from healthkit_plugins.checks.duplicates.records import Reader, Unreadable
from healthkit_plugins.checks.duplicates.times import read_time

LONGEST_LINE = 16 << 20
_ROWS_AT_ONCE = 200
# A local time that is taken for the wrong zone is off by less than this.
_FUTURE_SECONDS = 26 * 3600
_CLOCK_SLACK_SECONDS = 300
# What an empty file may hold: a byte-order mark, a hole, or an array without an element.
_NOTHING = b"\xef\xbb\xbf\0[] \t\r\n"
_REPEATED = """
    SELECT * FROM messages WHERE digest IN (
        SELECT digest FROM messages GROUP BY digest HAVING count(*) > 1
    ) ORDER BY digest, time, line
"""


class Position(NamedTuple):
    offset: int = 0
    lines_before: int = 0


class Row(NamedTuple):
    digest: int
    time: float | None
    line: int
    offset: int


class Pair(NamedTuple):
    first: Row
    second: Row


@dataclass
class Scan:
    """Once `run` returns, the fields after `old` say what was found."""

    read: Reader
    window: float
    since: float
    give_up: Callable[[], bool]
    old: Position = field(default_factory=Position)
    """Nothing before here is recent enough to matter, now or later. The scan starts here."""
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

    def run(self, file: BinaryIO) -> None:
        """SQLite sorts on disk what outgrows its cache, and lets other threads run meanwhile."""
        with contextlib.closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE messages (digest, time, line, offset)")
            db.set_progress_handler(self.give_up, 1_000_000)
            rows = self._rows(file)
            while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                values = ",".join(["(?,?,?,?)"] * len(batch))
                db.execute(f"INSERT INTO messages VALUES {values}", [*itertools.chain(*batch)])
            if self.finished:
                self._compare(map(Row._make, db.execute(_REPEATED)))

    def _rows(self, file: BinaryIO) -> Iterator[tuple[int, float | None, int, int]]:
        earliest, now = self.since - self.window, time.time()
        for number, offset, line in self._lines(file):
            try:
                record = self.read(line)
            except Unreadable as error:
                # A last line without its end is still being written, unless it is the only one.
                if line.endswith(b"\n") or number == 1 or b"\0" in line.strip(b"\0"):
                    self._skip(f"line {number} {error}", error.may_be_a_message)
                continue
            if record is None:
                self.other_lines += bool(line.strip(_NOTHING))
                continue
            written, text, keys = record
            self.any_record = True
            at = read_time(written)
            if at is None or at > now + _FUTURE_SECONDS:
                self._skip(f"line {number} {_bad_time(written, at)}", False)
                at = None
            elif at < earliest:
                self._pass_old(Position(offset, number - 1))
                continue
            else:
                self._recent = True
                if at > now + _CLOCK_SLACK_SECONDS:
                    self.ahead = self.ahead or f"line {number} {_bad_time(written, at)}"
                elif at >= self.since:
                    self.records += 1
            if len(self.keys_seen) < len(keys):
                self.keys_seen.update(i for i, key in enumerate(keys) if key is not None)
            yield hash((text, keys)), at, number, offset

    def _lines(self, file: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
        offset, number = self.old
        file.seek(offset)
        while line := file.readline(LONGEST_LINE + 1):
            number += 1
            if (not number % 1024 or len(line) > 4096) and self.give_up():
                return
            if len(line) <= LONGEST_LINE:
                yield number, offset, line
                offset += len(line)
            elif line.strip(b"\0"):
                self._skip(f"line {number} is longer than the limit of 16 MiB", True)
                while line and not line.endswith(b"\n") and not self.give_up():
                    line = file.readline(LONGEST_LINE)
                offset = file.tell()
            else:  # the hole that copy-and-truncate leaves under a writer that does not append
                offset, number = file.tell(), number - 1
        self.finished = True

    def _skip(self, why: str, may_be_a_message: bool) -> None:
        self.skipped += 1
        self.first_skipped = self.first_skipped or why
        if may_be_a_message:
            self.doubt = self.doubt or why

    def _pass_old(self, position: Position) -> None:
        """What could not be read among the old records at the start is taken to be old too."""
        if not self._recent:
            self.old = position
            self.skipped, self.other_lines, self.first_skipped, self.doubt = 0, 0, "", ""

    def _compare(self, rows: Iterator[Row]) -> None:
        current = (row for row in rows if row.line > self.old.lines_before)
        for first, second in itertools.pairwise(current):
            if first.digest != second.digest:
                continue
            if first.time is None or second.time is None:
                same = f"lines {first.line} and {second.line} have the same text"
                self.doubt = self.doubt or f"{same}, but {self.first_skipped}"
            elif second.time >= self.since and round(second.time - first.time, 6) <= self.window:
                self.duplicates += 1
                if not self.newest or second.time > (self.newest.second.time or 0):
                    self.newest = Pair(first, second)


def _bad_time(written: object, at: float | None) -> str:
    if written is None:
        return "has no time; is time_field right?"
    shown = healthkit.Context.mask(str(written)[:8192])[:60]
    if at is not None:
        return f"has the time {shown!r}, which is in the future"
    return f"has the time {shown!r}, which is not ISO 8601, epoch seconds or milliseconds"
