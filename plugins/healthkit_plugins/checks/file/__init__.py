"""A file, or the newest match of a glob, is there, fresh and as it should be."""

import dataclasses
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Verdict
from healthkit_plugins.checks.file.matching import matches
from healthkit_plugins.options import raise_problems, user_id

# A file server's clock may be a little ahead of ours.
_CLOCK_SLACK_SECONDS = 300


@dataclass
class Options:
    path: Path
    """A file, a folder or a glob (`*`, `?`, `[…]`, `**`). The newest match is checked."""
    max_age: Annotated[healthkit.Duration, msgspec.Meta(gt=0)] | None = None
    """The longest time since it was last modified."""
    min_size: healthkit.Size | None = None
    """The minimum size, in bytes or such as `"10MiB"`."""
    max_size: healthkit.Size | None = None
    """The maximum size."""
    mode: str | None = None
    """Its exact permissions, in octal and in quotes, such as `"0600"`."""
    owner: str | int | None = None
    """The user that it belongs to, by name or id."""
    sha256: str | None = None
    """The digest of its content."""

    def __post_init__(self) -> None:
        raise_problems(self._problems())

    def _problems(self) -> Iterator[str]:
        if self.mode is not None and not re.fullmatch(r"(?:0o|0)?[0-7]{3,4}", self.mode):
            yield 'mode must be three or four octal digits, such as "0600"'
        if self.sha256 is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256):
            yield "sha256 must be 64 hexadecimal digits"
        if (
            self.min_size is not None
            and self.max_size is not None
            and self.min_size > self.max_size
        ):
            yield "max_size is less than min_size"


class _Details(NamedTuple):
    name: str
    mode: int
    uid: int
    wanted_uid: int | None
    sha256: str | None


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    reasons = {"file_missing": "no file matches `path`", "outdated": "it is older than `max_age`"}
    return Kind(failed={*reasons, "unexpected_output"}, new_reasons=reasons, descriptors=2)


@healthkit.hookimpl
def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    """Not `async`: on a hung mount these calls never return, and must hold only a thread."""
    context.note(f"look at {options.path}")
    try:
        count, path, status = _newest(options.path)
        is_regular = stat.S_ISREG(status.st_mode)
        rules = (check.ok_if, check.degraded_if, check.failed_if)
        needs_text = check.measure or any(each.reads_text for each in rules)
        has_size = options.min_size is not None or options.max_size is not None
        if not is_regular and (needs_text or options.sha256 or has_size):
            raise Fault(
                "local_error", f"{path} is not a regular file, so it has no size or content"
            )
        output = _content(path, check) if needs_text else Output()
        digest = _digest(path, context) if options.sha256 else None
    except OSError as error:
        where = os.path.normpath(error.filename or options.path)
        raise Fault("local_error", f"cannot read {where}: {error.strerror}") from None
    measurements = {"age_seconds": round(context.now - status.st_mtime, 3), "count": count}
    measurements |= {"size_bytes": status.st_size} if is_regular else {}
    details = _Details(
        path.name, stat.S_IMODE(status.st_mode), status.st_uid, user_id(options.owner), digest
    )
    return dataclasses.replace(output, measurements=measurements, details=details, private=True)


def _newest(pattern: Path) -> tuple[int, Path, os.stat_result]:
    count, newest = 0, None
    for path, status in matches(pattern):
        count += 1
        if newest is None or (status.st_mtime_ns, path) > (newest[1].st_mtime_ns, newest[0]):
            newest = path, status
    if newest is None:
        raise Fault("file_missing", f"there is no {pattern}")
    return count, *newest


def _content(path: Path, check: Check) -> Output:
    with path.open("rb") as file:
        data = file.read(check.max_output + 1)
    if len(data) > check.max_output:
        limit = f"max_output ({check.max_output:,} bytes)"
        raise Fault("output_too_large", f"rules cannot read {path.name}: it is larger than {limit}")
    text = data.decode("utf-8-sig", "replace")
    are_ascii = repr((check.ok_if, check.degraded_if, check.failed_if)).isascii()
    may_hide_a_match = "\0" in text or ("\ufffd" in text and not are_ascii)
    return Output(text, unreadable=f"{path.name} is not UTF-8 text" if may_hide_a_match else "")


def _digest(path: Path, context: Context) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            if not context.seconds_left:  # or the thread would read on after the run has ended
                raise Fault("timeout", f"{path.name} is too large to read in time; raise timeout")
            digest.update(block)
    return digest.hexdigest()


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict | None:
    details = output.details
    if not isinstance(details, _Details):
        return None
    age = output.measurements["age_seconds"]
    if options.max_age and age > options.max_age:
        return Verdict("outdated", f"{details.name} is older than max_age ({options.max_age})")
    if misses := list(_misses(options, details, output.measurements.get("size_bytes", 0))):
        return Verdict("unexpected_output", f"{details.name} {', and '.join(misses)}")
    if options.max_age and age < -_CLOCK_SLACK_SECONDS:
        return Verdict(
            "no_evidence", f"{details.name} is dated in the future, so its age is unknown"
        )
    fresh = f" and newer than {options.max_age}" if options.max_age else ""
    return Verdict("passed", f"{details.name} is there{fresh}")


def _misses(options: Options, details: _Details, size: float) -> Iterator[str]:
    if options.min_size is not None and size < options.min_size:
        yield f"is smaller than min_size ({options.min_size:,} bytes)"
    if options.max_size is not None and size > options.max_size:
        yield f"is larger than max_size ({options.max_size:,} bytes)"
    if options.mode is not None and details.mode != int(options.mode, 8):
        yield f"has the mode {details.mode:04o}, not {options.mode}"
    if details.wanted_uid not in (None, details.uid):
        yield f"belongs to user {details.uid}, not to {options.owner}"
    if options.sha256 and details.sha256 != options.sha256.lower():
        yield "has another sha256"
