"""Keeping the store within its retention and its size, a little at a time."""

import sqlite3

from healthkit._store import samples, summaries
from healthkit._store.database import bytes_in_use

# Short of 1 GiB by room for what is written between two prunings.
LARGEST = (1 << 30) - (32 << 20)
# One pruning holds up the results behind it, yet must outpace the most checks that there can be.
_MOST_ROWS = 60_000
_STEP = 500
_DAY = 86400
# However short the retention, a message outlasts a wait between two tries.
_UNTRIED_SECONDS = 7 * _DAY
_BY_CHECK = "FROM checks CROSS JOIN history WHERE check_id = checks.id"
# For each other table, the column that says when a row ended.
_ENDS = {
    "activity": "at",
    "daemon_stops": "resumed_at",
    "maintenance": "until",
    "mutes": "until",
}


def declare(db: sqlite3.Connection, config: str, retention: float, now: float) -> float:
    """Note a configuration's retention. Returns the longest of those that use the store."""
    db.execute(
        "INSERT INTO configurations (path, retention, seen_at) VALUES (?1, ?2, ?3)"
        " ON CONFLICT (path) DO UPDATE SET retention = ?2, seen_at = ?3",
        (config, retention, now),
    )
    return float(db.execute("SELECT max(retention) FROM configurations").fetchone()[0])


def note_acting(db: sqlite3.Connection, config: str, now: float) -> float | None:
    """Returns when `serve` or `run --act` last used a declared configuration."""
    query = "SELECT acted_at FROM configurations WHERE path = ?"
    before: float | None = db.execute(query, (config,)).fetchone()[0]
    db.execute("UPDATE configurations SET acted_at = ? WHERE path = ?", (now, config))
    return before


def cutoff(db: sqlite3.Connection, now: float, retention: float) -> float:
    """The time before which history has expired.

    A stretch in which nothing was recorded counts as one day at most, so that a clock that is
    far ahead wipes nothing.
    """
    has_expired = f"SELECT 1 {_BY_CHECK} AND started_at < ? LIMIT 1"
    within_a_day = (
        f"SELECT started_at {_BY_CHECK} AND started_at >= ?1 - {_DAY} AND started_at < ?1"
    )
    newest = (
        "SELECT max((SELECT max(started_at) FROM history"
        " WHERE check_id = checks.id AND started_at < ?)) FROM checks"
    )
    moment, left = now, retention
    if not db.execute(has_expired, (now - retention,)).fetchone():
        return now - retention
    while left > _DAY:
        row = db.execute(f"{within_a_day} LIMIT 1", (moment,)).fetchone()
        [earlier] = row or db.execute(newest, (moment,)).fetchone()
        if earlier is None:
            break
        moment, left = earlier, left - min(moment - earlier, _DAY)
    return moment - left


def prune(db: sqlite3.Connection, before: float) -> bool:
    """Drop the oldest of what ended before a time. True if newer history had to go for room."""
    # Check by check, by the index: ids do not follow time once a clock has been wrong.
    db.execute(
        f"DELETE FROM history WHERE id IN (SELECT history.id {_BY_CHECK}"
        " AND started_at < ?1 AND last_started_at < ?1 LIMIT ?2)",
        (before, _MOST_ROWS),
    )
    _drop_the_rest(db, before)
    # However short the retention, these outlast whoever waits for them.
    db.execute("DELETE FROM rechecks WHERE asked_at < ?", (before - _DAY,))
    db.execute("DELETE FROM unspooled WHERE at < ?", (before - _DAY,))
    db.execute("DELETE FROM configurations WHERE seen_at < ?", (before,))
    db.execute(
        "DELETE FROM retractions WHERE until < ? AND NOT EXISTS (SELECT 1 FROM checks"
        " LEFT JOIN history ON check_id = checks.id AND started_at <= until"
        " WHERE name = check_name AND (history.id IS NOT NULL"
        " OR strftime('%s', json_extract(coalesce(latest, by_hand), '$.result.started_at')) + 0"
        " <= until))",
        (before,),
    )
    too_large = bytes_in_use(db) > LARGEST
    for _ in range(_MOST_ROWS // _STEP):
        if bytes_in_use(db) <= LARGEST or not _make_room(db):
            break
    return too_large


def _make_room(db: sqlite3.Connection) -> bool:
    """Drop the entries that were written first, with all else of their time."""
    last_id, last_time = db.execute(
        "SELECT max(id), max(started_at)"
        " FROM (SELECT id, started_at FROM history ORDER BY id LIMIT ?)",
        (_STEP,),
    ).fetchone()
    db.execute("DELETE FROM history WHERE id <= ?", (last_id,))
    _drop_the_rest(db, last_time or 0)
    return last_id is not None


def _drop_the_rest(db: sqlite3.Connection, before: float) -> None:
    samples.prune(db, before)
    summaries.prune(db, before)
    for table, column in _ENDS.items():
        expired = f"SELECT rowid FROM {table} WHERE {column} < ? LIMIT {_MOST_ROWS}"
        db.execute(f"DELETE FROM {table} WHERE rowid IN ({expired})", (before,))
    # A message that is still to be delivered stays, unless its notifier has long stopped trying.
    pending = (
        "FROM deliveries CROSS JOIN messages ON messages.id = message_id WHERE status = 'pending'"
    )
    trying = f"SELECT notifier {pending} AND max(raised_at, tried_at) >= ?2"
    db.execute(
        "DELETE FROM messages WHERE id IN (SELECT id FROM messages WHERE raised_at < ?1"
        f" AND id NOT IN (SELECT message_id {pending} AND notifier IN ({trying}))"
        f" AND id NOT IN (SELECT group_id {pending} AND group_id IS NOT NULL) LIMIT ?3)",
        (before, before - _UNTRIED_SECONDS, _MOST_ROWS),
    )
