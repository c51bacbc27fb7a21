"""How checks stand now, as `status` and the API show it."""

import dataclasses
import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from healthkit._alerts.silences import Silences
from healthkit._config.plans import Plan
from healthkit._model.masking import mask, without_password
from healthkit._model.results import WORKING, Result, iso_time, worst
from healthkit._model.text import one_line
from healthkit._run.status import Status
from healthkit._store import activity, unstored
from healthkit._store.database import StoreError
from healthkit._store.results import Latest, Stored
from healthkit._system import clock
from healthkit._system.times import local_time, roughly

HEADINGS = ("CHECK", "STATE", "REASON", "SINCE", "AGE", "MESSAGE")


def load_statuses(db: sqlite3.Connection, folder: Path | None, plans: list[Plan]) -> list[Status]:
    """From the state folder alone. Ask each for its `current()` result."""
    stored = unstored.load(db, folder, [plan.check.name for plan in plans])
    return [Status(plan, _to_show(db, folder, plan, stored.get(plan.check.name))) for plan in plans]


def _to_show(
    db: sqlite3.Connection, folder: Path | None, plan: Plan, stored: Stored | None
) -> Latest | None:
    if stored is None or (latest := stored.current()) is None:
        return None
    if latest.fingerprint != plan.fingerprint:  # a run by hand may have followed the edit
        latest = stored.by_hand or latest
    return _with_a_later_failure(db, folder, latest) if plan.takes_pings else latest


def _with_a_later_failure(db: sqlite3.Connection, folder: Path | None, latest: Latest) -> Latest:
    """A heartbeat is not `ok` if its job has failed since the last look."""
    from healthkit._store import reports

    result, looked_at = latest.result, latest.result.started_at.timestamp()
    try:
        runs = reports.job_runs(db, folder, result.check, looked_at)
    except StoreError:  # the spool is another user's
        runs = activity.job_runs(db, result.check, looked_at)
    if result.state not in WORKING or not runs:
        return latest
    run = runs[-1]
    if run.state is None or run.state in WORKING or run.reason is None:
        return latest
    result = dataclasses.replace(
        result, state=run.state, reason=run.reason, message=run.message, measurements={}
    )
    return replace(latest, result=result, since=run.at)


def report(pairs: Iterable[tuple[Status, Result]], silences: Silences) -> dict[str, Any]:
    """`run`'s JSON form, with what is known of each check besides."""
    entries = [_entry(status, result, silences) for status, result in pairs]
    return {"state": worst(entry["state"] for entry in entries), "results": entries}


def _entry(status: Status, result: Result, silences: Silences) -> dict[str, Any]:
    check, since = status.plan.check, status.since(result)
    muted = silences.muted(check.name)
    return result.as_dict() | {
        "since": since and _iso(since),
        "labels": {name: without_password(value) for name, value in check.labels.items()},
        "description": mask(check.description) if check.description else "",
        "muted_until": muted and _iso(muted.until),
        "acked": silences.acked(check.name) is not None,
        **({"by_hand": True} if _is_by_hand(status) else {}),
    }


def _iso(moment: float) -> str:
    return iso_time(datetime.fromtimestamp(moment, UTC))


def _is_by_hand(status: Status) -> bool:
    return bool(status.latest and status.latest.by_hand and status.result is not None)


def cells(status: Status, result: Result, silences: Silences) -> tuple[str, ...]:
    since, last = status.since(result), status.result
    marks = ["by hand"] if _is_by_hand(status) else []
    marks += [text for _, text in describe_silences(result.check, silences)]
    return (
        one_line(result.check, 200),
        result.state.value,
        result.reason,
        local_time(since) if since else "-",
        "-" if last is None else roughly(max(round(clock.now() - last.started_at.timestamp()), 0)),
        " ".join([*(f"[{mark}]" for mark in marks), result.message]),
    )


def describe_silences(check: str, silences: Silences) -> list[tuple[str, str]]:
    """Each as one word, and in full."""
    found = []
    if muted := silences.muted(check):
        word = "muted" if muted.kind == "mute" else "in maintenance"
        found.append((word, f"until {local_time(muted.until)}", muted.why))
    if acked := silences.acked(check):
        found.append(("acked", f"at {local_time(acked.since)}", acked.why))
    return [(w, one_line(f"{w} {when}{why and f': {why}'}", 300)) for w, when, why in found]
