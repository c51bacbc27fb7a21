"""Files that hold what the store could not take, until a later write enters them."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from healthkit._system import clock
from healthkit._system.files import replace_file

T = TypeVar("T")

MOST_FILES = 10_000
# For a full disk. Unlike /tmp, it is the same for cron and for a service with PrivateTmp.
_SHARED = Path("/dev/shm" if os.path.isdir("/dev/shm") else "/tmp")


def add(folder: Path, topic: str, value: object) -> Path:
    """Raises OSError if it fits neither in the state folder nor beside it."""
    name = f"{topic}-{clock.now():020.6f}-{os.urandom(4).hex()}"
    data = msgspec.json.encode(value)
    # The shared one is tried twice, since another process may just be removing it.
    for spool in (folder / "spool", _shared_spool(folder)):
        with contextlib.suppress(OSError):
            return _write(spool, name, data, _owner(folder))
    return _write(_shared_spool(folder), name, data, _owner(folder))


def read(
    folder: Path | None, topic: str, kind: type[T], known: Iterable[Path] = ()
) -> dict[Path, T]:
    """The files whose name starts with a topic, oldest first, without those that are known."""
    found, paths = {}, set(_files(folder, topic)).difference(known)
    for path in sorted(paths, key=lambda path: path.name.split("-")[-2:]):
        # It has been entered meanwhile, or a power cut has emptied it.
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            found[path] = msgspec.json.decode(path.read_bytes(), type=kind)
    return found


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()
            if path.parent.parent == _SHARED:
                path.parent.rmdir()


def _files(folder: Path | None, topic: str) -> Iterator[Path]:
    for spool in (folder / "spool", _shared_spool(folder)) if folder else ():
        if folder and _is_private(spool, _owner(folder)):
            yield from (spool / name for name in os.listdir(spool) if name.startswith(topic))


def _write(spool: Path, name: str, data: bytes, owner: int) -> Path:
    with contextlib.suppress(FileExistsError):
        spool.mkdir(mode=0o700)
        _give_to(owner, spool)
    if not _is_private(spool, owner):
        raise PermissionError(f"{spool} is not a private folder")
    if len(os.listdir(spool)) >= MOST_FILES:
        raise OSError(f"{spool} has reached its limit of {MOST_FILES:,} files")
    replace_file(spool / name, data, 0o600)
    _give_to(owner, spool / name)
    return spool / name


def _give_to(owner: int, path: Path) -> None:
    """Root's cron job may report to the daemon of an ordinary user."""
    if os.geteuid() == 0 and owner != 0:
        os.chown(path, owner, -1, follow_symlinks=False)


def _shared_spool(folder: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return _SHARED / f"healthkit-{digest}"


def _owner(folder: Path) -> int:
    try:
        return folder.stat().st_uid
    except OSError:
        return os.geteuid()


def _is_private(spool: Path, owner: int) -> bool:
    """Anyone can make a folder of this name in a shared one, and fill it with false reports."""
    try:
        found = spool.lstat()
    except OSError:
        return False
    is_ours = found.st_uid in (owner, os.geteuid())
    return stat.S_ISDIR(found.st_mode) and is_ours and not found.st_mode & 0o077
