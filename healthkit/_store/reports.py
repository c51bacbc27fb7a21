"""Recording a job's start or end, or what a plugin did, whatever state the store is in.

What the store cannot take waits in the spool. Readers see it there, so a job that failed is never
`ok`, and a punctual one never `overdue`, because of a store that was locked or full.
"""

import functools
import hashlib
import sqlite3
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from healthkit._model.pings import End, PingRecord, Start
from healthkit._model.results import State
from healthkit._store import activity, memory, pings, spool
from healthkit._store.activity import Activity
from healthkit._store.database import Store, StoreError, Work
from healthkit._system import clock

_TOPIC = "report"


class _Report(msgspec.Struct, omit_defaults=True):
    check: str
    start: Start | None = None
    end: End | None = None
    activity: Activity | None = None


def submit(
    store: Store, check: str, news: Start | End | Activity, also: Work[None] | None = None
) -> str:
    """Returns why it went to the spool, if it did; `also` is then not done.

    Raises StoreError only if the spool cannot take it either.
    """
    report, topic = _report_of(check, news), _topic(check)

    def write(db: sqlite3.Connection) -> list[Path]:
        earlier = enter_spooled(db, store.folder, topic)
        _enter(db, report)
        if also:
            also(db)
        return earlier

    try:
        spool.remove(store.write(write))
    except StoreError as error:
        if store.folder is None:
            raise
        try:
            spool.add(store.folder, topic, report)
        except OSError:
            raise error from None
        return str(error)
    return ""


async def submit_async(store: Store, check: str, news: Start | End | Activity) -> None:
    await store.on_writing_thread(lambda: submit(store, check, news))


def enter_spooled(db: sqlite3.Connection, folder: Path | None, topic: str = _TOPIC) -> list[Path]:
    """Returns the files to remove once the transaction is committed."""
    try:
        files = spool.read(folder, topic, _Report)
    except OSError:  # whoever reads the reports is told
        return []
    for path, report in _not_entered(db, files).items():
        _enter(db, report)
        db.execute("INSERT INTO unspooled VALUES (?, ?)", (path.name, clock.now()))
    return list(files)


def recall(db: sqlite3.Connection, folder: Path | None, check: str, key: str) -> Any:
    """What a check's plugins have remembered, or its job has reported."""
    waiting = _waiting(db, folder, check) if key == pings.KEY else []
    if changes := list(filter(None, (each.start or each.end for each in waiting))):
        return msgspec.to_builtins(functools.reduce(pings.apply, changes, pings.load(db, check)))
    return memory.recall(db, check, key)


def ping_record(db: sqlite3.Connection, folder: Path | None, check: str) -> PingRecord:
    return msgspec.convert(recall(db, folder, check, pings.KEY) or {}, PingRecord)


def job_runs(
    db: sqlite3.Connection, folder: Path | None, check: str, recorded_after: float
) -> list[Activity]:
    spooled = [each.activity for each in _waiting(db, folder, check) if each.end and each.activity]
    found = [*activity.job_runs(db, check, recorded_after), *spooled]
    new = (each for each in found if each.recorded_at > recorded_after)
    return sorted(new, key=lambda each: each.recorded_at)


def _waiting(db: sqlite3.Connection, folder: Path | None, check: str) -> list[_Report]:
    """Call it before any query: a file that is entered meanwhile is then found in the store."""
    try:
        files = spool.read(folder, _topic(check), _Report)
    except OSError as error:
        raise StoreError(f"{error.filename} cannot be read: {error.strerror}") from None
    return list(_not_entered(db, files).values())


def _not_entered(db: sqlite3.Connection, files: dict[Path, _Report]) -> dict[Path, _Report]:
    query = "SELECT 1 FROM unspooled WHERE name = ?"
    return {p: each for p, each in files.items() if not db.execute(query, (p.name,)).fetchone()}


def _enter(db: sqlite3.Connection, report: _Report) -> None:
    if change := report.start or report.end:
        pings.note(db, report.check, change)
    if report.activity:
        activity.add(db, report.activity)


def _topic(check: str) -> str:
    return f"{_TOPIC}-{hashlib.sha256(check.encode(errors='replace')).hexdigest()[:16]}"


def _report_of(check: str, news: Start | End | Activity) -> _Report:
    if isinstance(news, Start):
        return _Report(check, start=news)
    if isinstance(news, Activity):
        return _Report(check, activity=replace(news, recorded_at=clock.now()))
    state, reason = (State.FAILED, "job_failed") if news.failed else (None, None)
    message = f"the job exited {news.exit_code}"
    if (verdict := news.verdict) is not None:
        state, reason, message = verdict.state, verdict.reason, verdict.message
    run = Activity(
        check=check,
        kind=activity.JOB,
        at=news.at,
        message=message,
        command=news.command or None,
        exit_code=news.exit_code,
        seconds=news.measurements.get("job_seconds"),
        state=state,
        reason=reason,
        cause=news.cause,
        recorded_at=clock.now(),
    )
    return _Report(check, end=news, activity=run)
