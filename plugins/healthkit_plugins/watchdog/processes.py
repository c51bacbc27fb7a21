"""Ending the watched process, and starting one that outlives healthkit."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from healthkit import Command, Context, Duration, Fault, Output
from healthkit_plugins.watchdog import pid_file
from healthkit_plugins.watchdog.pid_file import Process

_POLL_SECONDS = 0.05
_AFTER_SIGKILL_SECONDS = 5.0
_LONGEST_COMMAND = Duration("5m")
_MOST_READ = 64 << 10


async def until(condition: Callable[[], object], seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= give_up:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


def group_of(leader: int) -> list[Process]:
    """The running members of a process group, oldest first."""
    import psutil

    members = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, Fault):
            if os.getpgid(pid) == leader:
                members.append(pid_file.find(pid))
    return sorted((each for each in members if each.born), key=lambda each: (each.born, each.pid))


async def end(
    processes: Sequence[Process], stop: Command | None, patience: float, context: Context
) -> None:
    """Return once they are gone: asked with `stop`, and killed when `patience` runs out."""

    def are_gone() -> bool:
        return not any(each.is_running() for each in processes)

    if any(each.pid in (1, os.getpid()) for each in processes):
        raise Fault("local_error", "pid_file names init or healthkit itself")
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(patience):
            await _ask_to_stop(processes, stop, context)
            await until(are_gone, patience)
    _signal(processes, signal.SIGKILL)
    if not await until(are_gone, _AFTER_SIGKILL_SECONDS):
        raise Fault("local_error", f"process {processes[0].pid} is still there after SIGKILL")


async def _ask_to_stop(
    processes: Sequence[Process], stop: Command | None, context: Context
) -> None:
    name = "SIG" + str(stop or "TERM").removeprefix("SIG")
    if stop is None or name in signal.Signals.__members__:
        _signal(processes, signal.Signals[name])
        return
    try:
        await context.run(stop)
    except Fault:  # a stop command that cannot run must not cost the process its clean exit
        _signal(processes, signal.SIGTERM)


def _signal(processes: Sequence[Process], number: int) -> None:
    for process in processes:
        try:
            if process.is_running():
                os.kill(process.pid, number)
        except ProcessLookupError:
            pass
        except PermissionError:
            raise Fault("local_error", f"this user may not signal process {process.pid}") from None


def spawn(
    command: Command, folder: Path, output: IO[bytes] | int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """Start a command in a session of its own. It holds none of our pipes, so cron can finish."""
    try:
        child = subprocess.Popen(
            command.argv,
            executable=os.path.expanduser(command.argv[0]),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            start_new_session=True,
        )
    except OSError as error:
        raise Fault("tool_missing", f"cannot start {command.argv[0]}: {error.strerror}") from None
    threading.Thread(target=child.wait, daemon=True).start()  # it must not stay a zombie
    return child


async def run_sparing(command: Command, folder: Path) -> Output:
    """Wait for a command, but spare what it leaves running: that may be the restarted service."""
    with tempfile.TemporaryFile() as file:
        child = spawn(command, folder, file)
        if not await until(lambda: child.returncode is not None, _LONGEST_COMMAND):
            _signal(group_of(child.pid), signal.SIGKILL)
            raise Fault("timeout", f"{command.program} did not finish in {_LONGEST_COMMAND}")
        printed = os.pread(file.fileno(), _MOST_READ, 0)
    return Output(printed.decode(errors="replace"), exit_code=child.returncode)
