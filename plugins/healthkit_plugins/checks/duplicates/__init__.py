"""Each message goes out once: the same text twice within a short time is a failure."""

import asyncio
import contextlib
import errno
import io
import lzma
import sqlite3
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

import healthkit
from healthkit import Context, Duration, Fault, Kind, Output, Verdict
from healthkit_plugins.checks.duplicates import files
from healthkit_plugins.checks.duplicates.records import (
    Reader,
    Unreadable,
    json_reader,
    plain_reader,
    text_of,
)
from healthkit_plugins.checks.duplicates.scan import LONGEST_LINE, Pair, Scan, Source
from healthkit_plugins.checks.log.rotation import rotated_since
from healthkit_plugins.options import raise_problems

# The rest of `timeout` is for saying how far the scan got, and for keeping its bookmark.
_SHARE_OF_THE_TIME = 0.9
_BOOKMARK_KEY, _ROTATED_KEY = "bookmark", "rotated bookmarks"
_TOLD_KEY = "duplicates told"
_NEWEST = "duplicate_timestamp_seconds"


@dataclass
class Options:
    path: Path | None = None
    """The file of records. Give this or `command`."""
    command: healthkit.Command | None = None
    """A command that prints the records."""
    time_field: str = "time"
    """The JSON field that holds a message's time. `a.b` is a field inside another."""
    text_field: str = "text"
    """The JSON field that holds its text."""
    key_fields: list[str] = field(default_factory=list)
    """Fields, or groups of `pattern`, that must be equal too, such as the channel."""
    pattern: healthkit.Pattern | None = None
    """For a plain log: matches a message's line, with the groups `time` and `text`."""
    window: Duration = Duration("1m")
    """Two equal messages at most this far apart are a duplicate."""
    lookback: Annotated[Duration, msgspec.Meta(gt=0)] = Duration("24h")
    """How far back to look, and so how long a duplicate keeps the check `failed`."""
    allow_empty: bool = False
    """Pass when there was no message within `lookback`."""

    def __post_init__(self) -> None:
        raise_problems(self._problems())

    def _problems(self) -> Iterator[str]:
        if (self.path is None) == (self.command is None):
            yield "give either path or command"
        if self.pattern is None:
            if self.time_field in self.key_fields:
                yield f"key_fields: with {self.time_field!r}, a later copy would never be equal"
            return
        for name in ("time", "text", *self.key_fields):
            if f"<{name}>" not in self.pattern.pattern:
                yield f"pattern: needs the group (?P<{name}>...)"
        if (self.time_field, self.text_field) != ("time", "text"):
            yield "pattern: cannot go with time_field or text_field, which are for JSON"

    def reader(self) -> Reader:
        if self.pattern:
            return plain_reader(self.pattern, self.key_fields)
        return json_reader(self.time_field, self.text_field, self.key_fields)


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed={"duplicate"}, reports=True)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    if options.command:
        return await _scan_printed(options, options.command, context)
    assert options.path
    context.note(f"read {options.path}")
    scan, old = _new_scan(options, context), []
    with contextlib.suppress(Fault):  # bookmarks only save time
        old = [await context.recall(_BOOKMARK_KEY), *(await context.recall(_ROTATED_KEY) or ())]
    verdict, new = await asyncio.to_thread(_scan_files, options, options.path, scan, old)
    with contextlib.suppress(Fault):
        if new[0]:
            await context.remember(_BOOKMARK_KEY, new[0])
        if any(new[1:]):
            await context.remember(_ROTATED_KEY, new[1:])
    return _output(scan, verdict)


@healthkit.hookimpl
async def healthkit_validate_output(output: Output) -> Verdict:
    verdict: Verdict | None = output.details
    return verdict or Verdict("no_evidence", "no record was read")


@healthkit.hookimpl
async def healthkit_report_result(
    result: healthkit.Result, event: str | None, context: Context
) -> None:
    """The check stays `failed` for all of `lookback`, so a further pair is no event of its own."""
    if not context.may_act or result.reason != "duplicate" or _NEWEST not in result.measurements:
        return
    seen = [result.measurements[_NEWEST], result.measurements["duplicates"]]
    told = await context.recall(_TOLD_KEY)
    if seen != told:
        await context.remember(_TOLD_KEY, seen)
    is_further = told and (seen[0] > told[0] or seen[1] > told[1])
    if is_further and event is None and context.announced is result.state:
        await context.notify(f"a further duplicate: {result.message}")


def _new_scan(options: Options, context: Context) -> Scan:
    deadline = time.monotonic() + context.seconds_left * _SHARE_OF_THE_TIME
    now = context.now
    return Scan(
        options.reader(),
        options.window,
        now - options.lookback,
        now,
        lambda: time.monotonic() > deadline,
    )


