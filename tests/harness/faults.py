"""Faults that touch healthkit's process alone. `make soak` sets SOAK=full for the long versions."""

import contextlib
import os
import sqlite3

import psutil

FULL = os.environ.get("SOAK") == "full"

SETTABLE_CLOCK = """
    import os, time

    def shifted(real=time.time):
        return real() + float(os.readlink(os.environ["CLOCK_SHIFT"]))

    time.time = shifted
    """


class Clock:
    """Moves the wall clock of the Python programs that a sandbox starts."""

    def __init__(self, box):
        box.write("site/sitecustomize.py", SETTABLE_CLOCK)
        self._link = box.folder / "clock-shift"
        box.env |= {"PYTHONPATH": str(box.folder / "site"), "CLOCK_SHIFT": str(self._link)}
        self.shift(0)

    def shift(self, seconds):
        draft = self._link.with_suffix(".new")
        draft.symlink_to(str(seconds))
        draft.replace(self._link)


@contextlib.contextmanager
def limited(process, resource, most):
    """Lower a running process's soft limit for a while."""
    target = psutil.Process(process.pid)
    soft, hard = target.rlimit(resource)
    target.rlimit(resource, (most, hard))
    try:
        yield
    finally:
        target.rlimit(resource, (soft, hard))


def query(box, statement):
    with contextlib.closing(sqlite3.connect(box.state / "healthkit.db", timeout=30)) as db:
        return db.execute(statement).fetchall()
