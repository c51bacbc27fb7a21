"""Which rows of the process table a `process` check is about."""

import contextlib
import os
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from healthkit import Context, Pattern, ProcessInfo
from healthkit_plugins.options import user_id
from healthkit_plugins.watchdog.pid_file import Process

if TYPE_CHECKING:
    from healthkit_plugins.checks.process import Options

Table = Mapping[int, ProcessInfo]

_SHELL = re.compile(r"-?(?:a|ba|da|z|k|fi)?sh")
_WRAPPERS = frozenset(
    {"doas", "env", "flock", "nice", "pipx", "runuser", "setsid", "ssh", "strace", "su", "sudo"}
    | {"time", "timeout", "unshare", "uv", "uvx", "watch", "xargs"}
)
_VIEWERS = re.compile(
    r"(?:[gn]?vim?|view|emacs(?:client)?|nano|pico|micro|hx|kak|joe|mcedit|gedit|kate|sudoedit"
    r"|less|more|most|pager|bat|batcat|lnav|tail|[ef]?grep|rg|pgrep|pkill)"
    r"(?:\.basic|\.tiny|\.gtk3|[.-]nox)?"
)
_HEALTHKIT = re.compile(r"""(?:^|[\s/;&|("'`])healthkit(?:$|[\s"'`;)])""")
_KERNEL_NAME_LENGTH = 15
# So that checks that run side by side read each command line once.
_reading = threading.Lock()


@dataclass
class Found:
    leaders: Sequence[int] = ()
    """The ids of the matches whose parent does not match."""
    members: Sequence[int] = ()
    """The ids of all matches."""
    incomplete: bool = False
    """There may be more, which this user cannot see."""


def find(options: "Options", max_age: float = 0) -> Found:
    """The processes that `name` or `match` describes."""
    uid, table = user_id(options.user), Context.processes(max_age)
    with _reading:
        rows = [row for row in table.values() if _matches(options, row)]
    members = {
        row.pid: row.parent
        for row in rows
        if not _is_ours(row, table) and _still_runs(row.pid, uid, row.name)
    }
    leaders = [pid for pid, parent in members.items() if parent not in members]
    may_be_short = len(leaders) < max(options.min, 1) and uid != os.geteuid()
    return Found(leaders, list(members), may_be_short and _hides_processes(table))


def find_one(options: "Options", process: Process) -> Found:
    """The process of a pid file. That needs no scan."""
    uid, pid = user_id(options.user), process.pid
    counts = pid != os.getpid() and process.is_running() and _still_runs(pid, uid)
    return Found([pid], [pid]) if counts else Found()


def _matches(options: "Options", row: ProcessInfo) -> bool:
    if options.match:
        is_found = options.match.found_in(" ".join(row.arguments) or row.name)
        return is_found and not _only_mentions(options.match, row.arguments)
    name = options.name or ""
    if name in row.programs or name == row.name:
        return True
    return _cut(name) == row.name and _whole_name(row, has_spaces=" " in name) == name


def _whole_name(row: ProcessInfo, *, has_spaces: bool) -> str | None:
    """The kernel cuts a name short. It is the first word that fits; a later one is an argument."""
    # Without arguments, a path with spaces has been taken for a title, and split.
    names = map(os.path.basename, [*row.arguments[:3], " ".join(row.arguments)])
    fitting = (each for each in names if _cut(each) == row.name and (" " in each) == has_spaces)
    return next(fitting, None)


def _cut(name: str) -> str:
    """As much of a name as the kernel keeps, which counts bytes."""
    return os.fsdecode(os.fsencode(name)[:_KERNEL_NAME_LENGTH])


def _only_mentions(pattern: Pattern, words: list[str]) -> bool:
    """An editor, pager or search that has the wanted name as an argument, and was not asked for."""
    if words and os.path.basename(words[0]) in ("sudo", "doas"):
        words = words[1:]
    program = os.path.basename(words[0]) if words else ""
    if not _VIEWERS.fullmatch(program) or pattern.found_in(words[0]):
        return False
    return not re.search(
        rf"(?<![\w-]){re.escape(program)}(?![\w-])", pattern.pattern.replace("\\b", " ")
    )


def _is_ours(row: ProcessInfo, table: Table) -> bool:
    """healthkit, what only launches it, and the commands of its checks. Not `cron` or a gateway."""
    words, me = row.arguments, os.getpid()
    if row.pid == me or "healthkit" in row.programs:
        return True
    if _is_shell_string(words) and row.pid in _ancestors(me, table) and _only_launches(row, table):
        return True
    can_launch = _is_shell_string(words) or row.programs & _WRAPPERS
    if can_launch and any(map(_HEALTHKIT.search, words[1:])):
        return True
    return me in _ancestors(row.pid, table) and "HEALTHKIT_RUN" in row.environment


def _only_launches(shell: ProcessInfo, table: Table) -> bool:
    """A program that uses healthkit as a library goes by a name of its own."""
    own = table[os.getpid()].programs
    return any(name in word for name in own for word in shell.arguments[1:])


def _is_shell_string(words: list[str]) -> bool:
    is_shell = bool(words) and _SHELL.fullmatch(os.path.basename(words[0]))
    return bool(is_shell) and any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in words[1:3])


def _ancestors(pid: int, table: Table) -> set[int]:
    found = set()
    while pid in table and (pid := table[pid].parent) not in found:
        found.add(pid)
    return found


def _still_runs(pid: int, uid: int | None, name: str | None = None) -> bool:
    """A row from a shared scan may be some seconds old."""
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        with process.oneshot():
            # psutil does not complete a name that was cut, unless it is ASCII.
            has_name = name is None or process.name() in (name, _cut(name))
            is_same = has_name and process.status() != psutil.STATUS_ZOMBIE
            return is_same and (uid is None or uid in process.uids()[:2])
    return False


def _hides_processes(table: Table) -> bool:
    import psutil

    if 1 not in table or not all(row.name for row in table.values()):
        return True
    # In a container, process 1 may be our own.
    mounts = [each for each in psutil.disk_partitions(all=True) if each.mountpoint == "/proc"]
    if not mounts or not re.search(r"hidepid=(?!0|off)", mounts[-1].opts):
        return False
    uid = os.geteuid()
    return uid != 0 and all(_still_runs(pid, uid) or not psutil.pid_exists(pid) for pid in table)
