"""Keeping track of the newest marker while a log grows, is emptied and is rotated."""

import contextlib
import functools
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from healthkit import Context, read_time
from healthkit_plugins.checks.log.markers import MarkerFinder, Match, Says
from healthkit_plugins.checks.log.reading import FIRST_LOOK, Bookmark, LogFile, Truncated, opened
from healthkit_plugins.checks.log.rotation import COMPRESSED, renamed_to, rotated_since

UNDATED = 0.0
_KEPT_CHARACTERS = 500
_MASKED_CHARACTERS = 65536
_STILL_SECONDS = 60
_CLOCK_SLACK_SECONDS = 5


class Marker(msgspec.Struct, frozen=True):
    says: Says
    phrase: str
    line: str
    pid: int | None
    written_at: float
    """For an alive marker the earliest that it can be, or `UNDATED`. For a dead one, the latest."""
    offset: int | None
    """Where its line starts. None once its file has been rotated away."""
    doubt: str = ""
    """Why a dead marker may not be about the process that runs now."""
    before: str = ""
    """A digest of the bytes before its line."""


class Position(msgspec.Struct, frozen=True):
    """How far a log has been read, and what it last said."""

    file: Bookmark
    offset: int
    """The end of the last complete line."""
    marker: Marker | None = None
    cut_short: bool = False
    """The first look ended at its limit, without a marker."""
    unfinished: Marker | None = None
    """The marker on a last line that has no line end."""
    abandoned: bool = False
    """Nobody is writing that line any more, so it counts."""

    @property
    def newest(self) -> Marker | None:
        return self.unfinished if self.unfinished and self.abandoned else self.marker


