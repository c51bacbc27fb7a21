"""Where a database is, and how to talk to it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from healthkit import net
from healthkit_plugins.network.hosts import Endpoint

_SERVERS = {
    "postgresql": ("postgres", 5432),
    "postgres": ("postgres", 5432),
    "mysql": ("mysql", 3306),
    "mariadb": ("mysql", 3306),
}
_SQLITE = "sqlite:///"
# PostgreSQL's `sslmode` and MySQL's `ssl-mode`: whether TLS is required, and whether it verifies.
_TLS_MODES = {
    **dict.fromkeys(("disable", "disabled"), None),
    **dict.fromkeys(("allow", "prefer", "preferred"), (False, False)),
    **dict.fromkeys(("require", "required"), (True, False)),
    **dict.fromkeys(("verify-ca", "verify-full", "verify-identity"), (True, True)),
}
_IGNORED = ("application_name", "charset", "connect_timeout")


class Database(NamedTuple):
    backend: str
    path: Path | None = None
    """SQLite's file, or a server's Unix socket."""
    host: str = ""
    port: int = 0
    user: str | None = None
    password: str | None = None
    name: str | None = None
    tls: net.Tls | None = None
    requires_tls: bool = False
    has_tls_mode: bool = False
    """The user has chosen what `tls` is, with `sslmode` or `ca_file`."""
    addresses: Sequence[str] = ()
    """What `host` was looked up to."""

    @property
    def peer(self) -> str:
        return str(self.path or Endpoint(self.host, self.port))


def read_database(text: str, ca_file: Path | None, unix_socket: Path | None) -> Database:
    """Raises a ValueError that does not quote the URL."""
    text = re.sub(r"^(\w+)\+\w+://", r"\1://", text)  # SQLAlchemy names its driver there
    if text.startswith(_SQLITE) and (path := unquote(text.removeprefix(_SQLITE))):
        if ca_file or unix_socket or "\0" in path:
            raise ValueError("SQLite takes only a path, and neither ca_file nor unix_socket")
        return Database("sqlite", Path(os.path.expanduser(path)))
    if text.strip().partition("://")[0].lower() not in _SERVERS:
        forms = "postgresql://user@host/database, mysql://user@host/database or sqlite:///file"
        raise ValueError(f"url must be {forms}")
    url = net.read_url(text, schemes=tuple(_SERVERS))
    if unknown := [key for key in url.query if key not in ("sslmode", "ssl-mode", *_IGNORED)]:
        raise ValueError(f"url has the parameter {unknown[0][:40]!r}, but only sslmode is read")
    chosen = url.query.get("sslmode") or url.query.get("ssl-mode")
    if (mode := (chosen or "prefer").lower().replace("_", "-")) not in _TLS_MODES:
        raise ValueError("sslmode in url must be disable, prefer, require or verify-full")
    if ca_file and (unix_socket or not _TLS_MODES[mode]):
        raise ValueError("ca_file needs TLS, which sslmode=disable and unix_socket turn off")
    (backend, port), host = _SERVERS[url.scheme], url.raw_host or ""
    name = url.path.removeprefix("/") or None
    found = Database(backend, unix_socket, host, url.port or port, url.user, url.password, name)
    found = found._replace(has_tls_mode=bool(chosen or ca_file))
    if unix_socket or not (wanted := _TLS_MODES[mode]):
        return found
    required, verify = (True, True) if ca_file else wanted
    tls = net.Tls(ca_file, verify=verify, server_name=host)
    return found._replace(tls=tls, requires_tls=required)