def _output(scan: Scan, verdict: Verdict) -> Output:
    counts = {"records": scan.records, "duplicates": scan.duplicates, "skipped_lines": scan.skipped}
    newest = {_NEWEST: scan.newest.second.time or 0.0} if scan.newest else {}
    return Output(measurements={**counts, **newest}, details=verdict)


async def _scan_printed(options: Options, command: healthkit.Command, context: Context) -> Output:
    printed = await context.run(command)
    scan = _new_scan(options, context)
    source = Source(io.BytesIO(printed.stdout.encode()))
    verdict = await asyncio.to_thread(_scan, options, scan, [source])
    if printed.exit_code or not scan.records:
        # Records hold chat messages, which may quote a notice.
        said = Output(stderr=printed.stderr) if scan.any_record else printed
        if known := context.recognise(said, only=not printed.exit_code):
            raise Fault(known.reason, known.message)
    if printed.exit_code and verdict.reason != "duplicate":
        ending = f"{command.program} exited {printed.exit_code}, so records may be missing"
        raise Fault("unexpected_output", f"{ending}: {printed.stderr or 'nothing on stderr'}")
    return _output(scan, verdict)


def _scan_files(
    options: Options, path: Path, scan: Scan, bookmarks: list[Any]
) -> tuple[Verdict, list[Any]]:
    """The verdict, and the new bookmarks of the file and of its rotated files."""
    settings, unread = repr(options), ""
    try:
        with contextlib.ExitStack() as stack:
            sources = [Source(files.open_records(path, stack))]
            for rotated in reversed(rotated_since(path, scan.since - options.window)):
                try:
                    sources.insert(
                        0, Source(files.open_records(rotated, stack), f" of {rotated.name}")
                    )
                except OSError as error:
                    if error.errno == errno.EMFILE:
                        raise
                    unread = f"; {rotated.name} was not read: {error.strerror}"
            for each in sources:
                each.old = files.follow_bookmarks(each.file, bookmarks, settings, scan.since)
            verdict = _scan(options, scan, sources)
            new = [files.make_bookmark(each, settings, scan.since) for each in reversed(sources)]
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"a rotated file is damaged: {error}"
        raise Fault("local_error", f"cannot read {path}: {cause}") from None
    is_unproven = unread and verdict.reason == "passed"
    return Verdict("local_error" if is_unproven else verdict.reason, verdict.message + unread), new


def _scan(options: Options, scan: Scan, sources: list[Source]) -> Verdict:
    try:
        scan.run(*sources)
    except sqlite3.Error as error:
        if not scan.give_up():
            raise Fault(
                "local_error", f"cannot sort the records in a temporary file: {error}"
            ) from None
        scan.finished = False
    if not scan.finished:
        return Verdict(
            "timeout", "there are too many records to read; raise timeout, or shorten lookback"
        )
    unseen = [name for i, name in enumerate(options.key_fields) if i not in scan.keys_seen]
    if scan.newest and unseen:
        return Verdict(
            "no_evidence", f"a text repeats, but no record has the key field {unseen[0]!r}"
        )
    if scan.newest:
        return Verdict("duplicate", _describe(scan, scan.newest))
    if scan.doubt:
        return Verdict("no_evidence", f"cannot rule out a duplicate: {scan.doubt}")
    if scan.records:
        skipped = f"; not every line was read: {scan.first_skipped}" if scan.skipped else ""
        return Verdict("passed", f"no message twice within {options.window}{skipped}")
    return _without_records(options, scan)


def _without_records(options: Options, scan: Scan) -> Verdict:
    nothing = f"no readable record in the last {options.lookback}"
    if scan.skipped:
        return Verdict("no_evidence", f"{nothing}: {scan.first_skipped}")
    if scan.other_lines and not scan.any_record:
        if options.pattern is None:
            return Verdict(
                "no_evidence", f"{nothing}: no line has the field {options.text_field!r}"
            )
        if not options.allow_empty:
            return Verdict("no_evidence", f"{nothing}: no line matches pattern")
    if options.allow_empty:
        return Verdict("passed", f"no message in the last {options.lookback}")
    if scan.ahead:
        return Verdict("no_evidence", f"{nothing}: {scan.ahead}; is it in another zone?")
    return Verdict("no_evidence", f"{nothing}; if that is normal, set allow_empty = true")


def _describe(scan: Scan, pair: Pair) -> str:
    gap = Duration(round((pair.second.time or 0) - (pair.first.time or 0), 3))
    others = f" (the newest of {scan.duplicates:,})" if scan.duplicates > 1 else ""
    file = scan.sources[pair.second.source].file
    file.seek(pair.second.offset)
    try:
        record = scan.read(text_of(file.readline(LONGEST_LINE)))
    except Unreadable:  # the file was rewritten meanwhile
        record = None
    text = f': "{record[1]}"' if record else ""
    return f"{scan.lines_of(pair)} are the same message, {gap} apart{others}{text}"
