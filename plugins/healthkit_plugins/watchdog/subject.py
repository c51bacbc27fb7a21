"""Which processes a `restart` is about, and what it remembers of them."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from healthkit import Check, Context, Fault
from healthkit_plugins.checks import process
from healthkit_plugins.checks.log.state import last_state
from healthkit_plugins.watchdog import pid_file, processes
from healthkit_plugins.watchdog.pid_file import PidRecord, Process
from healthkit_plugins.watchdog.processes import Launch

_KEY = "restart"


class RestartState(msgspec.Struct):
    times: list[float] = []
    """When each recent restart began."""
    ended_at: float = 0.0
    stopping: bool = False
    """healthkit was stopped between ending the old process and starting the new one."""
    adopted: Process | None = None
    """The process of the last `start`, if it left the pid file to us."""
    group: int = 0
    """Its process group."""
    tag: str = ""
    """What that `start` handed down to its processes."""
    complaint: str = ""
    """What people were last told, so that they are not told at every run."""
    failed: bool = False
    """The last run failed, and nothing was restarted since."""
    seen: str = ""
    """The pid file, or the description of the processes, once that has been found."""
    counted: str = ""
    """What a `process` check was looking for when it last worked."""
    pid_record: PidRecord | None = None
    launch: Launch | None = None
    """A `start` whose process has not been found yet."""


@dataclass
class Subject:
    """The process in a pid file, or else those that a `process` check finds."""

    check: Check
    path: Path | None
    context: Context
    past: RestartState
    _saved: Any

    @classmethod
    async def recall(cls, check: Check, path: Path | None, context: Context) -> Self:
        past = msgspec.convert(await context.recall(_KEY) or {}, RestartState)
        subject = cls(check, path, context, past, msgspec.to_builtins(past))
        if past.seen != subject.name:
            past.seen, past.pid_record = "", None
            state = await last_state(context) if path and check.kind == "log" else None
            if state and state.pid_record and getattr(check.options, "pid_file", None) == path:
                past.seen, past.pid_record = subject.name, state.pid_record
        return subject

    @property
    def name(self) -> str:
        return str(self.path or self.wanted)

    @property
    def wanted(self) -> str:
        """What a `process` check looks for. Empty for another kind."""
        options = self.check.options
        return options.wanted() if isinstance(options, process.Options) else ""

    async def save(self) -> None:
        if (state := msgspec.to_builtins(self.past)) != self._saved:
            await self.context.remember(_KEY, state)
            self._saved = state

    def observe(self) -> None:
        """Note that it exists, so that its absence means something later."""
        with contextlib.suppress(Fault):
            if self.path:
                self.read()
            elif self.name and not self.past.seen and self.matches():
                self.past.seen = self.name

    def read(self) -> PidRecord | None:
        """What the pid file says. None if there is none."""
        record = pid_file.read(self.path, self.past.pid_record) if self.path else None
        if record:
            self.past.seen, self.past.pid_record = self.name, record
        return record

    def try_read(self) -> PidRecord | None:
        with contextlib.suppress(Fault):  # it is empty while it is being written
            return self.read()
        return None

    def is_gone(self) -> bool:
        """Whether the pid file shows that."""
        with contextlib.suppress(Fault):
            return bool(self.path) and not self.running()
        return False

    def is_back(self) -> bool:
        if not self.path:
            return bool(self.name) and len(self.matches()) >= max(self.check.options.min, 1)
        record = self.try_read()
        return record is not None and record.process.is_running()

    def running(self) -> list[Process]:
        """What must end before another copy starts. Raises `Fault` if there is no telling."""
        past = self.past
        record = self.read() or past.pid_record  # a file can be deleted under a running process
        if not past.seen:
            what = f"{self.path} has never existed" if self.path else f"{self.name} was never seen"
            raise Fault(
                "local_error",
                f"{what}, so there is no telling whether the process runs; check the spelling, "
                "or start it by hand once",
            )
        if not self.path:
            return self.matches()
        found = [record.process] if record and record.process.is_running() else []
        if not past.adopted or found not in ([], [past.adopted]):
            return found
        # A pid that we wrote may be only a shell's, with the real process as its child.
        if past.adopted.is_running():
            return list(dict.fromkeys([past.adopted, *processes.group_of(past.group)]))
        return processes.group_of(past.group, past.tag)

    def disagreement(self, reason: str) -> str | None:
        """How the pid file and a `process` check contradict each other, if they do."""
        if not self.path or not self.wanted:
            return None
        options, record = self.check.options, self.try_read()
        named = record.process.pid if record and record.process.is_running() else None
        found = [] if options.pid_file else process.find(options).members
        # One that the check used to find may have been a worker of the process in the file.
        is_healthy = named in found or self.past.counted != self.wanted
        if reason == "process_gone" and named and is_healthy:
            return f"process {named}, which {self.path} names, is not the one that is missing"
        if reason != "process_gone" and found and not self.running():
            return f"a {self.wanted} runs, but {self.path} does not name it"
        return None

    def matches(self) -> list[Process]:
        """What a `process` check without a pid file counts."""
        if self.path or not self.name:
            return []
        return processes.oldest_first(process.find(self.check.options).leaders)
