"""Judge a process by the newest "alive" or "dead" phrase in its log."""

import asyncio
import hashlib
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Verdict
from healthkit_plugins.checks.log.following import UNDATED, Follower, Marker
from healthkit_plugins.checks.log.markers import MarkerFinder
from healthkit_plugins.checks.log.reading import FIRST_LOOK, Truncated, opened
from healthkit_plugins.checks.log.state import (
    HANDOVER_KEY,
    STATE_KEY,
    Handover,
    LogState,
    last_state,
    predecessors,
    with_doubt,
)
from healthkit_plugins.options import raise_problems
from healthkit_plugins.watchdog import pid_file
from healthkit_plugins.watchdog.pid_file import PidRecord

_MOST_TRIES = 3


@dataclass
class Options:
    path: Path
    """The log file."""
    alive: list[str] = field(default_factory=list)
    """Phrases that show the process is working."""
    dead: list[str] = field(default_factory=list)
    """Phrases that show it is not. They win on a line with both."""
    ignore: list[healthkit.Pattern] = field(default_factory=list)
    """Skip lines that match any of these."""
    only: list[healthkit.Pattern] = field(default_factory=list)
    """Read only lines that match one of these."""
    pid_file: Path | None = field(default=None, metadata={"from_table": "restart"})
    """The process's pid file. By default, that of the check's `restart`."""
    pid_pattern: healthkit.Pattern | None = None
    """Its group is the pid on a line. Lines of other processes are skipped."""
    max_age: Annotated[healthkit.Duration, msgspec.Meta(gt=0)] | None = None
    """An alive marker that is older than this is no evidence."""

    def __post_init__(self) -> None:
        problems = [
            f"{key} has {phrase!r}, but a marker is some text on one line"
            for key, phrases in (("alive", self.alive), ("dead", self.dead))
            for phrase in phrases
            if not phrase.strip() or set(phrase) & set("\n\r\0\x1b")
        ]
        problems += [
            f"{key} has an empty pattern, which matches every line"
            for key, patterns in (("ignore", self.ignore), ("only", self.only))
            if not all(each.pattern for each in patterns)
        ]
        if not self.alive and not self.dead:
            problems.append('alive or dead is required, such as alive = ["connected"]')
        if self.pid_pattern and not self.pid_file:
            problems.append("pid_pattern needs a pid_file to compare with")
        if self.pid_pattern and "(" not in self.pid_pattern.pattern:
            problems.append(r"pid_pattern needs a group around the id, such as 'pid=(\d+)'")
        raise_problems(problems)


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed={"dead_marker", "process_gone"}, descriptors=2)


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    context.note(f"read {options.path}")
    key = f"{STATE_KEY} {options.path}" if check.probe_targets else STATE_KEY
    old, handover, store_error = LogState(str(options.path)), None, ""
    try:
        kept = await last_state(context, key)
        old = kept if kept and kept.path == old.path else old
        handover = msgspec.convert(await context.recall(HANDOVER_KEY), Handover | None)
    except Fault as fault:
        store_error = fault.message
    look = _Look(options, old, handover, context.now, threading.Event())
    try:
        new, gone = await asyncio.to_thread(look.take)
    finally:
        look.stopped.set()
    try:
        if not store_error and (options.max_age or replace(new, looked_at=old.looked_at) != old):
            await context.remember(key, msgspec.to_builtins(new))
    except Fault as fault:
        store_error = fault.message
    if gone and new.pid_record and options.pid_file:
        raise Fault("process_gone", new.pid_record.gone(options.pid_file))
    return _output(check, options, _evidence(options, new, store_error), context.now)


