"""Who has been told of which outage, and handing messages from one notifier to another."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from healthkit._model.results import Message
from healthkit._store import ledger, memory
from healthkit._store.database import to_json
from healthkit._store.ledger import WITH_MESSAGES

_DESTINATIONS = "healthkit.destinations"


def told_of(db: sqlite3.Connection, check: str) -> list[str]:
    query = "SELECT notifier FROM told WHERE check_name = ?"
    return [notifier for [notifier] in db.execute(query, (check,))]


def note_told(db: sqlite3.Connection, check: str, notifier: str, event: str, now: float) -> None:
    db.execute("INSERT OR REPLACE INTO told VALUES (?, ?, ?, ?)", (check, notifier, event, now))


def forget(db: sqlite3.Connection, check: str, notifier: str | None = None) -> None:
    statement = "DELETE FROM told WHERE check_name = ? AND notifier = coalesce(?, notifier)"
    db.execute(statement, (check, notifier))


def note_heard(db: sqlite3.Connection, notifier: str, checks: Iterable[str], now: float) -> None:
    rows = [(now, check, notifier) for check in checks]
    db.executemany("UPDATE told SET at = ? WHERE check_name = ? AND notifier = ?", rows)


class Told(NamedTuple):
    check: str
    notifier: str
    event: str


def told_to_others(
    db: sqlite3.Connection, notifiers: Iterable[str], check: str | None = None
) -> list[Told]:
    """The outages, of one check or of all, that were told to another notifier than these."""
    rows = db.execute(
        "SELECT check_name, notifier, event FROM told"
        " WHERE notifier NOT IN (SELECT value FROM json_each(:notifiers))"
        + ("" if check is None else " AND check_name = :check"),
        {"notifiers": to_json(list(notifiers)), "check": check},
    )
    return list(map(Told._make, rows))


def note_outages_of_first_release(db: sqlite3.Connection, now: float) -> None:
    """0.1.0 kept no such list, and its daemon may announce outages long after the migration."""
    db.execute(
        "INSERT OR IGNORE INTO told"
        " SELECT name, notifier, json_extract(standing, '$.announced'), ?"
        " FROM checks JOIN deliveries ON message_id = (SELECT id FROM messages"
        "  WHERE check_name = name"
        "  AND json_extract(message, '$.event') IN ('failed', 'could_not_run')"
        "  ORDER BY raised_at DESC LIMIT 1)"
        " WHERE json_extract(standing, '$.announced') IN ('failed', 'could_not_run')"
        " AND json_extract(standing, '$.config') IS NULL",
        (now,),
    )


def newest_message(db: sqlite3.Connection, check: str) -> Message | None:
    """Reminders do not count, since they repeat an earlier one."""
    row = db.execute(
        "SELECT message FROM messages WHERE check_name = ?"
        " AND json_extract(message, '$.event') != 'reminder' ORDER BY raised_at DESC LIMIT 1",
        (check,),
    ).fetchone()
    return ledger.decode(row[0]) if row else None


def due_for_a_reminder(
    db: sqlite3.Connection, notifier: str, now: float, seconds: float
) -> list[str]:
    """The outages of which a notifier has heard nothing for a time, and has nothing waiting."""
    rows = db.execute(
        "SELECT check_name FROM told WHERE notifier = ?1 AND abs(?2 - at) >= ?3 AND check_name"
        f" NOT IN (SELECT check_name {WITH_MESSAGES} WHERE status = 'pending' AND notifier = ?1)",
        (notifier, now, seconds),
    )
    return [check for [check] in rows]


def drop_reminders(db: sqlite3.Connection, checks: Iterable[str]) -> None:
    db.execute(
        "UPDATE deliveries SET status = 'dropped', stuck = NULL WHERE id IN (SELECT deliveries.id"
        f" {WITH_MESSAGES} WHERE status = 'pending' AND json_extract(message, '$.event')"
        " = 'reminder' AND check_name IN (SELECT value FROM json_each(?)))",
        (to_json(list(checks)),),
    )


def claim(db: sqlite3.Connection, config: str, checks: Iterable[str]) -> None:
    """Waiting messages follow their check when a configuration is moved or split."""
    db.execute(
        "UPDATE deliveries SET config = ?1 WHERE id IN (SELECT deliveries.id"
        f" {WITH_MESSAGES} WHERE status = 'pending' AND config IS NOT ?1"
        " AND check_name IN (SELECT value FROM json_each(?2)))",
        (config, to_json(list(checks))),
    )


def note_destinations(
    db: sqlite3.Connection, config: str, present: dict[str, str]
) -> dict[str, str]:
    """Where each notifier sends that this configuration has, or once had."""
    stored: dict[str, str] = memory.recall(db, f"config.{config}", _DESTINATIONS) or {}
    if (known := stored | present) != stored:
        memory.remember(db, f"config.{config}", _DESTINATIONS, known)
    return known


class Orphan(NamedTuple):
    """A waiting message whose notifier no longer sends."""

    notifier: str
    config: str | None
    message: Message
    lost: int
    """How often it may have arrived through any former notifier: who became who is unknown."""


def orphans(db: sqlite3.Connection, senders: Iterable[str]) -> list[Orphan]:
    is_former = "NOT IN (SELECT value FROM json_each(?1))"
    may_have_arrived = (
        "SELECT sum(coalesce(former.lost_before, 0) + (SELECT count(*) FROM tries"
        "  WHERE tries.message_id IN (former.message_id, former.group_id)"
        "  AND tries.notifier = former.notifier AND outcome IN ('lost', 'delivered')))"
        " FROM deliveries AS former WHERE former.message_id = messages.id"
        f" AND +former.status != 'moved' AND former.notifier {is_former}"
    )
    rows = db.execute(
        f"SELECT notifier, config, message, ({may_have_arrived}) {WITH_MESSAGES}"
        f" WHERE status = 'pending' AND notifier {is_former} ORDER BY deliveries.id",
        (to_json(list(senders)),),
    )
    return [Orphan(name, config, ledger.decode(text), lost) for name, config, text, lost in rows]


class Delivery(NamedTuple):
    message_id: str
    notifier: str
    status: str
    via: str | None


def deliveries_from(db: sqlite3.Connection, message: Message) -> list[Delivery]:
    """Of this message and the later ones of its check, in order."""
    rows = db.execute(
        "SELECT message_id, notifier, status, via FROM messages"
        " CROSS JOIN deliveries ON messages.id = message_id WHERE check_name = ?1"
        " AND messages.rowid >= (SELECT rowid FROM messages WHERE id = ?2) ORDER BY messages.rowid",
        (message.result.check, message.id),
    )
    return list(map(Delivery._make, rows))


def delivered_by_a_fallback(db: sqlite3.Connection, notifier: str, before: float) -> list[Message]:
    """Without those that the notifier itself has rejected."""
    rows = db.execute(
        f"SELECT message {WITH_MESSAGES} WHERE notifier = ?1 AND via != notifier AND tried_at < ?2"
        " AND NOT EXISTS (SELECT 1 FROM tries WHERE tries.message_id = messages.id"
        "  AND tries.notifier = ?1 AND outcome = 'rejected')",
        (notifier, before),
    )
    return [ledger.decode(text) for [text] in rows]


def reopen(db: sqlite3.Connection, message: Message, notifier: str) -> None:
    statement = "UPDATE deliveries SET status = 'pending' WHERE message_id = ? AND notifier = ?"
    db.execute(statement, (message.id, notifier))


def hand_over(db: sqlite3.Connection, orphan: Orphan, notifier: str, config: str) -> None:
    """Give a message to another notifier, ahead of the later ones of its check that wait there."""
    message = orphan.message
    later = [each for each in deliveries_from(db, message) if each.notifier == notifier]
    mine = "WHERE message_id = ? AND notifier = ?"
    db.execute(f"DELETE FROM deliveries {mine}", (message.id, notifier))
    ledger.enqueue(db, message.id, notifier, config, orphan.lost)
    db.executemany(
        "UPDATE deliveries SET id = (SELECT max(id) + 1 FROM deliveries), group_id = NULL,"
        " stuck = NULL, lost_before = coalesce(lost_before, 0) + (SELECT count(*) FROM tries"
        "  WHERE tries.message_id = group_id AND tries.notifier = deliveries.notifier"
        f"  AND outcome = 'lost') {mine}",
        [(each.message_id, notifier) for each in later if each.status == "pending"],
    )
