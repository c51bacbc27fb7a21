"""Judge a process by the newest marker in its log, on a line that may speak for it."""

import asyncio
import hashlib
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

import healthkit
from healthkit import Fault, Verdict
from healthkit_plugins.checks.log import succession
from healthkit_plugins.checks.log.following import Follower, Marker
from healthkit_plugins.checks.log.reading import FIRST_LOOK, Truncated, opened
from healthkit_plugins.checks.log.speakers import Speakers
from healthkit_plugins.checks.log.succession import HANDOVER_KEY, TRAIL_KEY, Handover, Trail
from healthkit_plugins.watchdog import pid_file
from healthkit_plugins.watchdog.pid_file import Named

_MOST_TRIES = 3


@dataclass
class Options:
    path: Path
    """The log file."""
    alive: list[str] = field(default_factory=list)
    """Phrases that say that the process works."""
    dead: list[str] = field(default_factory=list)
    """Phrases that say that it does not. On a line with both, these win."""
    ignore: list[healthkit.Pattern] = field(default_factory=list)
    """A line that matches one of these patterns may not speak."""
    only: list[healthkit.Pattern] = field(default_factory=list)
    """If given, a line may speak only if it matches one of these patterns."""
    pid_file: Path | None = None
    """The file that holds the id of the process."""
    pid_pattern: healthkit.Pattern | None = None
    """A pattern whose group is the process id on a line. Another process's line may not speak."""
    max_age: healthkit.Duration | None = None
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
        if self.max_age is not None and self.max_age <= 0:
            problems.append("max_age must be positive")
        if problems:
            raise ExceptionGroup("log", [ValueError(problem) for problem in problems])


@healthkit.hookimpl
def healthkit_describe_check() -> healthkit.Kind:
    return healthkit.Kind(failed={"dead_marker", "process_gone"}, descriptors=2)


@healthkit.hookimpl
async def healthkit_run_check(
    check: healthkit.Check, options: Options, context: healthkit.Context
) -> healthkit.Output:
    context.note(f"read {options.path}")
    key = f"{TRAIL_KEY} {options.path}" if check.probe_targets else TRAIL_KEY
    trail, handover, forgetful = Trail(str(options.path)), None, ""
    try:
        kept = await succession.last_trail(context, key)
        trail = kept if kept and kept.path == trail.path else trail
        handover = msgspec.convert(await context.recall(HANDOVER_KEY), Handover | None)
    except Fault as fault:
        forgetful = fault.message
    stopped = threading.Event()
    try:
        after, gone = await asyncio.to_thread(_look, options, trail, handover, stopped)
    finally:
        stopped.set()
    try:
        if after != trail and not forgetful:
            await context.remember(key, msgspec.to_builtins(after))
    except Fault as fault:
        forgetful = fault.message
    if gone and after.named and options.pid_file:
        whose = f"process {after.named.process.pid}, which {options.pid_file.name} named,"
        raise Fault("process_gone", f"{whose} is gone")
    return _judged(options, _evidence(options, after, forgetful))


def _look(
    options: Options, trail: Trail, handover: Handover | None, stopped: threading.Event
) -> tuple[Trail, bool]:
    """The new trail, and whether the process is gone. If either is replaced, it starts over."""
    for _ in range(_MOST_TRIES):
        named = _named(options, trail)
        try:
            after = _read(options, trail, named, handover, stopped)
        except Truncated:
            continue
        except OSError as error:
            raise Fault("local_error", f"cannot read {options.path}: {error.strerror}") from None
        gone = named is not None and not named.process.is_running()
        again = _named(options, after)
        if (again and again.process) == (named and named.process):
            return after, gone
    raise Fault("no_evidence", f"{options.path} or its pid_file was replaced during every read")


def _named(options: Options, trail: Trail) -> Named | None:
    if options.pid_file is None:
        return None
    if named := pid_file.read(options.pid_file, trail.named, options.path):
        return named
    # Many a daemon removes the file as it ends. But a file that is only missing proves nothing.
    if trail.named and not trail.named.process.is_running():
        return trail.named
    raise Fault("local_error", f"the pid_file {options.pid_file} does not exist")


def _read(
    options: Options,
    trail: Trail,
    named: Named | None,
    handover: Handover | None,
    stopped: threading.Event,
) -> Trail:
    others = succession.predecessors(trail, named, handover)
    handover_at = handover.at if handover else 0.0
    handover = handover if handover_at != trail.handover_at else None  # it is applied once
    # Asked before the log is opened: whoever is gone by now has nothing left to write.
    lingering = tuple(each for each in others if each.is_running())
    pid = named.process.pid if named and options.pid_pattern else None
    choice = (options.alive, options.dead, options.ignore, options.only, options.pid_pattern)
    digest = hashlib.blake2b(repr((choice, pid)).encode(), digest_size=8).hexdigest()
    follower = Follower(options.path, Speakers(*choice), pid, stopped)
    with opened(options.path, stopped) as log:
        place = follower.follow(log, trail.place, reread=digest != trail.speakers)
        if not log.continues(log.mark):
            raise Truncated
        if place.marker:
            marker = succession.doubted(place.marker, log, bool(others), handover)
            place = replace(place, marker=marker)
    return Trail(trail.path, digest, place, named, lingering, handover_at)


@healthkit.hookimpl
async def healthkit_validate_output(output: healthkit.Output) -> Verdict:
    verdict: Verdict = output.details
    return verdict


def _evidence(options: Options, trail: Trail, forgetful: str) -> Marker:
    """The marker that decides. Without one there is nothing for rules to read either.

    `forgetful` says why nothing can be remembered, if that is so.
    """
    place, name = trail.place, options.path.name
    if not place or not place.marker:
        part = f"the last {FIRST_LOOK >> 20} MiB of " if place and place.cut_short else ""
        raise Fault("no_evidence", f"no marker in {part}{name} on a line that may speak")
    marker = place.marker
    if marker.says == "unclear":
        raise Fault("no_evidence", f"a line of {name} {marker.phrase}; no marker since")
    newest = _as_newest(options, marker)
    if marker.doubt:
        raise Fault("no_evidence", f"{newest} {marker.doubt}")
    if forgetful and marker.says == "dead" and options.pid_file and marker.pid is None:
        raise Fault("local_error", f"{newest} may be a predecessor's: {forgetful}")
    if forgetful and marker.says == "alive" and options.max_age:
        raise Fault("local_error", f"{newest} cannot be dated: {forgetful}")
    return marker


def _judged(options: Options, marker: Marker) -> healthkit.Output:
    # A marker from the future was dated by a wrong clock, and must not stay fresh until then.
    age = round(abs(time.time() - marker.written_at), 3)
    says = f'{options.path.name} says "{marker.phrase}"'
    if marker.says == "dead":
        verdict = Verdict("dead_marker", f"{says}: {marker.line}")
    elif options.max_age and age > options.max_age:
        too_old = f"{_as_newest(options, marker)} is older than max_age ({options.max_age})"
        verdict = Verdict("no_evidence", too_old)
    else:
        verdict = Verdict("passed", says)
    return healthkit.Output(marker.line, measurements={"marker_age_seconds": age}, details=verdict)


def _as_newest(options: Options, marker: Marker) -> str:
    return f'the newest marker in {options.path.name}, "{marker.phrase}",'
