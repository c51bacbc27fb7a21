"""Writing results: the latest of each check, and its folded history."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from healthkit._model.results import WORKING, Result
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
    since: float | None = None
    """When the first run in this state started."""
    interval: float | None = None
    by_hand: bool = False
    """It is from a plain `run`, whose shell may have other logins than a service."""


class _Entry(msgspec.Struct, frozen=True, array_like=True):
    started_at: float
    last_started_at: float
    lifetime: float
    state: str
    reason: str
    message: str
    tool_version: str | None
    fingerprint: str


class Stored(msgspec.Struct, frozen=True):
    """A check's newest results. It has at least one of them."""

    monitored: Latest | None
    """From `serve` or `run --act`."""
    by_hand: Latest | None
    """From a plain `run`, if that is the newer one."""

    def newest(self) -> Latest | None:
        return self.by_hand or self.monitored

    def current(self) -> Latest | None:
        """For showing how things stand: a run by hand counts only if there is no other."""
        return self.monitored or self.by_hand

    def to_act_on(self) -> Latest | None:
        """A run by hand gives only its counts and its tool's version."""
        hand = self.by_hand
        if hand is None:
            return self.monitored
        base = self.monitored or replace(hand, fingerprint="", last_ok=None, since=None)
        version, note = hand.tool_version, hand.version_note
        return replace(base, attempts=hand.attempts, tool_version=version, version_note=note)


_decode_latest = msgspec.json.Decoder(Latest).decode


def load(db: sqlite3.Connection, names: Iterable[str]) -> dict[str, Stored]:
    rows = db.execute(
        "SELECT id, name, latest, by_hand FROM checks"
        " WHERE coalesce(latest, by_hand) IS NOT NULL AND name IN (SELECT value FROM json_each(?))",
        (to_json(list(names)),),
    )
    found = {}
    for check_id, name, *texts in rows:
        monitored, hand = (_decode_latest(text) if text else None for text in texts)
        if monitored and monitored.since is None:  # 0.1.0 stored it, and left `by_hand` as it was
            monitored.since = _in_state_since(db, check_id, monitored.result)
            if hand and hand.result.started_at < monitored.result.started_at:
                hand = None
        found[name] = Stored(monitored, hand)
    return found


def load_evidence(db: sqlite3.Connection, latest: Latest) -> Evidence:
    query = f"SELECT {'by_hand_' if latest.by_hand else ''}evidence FROM checks WHERE name = ?"
    [text] = db.execute(query, (latest.result.check,)).fetchone()
    return msgspec.json.decode(text, type=Evidence)


def _in_state_since(db: sqlite3.Connection, check_id: int, result: Result) -> float:
    monitored = "FROM history WHERE check_id = ?1 AND source IS NOT 'hand'"
    [since] = db.execute(
        f"SELECT min(started_at) {monitored} AND started_at > coalesce("
        f"(SELECT started_at {monitored} AND state != ?2 ORDER BY started_at DESC LIMIT 1), 0)",
        (check_id, result.state.value),
    ).fetchone()
    return float(since or result.started_at.timestamp())


def save(db: sqlite3.Connection, runs: Iterable[tuple[Latest, Evidence]], *, fold: bool) -> None:
    """Store results. With `fold`, as in a daemon, one that says the same as the last joins it."""
    rounds: list[dict[str, tuple[Latest, Evidence]]] = []
    counts: Counter[str] = Counter()
    for run in runs:
        name = run[0].result.check
        if counts[name] == len(rounds):
            rounds.append({})
        rounds[counts[name]][name] = run
        counts[name] += 1
    for one_each in rounds:
        _save_round(db, one_each, fold)


def _save_round(
    db: sqlite3.Connection, runs: dict[str, tuple[Latest, Evidence]], fold: bool
) -> None:
    """Rows travel as JSON: each statement and each fetched row would wait for the GIL."""
    known, folded = _open_entries(db, list(runs)), []
    checks: list[object] = []
    by_hand: list[object] = []
    for name, (latest, evidence) in runs.items():
        result, (check_id, entry_id, entry) = latest.result, known[name]
        may_fold = fold and result.attempts <= 1 and not result.overlapped
        started_at, seen = result.started_at.timestamp(), to_json(evidence)
        says_the_same = may_fold and entry is not None and _continues(entry, latest)
        if says_the_same and entry and started_at - entry.started_at < FOLD_SECONDS:
            folded.append((entry_id, started_at))
        else:
            entry_id = _add_entry(db, check_id, latest, None if says_the_same else seen, fold)
        row = (check_id, to_json(latest), seen, entry_id if may_fold else None)
        (by_hand if latest.by_hand else checks).append(row)
    db.execute(
        "UPDATE history SET runs = runs + 1, last_started_at = json_extract(value, '$[1]')"
        " FROM json_each(?) WHERE history.id = json_extract(value, '$[0]')",
        (to_json(folded),),
    )
    given = "(json_extract(value, '$[1]'), json_extract(value, '$[2]'))"
    for rows, assignment in (
        (checks, f"(latest, evidence) = {given}, by_hand = NULL, by_hand_evidence = NULL"),
        (by_hand, f"(by_hand, by_hand_evidence) = {given}"),
    ):
        db.execute(
            f"UPDATE checks SET {assignment}, open_entry = json_extract(value, '$[3]')"
            " FROM json_each(?) WHERE checks.id = json_extract(value, '$[0]')",
            (to_json(rows),),
        )


_Open = tuple[int, int | None, _Entry | None]
_read_open = msgspec.json.Decoder(dict[str, _Open]).decode


def _open_entries(db: sqlite3.Connection, names: list[str]) -> dict[str, _Open]:
    """For each check: its id, and the id and content of the entry that a result may join."""
    wanted = (to_json(names),)
    db.execute("INSERT OR IGNORE INTO checks (name) SELECT value FROM json_each(?)", wanted)
    [found] = db.execute(
        "SELECT json_group_object(name, json_array(checks.id, history.id, json(iif(history.id,"
        "  json_array(started_at, last_started_at, lifetime, state, reason, message, tool_version,"
        "   json_extract(latest, '$.fingerprint')), 'null'))))"
        " FROM checks LEFT JOIN history ON history.id = open_entry"
        " WHERE name IN (SELECT value FROM json_each(?))",
        wanted,
    ).fetchone()
    return _read_open(found)


def _continues(entry: _Entry, latest: Latest) -> bool:
    """Whether a result says the same as an entry, with no unobserved time between them."""
    result = latest.result
    missed_after = entry.lifetime - (latest.interval or 0)
    if not 0 <= result.started_at.timestamp() - entry.last_started_at <= missed_after:
        return False
    before = (entry.state, entry.reason, entry.tool_version, entry.fingerprint)
    if before != (result.state, result.reason, result.tool_version, latest.fingerprint):
        return False
    if abs(entry.lifetime - latest.lifetime) > 0.001:  # its interval was edited
        return False
    return entry.message == result.message or (
        gist(entry.state, entry.message) == gist(result.state, result.message)
    )


def gist(state: str, message: str) -> str:
    """What a message says. While all is well, "41 GB free" and "40 GB free" say the same."""
    return _NUMBERS.sub("0", message) if state in WORKING else message


def _add_entry(
    db: sqlite3.Connection, check_id: int, latest: Latest, evidence: str | None, by_daemon: bool
) -> int | None:
    result, command = latest.result, "serve" if by_daemon else "act"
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
        "source": "hand" if latest.by_hand else command,
        "interval": latest.interval,
    }
    statement = f"INSERT INTO history ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    return db.execute(statement, row).lastrowid
