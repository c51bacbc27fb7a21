"""`must_not_change`: what some files looked like before a run, and what differs after it."""

import asyncio
import functools
import os
import stat
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from healthkit import Check, Context, Fault

MOST_ENTRIES = 100_000
_MOST_NAMED = 3
_SECONDS_TO_END_A_RUN = 0.5

T = TypeVar("T")
Snapshot = dict[str, tuple[int, ...]]


async def watch(
    paths: list[Path], run: Callable[[], Awaitable[T]], check: Check, context: Context
) -> tuple[T, str | None]:
    """What `run()` returns, and a message if it changed one of the paths.

    A change also outranks the run's own fault: an agent that edits a file and then hangs must not
    pass for a timeout, which a retry could wipe out.
    """
    if not paths:
        return await run(), None
    allowed, look = context.seconds_left, functools.partial(_snapshot, paths, context.state_folder)
    await asyncio.to_thread(_require_parents, paths)
    before = await asyncio.to_thread(look)
    if len(before) > MOST_ENTRIES:
        problem = f"must_not_change covers more than {MOST_ENTRIES:,} files; name smaller folders"
        raise Fault("local_error", problem)
    # At the deadline nothing more can be done, so the run ends in time for the second look.
    looking = allowed - context.seconds_left
    seconds = context.seconds_left - 2 * looking - min(_SECONDS_TO_END_A_RUN, allowed / 4)
    if seconds < allowed / 2:
        problem = "reading must_not_change leaves too little time for the run; raise timeout"
        raise Fault("local_error", problem)
    try:
        try:
            async with asyncio.timeout(seconds):
                result = await run()
        except TimeoutError:
            raise Fault("timeout", f"no answer in {check.timeout}") from None
    except Fault as fault:
        if change := await asyncio.to_thread(_change_since, before, look):
            raise Fault("side_effect", f"{change}; and then: {fault}") from fault
        raise
    return result, await asyncio.to_thread(_change_since, before, look)


def _require_parents(paths: list[Path]) -> None:
    """A path may be one that must not appear. In a folder that is not there, it is misspelt."""
    for path in paths:
        if not os.path.isdir(path.parent):
            problem = f"must_not_change: there is no folder {path.parent}"
            raise Fault("local_error", f"{problem}; correct the path, or watch that name")


def _snapshot(paths: list[Path], state_folder: Path | None) -> Snapshot:
    """Everything at and below the paths. It stops one entry past the limit."""
    found: Snapshot = {}
    named = {str(path) for path in paths}
    waiting = list(named)
    while waiting and len(found) <= MOST_ENTRIES:
        path = waiting.pop()
        try:
            marks, is_folder = _look_at(path, enter_link=path in named)
            if is_folder and _is_same(path, state_folder):
                continue  # healthkit itself writes there during a run
            found[path] = marks
            if is_folder:
                waiting += (os.path.join(path, name) for name in os.listdir(path))
        except (FileNotFoundError, NotADirectoryError):
            continue  # not there is a state too, which must not change
        except OSError as error:
            problem = f"must_not_change: cannot read {path}: {error.strerror}"
            raise Fault("local_error", problem) from None
    return found


def _is_same(path: str, folder: Path | None) -> bool:
    return folder is not None and folder.exists() and folder.samefile(path)


def _look_at(path: str, *, enter_link: bool) -> tuple[tuple[int, ...], bool]:
    """What any write changes, and whether to look inside. No program can set ctime back."""
    own = target = os.lstat(path)
    if stat.S_ISLNK(own.st_mode) and os.path.exists(path):
        target = os.stat(path)
    marks = (own.st_ctime_ns, target.st_ino, target.st_size, target.st_mtime_ns, target.st_ctime_ns)
    return marks, stat.S_ISDIR((target if enter_link else own).st_mode)


def _change_since(before: Snapshot, look: Callable[[], Snapshot]) -> str | None:
    after = look()
    changes = {
        path: "changed" if path in before else "created"
        for path, marks in after.items()
        if before.get(path) != marks
    }
    if len(after) <= MOST_ENTRIES:
        changes |= dict.fromkeys(before.keys() - after.keys(), "removed")
    # A folder is worth naming only if nothing in it explains its change.
    told = sorted(changes.keys() - {os.path.dirname(path) for path in changes} or changes)
    if not told:
        return None
    more = f" and {len(told) - _MOST_NAMED:,} more" if len(told) > _MOST_NAMED else ""
    named = ", ".join(f"{path} was {changes[path]}" for path in told[:_MOST_NAMED])
    return f"during the run, {named}{more}"
