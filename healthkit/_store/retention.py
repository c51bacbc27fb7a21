"""Keeping the store within its retention and its size, a little at a time."""

import sqlite3

from healthkit._store.database import bytes_in_use

LARGEST = 1 << 30
_STEP = 5000


def prune(db: sqlite3.Connection, before: float) -> bool:
    """Drop the oldest of what ended before a time. True if newer history had to go for room."""
    # Ids follow time closely, so only the lowest need a look.
    oldest = f"id IN (SELECT id FROM history ORDER BY id LIMIT {_STEP})"
    db.execute(f"DELETE FROM history WHERE {oldest} AND last_started_at < ?", (before,))
    db.execute(
        "DELETE FROM messages WHERE rowid IN (SELECT rowid FROM messages ORDER BY rowid LIMIT 100)"
        " AND raised_at < ? AND NOT EXISTS"
        " (SELECT 1 FROM deliveries WHERE message_id = messages.id AND status = 'pending')",
        (before,),
    )
    if bytes_in_use(db) <= LARGEST:
        return False
    db.execute(f"DELETE FROM history WHERE {oldest}")
    return True
