"""The ledger: each message, which notifiers still owe it, and every try."""

import sqlite3
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from healthkit._model import Message
from healthkit._store.database import to_json

Outcome = Literal["delivered", "refused", "lost"]
Status = Literal["pending", "delivered", "abandoned"]


class Delivery(NamedTuple):
    id: int
    message: Message
    failures: int
    tried_at: float
    wait: float


def add(db: sqlite3.Connection, message: Message, notifiers: Iterable[str], now: float) -> None:
    row = (message.id, message.result.check, now, to_json(message))
    db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)
    db.executemany(
        "INSERT INTO deliveries (message_id, notifier, status) VALUES (?, ?, 'pending')",
        [(message.id, notifier) for notifier in notifiers],
    )


def next_delivery(db: sqlite3.Connection, notifier: str) -> Delivery | None:
    """The oldest that is pending: "recovered" must not overtake "failed"."""
    row = db.execute(
        "SELECT deliveries.id, message, failures, tried_at, wait FROM deliveries"
        " JOIN messages ON messages.id = message_id"
        " WHERE status = 'pending' AND notifier = ? ORDER BY deliveries.id LIMIT 1",
        (notifier,),
    ).fetchone()
    return Delivery(row[0], msgspec.json.decode(row[1], type=Message), *row[2:]) if row else None


def outcomes(db: sqlite3.Connection, message_id: str, notifier: str) -> list[Outcome]:
    query = "SELECT outcome FROM tries WHERE message_id = ? AND notifier = ?"
    return [outcome for [outcome] in db.execute(query, (message_id, notifier))]


def begin_try(db: sqlite3.Connection, message_id: str, notifier: str, now: float) -> int:
    """A try counts as lost until it is known to be otherwise, so being killed repeats nothing."""
    added = db.execute(
        "INSERT INTO tries (message_id, notifier, tried_at, outcome, detail)"
        " VALUES (?, ?, ?, 'lost', 'no reply was recorded')",
        (message_id, notifier, now),
    )
    return added.lastrowid or 0


def end_try(db: sqlite3.Connection, try_id: int, outcome: Outcome, detail: str) -> None:
    db.execute("UPDATE tries SET outcome = ?, detail = ? WHERE id = ?", (outcome, detail, try_id))


def settle(db: sqlite3.Connection, delivery: int, status: Status, now: float, wait: float) -> None:
    db.execute(
        "UPDATE deliveries SET status = ?1, failures = failures + (?1 != 'delivered'),"
        " tried_at = ?2, wait = ?3 WHERE id = ?4",
        (status, now, wait, delivery),
    )


def is_behind(db: sqlite3.Connection, notifier: str) -> bool:
    """Whether a message has failed and still waits, or was given up with none delivered since."""
    [behind] = db.execute(
        "SELECT EXISTS (SELECT 1 FROM deliveries"
        "   WHERE status = 'pending' AND notifier = ?1 AND failures > 0)"
        " OR (SELECT max(tried_at) FROM deliveries WHERE status = 'abandoned' AND notifier = ?1)"
        " > (SELECT coalesce(max(tried_at), 0) FROM deliveries"
        "   WHERE status = 'delivered' AND notifier = ?1)",
        (notifier,),
    ).fetchone()
    return bool(behind)
