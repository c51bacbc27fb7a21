"""Keeping the store within its retention and its size, a little at a time."""

import sqlite3

from healthkit._store.database import bytes_in_use

# Short of 1 GiB by room for what is written between two prunings.
LARGEST = (1 << 30) - (32 << 20)
# One pruning holds up the results behind it, yet must outpace the most checks that there can be.
_MOST_ROWS = 60_000
_STEP = 500
# However short the retention, a message outlasts a wait between two tries.
_UNTRIED_SECONDS = 7 * 86400


def prune(db: sqlite3.Connection, before: float) -> bool:
    """Drop the oldest of what ended before a time. True if newer history had to go for room."""
    # Check by check, by the index: ids do not follow time once a clock has been wrong.
    db.execute(
        "DELETE FROM history WHERE id IN (SELECT history.id FROM checks CROSS JOIN history"
        " WHERE check_id = checks.id AND started_at < ?1 AND last_started_at < ?1 LIMIT ?2)",
        (before, _MOST_ROWS),
    )
    _drop_messages(db, before)
    db.execute(
        "DELETE FROM retractions WHERE until < ? AND NOT EXISTS (SELECT 1 FROM checks"
        " LEFT JOIN history ON check_id = checks.id AND started_at <= until"
        " WHERE name = check_name AND (history.id IS NOT NULL"
        " OR strftime('%s', json_extract(latest, '$.result.started_at')) + 0 <= until))",
        (before,),
    )
    too_large = bytes_in_use(db) > LARGEST
    for _ in range(_MOST_ROWS // _STEP):
        if bytes_in_use(db) <= LARGEST or not _make_room(db):
            break
    return too_large


def _make_room(db: sqlite3.Connection) -> bool:
    """Drop the entries that were written first, with the messages of their time."""
    last_id, last_time = db.execute(
        "SELECT max(id), max(started_at)"
        " FROM (SELECT id, started_at FROM history ORDER BY id LIMIT ?)",
        (_STEP,),
    ).fetchone()
    db.execute("DELETE FROM history WHERE id <= ?", (last_id,))
    _drop_messages(db, last_time or 0)
    return last_id is not None


def _drop_messages(db: sqlite3.Connection, before: float) -> None:
    """One that is still to be delivered stays, unless its notifier has long stopped trying."""
    pending = "FROM deliveries JOIN messages ON messages.id = message_id WHERE status = 'pending'"
    trying = f"SELECT notifier {pending} AND max(raised_at, tried_at) >= ?2"
    db.execute(
        "DELETE FROM messages WHERE id IN (SELECT id FROM messages WHERE raised_at < ?1"
        f" AND id NOT IN (SELECT message_id {pending} AND notifier IN ({trying})) LIMIT ?3)",
        (before, before - _UNTRIED_SECONDS, _MOST_ROWS),
    )
