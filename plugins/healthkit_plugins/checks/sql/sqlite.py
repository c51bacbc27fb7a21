"""SQLite, on a thread. The file is opened read-only, and never created."""

import asyncio
import contextlib
import sqlite3
import time
from pathlib import Path

from healthkit import Context, Fault
from healthkit_plugins.checks.sql.rows import Rows
from healthkit_plugins.checks.sql.servers import milliseconds_left
from healthkit_plugins.checks.sql.urls import Database

_STEPS_BETWEEN_LOOKS = 10_000
# By the error's name. Any other is the query's mistake.
_REASONS = {
    "timeout": ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_INTERRUPT"),
    "server_error": ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR", "SQLITE_FULL"),
    "local_error": ("SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_READONLY_", "SQLITE_NOMEM"),
}


async def read(database: Database, query: str, rows: Rows, context: Context) -> None:
    path, seconds = Path(database.path or "").absolute(), milliseconds_left(context) / 1000
    try:
        await asyncio.to_thread(_read, path, query, rows, seconds)
    except (sqlite3.Error, ValueError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_TOOBIG":
            raise rows.too_large() from None
        fitting = (reason for reason, starts in _REASONS.items() if name.startswith(starts))
        hint = "; an absolute path follows sqlite:////" if name == "SQLITE_CANTOPEN" else ""
        raise Fault(next(fitting, "usage_error"), f"{path}: {error}{hint}") from None


def _read(path: Path, query: str, rows: Rows, seconds: float) -> None:
    until = time.monotonic() + seconds
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=seconds)
    with contextlib.closing(connection):
        connection.text_factory = bytes  # `Rows` decodes it, whatever it holds
        connection.set_progress_handler(lambda: time.monotonic() > until, _STEPS_BETWEEN_LOOKS)
        # SELECT 1 alone would not look at the file.
        connection.execute("SELECT count(*) FROM sqlite_master")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(max(rows.limit, 1 << 20), 10**9))
        cursor = connection.execute(query)
        rows.name_columns(column[0] for column in cursor.description or ())
        for values in cursor:
            rows.add(values)
