"""Which runs of a job are alive. Each holds a lock on one byte of the job's file: its slot.

The system ends such a lock with its process. Unlike a pid, it is never reused, and it means the
same in every container that shares the file.

A job can outlive its `wrap`, and may close any descriptor that it inherits. So its process is also
noted, as an empty file that is named after its id and its start time.
"""

import contextlib
import errno
import fcntl
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from healthkit._system.locks import file_name

# A check that looks at a slot locks it for a moment, and must not pass for a run.
_TRIES = 5
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def slots_file(folder: Path, job: str) -> Path:
    return folder / "jobs" / f"{file_name(job)}.lock"


def take_slot(path: Path, *, alone: bool) -> int | None:
    """A slot that lasts as long as this process. With `alone`, None if another run goes on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # It stays open, since closing it would end the lock.
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, 0o666)
    slot = 1 + int.from_bytes(os.urandom(6))
    is_wrap_alive = alone and not _lock_whole_file(descriptor)
    is_job_alive = _forget_ended_jobs(path)
    if alone and (is_wrap_alive or is_job_alive):
        os.close(descriptor)
        return None
    if alone:
        fcntl.lockf(descriptor, fcntl.LOCK_UN, slot, 0)
        fcntl.lockf(descriptor, fcntl.LOCK_UN, 0, slot + 1)
    else:
        fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, slot)
    return slot


def _lock_whole_file(descriptor: int) -> bool:
    """This tests for other runs and keeps them out, in one step."""
    for _ in range(_TRIES):
        if _try_lock(descriptor, fcntl.LOCK_EX, start=0, length=0):
            return True
        time.sleep(0.02)
    return False


def note_job(path: Path, pid: int) -> None:
    with contextlib.suppress(OSError):  # as on a full disk; the slot still stands for the run
        _jobs_folder(path).mkdir(exist_ok=True)
        (_jobs_folder(path) / f"{pid}-{_start_time(pid)}").touch()


def _forget_ended_jobs(path: Path) -> bool:
    """Returns whether any job is left."""
    is_any_left = False
    for note in _jobs_folder(path).glob("[0-9]*-*"):
        pid, _, start_time = note.name.partition("-")
        if pid.isdecimal() and _start_time(int(pid)) == start_time:
            is_any_left = True
        else:
            with contextlib.suppress(OSError):
                note.unlink()
    return is_any_left


def _jobs_folder(path: Path) -> Path:
    return path.with_suffix(".pids")


def _start_time(pid: int) -> str | None:
    """It tells a process from a later one with the same id. None if it has ended."""
    if sys.platform == "linux":  # importing psutil would slow down every run from cron
        with contextlib.suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            state, ticks_after_boot = fields[0], fields[19]
            return None if state == b"Z" else ticks_after_boot.decode() + _this_boot()
        return None
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
    return None


def _this_boot() -> str:
    """Ids and ticks start over at each boot, and what starts early gets much the same ones."""
    try:
        return f"-{_BOOT_ID.read_text().strip()}"
    except OSError:
        return ""


def held_slots(path: Path, slots: Iterable[int]) -> set[int]:
    """Those that another process holds. Raises OSError if that cannot be known."""
    with path.open("rb") as file:
        return {slot for slot in slots if not _try_lock(file.fileno(), fcntl.LOCK_SH, slot, 1)}


def _try_lock(descriptor: int, mode: int, start: int, length: int) -> bool:
    """A length of 0 reaches to the end."""
    try:
        fcntl.lockf(descriptor, mode | fcntl.LOCK_NB, length, start)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True
