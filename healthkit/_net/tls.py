"""Whom TLS trusts, and what a handshake showed."""

import asyncio
import os
import ssl
import stat
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from healthkit._net.faults import NO_ISSUER, NotSent, not_sent
from healthkit._net.session import Channel, Session
from healthkit._net.workers import Workers

if TYPE_CHECKING:
    from healthkit._net.openssl import Connector
    from healthkit._run.context import Context

_FRESH_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Tls:
    """The TLS settings of a connection. By default, the server must chain to the system's roots."""

    ca_file: Path | None = None
    """PEM certificates to trust instead of the system's."""
    cert_file: Path | None = None
    """A PEM client certificate."""
    key_file: Path | None = None
    """Its unencrypted key, if that is not in `cert_file`."""
    verify: bool = True
    """With `False`, any certificate is accepted."""
    server_name: str | None = None
    """The name for SNI and for verifying the certificate. By default, the host's."""
    alpn: tuple[str, ...] = ()
    """The protocols to offer, such as `("h2",)`."""


@dataclass(frozen=True, slots=True)
class Certificate:
    """One certificate of a server's chain."""

    name: str
    """Its common name, or empty."""
    not_before: float
    """When it starts, in seconds since the epoch."""
    not_after: float
    """When it expires."""


class Handshake(NamedTuple):
    version: str
    sent: Sequence[Certificate]
    verified: Sequence[Certificate]
    """From the server's own to the root. Empty if nothing was verified."""


async def tls_context(context: "Context", tls: Tls) -> ssl.SSLContext:
    """An `ssl.SSLContext` with these settings, for a driver. Do not change it.

    With `server_name`, it expects that name also if the driver is given an address from `lookup`.
    """
    built: ssl.SSLContext = await _context(context._network, tls, _build_ssl_context)
    if not tls.server_name:
        return built
    named = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
    named.shared, named.name = built, tls.server_name.rstrip(".")
    return named


class _NamedContext(ssl.SSLContext):
    """Has a shared context make its connections, for one name."""

    shared: ssl.SSLContext
    name: str

    def wrap_socket(self, sock: Any, *args: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = self.name
        return self.shared.wrap_socket(sock, *args, **options)

    def wrap_bio(self, *args: Any, **options: Any) -> ssl.SSLObject:
        options["server_hostname"] = self.name
        return self.shared.wrap_bio(*args, **options)


async def start_tls(session: Session, channel: Channel, tls: Tls, host: str, peer: str) -> Channel:
    """Make a full handshake, which `session` then describes. Every fault is a `NotSent`."""
    connector: Connector = await _context(session, tls, _build_connector)
    started = time.monotonic()
    try:
        name = (tls.server_name or host).rstrip(".")
        secured, session.handshake = await connector.connect(channel, name, tls.alpn)
    except OSError as error:
        untrusted = getattr(error, "verify_code", None) in NO_ISSUER
        if untrusted and not tls.ca_file and not _has_system_roots():
            fix = "install them (ca-certificates), or set SSL_CERT_FILE or ca_file"
            raise NotSent("local_error", f"this machine has no CA certificates; {fix}") from None
        raise not_sent(error, peer) from None
    finally:
        session.spent("tls", started)
    return secured


_Key = tuple[Callable[[Tls], Any], Path | None, Path | None, Path | None, bool]
_built: dict[_Key, tuple[object, Any]] = {}
_fresh: weakref.WeakKeyDictionary[object, dict[_Key, tuple[float, Any]]]
_fresh = weakref.WeakKeyDictionary()
_readers = Workers(lambda: 16)


async def _context(session: Session, tls: Tls, build: Callable[[Tls], Any]) -> Any:
    """A context is slow to build, so it is kept until one of its files changes.

    Each event loop has the files looked at once a second, in a thread, since a mount can hang.
    """
    key = (build, tls.ca_file, tls.cert_file, tls.key_file, tls.verify)
    fresh, started = _fresh.setdefault(asyncio.get_running_loop(), {}), time.monotonic()
    until, context = fresh.get(key, (0.0, None))
    if started < until:
        return context
    try:
        async with asyncio.timeout_at(session.cutoff()):
            context = await _readers.call(key, lambda: _build_if_changed(key, tls))
    except TimeoutError:
        raise NotSent("local_error", "the files for TLS could not be read in time") from None
    finally:
        session.local_seconds += time.monotonic() - started
    fresh[key] = started + _FRESH_SECONDS, context
    return context


def _build_if_changed(key: _Key, tls: Tls) -> Any:
    version: list[object] = [_version_of(path) for path in key[1:4] if path]
    if tls.verify and not tls.ca_file:
        version += [_version_of(Path(path), folder=True) for path in system_roots() if path]
    if key not in _built or _built[key][0] != version:
        _built[key] = version, key[0](tls)
    return _built[key][1]


def _version_of(path: Path, *, folder: bool = False) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError as error:
        raise NotSent("local_error", f"cannot read {path}: {error.strerror}") from None
    if not (folder or stat.S_ISREG(status.st_mode)):
        raise NotSent("local_error", f"cannot read {path}: it is not a regular file")
    if not folder and not os.access(path, os.R_OK):
        raise NotSent("local_error", f"cannot read {path}: Permission denied")
    return status.st_ino, status.st_size, status.st_ctime_ns


def system_roots() -> tuple[str | None, str | None]:
    """The file and the folder of the system's CA certificates, where they exist."""
    paths = ssl.get_default_verify_paths()
    return paths.cafile, paths.capath


def _has_system_roots() -> bool:
    file, folder = system_roots()
    try:
        return bool((file and os.path.getsize(file)) or (folder and os.listdir(folder)))
    except OSError:
        return False


def unreadable_roots(tls: Tls) -> NotSent:
    return NotSent("local_error", f"cannot read {tls.ca_file} as PEM certificates")


def unreadable_client_certificate(tls: Tls) -> NotSent:
    files = " and ".join(str(path) for path in (tls.cert_file, tls.key_file) if path)
    problem = f"cannot read {files} as a PEM certificate with its unencrypted key"
    return NotSent("local_error", problem)


def _build_connector(tls: Tls) -> Any:
    from healthkit._net.openssl import Connector

    return Connector(tls)


def _build_ssl_context(tls: Tls) -> ssl.SSLContext:
    # Not create_default_context, which is stricter in some versions of Python than in others.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_ciphers("DEFAULT")
    try:
        if not tls.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif tls.ca_file:
            context.load_verify_locations(tls.ca_file)
        else:
            context.load_default_certs()
    except OSError:
        raise unreadable_roots(tls) from None
    try:
        if tls.cert_file:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError:
        raise unreadable_client_certificate(tls) from None
    return context
