"""Keeping track of the newest marker while a log grows, is emptied and is rotated."""

import contextlib
import functools
import os
import re
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from healthkit import Context
from healthkit_plugins.checks.log.reading import FIRST_LOOK, Bookmark, LogFile, Truncated, opened
from healthkit_plugins.checks.log.speakers import Said, Says, Speakers

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".Z")
_DATE = r"[._-]\d{4}-?\d\d-?\d\d[\d._T-]*"
_KEPT_CHARACTERS = 500
_MASKED_CHARACTERS = 16384


class Marker(msgspec.Struct, frozen=True):
    says: Says
    phrase: str
    line: str
    pid: int | None
    written_at: float
    """The file's modification time when the marker was first seen."""
    offset: int | None
    """Where its line starts. None once its file has been rotated away."""
    doubt: str = ""
    """Why a dead marker may not be about the process that runs now."""


class Place(msgspec.Struct, frozen=True):
    """How far a log has been read, and what it last said."""

    file: Bookmark
    offset: int
    """The end of the last complete line."""
    marker: Marker | None = None
    cut_short: bool = False
    """The first look ended at its limit, without a marker."""


@dataclass
class Follower:
    path: Path
    speakers: Speakers
    pid: int | None
    stopped: threading.Event

    def follow(self, log: LogFile, old: Place | None, *, reread: bool) -> Place:
        """The place after reading what is new. `reread` says that other lines may speak now."""
        if old is None:
            return self._first_look(log)
        renamed = None if log.mark.inode == old.file.inode else self._by_inode(old.file.inode)
        # Any file continues an empty one, even if it has been filled and rotated since.
        if log.mark == old.file or (old.file.size and not renamed and log.grew_from(old.file)):
            return self._reread(log, old) if reread else self._read_on(log, old)
        place = self._first_look(log)
        if place.marker or place.cut_short or reread:
            return place
        # A marker outlasts its file only if all that came after it can still be read.
        finished = self._finish(renamed, old)
        if finished is None or (finished is old and not old.marker):
            return place
        marker = finished.marker and replace(finished.marker, offset=None)
        # Until the new file is used, the writer may still have the old one open.
        return replace(place if log.mark.size else finished, marker=marker)

    def _first_look(self, log: LogFile) -> Place:
        start = log.start_of_data()
        floor = max(log.mark.size - FIRST_LOOK, start)
        end = log.end_of_lines(floor) or floor
        marker = self._newest(log, floor, end)
        return Place(log.mark, end, marker, cut_short=floor > start and not marker)

    def _read_on(self, log: LogFile, old: Place) -> Place:
        end = log.end_of_lines(old.file.size) or old.offset
        marker = self._newest(log, old.offset, end) or old.marker
        return Place(log.mark, end, marker, cut_short=old.cut_short and not marker)

    def _reread(self, log: LogFile, old: Place) -> Place:
        """A line gets no younger, and no more trustworthy, by being read again."""
        place = self._first_look(log)
        new, known = place.marker, old.marker
        if new is None or new.offset is None or new.offset >= old.offset:
            return place
        if known and known.offset is not None and new.offset <= known.offset:
            new = replace(new, written_at=known.written_at, doubt=known.doubt)
        return replace(
            place, marker=replace(new, written_at=min(new.written_at, old.file.modified_at))
        )

    def _newest(self, log: LogFile, floor: int, end: int) -> Marker | None:
        found = log.newest(self.speakers, self.pid, floor, end)
        return _marker(*found, log.mark) if found else None

    def _finish(self, renamed: Path | None, old: Place) -> Place | None:
        """Read the rest of the rotated file and those rotated after it, if all can be read."""
        rotated = self._rotated_since(old.file.modified_at, renamed)
        later = [path for path, at in rotated.items() if at > old.file.modified_at]
        if any(path.suffix in _COMPRESSED for path in later):
            return None
        with contextlib.suppress(OSError, Truncated):
            path, place = self._read_rest(rotated, old)
            return functools.reduce(self._go_on, [each for each in later if each != path], place)
        return None

    def _read_rest(self, rotated: Iterable[Path], old: Place) -> tuple[Path | None, Place | None]:
        """Which of the files is the one that was being read, and the place at its end."""
        if not old.file.size:
            return None, old
        for path in rotated:
            with opened(path, self.stopped) as log:
                if log.continues(old.file):
                    return path, self._read_on(log, old)
        return None, None

    def _go_on(self, place: Place | None, path: Path) -> Place | None:
        with opened(path, self.stopped) as log:
            new = self._first_look(log)
        if place is None or new.marker or new.cut_short:
            return new
        return replace(new, marker=place.marker)

    def _by_inode(self, inode: int) -> Path | None:
        return next((path for path, status in self._neighbours() if status.st_ino == inode), None)

    def _rotated_since(self, moment: float, renamed: Path | None) -> dict[Path, float]:
        """Files named like app.log.1 or app-20270105.log, oldest first, with their times."""
        name, stem, suffix = map(re.escape, (self.path.name, self.path.stem, self.path.suffix))
        # Not app-2.log or app.2.log, which may well be another process's.
        rotated = re.compile(rf"({name}(\.\d+|\.old|\.bak|{_DATE})|{stem}{_DATE}{suffix})(\.\w+)?")
        found = (
            (status.st_mtime, path)
            for path, status in self._neighbours()
            if path == renamed
            or (rotated.fullmatch(path.name) and status.st_mtime >= moment and status.st_size)
        )
        return {path: at for at, path in sorted(found)}

    def _neighbours(self) -> list[tuple[Path, os.stat_result]]:
        real, found = self.path.resolve(), []
        with contextlib.suppress(OSError):  # a folder that cannot be listed
            for path in real.parent.iterdir():
                with contextlib.suppress(OSError):
                    found.append((path, path.lstat()))
        return [each for each in found if each[0] != real]


def _marker(offset: int, said: Said, file: Bookmark) -> Marker:
    line = Context.mask(said.line[:_MASKED_CHARACTERS])[:_KEPT_CHARACTERS]
    written_at = min(file.modified_at, time.time())
    return Marker(said.says, Context.mask(said.phrase), line, said.pid, written_at, offset)
