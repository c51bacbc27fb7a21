"""PostgreSQL, through asyncpg. Errors are judged by their SQLSTATE: messages get translated."""

import json
import ssl
from typing import Any

import asyncpg

from healthkit import Context, Fault, net
from healthkit_plugins.checks.sql.rows import Rows
from healthkit_plugins.checks.sql.servers import NoTls, connect, milliseconds_left
from healthkit_plugins.checks.sql.urls import Database

_LARGEST_BATCH = 256
_DRIVER_ERRORS = (asyncpg.InterfaceError, asyncpg.InternalClientError)
# By how the code starts. The first that fits counts, and any other is the query's mistake.
_REASONS = {
    "logged_out": ("28", "42501"),
    "timeout": ("57014", "55P03"),
    "no_evidence": ("40",),  # a conflict with another transaction, or with a standby's replay
    "unreachable": ("08000", "08001", "08003", "08006"),
    "server_error": ("08", "53", "57", "58", "F0", "XX"),
}
# PgBouncer has one code for all its errors.
_POOLER_REASONS = {
    "logged_out": ("authentication failed", "no such user", "not allowed"),
    "usage_error": ("no such database",),
}


async def read(database: Database, query: str, rows: Rows, context: Context) -> None:
    tls = await net.tls_context(context, database.tls) if database.tls else None
    try:
        connection = await connect(database, lambda at: _open(database, at, tls), context)
        try:
            await _read(connection, query, rows, milliseconds_left(context))
        finally:
            connection.terminate()  # nothing is ever committed
    except asyncpg.PostgresError as error:
        raise _fault_for(error, database.peer) from None
    except OSError as error:
        raise net.fault_for(error, database.peer) from None
    # The last two are for a value that Python cannot hold, such as a date in the year 10000.
    except (*_DRIVER_ERRORS, ValueError, OverflowError) as error:
        raise Fault("usage_error", f"the driver for PostgreSQL: {error}") from None


async def _open(database: Database, address: str, tls: ssl.SSLContext | None) -> Any:
    try:
        return await _log_in(database, address, tls)
    except (ConnectionError, asyncpg.InvalidAuthorizationSpecificationError) as error:
        has_no_tls = "rejected SSL upgrade" in str(error)
        # pg_hba.conf may allow this client only without TLS.
        if not tls or not (has_no_tls or getattr(error, "sqlstate", "") == "28000"):
            raise
        if not database.requires_tls:
            return await _log_in(database, address, None)
        if has_no_tls:
            problem = f"{database.peer} offers no TLS, or is not PostgreSQL"
            raise NoTls("unexpected_output", problem) from None
        raise


async def _log_in(database: Database, address: str, tls: ssl.SSLContext | None) -> Any:
    return await asyncpg.connect(
        host=address,
        port=database.port,
        user=database.user,
        password=database.password or "",
        database=database.name,
        ssl=tls or False,
        timeout=None,
        server_settings={"application_name": "healthkit"},
        statement_cache_size=0,  # a pooler may hand the next statement to another connection
    )


async def _read(connection: Any, query: str, rows: Rows, milliseconds: int) -> None:
    for name in ("json", "jsonb"):
        await connection.set_type_codec(
            name, schema="pg_catalog", encoder=json.dumps, decoder=json.loads
        )
    await connection.transaction(readonly=True).start()
    await connection.execute(f"SET LOCAL statement_timeout = {milliseconds}")
    # A prepared statement is one command, so no COMMIT can end the read-only transaction.
    cursor, wanted = await connection.cursor(query), 1
    while batch := await cursor.fetch(wanted):
        if wanted == 1:
            rows.name_columns(batch[0].keys())
        for record in batch:
            rows.add(record.values())
        if len(batch) < wanted:
            return
        wanted = min(2 * wanted, _LARGEST_BATCH)


def _fault_for(error: Any, peer: str) -> Fault:
    code, said = error.sqlstate or "XX", str(error.args[0] if error.args else "")
    fitting = [reason for reason, starts in _REASONS.items() if code.startswith(starts)]
    if code == "08P01":
        named = (r for r, phrases in _POOLER_REASONS.items() if any(p in said for p in phrases))
        fitting = [*named, *fitting]
    return Fault(fitting[0] if fitting else "usage_error", f"{peer}: {said} ({code})")
