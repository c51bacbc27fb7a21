"""Finding and signalling all that a command started, in its process group or outside it."""

import contextlib
import os
import time


def signal_all(group: int, others: list[int], number: int) -> None:
    for target in (-group, *others):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)


def strays_of(leader: int) -> list[int]:
    """Processes that left the leader's group: the rest of its session, and its descendants."""
    try:
        children, sessions = _family_tree.look()
    except (OSError, ImportError):  # no descriptors left: the group will have to do
        return []
    found = {leader, *sessions.get(leader, ())}
    pending = list(found)
    while pending:
        new = set(children.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return list(found - {leader})


class _FamilyTree:
    """Who is whose child, and in which session. Many timeouts at once share one look."""

    def __init__(self) -> None:
        self._good_until = 0.0
        self._children: dict[int, list[int]] = {}
        self._sessions: dict[int, list[int]] = {}

    def look(self) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        import psutil

        started = time.monotonic()
        if started >= self._good_until:
            self._children, self._sessions = {}, {}
            for pid in psutil.pids():
                with contextlib.suppress(psutil.Error, ProcessLookupError, PermissionError):
                    self._sessions.setdefault(os.getsid(pid), []).append(pid)
                    self._children.setdefault(psutil.Process(pid).ppid(), []).append(pid)
            # Looking takes at most a tenth of our time, however many processes there are.
            self._good_until = started + min(10 * (time.monotonic() - started), 1.0)
        return self._children, self._sessions


_family_tree = _FamilyTree()
