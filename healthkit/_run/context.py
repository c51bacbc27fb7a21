"""How a plugin reaches the core."""

import contextlib
import dataclasses
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import msgspec

from healthkit._judging.order import judge
from healthkit._judging.recognition import recognise
from healthkit._model.check import Check
from healthkit._model.masking import mask
from healthkit._model.pings import PingRecord
from healthkit._model.results import Fault, Output, State, Verdict
from healthkit._model.rules import Rules
from healthkit._model.text import clean, one_line, warn
from healthkit._model.values import Command
from healthkit._net.session import FakeNetwork, Session
from healthkit._store import memory, reports
from healthkit._store.activity import Activity
from healthkit._store.database import Store, StoreError
from healthkit._system import clock
from healthkit._system.conversation import Conversation, Detached
from healthkit._system.environment import Env, plain_environment, with_changes
from healthkit._system.files import replace_file
from healthkit._system.locks import file_name
from healthkit._system.output_budget import OutputWait
from healthkit._system.process import Process
from healthkit._system.slots import held_slots, slots_file
from healthkit._system.table import ProcessInfo, scan_processes
from healthkit._system.threads import in_thread

_MOST_NOTED = 8


class Runtime(msgspec.Struct):
    """What all the calls of one process share."""

    store: Store
    environment: dict[bytes, bytes] = msgspec.field(default_factory=plain_environment)
    start_process: Callable[[Command, int], Process] = Process
    start_conversation: Callable[[Command, int], Conversation] = Conversation
    fake_network: FakeNetwork | None = None
    refused_probes: int = 0


class Trace(msgspec.Struct):
    """What a call did, as far as the core could see."""

    ran: list[str] = []
    program: str = ""
    env: Env | None = None
    cwd: Path | None = None
    printed: Output | None = None
    threads: list[Future[Any]] = []
    on_program: Callable[[str], None] | None = None
    network: Session | None = None
    output_wait: OutputWait = msgspec.field(default_factory=OutputWait)


