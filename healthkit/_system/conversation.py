"""Talking with a command while it runs."""

import asyncio
import contextlib
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from healthkit._model.results import Output
from healthkit._model.values import Command
from healthkit._system.process import LARGEST_PIPE, Process
from healthkit._system.strays import TAG_VARIABLE

_KEPT_OF_STDERR = 64 << 10
_END_OF_INPUT_SECONDS = 0.25


class Conversation(Process):
    """A command started by `Context.spawn`."""

    _child: subprocess.Popen[bytes]

    def __init__(self, command: Command, max_output: int):
        super().__init__(command, max_output)
        self._stdin: int | None = None
        self._position = 0
        self._news = asyncio.Event()

    async def send(self, text: str) -> None:
        """Write to its stdin, as UTF-8. If it has stopped reading, `wait` says why."""
        unsent = memoryview(text.encode(errors="replace"))
        while unsent and self._stdin is not None:
            try:
                unsent = unsent[os.write(self._stdin, unsent) :]
            except BlockingIOError:
                await self._writable(self._stdin)
            except BrokenPipeError:
                self._close_stdin()

    async def read_line(self) -> str | None:
        """The next line of stdout without its line ending, or None at the end.

        Raises `Fault` past `max_output`. It is safe to cancel.
        """
        searched = self._position
        while (end := self._stdout.find(b"\n", searched)) < 0:
            searched = end = len(self._stdout)
            self._raise_if_too_large()
            if not self._can_print():
                break
            self._news.clear()
            await self._news.wait()
        if self._position >= len(self._stdout):
            return None
        line, self._position = self._stdout[self._position : end], end + 1
        return line.decode("utf-8-sig", "replace").removesuffix("\r")

    async def wait(self) -> Output:
        """Close its stdin and wait for its end. Returns and raises as `Context.run` does."""
        self._close_stdin()
        while not self._exited:
            self._raise_if_too_large()
            self._news.clear()
            await self._news.wait()
        return self._outcome(self._child.wait())

    def printed(self) -> Output:
        """Its stdout so far, and the last 64 KiB of its stderr."""
        return super().printed()

    def _may_have_strays(self) -> bool:
        """A server often starts helpers in sessions of their own, such as a browser."""
        return True

    def _can_print(self) -> bool:
        return not self._exited and any(each is self._stdout for each in self._pipes.values())

    def _open(self, env: Mapping[bytes, bytes], cwd: Path) -> None:
        theirs, self._stdin = os.pipe()
        os.set_blocking(self._stdin, False)
        try:
            self._child = self._start(env, cwd, theirs)
        except BaseException:
            self._close_stdin()
            raise
        finally:
            os.close(theirs)
        self._watch(self._child)

    async def _finish(self, *, gently: bool) -> None:
        """A server on stdio takes the end of its input for the request to exit."""
        self._close_stdin()
        try:
            if gently:
                await asyncio.wait([self._wake], timeout=_END_OF_INPUT_SECONDS)
        finally:
            await self._end(self._child)

    def _read(self, pipe: int) -> None:
        if self._pipes[pipe] is self._stdout:
            super()._read(pipe)
        else:
            self._read_log(pipe)
        self._news.set()

    def _read_log(self, pipe: int) -> None:
        with contextlib.suppress(BlockingIOError):
            if data := os.read(pipe, LARGEST_PIPE):
                log = self._pipes[pipe]
                log += data
                del log[: -min(_KEPT_OF_STDERR, self._max_output)]
            else:
                self._close(pipe)

    def _on_exit(self) -> None:
        super()._on_exit()
        for pipe in list(self._pipes):
            self._read(pipe)
        self._news.set()

    async def _writable(self, pipe: int) -> None:
        ready = asyncio.Event()
        self._loop.add_writer(pipe, ready.set)
        try:
            await ready.wait()
        finally:
            self._loop.remove_writer(pipe)

    def _close_stdin(self) -> None:
        if self._stdin is not None:
            self._loop.remove_writer(self._stdin)
            os.close(self._stdin)
            self._stdin = None


class Detached(Conversation):
    """A command that `Context.detach` has started. Nothing of it is ever ended."""

    def __init__(self, command: Command, max_output: int, *, quiet: bool):
        super().__init__(command, max_output)
        self._quiet = quiet

    @property
    def pid(self) -> int:
        """Its id, which is also that of its session and its process group."""
        return self._child.pid

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return self._child.wait() if self._exited else None

    def _open(self, env: Mapping[bytes, bytes], cwd: Path) -> None:
        untagged = {name: value for name, value in env.items() if name != TAG_VARIABLE.encode()}
        self._child = self._spawn(untagged, cwd, None)
        self._watch(self._child)

    def _output_to(self, buffer: bytearray) -> int:
        return os.open(os.devnull, os.O_WRONLY) if self._quiet else super()._output_to(buffer)

    def _read(self, pipe: int) -> None:
        self._read_log(pipe)

    async def _finish(self, *, gently: bool) -> None:
        for pipe in list(self._pipes):
            self._read(pipe)
        self._discard_further_output()
        self._release(self._child)
