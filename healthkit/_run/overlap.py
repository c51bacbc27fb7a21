"""What else ran the same program while a check did: other checks, wrapped jobs, other processes.

Only names and ids are kept. Arguments can hold anything.
"""

import asyncio
import contextlib
import itertools
import os
import time
from collections import deque

import msgspec

from healthkit._model.text import one_line
from healthkit._store import memory
from healthkit._store.database import Store, StoreError
from healthkit._system import clock
from healthkit._system.table import lineage, scan_processes
from healthkit._system.threads import in_thread

# `wrap` keeps the fields of `_Job` for its last job under this key.
JOB_KEY = "job"
_MOST_NAMED = 16
# A rival that started with the check is there a moment later. The pauses then double.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 0.5
# Looks at the process table get this share of a core, and may save it up for a while.
_SHARE, _SAVED_UP_SECONDS = 0.02, 20.0
_LONGEST_LOOK = 2.0
# What a shell string starts with says nothing about the tool in it, and these share no state.
_TOO_COMMON = {"sh", "bash", "dash", "zsh", "ksh", "cd", "if", "set", "test", "[", "true", "false"}
_TOO_COMMON |= {"echo", "printf", "cat", "sleep"}

# A process's id, with the ids of itself and its ancestors.
_Processes = dict[int, set[int]]


class _Job(msgspec.Struct):
    program: str
    pid: int
    started_at: float
    ended_at: float | None = None


class _Look(msgspec.Struct):
    processes: dict[str, _Processes] = {}
    ended_jobs: dict[str, dict[str, _Job]] = {}
    """By program, then by name."""
    running_jobs: dict[int, str] = {}
    taken_at: float = 0.0


class Watch:
    """One run's view of who else is there."""

    __slots__ = ("check", "ended_at", "looking", "program", "seen", "started_at")

    def __init__(self, check: str):
        self.check = check
        self.program = ""
        self.started_at = clock.now()
        self.ended_at: float | None = None
        self.seen: dict[int, str | None] = {}
        """Processes, each with the wrapped job that it is a part of."""
        self.looking: asyncio.Task[None] | None = None


class Overlaps:
    def __init__(self, store: Store):
        self._store = store
        self._running: dict[str, dict[Watch, None]] = {}
        self._ended: dict[str, deque[Watch]] = {}
        self._look: asyncio.Task[_Look] | None = None
        self._next_look = 0.0

    def begin(self, watch: Watch, program: str, *, closely: bool) -> None:
        """`closely` also looks during the run, for a rival that is gone by the end."""
        if program in _TOO_COMMON:
            return
        watch.program, watch.started_at = program, clock.now()
        self._running.setdefault(program, {})[watch] = None
        if closely:
            watch.looking = asyncio.create_task(self._keep_looking(watch))

    def end(self, watch: Watch) -> None:
        if watch.looking:
            watch.looking.cancel()
        if watch.program:
            watch.ended_at = clock.now()
            del self._running[watch.program][watch]
            self._ended.setdefault(watch.program, deque(maxlen=_MOST_NAMED + 1)).append(watch)

    async def names(self, watch: Watch) -> tuple[str, ...]:
        """Who overlapped a run that has just ended."""
        if not watch.program:
            return ()
        running = itertools.islice(self._running[watch.program], _MOST_NAMED)
        others = [each for each in (*self._ended[watch.program], *running) if each is not watch]
        checks = {each.check for each in others if _meet(watch, each)}
        look = await self._look_for(watch)
        ended = look.ended_jobs.get(watch.program, {})
        jobs = {name: job.pid for name, job in ended.items() if _meet(watch, job)}
        jobs |= {name: pid for pid, name in watch.seen.items() if name}
        strangers = sorted(
            pid for pid, name in watch.seen.items() if not name and pid not in jobs.values()
        )
        # Strangers go first: a crowd of our own checks must not push the one rival off the list.
        names = [
            *(f"job {name} (process {pid})" for name, pid in sorted(jobs.items())),
            *(f"process {pid} ({watch.program})" for pid in strangers[: _MOST_NAMED // 2]),
            *(f"check {name}" for name in sorted(checks)),
        ]
        return tuple(one_line(name, 200) for name in names[:_MOST_NAMED])

    async def _keep_looking(self, watch: Watch) -> None:
        pause = _FIRST_PAUSE
        while True:
            await asyncio.sleep(pause)
            await self._look_for(watch)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _look_for(self, watch: Watch) -> _Look:
        """One look serves all who ask while it lasts, and all who ask until another is due."""
        if self._look is None or (self._look.done() and time.monotonic() >= self._next_look):
            self._look = asyncio.create_task(self._look_now())
        look = await asyncio.shield(self._look)
        rivals = look.processes.get(watch.program, {})
        for pid, line in itertools.islice(rivals.items(), _MOST_NAMED):
            # One that was seen before the run began may have been gone by then.
            if look.taken_at >= watch.started_at or _exists(pid):
                jobs = look.running_jobs
                watch.seen[pid] = next((jobs[each] for each in line if each in jobs), None)
        return look

    async def _look_now(self) -> _Look:
        look, cost = _Look(taken_at=clock.now()), _LONGEST_LOOK
        # No descriptors or threads, a stuck /proc or a damaged store must not cost the result.
        with contextlib.suppress(OSError, ImportError, RuntimeError, StoreError):
            async with asyncio.timeout(_LONGEST_LOOK):
                look.processes, cost = await in_thread(_foreign_processes)
                await self._add_jobs(look)
        self._next_look = max(self._next_look, time.monotonic() - _SAVED_UP_SECONDS) + cost / _SHARE
        return look

    async def _add_jobs(self, look: _Look) -> None:
        kept = await self._store.read_async(lambda db: memory.recall_everywhere(db, JOB_KEY))
        for name, value in kept.items():
            with contextlib.suppress(msgspec.ValidationError):  # a plugin's own use of the key
                job = msgspec.convert(value, _Job)
                if job.ended_at is None:
                    look.running_jobs[job.pid] = name
                else:
                    look.ended_jobs.setdefault(job.program, {})[name] = job


def _meet(watch: Watch, other: Watch | _Job) -> bool:
    began_in_time = watch.ended_at is None or other.started_at <= watch.ended_at
    return began_in_time and (other.ended_at is None or other.ended_at >= watch.started_at)


def _exists(pid: int) -> bool:
    import psutil

    return psutil.pid_exists(pid)


def _foreign_processes() -> tuple[dict[str, _Processes], float]:
    """By program, without healthkit, its descendants and its ancestors; and the CPU time taken."""
    started, table = time.thread_time(), scan_processes()
    ours = lineage(os.getpid(), table)
    programs = {pid: row.programs for pid, row in table.items() if pid not in ours}
    found: dict[str, _Processes] = {}
    for pid, names in programs.items():
        if names and os.getpid() not in (line := lineage(pid, table)):
            # A subshell or a worker is a part of its parent's call.
            for name in names - programs.get(table[pid].parent, set()):
                found.setdefault(name, {})[pid] = line
    return found, time.thread_time() - started
