"""Which process a pid file names, and whether that one still runs."""

import os
import re
import stat
import time
from pathlib import Path

import msgspec

from healthkit import Fault

# Some file systems keep whole seconds, so a file can seem older than the process that wrote it.
_COARSEST_TIME = 1.0
_SAME_MOMENT = 0.005
# The kernel rounds the start of a process down to this.
_TICK = 0.01


class Process(msgspec.Struct, frozen=True):
    """One process, not whichever has its id later."""

    pid: int
    born: float | None = None
    """Seconds after boot, which setting the clock does not move. None if it was never seen."""

    def is_running(self) -> bool:
        return self.born is not None and self.is_same(find(self.pid))

    def is_same(self, other: "Process") -> bool:
        if self.born is None or other.born is None:
            return False
        return self.pid == other.pid and abs(self.born - other.born) < _SAME_MOMENT


class PidRecord(msgspec.Struct, frozen=True):
    """What a pid file said at one moment."""

    process: Process
    written_at: float

    @property
    def stamp(self) -> tuple[int, float]:
        return self.process.pid, self.written_at

    @property
    def started_at(self) -> float:
        """The latest that the process can have started. 0 if it was never seen."""
        born = self.process.born
        if born is None:
            return 0.0
        return min(time.time() - since_boot() + born + _TICK, self.written_at)

    def gone(self, path: Path) -> str:
        return f"process {self.process.pid}, which {path.name} named, is gone"


def since_boot() -> float:
    if hasattr(time, "CLOCK_BOOTTIME"):  # Linux gives the time of its boot only to the second
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    import psutil

    return time.time() - psutil.boot_time()


def find(pid: int) -> Process:
    """The process that has this id now. A zombie is gone: it can neither work nor write."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return Process(pid, round(process.create_time() - psutil.boot_time(), 3))
    except psutil.NoSuchProcess:
        if _is_hidden(pid):
            raise Fault("local_error", f"process {pid} is hidden from this user") from None
    except psutil.AccessDenied:
        raise Fault("local_error", f"this user may not look at process {pid}") from None
    return Process(pid)


def _is_hidden(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def require(path: Path, known: PidRecord | None) -> PidRecord:
    """`read`, for a check. Many a daemon removes the file as it ends, but that proves nothing."""
    if record := read(path, known):
        return record
    if known and not known.process.is_running():
        return known
    raise Fault("local_error", f"the pid_file {path} does not exist")


def read(path: Path, known: PidRecord | None = None) -> PidRecord | None:
    """What the file names, or None if there is no file. `known` is what it said last time."""
    import psutil

    try:
        text, written_at = _first_line(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Fault("local_error", f"cannot read the pid_file {path}: {error.strerror}") from None
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        problem = "does not start with a process id on a line of its own" if text else "is empty"
        raise Fault("local_error", f"the pid_file {path} {problem}")
    if known and known.stamp == (int(text), written_at):
        return known  # the id may have been reused since
    process = find(int(text))
    is_known = known is not None and known.process.is_same(process)
    is_younger = process.born and psutil.boot_time() + process.born > written_at + _COARSEST_TIME
    if is_younger and not is_known:
        raise Fault(
            "no_evidence",
            f"process {process.pid} seems younger than {path}: either another program has its id "
            "now, or the clock was set forward; if it is the right process, touch that file",
        )
    return PidRecord(process, written_at)


def _first_line(path: Path) -> tuple[str, float]:
    if not stat.S_ISREG(path.stat().st_mode):
        raise Fault("local_error", f"the pid_file {path} is not a regular file")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(256).strip().partition("\n")[0].strip(), os.fstat(file.fileno()).st_mtime