@dataclass
class Follower:
    path: Path
    finder: MarkerFinder
    pid: int | None
    stopped: threading.Event
    now: float
    looked_at: float = UNDATED
    """When the look before this one began. What is new was written since."""

    def follow(self, log: LogFile, old: Position | None, *, reread: bool) -> Position:
        """The position after reading what is new. `reread` says that other lines count now."""
        if old is None:
            return self._first_look(log)
        renamed = None
        if log.mark.inode != old.file.inode:
            renamed = renamed_to(self.path, old.file.inode)
        if log.mark == old.file or (not renamed and self._has_only_grown(log, old.file)):
            return self._reread(log, old) if reread else self._read_on(log, old)
        position = self._first_look(log)
        if position.marker and self._was_seen(position.marker, log, old, renamed):
            assert old.marker
            marker = replace(position.marker, written_at=old.marker.written_at)
            return replace(position, marker=marker)
        if position.newest or position.cut_short or reread:
            return position
        # A marker outlasts its file only if all that came after it can still be read.
        finished = self._finish(renamed, old)
        if finished is None or (finished is old and not old.marker):
            return position
        if log.mark.size:
            return replace(position, marker=_rotated_away(finished.unfinished or finished.marker))
        # Until the new file is used, the writer may still have the old one open.
        return replace(finished, marker=_rotated_away(finished.marker))

    def _has_only_grown(self, log: LogFile, old: Bookmark) -> bool:
        # Any file continues an empty one, even if it has been filled and rotated since.
        if not old.size or not log.grew_from(old):
            return False
        # A log of equal lines can look the same after copytruncate, so look for the copy.
        for path, modified_at in rotated_since(self.path, old.modified_at).items():
            if path.suffix in COMPRESSED and modified_at > old.modified_at:
                return False
            with contextlib.suppress(OSError), opened(path) as copy:
                if copy.continues(old) and not log.continues(copy.mark):
                    return False
        return True

    def _was_seen(self, new: Marker, log: LogFile, old: Position, renamed: Path | None) -> bool:
        """Whether an alive marker in a file that was written anew may be the known one."""
        known = old.marker
        if not known or new.says != "alive" or new.line != known.line or new.offset is None:
            return False
        if self._time_on(new.line) is not None:
            return True
        if known.offset is None or log.mark.size - new.offset < old.file.size - known.offset:
            return False  # less follows it than followed the known one
        if log.is_last_line(new.offset):  # as in `echo up >file`, unless the start was cut off
            return new.offset < known.offset and bool(new.before) and new.before == known.before
        if new.before and known.before:
            return new.before == known.before
        return not renamed and not rotated_since(self.path, old.file.modified_at)

    def _first_look(self, log: LogFile) -> Position:
        start = log.start_of_data()
        floor = max(log.mark.size - FIRST_LOOK, start)
        end = log.end_of_lines(floor) or floor
        marker = self._newest(log, floor, end)
        cut_short = floor > start and not marker
        return Position(log.mark, end, marker, cut_short, *self._unfinished(log, end))

    def _read_on(self, log: LogFile, old: Position) -> Position:
        end = log.end_of_lines(old.file.size) or old.offset
        marker = self._newest(log, old.offset, end) or old.marker
        unfinished, abandoned = self._unfinished(log, end)
        abandoned = abandoned or (old.abandoned and end == old.offset and bool(old.unfinished))
        marker, unfinished = (_as_known(each, old.unfinished) for each in (marker, unfinished))
        return Position(log.mark, end, marker, old.cut_short and not marker, unfinished, abandoned)

    def _reread(self, log: LogFile, old: Position) -> Position:
        """Read the log again with new filters. A known line keeps its age and its `doubt`."""
        position = self._first_look(log)
        position = replace(position, unfinished=_as_known(position.unfinished, old.unfinished))
        new, known = position.marker, old.marker
        if new is None or new.offset is None or new.offset >= old.offset:
            return position
        written_at = old.file.modified_at
        if new.says == "alive" and not log.is_last_line(new.offset):
            written_at = min(self._time_on(new.line) or UNDATED, written_at)
        if known and known.offset is not None and new.offset <= known.offset:
            is_known = new.offset == known.offset
            written_at = known.written_at if is_known else min(written_at, known.written_at)
            new = replace(new, doubt=known.doubt)
        return replace(position, marker=replace(new, written_at=written_at))

    def _newest(self, log: LogFile, floor: int, end: int) -> Marker | None:
        found = log.newest(self.finder, self.pid, floor, end)
        return self._marker(log, *found) if found else None

    def _unfinished(self, log: LogFile, start: int) -> tuple[Marker | None, bool]:
        """The marker after the last line end, and whether the file has been still since."""
        found = log.unfinished(self.finder, self.pid, start) if start < log.mark.size else None
        if found is None:
            return None, False
        is_still = abs(self.now - log.mark.modified_at) >= _STILL_SECONDS
        return self._marker(log, start, found), is_still

    def _marker(self, log: LogFile, offset: int, match: Match) -> Marker:
        line = Context.mask(match.line[:_MASKED_CHARACTERS])[:_KEPT_CHARACTERS]
        written_at = min(log.mark.modified_at, self.now)
        if match.says == "alive" and not log.is_last_line(offset):
            written_at = min(self._time_on(match.line) or self.looked_at, written_at)
        phrase, before = Context.mask(match.phrase), log.before(offset)
        return Marker(match.says, phrase, line, match.pid, written_at, offset, before=before)

    def _time_on(self, line: str) -> float | None:
        moment = read_time(line, search=True)
        return moment if moment and moment <= self.now + _CLOCK_SLACK_SECONDS else None

    def _finish(self, renamed: Path | None, old: Position) -> Position | None:
        """Read the rest of the rotated file and those rotated after it, if all can be read."""
        rotated = rotated_since(self.path, old.file.modified_at, renamed)
        later = [path for path, at in rotated.items() if at > old.file.modified_at]
        if any(path.suffix in COMPRESSED for path in later):
            return None
        with contextlib.suppress(OSError, Truncated):
            path, position = self._read_rest(rotated, old)
            return functools.reduce(self._go_on, [each for each in later if each != path], position)
        return None

    def _read_rest(
        self, rotated: Iterable[Path], old: Position
    ) -> tuple[Path | None, Position | None]:
        """Which of the files is the one that was being read, and the position at its end."""
        if not old.file.size:
            return None, old
        for path in rotated:
            with opened(path, self.stopped) as log:
                if log.continues(old.file):
                    return path, self._read_on(log, old)
        return None, None

    def _go_on(self, position: Position | None, path: Path) -> Position | None:
        with opened(path, self.stopped) as log:
            new = self._first_look(log)
        if position is None or new.marker or new.cut_short:
            return new
        return replace(new, marker=position.unfinished or position.marker)


def _rotated_away(marker: Marker | None) -> Marker | None:
    return marker and replace(marker, offset=None)


def _as_known(marker: Marker | None, unfinished: Marker | None) -> Marker | None:
    """A line that was read before it had its end stays as old, and as doubtful, as it was."""
    if (
        marker
        and unfinished
        and (marker.offset, marker.says) == (unfinished.offset, unfinished.says)
    ):
        return replace(marker, written_at=unfinished.written_at, doubt=unfinished.doubt)
    return marker
