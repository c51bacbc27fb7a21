"""Ending the watched process, and finding the one that a `start` command left running."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from healthkit import Command, Context, Fault, ProcessInfo
from healthkit_plugins.watchdog import pid_file
from healthkit_plugins.watchdog.pid_file import Process

TAG_VARIABLE = "HEALTHKIT_RESTART"
_POLL_SECONDS = 0.05
_AFTER_SIGKILL_SECONDS = 5.0
_FORKING_SECONDS = 10.0
_START_TIME_SLACK = 1.5


class Launch(msgspec.Struct):
    """One run of `start`. It is stored first, since healthkit may be killed in the middle."""

    at: float
    tag: str
    """The value of `TAG_VARIABLE`, which the command hands down to all that it starts."""
    stamp: tuple[int, float] | None
    """What the pid file said before."""


async def until(condition: Callable[[], object], seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= give_up:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


def oldest_first(pids: Iterable[int]) -> list[Process]:
    found = []
    for pid in pids:
        with contextlib.suppress(Fault):
            found.append(pid_file.find(pid))
    return sorted((each for each in found if each.born), key=lambda each: (each.born, each.pid))


def group_of(leader: int, tag: str | None = None) -> list[Process]:
    """The members of a process group. `tag` tells it from a later group with the same id."""
    members = [row for row in Context.processes().values() if row.group == leader]
    is_ours = tag is None or any(row.environment.get(TAG_VARIABLE) == tag for row in members)
    return oldest_first(row.pid for row in members) if leader and is_ours else []


def detached_by(launch: Launch) -> tuple[list[Process], list[Process]]:
    """What certainly is the started service, and else what may be."""
    table = Context.processes()
    young = [row for row in table.values() if row.started_at >= launch.at - _START_TIME_SLACK]
    tagged = [row for row in young if row.environment.get(TAG_VARIABLE) == launch.tag]
    # Several sessions are something like tmux, whose server will come to hold other people's work.
    if len({row.session for row in tagged}) == 1:
        return oldest_first(row.pid for row in tagged), []
    return [], oldest_first(row.pid for row in tagged or _new_daemons(young, table, launch.at))


def _new_daemons(
    young: list[ProcessInfo], table: Mapping[int, ProcessInfo], since: float
) -> Iterable[ProcessInfo]:
    """`sudo`, `env -i` and service managers drop the tag, but leave an orphan of the right age."""
    adopters = {1, *(pid for pid, row in table.items() if row.name == "systemd")}
    for row in young:
        is_daemon = row.parent in adopters and row.session != os.getsid(0) and row.arguments
        is_accounted_for = {TAG_VARIABLE, "HEALTHKIT_RUN"} & row.environment.keys()
        if is_daemon and not is_accounted_for and row.started_at <= since + _FORKING_SECONDS:
            yield row


async def end(
    processes: Sequence[Process], stop: Command | None, timeout: float, context: Context
) -> None:
    """Return once they are gone: asked with `stop`, and killed when `timeout` runs out."""

    def are_gone() -> bool:
        return not any(each.is_running() for each in processes)

    if any(each.pid in (1, os.getpid()) for each in processes):
        raise Fault("local_error", "the process to end is init or healthkit itself")
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await _ask_to_stop(processes, stop, context)
            await until(are_gone, timeout)
    send_signal(processes, signal.SIGKILL)
    if not await until(are_gone, _AFTER_SIGKILL_SECONDS):
        raise Fault("local_error", f"process {processes[0].pid} is still there after SIGKILL")


async def _ask_to_stop(
    processes: Sequence[Process], stop: Command | None, context: Context
) -> None:
    name = "SIG" + str(stop or "TERM").removeprefix("SIG")
    if stop is None or name in signal.Signals.__members__:
        send_signal(processes, signal.Signals[name])
        return
    try:
        await context.run(stop)
    except Fault:  # a stop command that cannot run must not cost the process its clean exit
        send_signal(processes, signal.SIGTERM)


def send_signal(processes: Sequence[Process], number: int) -> None:
    for process in processes:
        try:
            if process.is_running():
                os.kill(process.pid, number)
        except ProcessLookupError:
            pass
        except PermissionError:
            raise Fault("local_error", f"this user may not signal process {process.pid}") from None
