"""MySQL and MariaDB, through PyMySQL on a thread. Errors are judged by their number."""

import asyncio
import contextlib
import json
import socket
import ssl
import struct
import time
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE
from pymysql.converters import conversions

from healthkit import Context, Fault, net
from healthkit_plugins.checks.sql.rows import Rows
from healthkit_plugins.checks.sql.servers import NoTls, connect, milliseconds_left
from healthkit_plugins.checks.sql.urls import Database
from healthkit_plugins.network.hosts import socket_address

_OFFERS_TLS = 0x800
_CONVERSIONS: Any = {**conversions, FIELD_TYPE.JSON: json.loads}
_NUMBERS = {
    "logged_out": (
        *(1044, 1045, 1129, 1130, 1142, 1143, 1227, 1251, 1370, 1698, 1820, 1862),
        *(2059, 3118, 3159, 3955, 4150, 4151),
    ),
    "timeout": (1205, 1969, 3024),
    "no_evidence": (1213, 1317),  # a deadlock, or someone ended the query
    "unreachable": (2002, 2003, 2006, 2013, 2055),
    "server_error": (
        *(1016, 1021, 1030, 1033, 1034, 1037, 1040, 1041, 1047, 1053, 1105, 1114, 1135),
        *(1194, 1195, 1203, 1226, 1927, 1932, 3032, 9001, 145),
    ),
    "unexpected_output": (1043, 2014, 2026, 2027),
}
_REASONS = {number: reason for reason, numbers in _NUMBERS.items() for number in numbers}


async def read(database: Database, query: str, rows: Rows, context: Context) -> None:
    tls = await net.tls_context(context, database.tls) if database.tls else None
    with await connect(database, lambda address: _dial(database, address), context) as sock:
        limit = milliseconds_left(context)
        try:
            await asyncio.to_thread(_ask, database, sock.dup(), tls, query, rows, limit)
        except pymysql.Error as error:
            raise _fault_for(error, database.peer) from None
        except OSError as error:
            raise net.fault_for(error, database.peer) from None
        finally:
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)  # this wakes the thread, if it still waits


async def _dial(database: Database, address: str) -> socket.socket:
    family, sockaddr = (
        (socket.AF_UNIX, address) if database.path else socket_address(address, database.port)
    )
    sock = socket.socket(family)
    try:
        sock.setblocking(False)
        await asyncio.get_running_loop().sock_connect(sock, sockaddr)
    except BaseException:
        sock.close()
        raise
    return sock


def _ask(
    database: Database,
    sock: socket.socket,
    tls: ssl.SSLContext | None,
    query: str,
    rows: Rows,
    milliseconds: int,
) -> None:
    with sock:
        sock.setblocking(True)
        connection = _log_in(database, sock, tls if _offers_tls(sock, database) else None)
        with contextlib.closing(connection):
            is_mariadb = "MariaDB" in connection.get_server_info()
            limit = "max_statement_time" if is_mariadb else "max_execution_time"
            amount = milliseconds / 1000 if is_mariadb else milliseconds
            # For the session, since DDL would first commit a transaction that is read-only.
            connection.query("SET SESSION TRANSACTION READ ONLY")
            connection.query(f"SET SESSION {limit} = {amount}")
            started = time.monotonic()
            _read(connection.cursor(pymysql.cursors.SSCursor), query, rows, sock)
            # MySQL reports no error when its limit ends a function such as SLEEP.
            if time.monotonic() - started >= milliseconds / 1000:
                raise Fault("timeout", f"{database.peer} did not end the query in time")


def _offers_tls(sock: socket.socket, database: Database) -> bool:
    """Look at the greeting, and leave it for the driver, which takes any bytes for one."""
    head = sock.recv(5, socket.MSG_PEEK | socket.MSG_WAITALL)
    if len(head) < 5 or head[4] == 0xFF:  # the driver reports the end, or the error
        return database.requires_tls
    size = 4 + int.from_bytes(head[:3], "little")
    is_mysql = head[3:] == b"\0\x0a" and size < 1024
    greeting = sock.recv(size, socket.MSG_PEEK | socket.MSG_WAITALL) if is_mysql else b""
    try:
        # The flags follow the version, a connection's id and a first part of the salt.
        [flags] = struct.unpack_from("<13xH", greeting[5:].partition(b"\0")[2])
    except struct.error:
        problem = f"{database.peer} did not answer as MySQL does"
        raise Fault("unexpected_output", problem) from None
    if database.requires_tls and not flags & _OFFERS_TLS:
        raise NoTls("unexpected_output", f"{database.peer} offers no TLS")
    return bool(flags & _OFFERS_TLS)


def _log_in(database: Database, sock: socket.socket, tls: ssl.SSLContext | None) -> Any:
    connection: Any = pymysql.Connection(
        host=database.host,
        user=database.user,
        password=(database.password or "").encode(),
        database=database.name,
        ssl=tls,
        ssl_disabled=tls is None,
        program_name="healthkit",
        conv=_CONVERSIONS,
        autocommit=None,
        defer_connect=True,
    )
    # MySQL takes a Unix socket for as safe as TLS. The driver knows only of one that it opened.
    connection._secure = sock.family == socket.AF_UNIX
    connection.connect(sock.dup())
    return connection


def _read(cursor: Any, query: str, rows: Rows, sock: socket.socket) -> None:
    cursor.execute(query)
    rows.name_columns(column[0] for column in cursor.description or ())
    try:
        for values in cursor:
            rows.add(values)
    except Fault:
        # The driver would read all the other rows before it lets go of the cursor.
        sock.shutdown(socket.SHUT_RDWR)
        cursor._result.unbuffered_active = False
        raise


def _fault_for(error: pymysql.Error, peer: str) -> Fault:
    cause = getattr(error, "original_exception", None)
    if isinstance(cause, OSError):
        return net.fault_for(cause, peer)
    number, said = error.args if len(error.args) == 2 else (2027, error)
    return Fault(_REASONS.get(number, "usage_error"), f"{peer}: {said} ({number})")
