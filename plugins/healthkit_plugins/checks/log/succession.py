"""Telling a predecessor's last words from those of the process that runs now."""

import asyncio
import contextlib
import os
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from healthkit import Context
from healthkit_plugins.checks.log.following import Marker, Place
from healthkit_plugins.checks.log.reading import Bookmark, LogFile, opened
from healthkit_plugins.watchdog.pid_file import Named, Process

TRAIL_KEY = "log"
HANDOVER_KEY = "log handover"
_MOST_PREDECESSORS = 16


class Handover(msgspec.Struct, frozen=True):
    """What `restart` leaves for the log check."""

    at: float
    end: Bookmark | None
    """The log at the moment when the old process was gone."""
    successor: int | None = None
    """The process that healthkit itself started."""


class Trail(msgspec.Struct, frozen=True):
    """All that one look leaves for the next."""

    path: str
    speakers: str = ""
    """A digest of whatever decides which lines speak."""
    place: Place | None = None
    named: Named | None = None
    predecessors: tuple[Process, ...] = ()
    """Processes that may have written something that has not been read yet."""
    handover_at: float = 0.0


async def mark_end(context: Context) -> Handover | None:
    """For `restart`: where the check's log ends now. None if the check has no log."""
    trail = await last_trail(context)
    if trail is None:
        return None
    return Handover(time.time(), await asyncio.to_thread(_bookmark, Path(trail.path)))


async def last_trail(context: Context, key: str = TRAIL_KEY) -> Trail | None:
    """What the last look left. None if the check has no log."""
    trail: Trail | None = msgspec.convert(await context.recall(key), Trail | None)
    return trail


async def hand_over(context: Context, handover: Handover | None) -> None:
    await context.remember(HANDOVER_KEY, msgspec.to_builtins(handover))


def _bookmark(path: Path) -> Bookmark | None:
    with contextlib.suppress(OSError), opened(path) as log:
        return log.mark
    return None


def predecessors(trail: Trail, named: Named | None, handover: Handover | None) -> list[Process]:
    """Who else may have written what is about to be read."""
    found = list(trail.predecessors)
    if named is None:
        return found
    if trail.named and not _is_our_start(named.process.pid, handover):
        found.append(trail.named.process)
    return [each for each in found if each.pid != named.process.pid][-_MOST_PREDECESSORS:]


def _is_our_start(pid: int, handover: Handover | None) -> bool:
    """That one waited for the old process. The real one may be a child that wrote its id late."""
    if handover is None:
        return False
    with contextlib.suppress(OSError):
        return handover.successor == pid or handover.successor == os.getsid(pid)
    return False


def doubted(marker: Marker, log: LogFile, others: bool, handover: Handover | None) -> Marker:
    """The marker, with the reason why it may be a predecessor's if there is one."""
    if marker.says != "dead" or marker.doubt:
        return marker
    if handover and _precedes(marker, log, handover.end):
        return replace(marker, doubt="was written before the last restart")
    if others and marker.pid is None:
        return replace(marker, doubt="may be from the process that pid_file named before")
    return marker


def _precedes(marker: Marker, log: LogFile, end: Bookmark | None) -> bool:
    if marker.offset is None:
        return True
    return end is not None and marker.offset < end.size and log.grew_from(end)
