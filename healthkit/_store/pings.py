"""The ping record: what `wrap` and `/ping` keep of a job's runs, for its check to recall."""

import sqlite3
from typing import Any

from healthkit._store import memory

KEY = "ping"


def note_start(db: sqlite3.Connection, check: str, at: float) -> None:
    record = memory.recall(db, check, KEY) or {}
    memory.remember(db, check, KEY, record | {"running_since": at})


def note_end(db: sqlite3.Connection, check: str, run: dict[str, Any], failure: str | None) -> None:
    """The last failure is kept apart, since a good run may follow before the check looks."""
    record = memory.recall(db, check, KEY) or {}
    record |= {"last": run, "running_since": None}
    if failure is not None:
        record["failure"] = {"at": run["at"], "message": failure}
        record["failed_runs"] = record.get("failed_runs", 0) + 1
    memory.remember(db, check, KEY, record)


def running_since(db: sqlite3.Connection, check: str) -> float | None:
    return (memory.recall(db, check, KEY) or {}).get("running_since")
