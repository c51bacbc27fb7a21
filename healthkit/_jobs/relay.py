"""Passing a job's output on, byte for byte, while keeping its start to be judged."""

import contextlib
import os
import select
import selectors
import subprocess
import time
from collections.abc import Callable
from typing import IO, Literal

from healthkit._jobs.child import Child
from healthkit._system.threads import start_thread

# How much may wait for the verdict: nothing, as much as is kept, or all, with the rest in a file.
Hold = Literal["kept", "all"] | None

# No smaller than a pipe, so that one read after the job's exit gets all that it wrote.
_CHUNK = 1 << 20
_END_BYTES = 64 << 10
_LINGER_SECONDS = 0.5
_MOST_DISCARDED = 64 << 20


class Relay:
    """One stream of a job. What is held goes out at `release`. `watch` sees each whole line."""

    def __init__(
        self,
        source: IO[bytes],
        sink: int,
        keep: int,
        watch: Callable[[bytes], None] | None,
        hold: Hold = None,
    ):
        self.source, self.sink = source, sink
        self.kept = bytearray()
        self.end = b""
        self.held = hold
        self.error: OSError | None = None
        """Why the sink took no more."""
        self.not_held = ""
        """Why not all could be held."""
        self._keep, self._watch = keep, watch
        self._overflow: IO[bytes] | None = None
        self._open_line = b""
        self._size = self._discarded = 0

    @property
    def cut(self) -> bool:
        return self._size > self._keep

    def pump(self) -> bool:
        """Take what is waiting. False at the end."""
        data = os.read(self.source.fileno(), _CHUNK)
        if self._watch:
            lines, _, rest = (self._open_line + (data or b"\n")).rpartition(b"\n")
            self._open_line = rest[-_CHUNK:]
            self._watch(lines)
        room = self._keep - len(self.kept)
        self.kept += data[:room]
        self.end = (self.end + data)[-_END_BYTES:]
        self._size += len(data)
        if not self.held:
            self._write(data)
        elif self.cut and not (self.held == "all" and self._hold_in_file(data[room:])):
            self.release()
            self._write(data[room:])
        # A job whose reader has gone may finish, but one that never ends gets its broken pipe.
        return bool(data) and self._discarded <= _MOST_DISCARDED

    def _hold_in_file(self, data: bytes) -> bool:
        import tempfile

        size = self._overflow.tell() if self._overflow else 0
        try:
            self._overflow = self._overflow or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            while data:
                data = data[self._overflow.write(data) :]
        except OSError as error:
            self.not_held = f"its output could not be buffered: {error.strerror}"
            self.sink = 2
            if self._overflow:
                self._overflow.truncate(size)
        return not self.not_held

    def drop_end(self, count: int) -> None:
        """Take that many bytes off what is held."""
        self._size -= count
        del self.kept[self._size :]
        if self._overflow:
            self._overflow.truncate(max(self._size - self._keep, 0))

    def release(self) -> None:
        if self.held:
            self.held = None
            self._write(bytes(self.kept))
        if self._overflow:
            with self._overflow as overflow:
                self._overflow = None
                overflow.seek(0)
                while data := overflow.read(_CHUNK):
                    self._write(data)

    def divert(self, sink: int) -> None:
        """Send what is held elsewhere, as whole lines."""
        self.sink = sink
        self.release()
        if self.end and not self.end.endswith(b"\n"):
            self._write(b"\n")

    def hand_over(self) -> None:
        """What the job left running may still write, and would die of a pipe that nobody reads."""
        if not self.source.closed:
            with self.source, contextlib.suppress(OSError):
                subprocess.Popen(
                    ["/bin/cat"], stdin=self.source, stdout=self.sink, stderr=subprocess.DEVNULL
                )

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self.error:
            try:
                rest = rest[os.write(self.sink, rest) :]
            except BlockingIOError:
                select.select([], [self.sink], [])
            except OSError as error:
                self.error = error
        self._discarded += len(rest)


def relay_until_exit(child: Child, *relays: Relay) -> int:
    """The job's exit code. A descendant that holds a pipe is waited for only a moment."""
    exited, exiting = os.pipe()
    code = start_thread(child.wait)
    code.add_done_callback(lambda _: os.close(exiting))
    with selectors.DefaultSelector() as selector:
        for relay in relays:
            selector.register(relay.source, selectors.EVENT_READ, relay)
        selector.register(exited, selectors.EVENT_READ)
        while not code.done():
            _pump(selector, None)
        selector.unregister(exited)
        os.close(exited)
        give_up, left = time.monotonic() + _LINGER_SECONDS, _LINGER_SECONDS
        while selector.get_map() and left > 0:
            _pump(selector, left)
            left = give_up - time.monotonic()
    return code.result()


def _pump(selector: selectors.BaseSelector, timeout: float | None) -> None:
    for key, _ in selector.select(timeout):
        if key.data and not key.data.pump():
            selector.unregister(key.fileobj)
            key.data.source.close()
