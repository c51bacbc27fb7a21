"""Restart a service while its check is `failed`, without starting a second copy."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

import healthkit
from healthkit import Check, Command, Context, Duration, Fault, State
from healthkit_plugins.checks import log, process
from healthkit_plugins.watchdog.restarter import Restarter
from healthkit_plugins.watchdog.subject import Subject

ORDER = 20

# One slow or bad answer is common in a healthy service.
_MAY_BE_TRANSIENT = frozenset({"unreachable", "timeout", "server_error"})
_NEEDS_ONLY = (
    "without `only`, a line that the process merely relays can hold a marker, so a marker alerts "
    "but restarts nothing; add only = ['PATTERN'] for the process's own lines, or '^' for all"
)


@dataclass
class Options:
    command: Command | None = None
    """Does the whole restart, as a service manager does. Give this or `start`."""
    start: Command | None = None
    """Starts the process, once the old one is gone. It may stay in the foreground."""
    pid_file: Path | None = field(default=None, metadata={"from_check": True})
    """The process to stop before `start`. By default, the check's `pid_file`."""
    stop: Command | None = None
    """Stops the process: a command, or a signal's name. By default, `SIGTERM`."""
    wait_exit: Annotated[Duration, msgspec.Meta(gt=0, le=300)] = Duration("30s")
    """How long to wait before SIGKILL. At most `5m`."""
    cooldown: Duration = Duration("10m")
    """The minimum time between restarts."""
    max_per_day: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """The most restarts in any 24 hours."""

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.start):
            raise ValueError("give either command or start")
        if self.stop and not self.start:
            raise ValueError("stop goes with start; command does the whole restart")


@healthkit.hookimpl
def healthkit_review_check(check: Check, options: Options) -> list[str]:
    if options.start and not options.pid_file and not isinstance(check.options, process.Options):
        raise ValueError(
            "start needs a pid_file, here or in the check, to know when the old process is gone"
        )
    is_affected = _is_unfiltered_log(check) and (check.options.dead or check.failed_if)
    return [_NEEDS_ONLY] if is_affected else []


@healthkit.hookimpl
async def healthkit_report_result(
    check: Check, options: Options, result: healthkit.Result, context: Context
) -> None:
    is_down = context.may_act and result.state is State.FAILED
    is_due = is_down and context.announced is State.FAILED
    try:
        subject = await Subject.recall(check, options.pid_file, context)
        past = subject.past
        await asyncio.to_thread(subject.observe)  # the file may be on a hung mount
        failed_before = past.failed
        if context.may_act or result.state is not State.FAILED:
            past.failed = is_down
        if result.state in (State.OK, State.DEGRADED):
            past.complaint, past.stopping, past.launch = "", False, None
            past.counted = subject.wanted
        await subject.save()
    except Fault as fault:  # the store cannot be used, so no cooldown could be kept
        if not is_due:
            return
        await context.notify(complaint := f"not restarted: {fault.message}")
        raise Fault(fault.reason, complaint) from None
    if not is_due:
        return
    if result.reason in _MAY_BE_TRANSIENT and not (
        failed_before or past.stopping or subject.is_gone()
    ):
        return
    try:
        if objection := _objection(check, result):
            raise Fault("local_error", objection)
        await Restarter(options, subject, result).restart_if_due()
    except Fault as fault:
        complaint = context.mask(f"not restarted: {fault.message}")
        if complaint != past.complaint:
            past.complaint, past.stopping = complaint, False
            with contextlib.suppress(Fault):  # a broken store may be the very complaint
                await subject.save()
                await context.record("restart", complaint)
            await context.notify(complaint)
        raise Fault(fault.reason, complaint) from None


def _is_unfiltered_log(check: Check) -> bool:
    return isinstance(check.options, log.Options) and not check.options.only


def _objection(check: Check, result: healthkit.Result) -> str | None:
    if result.reason == "too_many":
        return "too many copies run already; end those that should not"
    return _NEEDS_ONLY if result.reason != "process_gone" and _is_unfiltered_log(check) else None