class Context:
    """Given to a hook for one call. Its `async` methods need an `async def` hook."""

    __slots__ = ("_check", "_deadline", "_notify", "_runtime", "_trace", "announced", "may_act")

    def __init__(
        self,
        runtime: Runtime,
        check: Check,
        seconds: float,
        trace: Trace,
        *,
        announced: State | None = None,
        notify: Callable[[str], Awaitable[None]] | None = None,
    ):
        self._runtime, self._check, self._trace, self._notify = runtime, check, trace, notify
        self._deadline = time.monotonic() + seconds
        self.may_act: bool = notify is not None
        """For a reporter: true in `serve` and `run --act`, unless the check is muted."""
        self.announced: State | None = announced
        """For a reporter: the last state that lasted `alert_after` or `recover_after` runs."""

    @property
    def seconds_left(self) -> float:
        """Until this call is cancelled."""
        return max(self._deadline - time.monotonic(), 0.0)

    @property
    def now(self) -> float:
        """Seconds since the epoch. Pass it to the validate hook in `details`."""
        return clock.now()

    @property
    def state_folder(self) -> Path | None:
        """The state folder; None when used as a library."""
        return self._runtime.store.folder

    @property
    def _network(self) -> Session:
        """For `healthkit.net`."""
        if self._trace.network is None:
            fake = self._runtime.fake_network
            self._trace.network = Session(self._deadline, self._check.max_output, fake)
        return self._trace.network

    async def run(
        self,
        command: Command | str | Sequence[str],
        *,
        env: Env | None = None,
        cwd: Path | None = None,
        stdin: str | None = None,
        private: bool = False,
        on_timeout: Callable[[Output], Output] | None = None,
        leave_running: bool = False,
    ) -> Output:
        """Run a command, by default in the configuration's folder, and kill what it leaves.

        `env` adds to healthkit's environment; None unsets a variable. With `private`, the output is
        not stored. Raises `Fault` if the command is missing, is killed by a signal or prints more
        than `max_output`.

        At the check's timeout, its output so far is checked for a notice and against `failed_if`;
        `on_timeout` can transform it first.

        With `leave_running`, its children may outlive it.
        """
        command = command if isinstance(command, Command) else Command(command)
        environment, trace = self._begin(command, env, cwd), self._trace
        process = self._runtime.start_process(command, self._check.max_output)
        process.leave_running, process.output_wait = leave_running, trace.output_wait
        data = None if stdin is None else stdin.encode(errors="replace")
        try:
            output = await process.run(environment, cwd or self._check.folder, data)
        except BaseException:
            printed = process.printed()
            if on_timeout:
                printed = on_timeout(printed)
            trace.printed = None if private else printed
            raise
        trace.printed = None if private else output
        return dataclasses.replace(output, program=command.program)

    @contextlib.asynccontextmanager
    async def spawn(
        self,
        command: Command | str | Sequence[str],
        *,
        env: Env | None = None,
        cwd: Path | None = None,
        on_timeout: Callable[[Output], Output] | None = None,
    ) -> AsyncIterator[Conversation]:
        """Use as `async with`: start a command as `run` does, and talk with it while it runs.

        It gives a `Conversation`, and is stopped when the block ends.
        """
        command = command if isinstance(command, Command) else Command(command)
        environment = self._begin(command, env, cwd)
        process = self._runtime.start_conversation(command, self._check.max_output)
        process.output_wait = self._trace.output_wait
        process._open(environment, cwd or self._check.folder)
        finished = False
        try:
            yield process
            finished = True
        finally:
            try:
                await process._finish(gently=finished)
            finally:
                printed = process.printed()
                self._trace.printed = on_timeout(printed) if on_timeout else printed

    @contextlib.asynccontextmanager
    async def detach(
        self, command: Command, *, env: Env | None = None, quiet: bool = False
    ) -> AsyncIterator[Detached]:
        """Use as `async with`: start a command that may outlive healthkit, such as a service.

        It inherits healthkit's environment. Inside the block it has `pid`, `exit_code` and
        `wait()`. Later output is dropped, and with `quiet` all of it.
        """
        process = Detached(command, self._check.max_output, quiet=quiet)
        process._open(with_changes(dict(os.environb), env or {}), self._check.folder)
        try:
            yield process
        finally:
            await process._finish(gently=False)

    @staticmethod
    def processes(max_age: float = 0.0) -> Mapping[int, ProcessInfo]:
        """This machine's processes by pid, without zombies. It blocks.

        Entries are cached for `max_age` seconds.
        """
        return scan_processes(max_age)

    def _begin(self, command: Command, env: Env | None, cwd: Path | None) -> dict[bytes, bytes]:
        """Note that a command starts, and return its environment."""
        environment = (
            with_changes(self._runtime.environment, env) if env else self._runtime.environment
        )
        trace = self._trace
        self.note(str(command))
        if not trace.program:
            trace.program, trace.env, trace.cwd = command.program, env, cwd
            if trace.on_program:
                trace.on_program(trace.program)
        return environment

    def note(self, action: str) -> None:
        """Say what the run does, such as "GET https://…", for `healthkit explain`."""
        if len(self._trace.ran) < _MOST_NOTED:
            self._trace.ran.append(action)

    def judge(self, output: Output, ok_if: Rules) -> Verdict:
        """Judge another command's output as a `command` check would."""
        return judge(dataclasses.replace(self._check, ok_if=ok_if, allow_usage=False), output)

    def recognise(self, output: Output, *, only: bool = False) -> Verdict | None:
        """`healthkit.recognise`, for this check."""
        return recognise(self._check, output, only=only)

    @staticmethod
    def clean(text: str) -> str:
        """Text as rules see it: without ANSI escapes and carriage returns."""
        return clean(text)

    @staticmethod
    def mask(text: str) -> str:
        """Hide known secrets, in text that the plugin writes itself."""
        return mask(text)

    async def recall(self, key: str) -> Any:
        """The remembered value, or None. A check's plugins share its keys.

        This and `remember` raise a `local_error` fault if the store cannot be used.
        """
        name, store = self._check.name, self._runtime.store
        try:
            return await store.read_async(lambda db: reports.recall(db, store.folder, name, key))
        except StoreError as error:
            raise Fault("local_error", str(error)) from error

    async def remember(self, key: str, value: Any) -> None:
        """Store a small JSON value for later runs."""
        name = self._check.name
        try:
            await self._runtime.store.write_async(lambda db: memory.remember(db, name, key, value))
        except StoreError as error:
            raise Fault("local_error", str(error)) from error

    async def record(self, action: str, text: str) -> None:
        """Put what a reporter did, such as `"restart"`, into `history` and `explain`."""
        name, kind = self._check.name, one_line(action, 40)
        done = Activity(check=name, kind=kind, at=self.now, message=one_line(text))
        try:
            await reports.submit_async(self._runtime.store, name, done)
        except StoreError as error:
            warn(f"a {kind} of {name} was not recorded: {error}")

    async def pings(self) -> PingRecord:
        """For `TAKES_PINGS`: the job's record, without runs whose `wrap` has died."""
        record = msgspec.convert(await self.recall("ping") or {}, PingRecord)
        slots = {start.slot for start in record.running if start.slot}
        if not slots or self.state_folder is None:
            return record
        try:
            dead = slots - held_slots(slots_file(self.state_folder, self._check.name), slots)
            running = [start for start in record.running if start.slot not in dead]
        except OSError:  # there is no telling, as for a run that reports over /ping
            running = [msgspec.structs.replace(start, slot=None) for start in record.running]
        return msgspec.structs.replace(record, running=running)

    def folder(self, purpose: str) -> Path:
        """Create and return `PURPOSE/NAME` in the state folder."""
        if self._runtime.store.folder is None:
            raise Fault("local_error", "there is no state folder when healthkit is a library")
        path = self._runtime.store.folder / file_name(purpose) / file_name(self._check.name)
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Fault("local_error", f"cannot create {path}: {error.strerror}") from error
        return path

    async def write_file(self, path: Path, text: str) -> None:
        """Write masked text atomically, readable only by this user."""
        try:
            await in_thread(lambda: replace_file(path, mask(text).encode(errors="replace"), 0o600))
        except OSError as error:
            raise Fault("local_error", f"cannot write {path}: {error.strerror}") from error

    async def notify(self, text: str) -> None:
        """Send a `notice` to the notifiers of this check's failures, if `may_act`."""
        if self._notify:
            await self._notify(text)
