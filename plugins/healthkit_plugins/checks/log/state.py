"""What a log check remembers, and how it knows the markers of an earlier process."""

import asyncio
import contextlib
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from healthkit import Context, read_time
from healthkit_plugins.checks.log.following import Marker, Position
from healthkit_plugins.checks.log.reading import Bookmark, LogFile, opened
from healthkit_plugins.watchdog.pid_file import PidRecord, Process

STATE_KEY = "log"
HANDOVER_KEY = "log handover"
_MOST_PREDECESSORS = 16


class Handover(msgspec.Struct, frozen=True):
    """What `restart` leaves for the log check."""

    at: float
    end: Bookmark | None
    """The log at the moment when the old process was gone."""
    successor: int | None = None
    """The process that healthkit itself started."""


class LogState(msgspec.Struct, frozen=True):
    """All that one look leaves for the next."""

    path: str
    filters: str = msgspec.field(default="", name="speakers")
    """A digest of whatever decides which lines count."""
    position: Position | None = msgspec.field(default=None, name="place")
    pid_record: PidRecord | None = msgspec.field(default=None, name="named")
    predecessors: tuple[Process, ...] = ()
    """Processes that may have written something that has not been read yet."""
    handover_at: float = 0.0
    looked_at: float = 0.0
    """When the last look began. Without `max_age`, the last one that found something new."""


async def mark_end(context: Context) -> Handover | None:
    """For `restart`: where the check's log ends now. None if the check has no log."""
    state = await last_state(context)
    if state is None:
        return None
    return Handover(context.now, await asyncio.to_thread(_bookmark, Path(state.path)))


async def last_state(context: Context, key: str = STATE_KEY) -> LogState | None:
    """What the last look left. None if the check has no log."""
    state: LogState | None = msgspec.convert(await context.recall(key), LogState | None)
    return state


async def hand_over(context: Context, handover: Handover | None) -> None:
    await context.remember(HANDOVER_KEY, msgspec.to_builtins(handover))


def _bookmark(path: Path) -> Bookmark | None:
    with contextlib.suppress(OSError), opened(path) as log:
        return log.mark
    return None


def predecessors(
    state: LogState, current: PidRecord | None, handover: Handover | None
) -> list[Process]:
    """Who else may have written what is about to be read."""
    found = list(state.predecessors)
    if current is None:
        return found
    if state.pid_record and not _is_our_start(current.process.pid, handover):
        found.append(state.pid_record.process)
    return [each for each in found if each.pid != current.process.pid][-_MOST_PREDECESSORS:]


def _is_our_start(pid: int, handover: Handover | None) -> bool:
    """Whether `restart` started it or its parent, and so had waited for the old process to end."""
    if handover is None:
        return False
    with contextlib.suppress(OSError):
        return handover.successor == pid or handover.successor == os.getsid(pid)
    return False


def with_doubt(
    marker: Marker | None,
    log: LogFile,
    current: PidRecord | None,
    others: bool,
    handover: Handover | None,
    is_first_look: bool,
) -> Marker | None:
    """The marker, with the reason why it may be a predecessor's if there is one."""
    if not marker or marker.says != "dead" or marker.doubt:
        return marker
    if handover and _precedes(marker, log, handover.end):
        return replace(marker, doubt="was written before the last restart")
    if others and marker.pid is None:
        return replace(marker, doubt="may be from the process that pid_file named before")
    if current and marker.pid is None and _latest(marker, log, is_first_look) < current.started_at:
        return replace(marker, doubt="is older than the process in pid_file")
    return marker


def _latest(marker: Marker, log: LogFile, is_first_look: bool) -> float:
    """The file's time may be that of a successor's lines, which no earlier look has told apart."""
    is_followed = is_first_look and not log.is_last_line(marker.offset or 0)
    if is_followed and (on_its_line := read_time(marker.line, search=True)):
        return min(marker.written_at, on_its_line + 1)  # it may be cut to the second
    return marker.written_at


def _precedes(marker: Marker, log: LogFile, end: Bookmark | None) -> bool:
    if marker.offset is None:
        return True
    return end is not None and marker.offset < end.size and log.grew_from(end)
