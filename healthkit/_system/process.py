"""Running a command so that it cannot hang us, flood us or leave a process behind."""

import asyncio
import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from healthkit._model.results import Fault, Output
from healthkit._model.text import clean
from healthkit._model.values import Command
from healthkit._system.exits import fault_for_start, raise_for_exit
from healthkit._system.output_budget import UNCOUNTED, OutputWait, output_budget
from healthkit._system.strays import TAG_VARIABLE, Lifeline, signal_all, strays_of
from healthkit._system.threads import start_thread

LARGEST_PIPE = 1 << 20
_QUICK_SECONDS = 0.02
_TERM_GRACE_SECONDS = 0.25


class Process:
    """One run of a command, in a session and process group of its own."""

    def __init__(self, command: Command, max_output: int):
        self.leave_running = False
        """Spare what the command has started, if it exits by itself."""
        self.output_wait = OutputWait()
        self._command = command
        self._max_output = max_output
        self._loop = asyncio.get_running_loop()
        self._stdout, self._stderr = bytearray(), bytearray()
        self._pipes: dict[int, bytearray] = {}
        self._pidfd: int | None = None
        self._lifeline: Lifeline | None = None
        self._exited = self._draining = self._too_large = self._counted = False
        self._start_draining: asyncio.TimerHandle | None = None
        self._wake: asyncio.Future[None] = self._loop.create_future()
        self._tag, self._started = os.urandom(8).hex(), time.monotonic()

    def printed(self) -> Output:
        """What it has printed so far."""
        stdout, stderr = (
            clean(data.decode("utf-8-sig", "replace")) if data else ""
            for data in (self._stdout, self._stderr)
        )
        return Output(stdout, stderr)

    async def run(self, env: Mapping[bytes, bytes], cwd: Path, stdin: bytes | None) -> Output:
        """Wait for the command itself, not for descendants that hold its pipes. Then end them."""
        child = self._start(env, cwd, stdin)
        try:
            self._watch(child)
            await self._wake
        finally:
            await self._end(child)
        return self._outcome(child.returncode)

    def _outcome(self, code: int) -> Output:
        self._raise_if_too_large()
        printed = self.printed()
        output = Output(printed.stdout, printed.stderr, code)
        raise_for_exit(self._command, output)
        return output

    def _raise_if_too_large(self) -> None:
        if self._too_large:
            limit = f"max_output ({self._max_output:,} bytes)"
            raise Fault("output_too_large", f"{self._command.program} printed more than {limit}")

    def _start(
        self, env: Mapping[bytes, bytes], cwd: Path, stdin: bytes | int | None
    ) -> subprocess.Popen[bytes]:
        child = self._spawn({**env, TAG_VARIABLE.encode(): self._tag.encode()}, cwd, stdin)
        self._lifeline = Lifeline(child.pid)
        return child

    def _spawn(
        self, env: Mapping[bytes, bytes], cwd: Path, stdin: bytes | int | None
    ) -> subprocess.Popen[bytes]:
        argv = self._command.argv
        theirs = []
        try:
            for buffer in (self._stdout, self._stderr):
                theirs.append(self._output_to(buffer))
            theirs.append(os.dup(stdin) if isinstance(stdin, int) else _input(stdin))
            return subprocess.Popen(
                argv,
                executable=os.path.expanduser(argv[0]),
                stdout=theirs[0],
                stderr=theirs[1],
                stdin=theirs[2],
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._close_pipes()
            raise fault_for_start(error, argv[0], cwd) from None
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    def _output_to(self, buffer: bytearray) -> int:
        reader, writer = os.pipe()
        self._pipes[reader] = buffer
        return writer

    def _watch(self, child: subprocess.Popen[bytes]) -> None:
        for pipe in self._pipes:
            os.set_blocking(pipe, False)
        # Most commands end at once and print less than a pipe holds: one wake-up does for them.
        self._start_draining = self._loop.call_later(_QUICK_SECONDS, self._drain)
        try:
            self._pidfd = os.pidfd_open(child.pid)
        except (AttributeError, OSError):  # macOS, or an old kernel
            waiting = asyncio.wrap_future(start_thread(child.wait))
            waiting.add_done_callback(lambda _: self._on_exit())
        else:
            self._loop.add_reader(self._pidfd, self._on_exit)

    def _drain(self) -> None:
        self.output_wait.end(self)
        self._draining = not self._exited
        for pipe in self._pipes if self._draining else ():
            self._loop.add_reader(pipe, self._read, pipe)

    def _read(self, pipe: int) -> None:
        """Read until the pipe is empty. `max_output` bounds the time that this can take."""
        buffer = self._pipes[pipe]
        with contextlib.suppress(BlockingIOError):
            while len(buffer) <= self._max_output:
                is_allowed = len(buffer) < UNCOUNTED or self._may_read_on(pipe)
                if not is_allowed and not self._exited:
                    return
                if not (data := os.read(pipe, UNCOUNTED if is_allowed else LARGEST_PIPE)):
                    break
                buffer += data
                if self._counted:
                    output_budget().add(self, len(data))
                if not is_allowed and len(buffer) <= self._max_output:
                    return  # that was all that it wrote before its exit
            self._close(pipe)
        if len(buffer) > self._max_output:
            self._too_large = True
            self._wake_up()

    def _may_read_on(self, pipe: int) -> bool:
        self._counted = True
        if output_budget().allows(self, self._max_output, self._drain):
            return True
        self._loop.remove_reader(pipe)
        self.output_wait.begin(self)
        return False

    def _on_exit(self) -> None:
        self._exited = True
        self._close_pidfd()
        self._wake_up()

    def _wake_up(self) -> None:
        if not self._wake.done():
            self._wake.set_result(None)

    async def _end(self, child: subprocess.Popen[bytes]) -> None:
        for pipe in list(self._pipes):
            self._read(pipe)
        self.output_wait.end(self)
        try:
            if self.leave_running and self._exited:
                self._discard_further_output()
            else:
                await self._kill(child.pid)
        finally:
            self._release(child)

    async def _kill(self, leader: int) -> None:
        age = time.monotonic() - self._started
        strays = strays_of(leader, self._tag, age) if self._may_have_strays() else []
        try:
            if not self._exited:
                signal_all(leader, [], signal.SIGTERM)
                self._wake = self._loop.create_future()
                await asyncio.wait([self._wake], timeout=_TERM_GRACE_SECONDS)
        finally:
            signal_all(leader, strays, signal.SIGKILL)

    def _may_have_strays(self) -> bool:
        """Only a command that is cut short, or whose pipes are still held, is worth a search."""
        return bool(self._pipes) or not self._exited

    def _discard_further_output(self) -> None:
        """Without a reader, what still holds a pipe would die of SIGPIPE. A file would grow."""
        for pipe in self._pipes:
            os.set_blocking(pipe, True)
            with contextlib.suppress(OSError):
                reader = subprocess.Popen(
                    ["cat"],
                    stdin=pipe,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={"PATH": os.pathsep.join([*os.get_exec_path(), os.defpath])},
                    start_new_session=True,
                )
                start_thread(reader.wait)

    def _release(self, child: subprocess.Popen[bytes]) -> None:
        self._close_pipes()
        self._close_pidfd()
        if self._lifeline:
            self._lifeline.close()
        if self._counted:
            output_budget().release(self)
        for buffer in (self._stdout, self._stderr) if self._too_large else ():
            del buffer[buffer.rfind(b"\n", 0, UNCOUNTED) + 1 or UNCOUNTED :]  # nobody judges it
        if self._exited:
            child.wait()
        else:  # a process stuck in the kernel must not take the loop with it
            start_thread(child.wait)

    def _close(self, pipe: int) -> None:
        if self._draining:
            self._loop.remove_reader(pipe)
        del self._pipes[pipe]
        os.close(pipe)

    def _close_pipes(self) -> None:
        if self._start_draining:
            self._start_draining.cancel()
        for pipe in list(self._pipes):
            self._close(pipe)

    def _close_pidfd(self) -> None:
        if self._pidfd is not None:
            self._loop.remove_reader(self._pidfd)
            os.close(self._pidfd)
            self._pidfd = None


def _input(data: bytes | None) -> int:
    """A descriptor to read `data` from. It needs no disk, and no reader has to be waited for."""
    if data is None:
        return os.open(os.devnull, os.O_RDONLY)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    written = os.write(writer, data)

    def write_rest() -> None:
        os.set_blocking(writer, True)
        with contextlib.suppress(BrokenPipeError), open(writer, "wb") as pipe:
            pipe.write(data[written:])

    if written < len(data):
        start_thread(write_rest)
    else:
        os.close(writer)
    return reader
