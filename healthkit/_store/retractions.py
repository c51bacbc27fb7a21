"""Periods that a person marked as false data. They are laid over the history when it is read."""

import sqlite3
from typing import NamedTuple


class Retraction(NamedTuple):
    since: float
    until: float
    why: str
    made_at: float


def add(db: sqlite3.Connection, check: str, retraction: Retraction) -> None:
    db.execute("INSERT INTO retractions VALUES (?, ?, ?, ?, ?)", (check, *retraction))
    # Later runs start an entry of their own, so they need not be told apart by estimate.
    db.execute("UPDATE checks SET open_entry = NULL WHERE name = ?", (check,))


def of_check(db: sqlite3.Connection, check: str) -> list[Retraction]:
    """The newest first."""
    query = "SELECT since, until, why, made_at FROM retractions WHERE check_name = ?"
    return list(map(Retraction._make, db.execute(f"{query} ORDER BY rowid DESC", (check,))))


def covering(retractions: list[Retraction], moment: float) -> Retraction | None:
    return next((each for each in retractions if each.since <= moment <= each.until), None)
