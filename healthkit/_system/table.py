"""The machine's process table. All who ask at about the same time share one scan of it."""

import os
import re
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any, TypeVar

T = TypeVar("T")
_HAS_PROC = sys.platform == "linux"
_KERNEL_NAME_LENGTH = 15
_INTERPRETER = r"(?:ba|da|z|k)?sh|node|bun|deno|[Pp]ython[\d.]*|perl|ruby"
_OPTIONS_WITH_A_VALUE = {
    "python": ("-W", "-X"),
    "node": ("-r", "--require", "--import", "--loader", "--env-file"),
    "ruby": ("-I", "-r"),
    "perl": ("-I",),
    "bash": ("-o", "-O"),
    "sh": ("-o",),
    "bun": ("-r", "--preload"),
    "deno": ("-c", "--config"),
}


class ProcessInfo:
    """One process. Expensive attributes are read on first use."""

    __slots__ = ("_details", "_read_at", "group", "name", "parent", "pid", "session")

    def __init__(self, pid: int, name: str = "", parent: int = 0, group: int = 0, session: int = 0):
        self._read_at = time.monotonic()
        self._details: dict[str, Any] = {}
        self.pid: int = pid
        """Its id."""
        self.parent: int = parent
        """The id of its parent."""
        self.name: str = name
        """Its name, as `ps` shows it. Empty if this user may not look at it."""
        self.group: int = group
        """The id of its process group."""
        self.session: int = session
        """The id of its session."""

    @property
    def arguments(self) -> list[str]:
        """Its command line. Empty if it is hidden, or for a thread of the kernel."""
        if _HAS_PROC and "cmdline" not in self._details:
            self._details["cmdline"] = _arguments_from_proc(self.pid)
        return self._read("cmdline", [])

    @property
    def programs(self) -> set[str]:
        """What its command line runs. A script goes by its own name and by its interpreter's."""
        if "programs" not in self._details:
            self._details["programs"] = _programs(self.arguments)
        found: set[str] = self._details["programs"]
        return found

    @property
    def environment(self) -> Mapping[str, str]:
        """The variables that it was started with. Empty for another user's process."""
        return self._read("environ", {})

    @property
    def started_at(self) -> float:
        """Seconds since the epoch, to about a second. Setting the clock moves it."""
        return self._read("create_time", 0.0)

    def _read(self, detail: str, default: T) -> T:
        if detail not in self._details:
            import psutil

            try:
                self._details[detail] = getattr(psutil.Process(self.pid), detail)()
            except psutil.Error:
                self._details[detail] = default
        value: T = self._details[detail]
        return value


def _programs(arguments: list[str]) -> set[str]:
    if not arguments:
        return set()
    first = os.path.basename(arguments[0])
    script = _script(first, arguments[1:]) if re.fullmatch(_INTERPRETER, first) else None
    return {first, os.path.basename(script)} if script else {first}


def _script(interpreter: str, arguments: list[str]) -> str | None:
    """The first word after an interpreter's own options. None if `-c` gives it a program's text."""
    language, words = interpreter.lower().rstrip("0123456789."), iter(arguments)
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE.get(language, ()):
            next(words, None)
        elif re.fullmatch(r"-[A-Za-z]{0,3}c", word):
            return None
        elif not word.startswith("-") and not (word == "run" and language in ("bun", "deno")):
            return word
    return None


class _Table:
    def __init__(self) -> None:
        self._rows: dict[int, ProcessInfo] = {}
        self._scanning = threading.Lock()

    def scan(self, max_age: float = 0.0) -> Mapping[int, ProcessInfo]:
        """The processes that run now, by id, without zombies. It blocks while it reads them.

        The row of one that was read within `max_age` seconds is not read again.
        """
        import psutil

        oldest, rows = time.monotonic() - max_age, {}
        with self._scanning:
            for pid in psutil.pids():
                row = self._rows.get(pid)
                if row := row if row and row._read_at >= oldest else _row(pid):
                    rows[pid] = row
            self._rows = rows
        return rows


def _row(pid: int) -> ProcessInfo | None:
    """None for a zombie, or a process that has ended."""
    try:
        return _row_from_proc(pid) if _HAS_PROC else _row_from_psutil(pid)
    except (FileNotFoundError, ProcessLookupError):
        return None
    except PermissionError:
        return ProcessInfo(pid)


def _row_from_proc(pid: int) -> ProcessInfo | None:
    """A scan through psutil takes several times the CPU, and is most of a `process` check."""
    # The name is in parentheses, and may hold any character.
    name, _, rest = _read_proc(pid, "stat").partition("(")[2].rpartition(")")
    if not rest or rest.startswith(" Z"):
        return None
    row = ProcessInfo(pid, name, *map(int, rest.split(maxsplit=4)[1:4]))
    if len(os.fsencode(name)) >= _KERNEL_NAME_LENGTH and row.arguments:
        whole = os.path.basename(row.arguments[0])
        row.name = whole if os.fsencode(whole).startswith(os.fsencode(name)) else name
    return row


def _arguments_from_proc(pid: int) -> list[str]:
    try:
        text = _read_proc(pid, "cmdline")
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return []
    text = text.removesuffix("\0")
    # A process that sets its own title puts spaces between the words.
    return text.split("\0" if "\0" in text else " ") if text else []


def _read_proc(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return os.fsdecode(file.read())


def _row_from_psutil(pid: int) -> ProcessInfo | None:
    import psutil

    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE:
                return None
            return ProcessInfo(pid, process.name(), process.ppid(), os.getpgid(pid), os.getsid(pid))
    except psutil.NoSuchProcess:
        return None
    except psutil.AccessDenied:
        return ProcessInfo(pid)


scan_processes = _Table().scan


def lineage(pid: int, table: Mapping[int, ProcessInfo]) -> set[int]:
    """The ids of a process and of its ancestors."""
    line = set()
    while pid in table and pid not in line:
        line.add(pid)
        pid = table[pid].parent
    return line