@dataclass
class _Look:
    options: Options
    old: LogState
    handover: Handover | None
    now: float
    stopped: threading.Event

    def take(self) -> tuple[LogState, bool]:
        """The new state, and whether the process is gone. If either is replaced, it starts over."""
        path = self.options.path
        for _ in range(_MOST_TRIES):
            record = self._pid_record(self.old)
            try:
                new = self._read(record)
            except Truncated:
                continue
            except OSError as error:
                raise Fault("local_error", f"cannot read {path}: {error.strerror}") from None
            gone = record is not None and not record.process.is_running()
            again = self._pid_record(new)
            if (again and again.process) == (record and record.process):
                return new, gone
        raise Fault("no_evidence", f"{path} or its pid_file was replaced during every read")

    def _pid_record(self, state: LogState) -> PidRecord | None:
        path = self.options.pid_file
        return pid_file.require(path, state.pid_record) if path else None

    def _read(self, record: PidRecord | None) -> LogState:
        options, old, handover = self.options, self.old, self.handover
        others = predecessors(old, record, handover)
        handover_at = handover.at if handover else 0.0
        handover = handover if handover_at != old.handover_at else None  # it is applied once
        # Before the log is opened: a process that has ended by now can add nothing to it later.
        still_running = tuple(each for each in others if each.is_running())
        pid = record.process.pid if record and options.pid_pattern else None
        filters = (options.alive, options.dead, options.ignore, options.only, options.pid_pattern)
        digest = hashlib.blake2b(repr((filters, pid)).encode(), digest_size=8).hexdigest()
        looked_at = old.looked_at or (old.position.file.modified_at if old.position else UNDATED)
        finder = MarkerFinder(*filters)
        follower = Follower(options.path, finder, pid, self.stopped, self.now, looked_at)
        with opened(options.path, self.stopped) as log:
            position = follower.follow(log, old.position, reread=digest != old.filters)
            if not log.continues(log.mark):
                raise Truncated
            marker, unfinished = (
                with_doubt(each, log, record, bool(others), handover, old.position is None)
                for each in (position.marker, position.unfinished)
            )
        position = replace(position, marker=marker, unfinished=unfinished)
        return LogState(old.path, digest, position, record, still_running, handover_at, self.now)


@healthkit.hookimpl
async def healthkit_validate_output(output: Output) -> Verdict | None:
    verdict: Verdict | None = output.details
    return verdict


def _evidence(options: Options, state: LogState, store_error: str) -> Marker:
    """The marker that decides. Without one there is nothing for rules to read either."""
    position, name = state.position, options.path.name
    marker = position and position.newest
    if not marker:
        part = f"the last {FIRST_LOOK >> 20} MiB of " if position and position.cut_short else ""
        raise Fault("no_evidence", f"no marker in {part}{name} on a line that counts")
    if marker.says == "unclear":
        raise Fault("no_evidence", f"a line of {name} {marker.phrase}; no marker since")
    newest = _as_newest(options, marker)
    if marker.doubt:
        raise Fault("no_evidence", f"{newest} {marker.doubt}")
    if store_error and marker.says == "dead" and options.pid_file and marker.pid is None:
        raise Fault("local_error", f"{newest} may be a predecessor's: {store_error}")
    if marker.says == "alive" and options.max_age:
        if store_error:
            raise Fault("local_error", f"{newest} cannot be dated: {store_error}")
        if marker.written_at == UNDATED:
            why = "other lines follow it, and its line has no date and time in the past"
            raise Fault("no_evidence", f"{newest} may be older than max_age: {why}")
    return marker


def _output(check: Check, options: Options, marker: Marker, now: float) -> Output:
    # A marker from the future was dated by a wrong clock, and must not stay fresh until then.
    age = round(abs(now - marker.written_at), 3)
    says = f'{options.path.name} says "{marker.phrase}"'
    if marker.says == "dead":
        verdict = Verdict("dead_marker", f"{says}: {marker.line}")
    elif options.max_age and age > options.max_age:
        too_old = f"{_as_newest(options, marker)} is older than max_age ({options.max_age})"
        verdict = Verdict("no_evidence", too_old)
    else:
        verdict = Verdict("passed", says)
    hides_a_rule = "\ufffd" in marker.line and not repr(check.failed_if).isascii()
    return Output(
        marker.line,
        measurements={} if marker.written_at == UNDATED else {"marker_age_seconds": age},
        details=verdict,
        unreadable="the marker's line has bytes that are not UTF-8" if hides_a_rule else "",
    )


def _as_newest(options: Options, marker: Marker) -> str:
    return f'the newest marker in {options.path.name}, "{marker.phrase}",'
