"""Alerts go on while the store is locked, full, damaged or deleted.

The rows that alerts need are then copied to a store in memory, where the same queries run. They
are written back once the store works. Until then the spool has a copy, for other processes.
"""

import contextlib
import sqlite3
import time
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from healthkit._model.text import one_line, warn
from healthkit._store import schema, spool
from healthkit._store.database import Store, StoreError, Work, transact

T = TypeVar("T")
Row = tuple[Any, ...]

_TOPIC = "alerts"
_RETRY_SECONDS = 1.0
_QUICK_COPY_SECONDS = 0.02
_WAITING = (
    "(SELECT message_id FROM deliveries WHERE status = 'pending'"
    " UNION SELECT group_id FROM deliveries WHERE status = 'pending')"
)


class _Table(msgspec.Struct, frozen=True):
    keys: str
    values: str
    copied: str = "1"
    """Which rows alerts need, and in which order."""
    outdated: str = "1"
    """Whether a stored row gives way to ours, since another process may have got further."""


_TABLES = {
    "checks": _Table(
        "name",
        "standing",
        "standing IS NOT NULL",
        "coalesce(json_extract(standing, '$.revision'), 0) < json_extract(:standing, '$.revision')",
    ),
    "messages": _Table("id", "check_name raised_at message", f"id IN {_WAITING}"),
    "deliveries": _Table(
        "message_id notifier",
        "status failures tried_at config group_id via stuck lost_before",
        f"message_id IN {_WAITING} ORDER BY id",
        "+status = 'pending'",
    ),
    "tries": _Table(
        "message_id notifier tried_at",
        "outcome detail",
        f"message_id IN {_WAITING} ORDER BY id",
        "outcome = 'lost'",
    ),
    "told": _Table("check_name notifier", "event at"),
    "acks": _Table("check_name", "at why"),
    "memory": _Table("key check_name", "value", "key LIKE 'healthkit.%'"),
}
_Rows = dict[str, list[Row]]


class _Changes(msgspec.Struct):
    rows: _Rows
    """All of them, in case the store is a new one."""
    before: _Rows
    """As they were in the store."""

    def has_news(self) -> bool:
        return any(set(rows) != set(self.before.get(name, ())) for name, rows in self.rows.items())


