"""Writing results: the latest of each check, and its folded history."""

import re
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from healthkit._model import WORKING, Result
from healthkit._store.database import to_json

FOLD_SECONDS = 3600
_NUMBERS = re.compile(r"\d[\d.,]*")


class Evidence(msgspec.Struct, omit_defaults=True):
    """What a run did and saw, for `healthkit explain`. All of it is masked."""

    ran: list[str] = []
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None
    status: int | None = None
    steps: list[str] = []
    earlier_attempts: list[str] = []


class Latest(msgspec.Struct):
    """A check's newest result, with what is carried from one result to the next."""

    result: Result
    fingerprint: str
    lifetime: float
    attempts: dict[str, int]
    """How many attempts ever ended in each state."""
    last_ok: float | None = None
    tool_version: str | None = None
    version_note: str = ""


class _Entry(NamedTuple):
    started_at: float
    last_started_at: float
    lifetime: float
    state: str
    reason: str
    message: str
    tool_version: str | None
    fingerprint: str


def load_latest(db: sqlite3.Connection, names: Iterable[str]) -> dict[str, Latest]:
    rows = db.execute(
        "SELECT name, latest FROM checks"
        " WHERE latest IS NOT NULL AND name IN (SELECT value FROM json_each(?))",
        (to_json(list(names)),),
    )
    return {name: msgspec.json.decode(latest, type=Latest) for name, latest in rows}


def save(db: sqlite3.Connection, latest: Latest, evidence: Evidence, *, fold: bool) -> None:
    """Store a result. With `fold`, one that says the same as the last may join its entry."""
    result = latest.result
    check_id, entry_id, entry = _open_entry(db, result.check)
    fold = fold and result.attempts <= 1 and not result.overlapped
    started_at, seen = result.started_at.timestamp(), to_json(evidence)
    same = fold and entry is not None and _continues(entry, latest)
    if same and entry and started_at - entry.started_at < FOLD_SECONDS:
        db.execute(
            "UPDATE history SET runs = runs + 1, last_started_at = ? WHERE id = ?",
            (started_at, entry_id),
        )
    else:
        entry_id = _add_entry(db, check_id, latest, None if same else seen)
    db.execute(
        "UPDATE checks SET latest = ?, evidence = ?, open_entry = ? WHERE id = ?",
        (to_json(latest), seen, entry_id if fold else None, check_id),
    )


def _open_entry(db: sqlite3.Connection, name: str) -> tuple[int, int | None, _Entry | None]:
    row = db.execute(
        "SELECT checks.id, history.id,"
        " started_at, last_started_at, lifetime, state, reason, message, tool_version,"
        " json_extract(latest, '$.fingerprint')"
        " FROM checks LEFT JOIN history ON history.id = open_entry WHERE name = ?",
        (name,),
    ).fetchone()
    if row is None:
        added = db.execute("INSERT INTO checks (name) VALUES (?)", (name,))
        return added.lastrowid or 0, None, None
    return row[0], row[1], _Entry._make(row[2:]) if row[1] else None


def _continues(entry: _Entry, latest: Latest) -> bool:
    """Whether a result says the same as an entry, with no unobserved time between them."""
    result = latest.result
    if not 0 <= result.started_at.timestamp() - entry.last_started_at <= entry.lifetime:
        return False
    before = (entry.state, entry.reason, entry.tool_version, entry.fingerprint)
    if before != (result.state, result.reason, result.tool_version, latest.fingerprint):
        return False
    return entry.message == result.message or (
        gist(entry.state, entry.message) == gist(result.state, result.message)
    )


def gist(state: str, message: str) -> str:
    """What a message says. While all is well, "41 GB free" and "40 GB free" say the same."""
    return _NUMBERS.sub("0", message) if state in WORKING else message


def _add_entry(
    db: sqlite3.Connection, check_id: int, latest: Latest, evidence: str | None
) -> int | None:
    result = latest.result
    row = {
        "check_id": check_id,
        "started_at": result.started_at.timestamp(),
        "last_started_at": result.started_at.timestamp(),
        "lifetime": latest.lifetime,
        "runs": 1,
        "kind": result.kind,
        "state": result.state.value,
        "reason": result.reason,
        "message": result.message,
        "duration_seconds": result.duration_seconds,
        "attempts": result.attempts,
        "measurements": to_json(result.measurements) if result.measurements else None,
        "tool_version": result.tool_version,
        "overlapped": to_json(result.overlapped) if result.overlapped else None,
        "evidence": evidence,
    }
    statement = f"INSERT INTO history ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    return db.execute(statement, row).lastrowid
