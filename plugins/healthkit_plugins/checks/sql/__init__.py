"""Run a read-only query on PostgreSQL, MySQL, MariaDB or SQLite, and judge the rows."""

import contextlib
import importlib
import ipaddress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Secret, Verdict, net
from healthkit_plugins.checks.sql.rows import Rows
from healthkit_plugins.checks.sql.servers import NoTls
from healthkit_plugins.checks.sql.urls import Database, read_database
from healthkit_plugins.network.drivers import require_driver

_DRIVERS = {"postgres": "asyncpg", "mysql": "pymysql", "sqlite": "sqlite3"}
# A read-only transaction does not stop SET, CALL, COPY or VACUUM INTO.
_READS = healthkit.Pattern(
    r"(?is)\A(?:[\s(]|(?:--|#)[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*"
    r"(?:select|with|values|table|show|explain|desc|describe|pragma)\b"
)
# To MySQL, a comment that starts with "!" or "M!" is code, and SELECT can write a file.
_MAY_WRITE_ON_MYSQL = healthkit.Pattern(r"(?is)/\*M?!|into\b.*\b(?:outfile|dumpfile)\b")


@dataclass
class Options:
    url: Secret
    """`postgresql://user@host/database`, `mysql://user@host/database` or `sqlite:///file`."""
    password: Secret | None = None
    """The password, in place of one in `url`."""
    query: str = field(default="SELECT 1", metadata={"no_target": True})
    """One statement that only reads."""
    ca_file: Path | None = None
    """PEM certificates to trust. With it, TLS is required and the server's name is verified."""
    unix_socket: Path | None = None
    """Connect to this socket in place of the host in `url`."""

    def __post_init__(self) -> None:
        if not self.query.strip():
            raise ValueError("query is empty")
        with contextlib.suppress(Fault):  # a secret that is missing is reported by a run
            text = self.url.reveal()
            try:
                database = read_database(text, self.ca_file, self.unix_socket)
            except ValueError as error:
                if self.url.literal is not None:
                    raise ValueError(str(error)) from None
            else:
                _backend(database)


def _backend(database: Database) -> Any:
    require_driver(_DRIVERS[database.backend], "sql")
    return importlib.import_module(f"{__name__}.{database.backend}")


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed=net.SERVICE_FAILED, descriptors=3)


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    try:
        database = read_database(options.url.reveal(), options.ca_file, options.unix_socket)
        backend = _backend(database)
    except ValueError as error:
        raise Fault("local_error", str(error)) from None
    if options.password:
        database = database._replace(password=options.password.reveal())
    if database.backend == "sqlite":
        database = database._replace(path=check.folder / (database.path or ""))
    context.note(f"{options.query} on {options.url.reveal()}")
    may_write = database.backend == "mysql" and _MAY_WRITE_ON_MYSQL.found_in(options.query)
    if may_write or not _READS.found_in(options.query):
        problem = "query must only read, and start with SELECT, WITH, SHOW or the like"
        raise Fault("usage_error", problem)
    if not database.path:
        database = database._replace(addresses=await net.lookup(context, database.host))
    if must_verify := _password_is_at_risk(database):
        database = database._replace(tls=net.Tls(server_name=database.host), requires_tls=True)
    rows = Rows(check.max_output)
    try:
        await backend.read(database, options.query, rows, context)
    except Fault as fault:
        # The user did not ask for this, so it is no evidence against the server.
        if must_verify and (isinstance(fault, NoTls) or fault.reason == "certificate"):
            fix = "to send it to a public address all the same, add ?sslmode=prefer to url"
            problem = f"the password was not sent: {fault.message}; {fix}"
            raise Fault("no_evidence", problem) from None
        raise
    return rows.output()


def _password_is_at_risk(database: Database) -> bool:
    """Anyone on the way to a public address could pose as the server, and ask for the password.

    On loopback and private networks, servers mostly have no certificate or a self-signed one.
    """
    is_public = any(map(_is_public, database.addresses))
    return bool(database.password) and is_public and not database.has_tls_mode


def _is_public(address: str) -> bool:
    return ipaddress.ip_address(address).is_global


@healthkit.hookimpl
async def healthkit_validate_output(check: Check, output: Output) -> Verdict | None:
    if check.ok_if or not output.stdout.startswith("["):
        return None
    return Verdict("passed", "the query was answered")