class FailoverStore:
    """`read` and `write` never raise StoreError. Their work may run twice, so it only queries."""

    def __init__(self, store: Store):
        self.store = store
        self.error = ""
        """Why the store cannot be used, while that is so."""
        self._copy: sqlite3.Connection | None = None
        self._before: _Rows = {}
        self._spooled: list[Path] = []
        self._failed_at = self._spool_at = 0.0
        self._changes_spooled = 0
        store.on_replaced = self._copy_from_deleted

    async def read(self, work: Work[T]) -> T:
        return await self.store.on_writing_thread(lambda: self._read(work))

    async def write(self, work: Work[T]) -> T:
        return await self.store.on_writing_thread(lambda: self._write(work, None)[0])

    async def write_with_results(self, work: Work[T], save_results: Work[None]) -> tuple[T, bool]:
        """Also says whether the results were saved, which only the store itself can do."""
        return await self.store.on_writing_thread(lambda: self._write(work, save_results))

    @property
    def is_failed_over(self) -> bool:
        return self._copy is not None or bool(self.error)

    def close(self) -> None:
        """Call it once nothing uses the store."""
        try:
            self._save_to_spool()
        except OSError as error:
            warn(f"the list of sent alerts is lost, so some may be sent again: {error}")
        self._drop_copy()

    def _save_to_spool(self) -> None:
        db, folder, began = self._copy, self.store.folder, time.thread_time()
        if not (db and folder) or db.total_changes == self._changes_spooled:
            return
        changes = self._changes(db)
        took = time.thread_time() - began
        # A large copy must not take up the thread, so it may lag behind.
        self._spool_at = time.monotonic() + 20 * took if took > _QUICK_COPY_SECONDS else 0.0
        if changes.has_news() or self._spooled:
            earlier, self._spooled = self._spooled, [spool.add(folder, _TOPIC, changes)]
            spool.remove(earlier)
        self._changes_spooled = db.total_changes

    def _read(self, work: Work[T]) -> T:
        if self._copy is None:
            try:
                return self.store.read(work)
            except StoreError as error:
                self._set_error(str(error))
        return self._in_memory(work)

    def _write(self, work: Work[T], save_results: Work[None] | None) -> tuple[T, bool]:
        def in_store(db: sqlite3.Connection) -> tuple[T, list[Path]]:
            spooled = self._merge_spooled(db)
            if self._copy:
                _merge(db, self._changes(self._copy))
            if save_results:
                save_results(db)
            return work(db), spooled

        # A try must see what another process has delivered since the store came back.
        pause = _RETRY_SECONDS if save_results else _RETRY_SECONDS / 10
        is_retry_due = time.monotonic() >= self._failed_at + pause
        if self._copy is None or is_retry_due:
            try:
                value, spooled = self.store.write(in_store)
            except StoreError as error:
                self._set_error(str(error))
            except Exception as error:  # a bug in saving results must not silence their alerts
                self._set_error(one_line(f"the store cannot be written: {error!r}", 300))
            else:
                spool.remove([*spooled, *self._spooled])
                self._drop_copy()
                if save_results:  # a disk can have room for a try, and none for them
                    self._set_error("")
                return value, True
        value = self._in_memory(work)
        if time.monotonic() >= self._spool_at:
            with contextlib.suppress(OSError):  # `close` tries again, and says so
                self._save_to_spool()
        return value, False

    def _in_memory(self, work: Work[T]) -> T:
        if self._copy is None:
            with contextlib.suppress(StoreError):  # one that is locked or full can still be read
                self._before = self.store.read(_read_rows)
            self._copy = _new_copy(self._before)
        try:
            self._spooled += self._merge_spooled(self._copy)
            return transact(self._copy, "BEGIN", work)
        except (sqlite3.Error, msgspec.DecodeError):  # the damage is in the rows that were copied
            self._drop_copy()
            self._copy = _new_copy({})
            return transact(self._copy, "BEGIN", work)

    def _copy_from_deleted(self, deleted: sqlite3.Connection) -> None:
        if self._copy is None:
            with contextlib.suppress(sqlite3.Error):
                self._before = _read_rows(deleted)
            self._copy = _new_copy(self._before)
        warn(f"the store in {self.store.folder} was deleted or replaced; waiting messages are kept")

    def _changes(self, copy: sqlite3.Connection) -> _Changes:
        return _Changes(_read_rows(copy, everything=True), self._before)

    def _merge_spooled(self, db: sqlite3.Connection) -> list[Path]:
        """Before all work, since another process may be telling the same news from its own copy."""
        try:
            files = spool.read(self.store.folder, _TOPIC, _Changes, known=self._spooled)
        except OSError:  # they are another user's
            return []
        for changes in files.values():
            _merge(db, changes)
        return list(files)

    def _drop_copy(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy, self._before, self._spooled, self._changes_spooled = None, {}, [], 0

    def _set_error(self, error: str) -> None:
        if bool(error) != bool(self.error):
            warn(f"{error}; checks and alerts continue" if error else "the store works again")
        self.error = error
        self._failed_at = time.monotonic() if error else 0.0


def _read_rows(db: sqlite3.Connection, *, everything: bool = False) -> _Rows:
    found = {}
    for name, table in _TABLES.items():
        columns = ", ".join(f"{table.keys} {table.values}".split())
        which = "1 ORDER BY rowid" if everything else table.copied
        found[name] = db.execute(f"SELECT {columns} FROM {name} WHERE {which}").fetchall()
    return found


def _new_copy(rows: _Rows) -> sqlite3.Connection:
    db = schema.in_memory()
    _merge(db, _Changes(rows, {}))
    return db


def _merge(db: sqlite3.Connection, changes: _Changes) -> None:
    """Rows go by their natural keys, since other processes may have used the same ids."""
    for name, rows in changes.rows.items():
        table, before = _TABLES[name], set(changes.before.get(name, ()))
        keys, values = table.keys.split(), table.values.split()
        columns = keys + values
        same = " AND ".join(f"{key} = :{key}" for key in keys)
        assignments = ", ".join(f"{value} = :{value}" for value in values)
        gone = {row[: len(keys)] for row in before} - {row[: len(keys)] for row in rows}
        db.executemany(f"DELETE FROM {name} WHERE {same}", _named(keys, list(gone)))
        db.executemany(
            f"UPDATE {name} SET {assignments} WHERE {same} AND {table.outdated}",
            _named(columns, [row for row in rows if row not in before]),
        )
        db.executemany(
            f"INSERT INTO {name} ({', '.join(columns)}) SELECT :{', :'.join(columns)}"
            f" WHERE NOT EXISTS (SELECT 1 FROM {name} WHERE {same})",
            _named(columns, rows),
        )


def _named(columns: list[str], rows: list[Row]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in rows]
