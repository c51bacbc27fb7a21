"""Opening the file of records and its rotated files, each where its recent records begin."""

import contextlib
import errno
import hashlib
import importlib
import os
import stat
from pathlib import Path
from typing import Any, BinaryIO

from healthkit_plugins.checks.duplicates.scan import Position, Source
from healthkit_plugins.checks.log.rotation import COMPRESSED

# Less than this is read in no time, and needs no store.
_WORTH_SKIPPING = 1 << 20
_SAMPLE = 4096
_OPENERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def open_records(path: Path, stack: contextlib.ExitStack) -> BinaryIO:
    # Opening a pipe would wait for a writer, and reading one would take another's messages.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    if path.suffix not in COMPRESSED:
        return stack.enter_context(open(path, "rb"))
    if path.suffix not in _OPENERS:
        raise OSError(errno.EINVAL, "only gzip, bzip2 and xz are unpacked")
    file: BinaryIO = stack.enter_context(importlib.import_module(_OPENERS[path.suffix]).open(path))
    return file


def make_bookmark(source: Source, settings: str, since: float) -> Any:
    if source.old.offset < _WORTH_SKIPPING:
        return None
    return [*source.old, since, _digest(source.file, source.old.offset, settings)]


def follow_bookmarks(file: BinaryIO, bookmarks: list[Any], settings: str, since: float) -> Position:
    """The start of the file if it was replaced, the check changed or the clock went back."""
    for offset, lines_before, made_for, digest in filter(None, bookmarks):
        if made_for <= since and digest == _digest(file, offset, settings):
            return Position(offset, lines_before)
    return Position()


def _digest(file: BinaryIO, offset: int, settings: str) -> str:
    descriptor = file.fileno()
    digest = hashlib.sha256(f"{os.fstat(descriptor).st_ino} {settings}".encode(errors="replace"))
    for start in (0, offset - _SAMPLE):
        digest.update(os.pread(descriptor, _SAMPLE, start))
    return digest.hexdigest()
