"""One restart: whether it is due, ending the old process, and starting the new one."""

import asyncio
import contextlib
import fcntl
import hashlib
import logging
import math
import os
import signal
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from healthkit import Command, Duration, Fault, Result, quote
from healthkit_plugins.checks.log.state import hand_over, mark_end
from healthkit_plugins.watchdog import processes
from healthkit_plugins.watchdog.pid_file import Process
from healthkit_plugins.watchdog.processes import TAG_VARIABLE, Launch
from healthkit_plugins.watchdog.subject import Subject

if TYPE_CHECKING:
    from healthkit_plugins.watchdog.restart import Options

_DAY = 86400
# These checks stay `failed` for one moment in the past, which a later restart has dealt with.
_HAPPENED_AT = {
    "duplicate": "duplicate_timestamp_seconds",
    "job_failed": "last_ping_timestamp_seconds",
}
# How long a new process gets to write the pid file.
_BY_HAND_SECONDS = 1.0  # one that a person is starting
_SETTLE_SECONDS = 1.0  # ours
_DETACHED_SECONDS = 10.0  # ours, if it has detached itself
_LONGEST_COMMAND = Duration("5m")
_LONGEST_WAIT_FOR_A_FOLDER = 30.0


class Restarter:
    def __init__(self, options: "Options", subject: Subject, result: Result):
        self._options, self._subject, self._result = options, subject, result
        self._context, self._past = subject.context, subject.past
        happened_at = result.measurements.get(_HAPPENED_AT.get(result.reason, ""), math.inf)
        self._seen_at = min(result.started_at.timestamp(), happened_at)
        self._shared = self._shared_file()

    async def restart_if_due(self) -> None:
        """Restart if that is due. Checks of one process take turns, and share its cooldown."""
        async with _locked(self._shared, os.O_CREAT, self._context.seconds_left):
            if await self._finds_earlier_start() or not self._is_due():
                return
            if self._options.command:
                await self._by_command(self._options.command)
            elif self._options.start:
                await self._by_start(self._options.start)

    def _shared_file(self) -> Path | None:
        """The lock for this process, which holds the time of its last restart."""
        path, folder = self._subject.path, self._context.state_folder
        command = self._options.command or self._options.start
        key = os.path.realpath(path) if path else f"{self._subject.check.folder} {command}"
        return (
            folder
            and folder / "locks" / f"restart-{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}"
        )

    def _last_by_any_check(self) -> list[float]:
        with contextlib.suppress(OSError, ValueError):
            return [float(self._shared.read_text())] if self._shared else []
        return []

    def _is_due(self) -> bool:
        options, past, now = self._options, self._past, self._context.now
        if past.stopping:
            return True
        shared = [each for each in self._last_by_any_check() if each != past.ended_at]
        if any(self._seen_at <= each <= now for each in (past.ended_at, *shared)):
            return False  # it was restarted after the failure
        # A time ahead of the clock counts as far as one behind it, and not for ever.
        if any(abs(now - each) < options.cooldown for each in (*past.times, *shared)):
            return False
        today = sum(abs(now - each) < _DAY for each in past.times)
        if options.max_per_day and today >= options.max_per_day:
            raise Fault("local_error", f"max_per_day ({options.max_per_day}) is used up")
        return True

    def _is_over(self) -> bool:
        """Whether the run that failed was about a predecessor of the process that runs now."""
        subject, record = self._subject, self._subject.try_read()
        if record and self._seen_at < record.written_at <= self._context.now:
            return record.process.is_running()
        return not subject.path and self._result.reason == "process_gone" and subject.is_back()

    async def _begin(self, *, stopping: bool) -> None:
        """Store the restart first: if its cooldown were lost, restarts would loop."""
        past, now = self._past, self._context.now
        if not past.stopping:
            recent = [each for each in past.times if abs(now - each) < _DAY]
            past.times = [*recent[-(self._options.max_per_day or 1) :], now]
        past.stopping, past.complaint, past.failed = stopping, "", False
        await self._note_time()

    async def _note_time(self) -> None:
        self._past.ended_at = self._context.now
        await self._subject.save()
        with contextlib.suppress(OSError):
            if self._shared:
                self._shared.write_text(repr(self._past.ended_at))

    async def _finish(self, command: Command) -> None:
        await self._note_time()
        await self._context.record("restart", f"after {self._result.reason}: {command}")
        logging.getLogger("healthkit").warning("restarted %r", self._subject.check.name)

    async def _by_command(self, command: Command) -> None:
        if self._is_over():
            return
        context = self._context
        await self._begin(stopping=False)
        async with context.detach(command) as child:
            try:
                output = await asyncio.wait_for(child.wait(), _LONGEST_COMMAND)
            except TimeoutError:
                processes.send_signal(processes.group_of(child.pid), signal.SIGKILL)
                late = f"{command.program} did not finish in {_LONGEST_COMMAND}"
                raise Fault("timeout", late) from None
        known = context.recognise(output, only=True)
        if output.exit_code or (known and known.reason == "usage_error"):
            said = known.message if known else quote(output) or "no output"
            raise Fault("local_error", f"{command.program} exited {output.exit_code}: {said}")
        await hand_over(context, await mark_end(context))
        await self._finish(command)

    async def _by_start(self, start: Command) -> None:
        subject, context = self._subject, self._context
        old = subject.running()
        if not subject.path and self._result.reason == "process_gone":
            old = []  # too few are running, and those are healthy
        # A person who restarts it by hand is between the two steps for a moment.
        if self._is_over() or (
            not old and await processes.until(subject.is_back, _BY_HAND_SECONDS)
        ):
            return
        if not self._past.stopping and (doubt := subject.disagreement(self._result.reason)):
            raise Fault("local_error", doubt)
        await self._begin(stopping=True)
        if old:
            await processes.end(old, self._options.stop, self._options.wait_exit, context)
        handover = await mark_end(context)
        # Configurations with state folders of their own have only this folder in common.
        folder = subject.path.parent if subject.path else subject.check.folder
        async with _locked(folder, os.O_DIRECTORY, _LONGEST_WAIT_FOR_A_FOLDER):
            self._past.stopping = False
            if subject.is_back():  # someone else has started it meanwhile
                await subject.save()
                return
            await hand_over(context, handover)
            try:
                successor = await self._launch(start)
            except Fault:
                self._past.launch = None
                await hand_over(context, None)  # nothing was restarted, so the marker stands
                raise
        if successor:
            await hand_over(context, handover and replace(handover, successor=successor.pid))
        else:  # it may run all the same, so the old marker must not start another
            unwritten = f" and did not write {subject.path}" if subject.path else ""
            await context.notify(
                f"{start.program} exited 0, but left no process running{unwritten}"
            )
        await self._finish(start)

    async def _launch(self, start: Command) -> Process | None:
        before = self._subject.try_read()
        launch = self._past.launch = Launch(
            self._context.now, os.urandom(8).hex(), before.stamp if before else None
        )
        await self._subject.save()
        async with self._context.detach(start, env={TAG_VARIABLE: launch.tag}, quiet=True) as child:

            def is_settled() -> bool:
                return bool(self._named_since(launch) or child.exit_code)

            await processes.until(is_settled, _SETTLE_SECONDS)
            if child.exit_code == 0 and self._subject.path and not processes.group_of(child.pid):
                await processes.until(is_settled, _DETACHED_SECONDS)
            exit_code = child.exit_code
        # What stayed in the foreground, or the job that it left in the background, or a daemon.
        found = processes.group_of(child.pid) or processes.detached_by(launch)[0]
        successor = await self._accept(launch, found)
        if exit_code and not successor:
            raise Fault("local_error", f"{start.program} exited {exit_code}")
        return successor

    def _named_since(self, launch: Launch) -> Process | None:
        record = self._subject.try_read()
        return record.process if record and record.stamp != launch.stamp else None

    async def _accept(self, launch: Launch, found: list[Process]) -> Process | None:
        """The process that has written the pid file, or else the oldest that was found."""
        past, path, named = self._past, self._subject.path, self._named_since(launch)
        past.adopted = None if named else next(iter(found), None)
        if past.adopted:
            past.tag = launch.tag
            with contextlib.suppress(OSError):
                past.group = os.getpgid(past.adopted.pid)
        try:
            if past.adopted and path:
                path.write_text(f"{past.adopted.pid}\n", encoding="utf-8")
        except OSError as error:
            await self._context.notify(f"restarted, but cannot write {path}: {error.strerror}")
        if path and (named or past.adopted):
            past.launch = None
        return named or past.adopted

    async def _finds_earlier_start(self) -> bool:
        """Settle a `start` that was cut short, or whose process was not found at the time."""
        launch, subject = self._past.launch, self._subject
        if not launch:
            return False
        certain, possible = processes.detached_by(launch)
        if self._named_since(launch) or set(subject.matches()) & {*certain, *possible}:
            self._past.launch = None
            return False
        if certain and subject.path:
            await self._accept(launch, certain)
            await subject.save()
            return True
        if left := certain or possible:
            raise Fault(
                "local_error",
                f"process {left[0].pid} may be what the last start left, though {subject.name} "
                "does not show it; end it, or have it write its pid file",
            )
        self._past.launch = None
        return False


@contextlib.asynccontextmanager
async def _locked(path: Path | None, flags: int, timeout: float) -> AsyncIterator[None]:
    """A lock that cannot be had must not keep a dead process from being restarted."""

    def acquire() -> bool:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            if path:
                descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
                stack.callback(os.close, descriptor)
                await processes.until(acquire, timeout)
        yield
