"""A process is running, in the right number of copies."""

import asyncio
import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Verdict
from healthkit_plugins.checks.process.finding import Found, find, find_one
from healthkit_plugins.checks.process.usage import measure
from healthkit_plugins.watchdog import pid_file
from healthkit_plugins.watchdog.pid_file import PidRecord

__all__ = ["Options", "find"]

_KEY = "pid file"
_LONGEST_SHARED_SCAN = 10.0


@dataclass
class Options:
    name: str | None = None
    """The name of the program, or of the script that an interpreter runs."""
    match: healthkit.Pattern | None = None
    """A pattern to find in the command line."""
    pid_file: Path | None = None
    """The process's pid file. Give this, `name` or `match`."""
    user: str | int | None = None
    """Count only the processes of this user, by name or id."""
    min: Annotated[int, msgspec.Meta(ge=0)] = 1
    """Fewer processes are `process_gone`."""
    max: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """More processes are `too_many`."""

    def __post_init__(self) -> None:
        given = [self.name, self.match and self.match.pattern, self.pid_file]
        if sum(map(bool, given)) != 1:
            raise ValueError("give one of name, match and pid_file")
        if self.name and "/" in self.name:
            raise ValueError("name has no folder in it; to look for a path, use match")
        if self.max is not None and self.max < self.min:
            raise ValueError(f"max is less than min, which is {self.min}")
        if self.pid_file and self.min > 1:
            raise ValueError("min is more than 1, but a pid_file names one process")

    def wanted(self) -> str:
        """In words, without the command line, which can hold a secret."""
        whose = "" if self.user is None else f" of {self.user}"
        if self.pid_file:
            return f"process{whose} in {self.pid_file.name}"
        how = f"matching '{self.match.pattern}'" if self.match else f"named {self.name}"
        return f"process{whose} {how}"

    def allows(self, count: float) -> bool:
        return self.min <= count <= (math.inf if self.max is None else self.max)


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(
        failed={"process_gone", "too_many"},
        new_reasons={"too_many": "more processes than `max`"},
        descriptors=1,
    )


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    context.note(f"look for a {options.wanted()}")
    if not options.pid_file:
        max_age = min(check.interval, _LONGEST_SHARED_SCAN)
        return await asyncio.to_thread(lambda: _output(check, options, _scan(options, max_age)))
    key, known = f"{_KEY} {options.pid_file}", None
    with contextlib.suppress(Fault):  # without it, less can be known, and `require` says so
        known = msgspec.convert(await context.recall(key), PidRecord | None)
    record = await asyncio.to_thread(pid_file.require, options.pid_file, known)
    if record != known:
        with contextlib.suppress(Fault):
            await context.remember(key, msgspec.to_builtins(record))
    return await asyncio.to_thread(
        lambda: _output(check, options, find_one(options, record.process))
    )


def _scan(options: Options, max_age: float) -> Found:
    """A shared scan may have missed an `exec`, so a failure is confirmed with a fresh one."""
    found = find(options, max_age)
    return found if options.allows(len(found.leaders)) else find(options)


def _output(check: Check, options: Options, found: Found) -> Output:
    count = len(found.leaders)
    if found.incomplete and (count < options.min or not count):
        hidden = "the processes of other users are hidden from this one"
        raise Fault("no_evidence", f"{_counted(count, options)}, but {hidden}")
    return Output(measurements={"count": count, **measure(check.name, found)})


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict | None:
    count = output.measurements.get("count")
    if count is None:
        return None
    counted = _counted(int(count), options)
    if count < options.min:
        return Verdict("process_gone", counted + (f"; min is {options.min}" if count else ""))
    if not options.allows(count):
        return Verdict("too_many", f"{counted}; max is {options.max}")
    return Verdict("passed", counted)


def _counted(count: int, options: Options) -> str:
    wanted = options.wanted().replace("process", "processes", count > 1)
    return f"{count or 'no'} {wanted} {'are' if count > 1 else 'is'} running"
