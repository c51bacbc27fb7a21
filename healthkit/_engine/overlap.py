"""What else ran the same program while a check did: other checks, wrapped jobs, other processes.

Only names and ids are kept. Arguments can hold anything.
"""

import asyncio
import contextlib
import os
import re
import time
from collections import deque
from typing import Any

from healthkit._store import memory
from healthkit._store.database import Store, StoreError
from healthkit._text import one_line
from healthkit._threads import in_thread

# `wrap` keeps {"program", "pid", "started_at", "ended_at"} of its last job under this key.
JOB_KEY = "job"
_MOST_NAMED = 16
_LOOK_EVERY_SECONDS = 0.5
_INTERPRETER = re.compile(r"(?:(?:ba|da|z|k)?sh|node|bun|deno|python[\d.]*|perl|ruby)")
# What a shell string starts with says nothing about the tool in it, and these share no state.
_TOO_COMMON = re.compile(r"(?:ba|da|z|k)?sh|echo|printf|cat|test|\[|cd|if|set|sleep|true|false")


class Watch:
    """One run's view of who else is there."""

    __slots__ = ("check", "ended_at", "looking", "processes", "program", "started_at")

    def __init__(self, check: str):
        self.check = check
        self.program = ""
        self.started_at = time.time()
        self.ended_at: float | None = None
        self.processes: dict[int, float] = {}
        self.looking: asyncio.Task[None] | None = None


class Overlaps:
    def __init__(self, store: Store):
        self._store = store
        self._running: dict[str, dict[Watch, None]] = {}
        self._ended: dict[str, deque[Watch]] = {}
        self._look: asyncio.Task[dict[str, dict[int, float]]] | None = None
        self._look_good_until = 0.0

    def begin(self, watch: Watch, program: str, *, closely: bool) -> None:
        """`closely` also looks during the run, for a rival that is gone by the end."""
        if _TOO_COMMON.fullmatch(program):
            return
        watch.program, watch.started_at = program, time.time()
        self._running.setdefault(program, {})[watch] = None
        if closely:
            watch.looking = asyncio.create_task(self._keep_looking(watch))

    def end(self, watch: Watch) -> None:
        if watch.looking:
            watch.looking.cancel()
        if watch.program:
            watch.ended_at = time.time()
            del self._running[watch.program][watch]
            self._ended.setdefault(watch.program, deque(maxlen=_MOST_NAMED + 1)).append(watch)

    async def names(self, watch: Watch) -> tuple[str, ...]:
        """Who overlapped a run that has ended."""
        if not watch.program:
            return ()
        others = [*self._ended[watch.program], *self._running[watch.program]][: 4 * _MOST_NAMED]
        checks = {
            w.check for w in others if w is not watch and _meet(watch, w.started_at, w.ended_at)
        }
        watch.processes |= (await self._processes()).get(watch.program, {})
        pids = {pid for pid, born in watch.processes.items() if _meet(watch, born, None)}
        jobs = await self._jobs(watch, pids)
        names = [
            *(f"check {name}" for name in sorted(checks)),
            *(f"job {name} (process {pid})" for pid, name in jobs.items()),
            *(f"process {pid} ({watch.program})" for pid in sorted(pids - jobs.keys())),
        ]
        return tuple(one_line(name, 200) for name in names[:_MOST_NAMED])

    async def _jobs(self, watch: Watch, alive: set[int]) -> dict[int, str]:
        try:
            jobs = await self._store.read_async(lambda db: memory.recall_everywhere(db, JOB_KEY))
        except StoreError:
            return {}
        return {
            job["pid"]: name
            for name, job in jobs.items()
            if job["program"] == watch.program
            and (job["ended_at"] or job["pid"] in alive)
            and _meet(watch, job["started_at"], job["ended_at"])
        }

    async def _keep_looking(self, watch: Watch) -> None:
        while True:
            watch.processes |= (await self._processes()).get(watch.program, {})
            await asyncio.sleep(_LOOK_EVERY_SECONDS)

    async def _processes(self) -> dict[str, dict[int, float]]:
        """One look at the process table serves all who ask at about the same time."""
        if self._look is None or (self._look.done() and time.monotonic() > self._look_good_until):
            self._look = asyncio.create_task(self._look_now())
        return await asyncio.shield(self._look)

    async def _look_now(self) -> dict[str, dict[int, float]]:
        started = time.monotonic()
        try:
            return await asyncio.wait_for(in_thread(_foreign_processes), 2)
        except (OSError, ImportError, RuntimeError):  # no descriptors or threads, or a stuck /proc
            return {}
        finally:
            self._look_good_until = started + min(10 * (time.monotonic() - started), 2)


def _meet(watch: Watch, started_at: float, ended_at: float | None) -> bool:
    began_in_time = watch.ended_at is None or started_at <= watch.ended_at
    return began_in_time and (ended_at is None or ended_at >= watch.started_at)


def _foreign_processes() -> dict[str, dict[int, float]]:
    """Ids and start times by program, without healthkit, its descendants and its ancestors."""
    import psutil

    table = {}
    for process in psutil.process_iter(["ppid", "cmdline", "create_time"]):
        table[process.pid] = process.info
    ours = _lineage(os.getpid(), table)
    found: dict[str, dict[int, float]] = {}
    for pid, info in table.items():
        if info["cmdline"] and pid not in ours and os.getpid() not in _lineage(pid, table):
            for program in _programs(info["cmdline"]):
                found.setdefault(program, {})[pid] = info["create_time"] or 0.0
    return found


def _lineage(pid: int, table: dict[int, dict[str, Any]]) -> set[int]:
    line = set()
    with contextlib.suppress(KeyError):
        while pid not in line:
            line.add(pid)
            pid = table[pid]["ppid"]
    return line


def _programs(cmdline: list[str]) -> list[str]:
    """A script goes by its own name as well as its interpreter's."""
    first = os.path.basename(cmdline[0])
    scripts = [word for word in cmdline[1:] if not word.startswith("-")]
    if scripts and _INTERPRETER.fullmatch(first) and "-c" not in cmdline[:3]:
        return [first, os.path.basename(scripts[0])]
    return [first]
