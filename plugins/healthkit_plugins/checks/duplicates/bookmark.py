"""Where a file's recent records begin, so that its old ones are read only once."""

import contextlib
import hashlib
import os
from typing import Any, BinaryIO

import healthkit
from healthkit_plugins.checks.duplicates.scan import Position

_KEY = "bookmark"
# Less than this is read in no time, and needs no store.
_WORTH_SKIPPING = 1 << 20
_SAMPLE = 4096


async def recall(context: healthkit.Context) -> Any:
    with contextlib.suppress(healthkit.Fault):  # it only saves time
        return await context.recall(_KEY)
    return None


async def remember(context: healthkit.Context, bookmark: Any) -> None:
    with contextlib.suppress(healthkit.Fault):
        await context.remember(_KEY, bookmark)


def make(file: BinaryIO, position: Position, settings: str, since: float) -> Any:
    if position.offset < _WORTH_SKIPPING:
        return None
    return [*position, since, _seal(file, position.offset, settings)]


def follow(file: BinaryIO, bookmark: Any, settings: str, since: float) -> Position:
    """The start of the file if it was replaced, the check changed or the clock went back."""
    if bookmark:
        offset, lines_before, made_for, seal = bookmark
        if made_for <= since and seal == _seal(file, offset, settings):
            return Position(offset, lines_before)
    return Position()


def _seal(file: BinaryIO, offset: int, settings: str) -> str:
    descriptor = file.fileno()
    digest = hashlib.sha256(f"{os.fstat(descriptor).st_ino} {settings}".encode(errors="replace"))
    for start in (0, offset - _SAMPLE):
        digest.update(os.pread(descriptor, _SAMPLE, start))
    return digest.hexdigest()
